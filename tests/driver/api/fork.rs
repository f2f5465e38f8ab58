//! Forked children, which work or get errors, and never harm their parent.

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use opencl3::context::Context;

use super::*;
use crate::harness::{devices, isolated, scratch, with_cl};

/// The two ways in which a child ends.
const ENDS: [unsafe extern "C" fn(i32) -> !; 2] = [libc::_exit, libc::exit];

/// Runs `body` in a forked child that ends by `end`, and checks that it succeeds.
#[track_caller]
fn in_child(end: unsafe extern "C" fn(i32) -> !, body: impl FnOnce()) {
    let (child, mut status) = (unsafe { libc::fork() }, 0);
    if child == 0 {
        unsafe { libc::alarm(60) };
        unsafe { end(catch_unwind(AssertUnwindSafe(body)).is_err().into()) }
    }
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
}

fn increments(cl: &Cl) {
    let buffer = cl.buffer(&[41; 1000]);
    cl.run(&cl.kernel(INCREMENT, ""), &[1000], &[&buffer]);
    assert_eq!(cl.read(&buffer), [42; 1000]);
}

#[test]
fn a_child_gets_errors_and_may_release_what_it_inherited() {
    let output = Process::new().env("CLUTCH_LOG", "error").with_cl(|cl| {
        let (kernel, mut buffer) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1000));
        for (round, end) in (1..).zip(ENDS) {
            let launch = cl.run(&kernel, &[1000], &[&buffer]);
            in_child(end, || unsafe {
                use opencl3::memory::ClMem;
                assert_eq!(code(cl.queue.enqueue_fill_buffer(&mut buffer, &[-1], 0, 4000, &[])), CL_OUT_OF_RESOURCES);
                assert_eq!([code(launch.wait()), code(cl.queue.finish())], [CL_OUT_OF_RESOURCES; 2]);
                assert_eq!(code(Context::from_device(&cl.device)), CL_OUT_OF_RESOURCES);
                cl3::event::release_event(launch.get()).unwrap();
                cl3::memory::release_mem_object(buffer.get()).unwrap();
                cl3::kernel::release_kernel(kernel.get()).unwrap();
                cl3::command_queue::release_command_queue(cl.queue.get()).unwrap();
                cl3::context::release_context(cl.context.get()).unwrap();
            });
            assert_eq!(cl.read(&buffer), [round; 1000]);
            increments(cl);
        }
    });
    assert_eq!(output.stderr.matches("clFinish: CL_OUT_OF_RESOURCES: this process was forked").count(), 2, "{output}");
}

#[test]
fn a_childs_exit_runs_the_newer_handlers_and_flushes_its_streams() {
    extern "C" fn greet() {
        println!("handled");
    }
    let output = Process::new().run(|| {
        let cl = Cl::first();
        unsafe { libc::atexit(greet) };
        increments(&cl);
        in_child(libc::exit, || unsafe { _ = libc::printf(c"flushed ".as_ptr()) });
        increments(&cl);
    });
    assert_eq!(output.stdout, "handled\nflushed handled\n");
}

#[test]
fn a_child_is_answered_whichever_locks_other_threads_held() {
    let timeline = scratch().join("timeline.json");
    Process::new().env("CLUTCH_TRACE", &timeline).with_cl(|cl| {
        let (other, kernel, count) = (queue_with(cl, 0), cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1));
        let (busy, stop) = (Cl::first(), &AtomicBool::new(false));
        cl.run(&kernel, &[1], &[&count]).wait().unwrap();
        thread::scope(|scope| {
            scope.spawn(move || {
                while !stop.load(SeqCst) {
                    assert_eq!(busy.read(&busy.buffer(&[7; 100])), [7; 100]);
                }
            });
            let fork = |end| in_child(end, || assert_eq!(code(other.flush()), CL_OUT_OF_RESOURCES));
            let result = catch_unwind(AssertUnwindSafe(|| ENDS.into_iter().cycle().take(20).for_each(fork)));
            stop.store(true, SeqCst);
            result.unwrap();
        });
        assert_eq!(cl.read(&count), [1]);
    });
    let text = fs::read_to_string(&timeline).unwrap();
    assert!(serde_json::from_str::<serde_json::Value>(&text).is_ok());
    assert!(text.contains("clEnqueueReadBuffer") && !text.contains("clFlush"));
}

#[test]
fn a_child_that_is_forked_before_the_first_call_works() {
    isolated(|| {
        ENDS.into_iter().for_each(|end| in_child(end, || increments(&Cl::first())));
        increments(&Cl::first());
    });
}

#[test]
fn a_child_that_is_forked_after_queries_works_unless_there_is_a_gpu() {
    isolated(|| {
        let devices = devices();
        let has_gpu = devices.iter().any(|device| device.dev_type().unwrap() != CL_DEVICE_TYPE_CPU);
        for end in ENDS {
            in_child(end, || match Context::from_device(&devices[0]) {
                Ok(context) => increments(&Cl::new(context)),
                Err(error) => assert!(has_gpu && error.0 == CL_OUT_OF_RESOURCES),
            });
        }
        increments(&Cl::first());
    });
}

#[test]
fn a_child_may_run_another_program() {
    with_cl(|cl| {
        increments(cl);
        in_child(libc::_exit, || panic!("{}", std::process::Command::new("true").exec()));
        assert_eq!(unsafe { libc::system(c"exit 3".as_ptr()) }, 3 << 8);
        increments(cl);
    });
}

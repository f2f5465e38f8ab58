//! What keeps objects alive, and how a process ends.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use opencl3::memory::ClMem;

use super::*;
use crate::harness::{isolated, with_cl};

static DESTROYED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

extern "C" fn note(_: *mut c_void, number: *mut c_void) {
    DESTROYED.lock().unwrap().push(number.addr());
}

#[test]
fn destructors_run_last_first_once_children_and_commands_are_done() {
    isolated(|| {
        let cl = Cl::first();
        let (gate, mut buffer) = (user_event(&cl), cl.zeros::<i32>(1));
        cl.context.set_destructor_callback(Some(note), ptr::without_provenance_mut(3)).unwrap();
        for number in [2, 1] {
            unsafe {
                cl3::memory::set_mem_object_destructor_callback(buffer.get(), note, ptr::without_provenance_mut(number))
            }
            .unwrap();
        }
        let filled = fill(&cl.queue, &mut buffer, 1, &[&gate]);
        drop((cl, buffer));
        assert!(DESTROYED.lock().unwrap().is_empty());

        set(&gate, CL_COMPLETE);
        filled.wait().unwrap();
        assert_eq!(*DESTROYED.lock().unwrap(), [1, 2]);
        drop((gate, filled));
        eventually(|| *DESTROYED.lock().unwrap() == [1, 2, 3]);
    });
}

/// A long run of commands retires the earlier ones as it goes, and the application may hold a lock all that time.
#[test]
fn a_destructor_does_not_run_within_an_unrelated_enqueue() {
    with_cl(|cl| {
        let (kernel, count) = (cl.kernel("kernel void k(global int *n) { *n += 1; }", ""), cl.zeros::<i32>(1));
        thread_local!(static IS_ENQUEUEING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        extern "C" fn note_place(_: cl_mem, _: *mut c_void) {
            DESTROYED.lock().unwrap().push(IS_ENQUEUEING.get().into());
        }
        for temporary in Vec::from_iter((0..2000).map(|_| cl.zeros::<i32>(1))) {
            unsafe { cl3::memory::set_mem_object_destructor_callback(temporary.get(), note_place, ptr::null_mut()) }
                .unwrap();
            IS_ENQUEUEING.set(true);
            cl.run(&kernel, &[1], &[&temporary]);
            cl.run(&kernel, &[1], &[&count]);
            IS_ENQUEUEING.set(false);
        }
        assert_eq!(cl.read(&count), [2000]);
        eventually(|| *DESTROYED.lock().unwrap() == [0; 2000]);
    });
}

/// A program's pool of host memory has a lock, which its destructor callbacks take.
#[test]
fn a_program_may_hold_the_lock_of_a_destructor_across_any_wait() {
    with_both_memory_paths(|cl| {
        let (other, mut value) = (Cl::first(), cl.zeros::<i32>(1));
        let mut elsewhere = other.zeros::<i32>(1);
        for round in 0..4 {
            let (gate, mut temporary) = (user_event(cl), cl.zeros::<i32>(1));
            unsafe { cl3::memory::set_mem_object_destructor_callback(temporary.get(), note, ptr::null_mut()) }.unwrap();
            fill(&cl.queue, &mut temporary, 1, &[&gate]);
            drop(temporary);
            let pool = DESTROYED.lock().unwrap();
            set(&gate, if round == 3 { -1 } else { CL_COMPLETE });
            fill(&other.queue, &mut elsewhere, round, &[]).wait().unwrap();
            cl.queue.finish().unwrap();
            fill(&cl.queue, &mut value, round, &[]);
            assert_eq!([cl.read(&value), other.read(&elsewhere)], [[round]; 2]);
            drop(pool);
            eventually(|| DESTROYED.lock().unwrap().len() == round as usize + 1);
        }
    });
}

#[test]
fn temporary_buffers_may_add_up_to_more_memory_than_there_is() {
    with_cl(|cl| {
        let source = "kernel void k(global uint *a, global int *count) {
            uint x = get_global_id(0);
            for (int i = 0; i < 500; i++) x = x * 1664525 + (x >> 7);
            a[get_global_id(0)] = x;
            if (!get_global_id(0)) ++*count;
        }";
        let (kernel, count) = (cl.kernel(source, ""), cl.zeros::<i32>(1));
        let step = |bytes: u64| {
            let temporary = unsafe { Buffer::<u8>::create(&cl.context, 0, bytes as usize, ptr::null_mut()) }.unwrap();
            cl.run(&kernel, &[1 << 14], &[&temporary, &count]);
        };
        step(1 << 16);
        cl.queue.finish().unwrap();

        // A software device's memory is the process's, which can be limited.
        let mut memory = cl.device.global_mem_size().unwrap();
        if cl.is_cpu() {
            memory = 1 << 30;
            let pages: u64 =
                std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
            let limit = libc::rlimit { rlim_cur: pages * 4096 + memory, rlim_max: libc::RLIM_INFINITY };
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        }
        (0..100).for_each(|_| step(memory / 25));
        assert_eq!(cl.read(&count), [101]);
    });
}

#[test]
fn a_process_may_exit_with_work_in_flight() {
    let output = Process::new().run(|| {
        let cl = Cl::first();
        let (kernel, mut buffer, gate) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1 << 20), user_event(&cl));
        (0..50).for_each(|_| drop(cl.run(&kernel, &[1 << 20], &[&buffer])));
        fill(&cl.queue, &mut buffer, 0, &[&gate]);
        std::process::exit(0);
    });
    assert_eq!(output.stderr, "");
}

/// Confines the process to one core, on which Clutch's threads run only while no other thread can.
fn starve_the_drivers_threads() {
    let mut core: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    unsafe { libc::CPU_SET(libc::sched_getcpu() as usize, &mut core) };
    for task in std::fs::read_dir("/proc/self/task").unwrap().map(Result::unwrap) {
        let id = task.file_name().to_str().unwrap().parse().unwrap();
        unsafe { libc::sched_setaffinity(id, size_of_val(&core), &core) };
        if std::fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name.starts_with("clutch-")) {
            unsafe { libc::sched_setscheduler(id, libc::SCHED_IDLE, &std::mem::zeroed()) };
        }
    }
}

#[test]
fn a_process_may_exit_before_the_drivers_threads_have_caught_up() {
    extern "C" fn linger() {
        std::thread::sleep(std::time::Duration::from_millis(30));
    }
    for _ in 0..12 {
        let output = Process::new().run(|| {
            // Registered first, so a straggler gets to run after the handlers of every driver.
            unsafe { libc::atexit(linger) };
            let cl = Cl::first();
            let kernel = cl.kernel(r#"kernel void k(int n) { printf("%d", n); }"#, "");
            starve_the_drivers_threads();
            cl.run(&kernel, &[1], &[&7]).wait().unwrap();
        });
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("7", ""));
    }
}

#[test]
fn an_exit_handler_may_finish_and_release() {
    static OBJECTS: Mutex<Option<(Cl, Buffer<i32>)>> = Mutex::new(None);
    extern "C" fn clean_up() {
        let (cl, buffer) = OBJECTS.lock().unwrap().take().unwrap();
        cl.queue.finish().unwrap();
        drop((cl, buffer));
        println!("released");
    }
    let output = Process::new().run(|| {
        // Registered first, so it runs after the handlers of every driver.
        unsafe { libc::atexit(clean_up) };
        let cl = Cl::first();
        let buffer = cl.zeros::<i32>(1 << 16);
        cl.run(&cl.kernel(INCREMENT, ""), &[1 << 16], &[&buffer]);
        *OBJECTS.lock().unwrap() = Some((cl, buffer));
    });
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("released\n", ""));
}

#[test]
fn a_kernel_does_not_keep_its_argument_alive() {
    with_cl(|cl| {
        let (kernel, buffer) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1));
        unsafe { cl3::memory::set_mem_object_destructor_callback(buffer.get(), note, ptr::null_mut()) }.unwrap();
        cl.run(&kernel, &[1], &[&buffer]).wait().unwrap();
        drop(buffer);
        assert_eq!(*DESTROYED.lock().unwrap(), [0]);
        let stale = unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &1, ptr::null(), &[]) };
        assert_eq!(code(stale), CL_INVALID_KERNEL_ARGS);
    });
}

//! A process that ends while other threads use OpenCL.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::*;

static ROUNDS: AtomicI32 = AtomicI32::new(0);

/// Lets other threads run after the handlers of every driver, if it is registered before those.
extern "C" fn linger() {
    thread::sleep(Duration::from_millis(100));
}

/// Runs `body`, and checks that the exit neither failed nor gave up waiting, which would be logged.
#[track_caller]
fn exits_quietly(body: impl FnOnce()) -> String {
    let output = Process::new().env("CLUTCH_LOG", "warn").run(|| {
        unsafe { libc::atexit(linger) };
        body();
    });
    assert_eq!(output.stderr, "");
    output.stdout
}

#[test]
fn a_thread_that_never_used_opencl_may_exit_while_another_builds_and_launches() {
    for rounds in [1, 2, 4] {
        exits_quietly(|| {
            thread::spawn(|| {
                let cl = Cl::first();
                for round in 0.. {
                    let buffer = cl.buffer(&[round; 64]);
                    cl.run(&cl.kernel(&INCREMENT.replace('1', &round.to_string()), ""), &[64], &[&buffer]);
                    assert_eq!(cl.read(&buffer), [2 * round; 64]);
                    ROUNDS.fetch_add(1, SeqCst);
                }
            });
            eventually(|| ROUNDS.load(SeqCst) >= rounds);
        });
    }
}

#[test]
fn a_thread_that_is_between_calls_as_the_exit_starts_is_held() {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    extern "C" fn look() {
        IS_EXITING.store(true, SeqCst);
        linger();
        println!("{}", ROUNDS.load(SeqCst));
    }
    let rounds = exits_quietly(|| {
        thread::spawn(|| {
            let cl = Cl::first();
            // It stands for what a driver registers as it compiles its first shader.
            unsafe { libc::atexit(look) };
            let (kernel, buffer) = (cl.kernel(INCREMENT, ""), cl.buffer(&[0]));
            loop {
                cl.run(&kernel, &[1], &[&buffer]).wait().unwrap();
                ROUNDS.fetch_add(1, SeqCst);
                eventually(|| IS_EXITING.load(SeqCst));
            }
        });
        eventually(|| ROUNDS.load(SeqCst) == 1);
        linger();
        std::process::exit(0);
    });
    assert_eq!(rounds.lines().last(), Some("1"));
}

#[test]
fn an_exit_does_not_wait_for_a_thread_that_waits_for_a_user_event() {
    exits_quietly(|| {
        let cl = Cl::first();
        let gate = user_event(&cl);
        thread::spawn(move || {
            ROUNDS.store(1, SeqCst);
            gate.wait()
        });
        eventually(|| ROUNDS.load(SeqCst) == 1);
        linger();
        std::process::exit(0);
    });
}

#[test]
fn an_exit_handler_may_join_a_thread_that_still_makes_calls() {
    static STOP: AtomicBool = AtomicBool::new(false);
    static WORKER: Mutex<Option<JoinHandle<i32>>> = Mutex::new(None);
    extern "C" fn join() {
        STOP.store(true, SeqCst);
        println!("{}", WORKER.lock().unwrap().take().unwrap().join().unwrap() - ROUNDS.load(SeqCst));
    }
    // The validation layer destroys tables before such a handler runs, and then crashes on the thread's calls.
    let output = Process::new().env("CLUTCH_VALIDATE", "0").run(|| {
        let cl = Cl::first();
        let (kernel, count) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1));
        unsafe { libc::atexit(join) };
        *WORKER.lock().unwrap() = Some(thread::spawn(move || {
            while !STOP.load(SeqCst) {
                cl.run(&kernel, &[1], &[&count]).wait().unwrap();
                ROUNDS.fetch_add(1, SeqCst);
            }
            cl.read(&count)[0]
        }));
        eventually(|| ROUNDS.load(SeqCst) > 10);
    });
    assert_eq!(output.stdout, "0\n");
}

#[test]
fn a_callback_may_exit() {
    extern "C" fn exit(_: cl_event, _: cl_int, _: *mut std::ffi::c_void) {
        std::process::exit(0);
    }
    exits_quietly(|| {
        let cl = Cl::first();
        let (kernel, count) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1));
        cl.run(&kernel, &[1], &[&count]).set_callback(CL_COMPLETE, exit, std::ptr::null_mut()).unwrap();
        loop {
            cl.run(&kernel, &[1], &[&count]).wait().unwrap();
        }
    });
}

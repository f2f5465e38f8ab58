//! The threads that do long work on the host, so that it holds up neither the application nor a queue's thread.
//!
//! A job may wait for a device or for GL, but never for another job or for the application. So a few threads are enough.

use std::collections::VecDeque;

use clutch_process::Visit;
use parking_lot::{Condvar, Mutex, MutexGuard};

const MOST_THREADS: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

struct Executor {
    waiting: VecDeque<Job>,
    /// The jobs that wait or run.
    unfinished: usize,
    threads: usize,
}

static EXECUTOR: Mutex<Executor> = Mutex::new(Executor { waiting: VecDeque::new(), unfinished: 0, threads: 0 });
static POSTED: Condvar = Condvar::new();

/// Runs `job`, which does not panic, on another thread. If no thread can be had, it runs on this one.
pub fn post(job: Job) {
    let mut executor = EXECUTOR.lock();
    if executor.threads <= executor.unfinished && executor.threads < MOST_THREADS {
        executor.threads += usize::from(std::thread::Builder::new().name("clutch-host".into()).spawn(serve).is_ok());
    }
    if executor.threads == 0 {
        drop(executor);
        return job();
    }
    executor.unfinished += 1;
    executor.waiting.push_back(job);
    POSTED.notify_one();
}

pub fn is_busy() -> bool {
    EXECUTOR.lock().unfinished > 0
}

fn serve() {
    let mut executor = EXECUTOR.lock();
    loop {
        let Some(job) = executor.waiting.pop_front() else {
            POSTED.wait(&mut executor);
            continue;
        };
        MutexGuard::unlocked(&mut executor, || {
            let _visit = Visit::start();
            job();
        });
        executor.unfinished -= 1;
    }
}

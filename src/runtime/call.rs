//! The API call that a thread is in. It is known only while a capture or a timeline is being written.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Default)]
pub struct Call {
    /// From 1, in the order in which calls start.
    pub number: u64,
    pub function: &'static str,
}

thread_local!(static CURRENT: Cell<Call> = Cell::default());

impl Call {
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Runs `body` as a new call. Callbacks make calls nest.
    pub fn make<T>(function: &'static str, body: impl FnOnce() -> T) -> (Self, T) {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let outer = CURRENT.replace(Self { number: STARTED.fetch_add(1, Ordering::Relaxed) + 1, function });
        let result = body();
        (CURRENT.replace(outer), result)
    }
}

/// The system's number for the calling thread.
pub fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

//! The API call that a thread is in. It is known only while a capture or a timeline is being written.
//! Captures see the rest of what the runtime does through [`Hook`]s.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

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

/// The place for one observer, which is installed before any object is made, and may be removed at any time.
pub struct Hook<T: ?Sized + 'static> {
    observer: OnceLock<&'static T>,
    is_removed: AtomicBool,
}

impl<T: ?Sized> Hook<T> {
    pub const fn new() -> Self {
        Self { observer: OnceLock::new(), is_removed: AtomicBool::new(false) }
    }

    pub fn install(&self, observer: &'static T) {
        let _ = self.observer.set(observer);
    }

    pub fn remove(&self) {
        self.is_removed.store(true, Ordering::Relaxed);
    }

    pub fn get(&self) -> Option<&'static T> {
        self.observer.get().copied().filter(|_| !self.is_removed.load(Ordering::Relaxed))
    }
}

/// The system's number for the calling thread.
pub fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

//! Counting the threads that are at work in Clutch, and so may be inside a driver.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The threads that hold a visit.
static VISITORS: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// While a thread holds this it may call the Vulkan or GL driver, and an exit waits for it. Visits nest.
///
/// Every OpenCL call that may reach a driver is a visit, so only Clutch's own threads have to start one.
#[must_use]
pub struct Visit(PhantomData<*const ()>);

impl Visit {
    pub fn start() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            VISITORS.fetch_add(1, Ordering::SeqCst);
        }
        Self(PhantomData)
    }

    /// For what is better left undone once the drivers may be gone, such as destroying an object.
    pub fn unless_exiting() -> Option<Self> {
        Some(Self::start()).filter(|_| !is_exiting())
    }

    pub(crate) fn is_nested(&self) -> bool {
        DEPTH.get() > 1
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            VISITORS.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

/// Whether the drivers may be gone. Objects must then be leaked, not dropped.
pub fn is_exiting() -> bool {
    EXITING.load(Ordering::SeqCst)
}

pub(crate) fn note_exiting() {
    EXITING.store(true, Ordering::SeqCst);
}

/// Runs a wait that only the application can end, such as one for a user event. An exit does not wait for it.
pub fn while_blocked<T>(wait: impl FnOnce() -> T) -> T {
    struct Return;
    impl Drop for Return {
        fn drop(&mut self) {
            VISITORS.fetch_add(1, Ordering::SeqCst);
        }
    }
    let _return = (DEPTH.get() > 0).then(|| {
        VISITORS.fetch_sub(1, Ordering::SeqCst);
        Return
    });
    wait()
}

/// Whether any thread holds a visit.
pub(crate) fn any() -> bool {
    VISITORS.load(Ordering::SeqCst) > 0
}

/// Whether a thread other than this one holds a visit. A callback or a signal handler may call `exit` within one.
pub(crate) fn any_other() -> bool {
    VISITORS.load(Ordering::SeqCst) > usize::from(DEPTH.get() > 0)
}

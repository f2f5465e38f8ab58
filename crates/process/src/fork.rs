//! Children that the application forks.
//!
//! A child has none of its parent's threads, and any lock may be held for good by one that is gone. It also shares the
//! parent's descriptors and mappings of the GPU, so whatever a driver does there, it does to the parent's device. Such
//! a child is *forbidden* to use Clutch. A child that inherits none of this works as any process does.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::visit;

unsafe extern "C" {
    /// Like `atexit`, for a handler that needs the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// The number of forks between the process that loaded Clutch and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static FORBIDS_CHILDREN: AtomicBool = AtomicBool::new(false);
static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Tells a process from the children that inherit its memory, with no system call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Self {
        Self(GENERATION.load(Ordering::Relaxed))
    }
}

/// Notes that a driver has just set up state that a child could not use.
pub fn forbid_children() {
    FORBIDS_CHILDREN.store(true, Ordering::SeqCst);
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { on_exit(skip_drivers_handlers, ptr::null_mut()) };
}

pub(crate) fn children_are_forbidden() -> bool {
    FORBIDS_CHILDREN.load(Ordering::SeqCst)
}

/// Whether this is a forked child that must neither call a driver nor take any of Clutch's locks.
#[inline]
pub fn is_forbidden_child() -> bool {
    IS_FORBIDDEN.load(Ordering::Relaxed)
}

pub(crate) fn install() {
    /// This only sets flags, so a child that goes on to `exec` pays nothing.
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        if children_are_forbidden() || visit::any() {
            IS_FORBIDDEN.store(true, Ordering::Relaxed);
        }
    }
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Ends a forbidden child whose `exit` has come to the drivers' handlers, as the rest of that `exit` cannot be had
/// without them. Mesa's would join threads that the child lacks, and crash or hang. NVIDIA's would free the parent's
/// channels, so that its submissions never complete.
extern "C" fn skip_drivers_handlers(status: c_int, _: *mut c_void) {
    if is_forbidden_child() {
        // SAFETY: null stands for every stream, and the process is ending anyway.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(status);
        }
    }
}

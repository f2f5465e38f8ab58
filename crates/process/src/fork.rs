//! Children that the application forks.
//!
//! A child has none of its parent's threads, and any lock may be held for good by one that is gone. It also shares the
//! parent's descriptors and mappings of the GPU, so whatever a driver does there, it does to the parent's device. Such
//! a child is *forbidden* to use Clutch. A child that inherits none of this works as any process does.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::{exit, visit};

/// The start of the paths of the device files that GPU drivers open.
const GPU_FILES: [&str; 2] = ["/dev/nvidia", "/dev/dri/"];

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

/// Notes that this process now has a driver's state that a child could not use.
pub fn forbid_children() {
    FORBIDS_CHILDREN.store(true, Ordering::SeqCst);
}

pub(crate) fn children_are_forbidden() -> bool {
    FORBIDS_CHILDREN.load(Ordering::SeqCst)
}

/// Whether this is a forked child that must neither call a driver nor take any of Clutch's locks.
pub fn is_forbidden_child() -> bool {
    IS_FORBIDDEN.load(Ordering::Relaxed)
}

pub(crate) fn install() {
    /// The forking thread becomes the child's only one, and so the one that will call `exit` there.
    extern "C" fn before_fork() {
        if children_are_forbidden() {
            exit::watch_this_thread();
        }
    }
    /// This touches no descriptor, so a child that goes on to `exec` finds all as the application left it.
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        if children_are_forbidden() || visit::any() {
            IS_FORBIDDEN.store(true, Ordering::Relaxed);
        }
    }
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    unsafe { libc::pthread_atfork(Some(before_fork), None, Some(in_child)) };
}

/// Cuts an exiting child off from the GPU. NVIDIA's exit handlers would otherwise free the parent's channels through
/// the descriptors that the two share, and the parent's submissions would never complete.
pub(crate) fn leave_parents_gpu() {
    let (Ok(null), Ok(entries)) = (File::open("/dev/null"), fs::read_dir("/proc/self/fd")) else { return };
    for entry in entries.flatten() {
        let target = fs::read_link(entry.path()).unwrap_or_default();
        if GPU_FILES.iter().any(|start| target.to_string_lossy().starts_with(start))
            && let Ok(descriptor) = entry.file_name().to_string_lossy().parse()
        {
            // SAFETY: the descriptor stays open, so its owner can still close it.
            unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
        }
    }
}

//! Leaving the application file descriptors of its own.
//!
//! The bridge passes memory as a descriptor, and some drivers, lavapipe among them, keep one open for each object.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// The most descriptors that the two drivers use at once while they pass an object.
const WORKING_SET: usize = 8;

#[derive(Default)]
pub struct DescriptorBudget {
    /// Whether an object has been seen to keep a descriptor.
    are_kept: AtomicBool,
}

impl DescriptorBudget {
    /// Runs `bridge`, unless descriptors are short.
    pub fn spend<T>(&self, bridge: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = high_water().filter(|&level| level < ceiling() || !self.are_kept.load(Ordering::Relaxed));
        let before = before.ok_or_else(|| Error::Gl("the process is short of file descriptors".into()))?;
        let made = bridge()?;
        self.are_kept.fetch_or(high_water().is_none_or(|after| after > before), Ordering::Relaxed);
        Ok(made)
    }
}

/// The highest number in a working set of new descriptors, or `None` if there are not that many. The kernel gives out
/// the lowest free number, so all others below this one are taken.
fn high_water() -> Option<RawFd> {
    let files = (0..WORKING_SET).map(|_| File::open("/").ok()).collect::<Option<Vec<_>>>()?;
    files.iter().map(File::as_raw_fd).max()
}

/// Half of the numbers that the application can use, also with `select`.
fn ceiling() -> RawFd {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.min(libc::FD_SETSIZE as _) as RawFd / 2
}

//! What is under way between GL and Vulkan: GL's unfinished releases, and the semaphores that are free again.

use std::collections::VecDeque;
use std::sync::Arc;

use clutch_vulkan::{Device, SemaphoreHandle};
use parking_lot::Mutex;

use crate::Result;
use crate::gl::{Current, RawSync};
use crate::name::Name;
use crate::worker::Own;

/// One binary semaphore, as both APIs know it. It serves one signal and its wait at a time.
pub struct Semaphore {
    pub vulkan: Arc<clutch_vulkan::Semaphore>,
    pub gl: Name,
}

impl Semaphore {
    pub fn new(own: &Own<'_>, device: &Arc<Device>) -> Result<Self> {
        let vulkan = clutch_vulkan::Semaphore::exportable(device, SemaphoreHandle::OpaqueFd)?;
        Ok(Self { gl: Name::import_semaphore(own, vulkan.export()?)?, vulkan })
    }
}

/// Which GL context something ran in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Application,
    Own,
}

struct Release {
    fence: RawSync,
    side: Side,
    /// GL's wait for it lies before the fence.
    semaphore: Option<Semaphore>,
}

#[derive(Default)]
pub struct PendingReleases {
    /// Oldest first.
    releases: Mutex<VecDeque<Release>>,
    /// Those that GL has finished with. A batch holds a reference to any that Vulkan has not.
    semaphores: Mutex<Vec<Semaphore>>,
}

impl PendingReleases {
    pub fn take_semaphore(&self) -> Option<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        let index = semaphores.iter().position(|semaphore| Arc::strong_count(&semaphore.vulkan) == 1)?;
        Some(semaphores.swap_remove(index))
    }

    /// Takes back a semaphore that is new, or whose wait is in a Vulkan batch.
    pub fn return_semaphore(&self, semaphore: Semaphore) {
        self.semaphores.lock().push(semaphore);
    }

    /// Notes that the current context has just been given the GL half of a release.
    pub fn add_release(&self, gl: &Current<'_>, side: Side, semaphore: Option<Semaphore>) {
        if gl.features.is_old() {
            return gl.finish();
        }
        self.releases.lock().push_back(Release { fence: gl.fence(), side, semaphore });
    }

    /// Orders the current context's later commands behind the other context's releases, and forgets finished ones.
    pub fn catch_up(&self, gl: &Current<'_>, side: Side) {
        let mut releases = self.releases.lock();
        while let Some(release) = releases.pop_front_if(|release| gl.has_passed(release.fence, 0)) {
            self.forget(gl, release);
        }
        if let Some(release) = releases.iter().rfind(|release| release.side != side) {
            gl.follow(release.fence);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.releases.lock().is_empty()
    }

    /// Blocks until GL has finished every release so far.
    pub fn settle(&self, gl: &Current<'_>) {
        for release in self.releases.lock().drain(..) {
            gl.block_on(release.fence);
            self.forget(gl, release);
        }
    }

    fn forget(&self, gl: &Current<'_>, release: Release) {
        gl.delete_sync(release.fence);
        self.semaphores.lock().extend(release.semaphore);
    }
}

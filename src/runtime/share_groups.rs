//! A context's links to GL.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use clutch_interop::{Handles, ShareGroup, Shared};
use opencl_sys::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::error::{Error, Result, error};
use super::storage::custody::Custody;
use super::storage::{Exposure, Gpus, Slot, Storage};

pub struct ShareGroups {
    gpus: Arc<Gpus>,
    /// The share group that the context was made with.
    group: Option<Arc<ShareGroup>>,
    /// A group of Clutch's own on each display from which an EGL image has come.
    egl_groups: Mutex<Vec<Arc<ShareGroup>>>,
    /// By [`Shared::twin_id`].
    custodies: Mutex<FxHashMap<usize, Weak<Custody>>>,
    has_shared: AtomicBool,
}

impl ShareGroups {
    pub fn new(gpus: Arc<Gpus>) -> Self {
        let (group, egl_groups, custodies, has_shared) = Default::default();
        Self { gpus, group, egl_groups, custodies, has_shared }
    }

    /// Makes a new context share with the application's GL context.
    pub fn join(&mut self, handles: Handles) -> Result<()> {
        self.group = Some(ShareGroup::join(handles, Arc::clone(&**self.gpus))?);
        Ok(())
    }

    pub fn group(&self) -> Result<&Arc<ShareGroup>> {
        self.group.as_ref().ok_or_else(|| error!(CL_INVALID_CONTEXT, "the context was not made with a GL context"))
    }

    /// The group in which the EGL images of a display are shared.
    pub fn egl_group(&self, display: usize) -> Result<Arc<ShareGroup>> {
        let (handles, mut groups) = (Handles::egl_display(display), self.egl_groups.lock());
        if let Some(group) = groups.iter().find(|group| group.handles() == handles) {
            return Ok(group.clone());
        }
        let group = ShareGroup::join(handles, Arc::clone(&**self.gpus));
        Ok(groups.push_mut(group.map_err(|cause| error!(CL_INVALID_VALUE, "{cause}"))?).clone())
    }

    /// Waits until GL has finished the copies of every release so far, which it makes after their commands complete.
    pub fn finish_releases(&self) {
        // The only failure is that GL is gone, and its work with it.
        let _ = self.group.as_ref().map(|group| group.settle());
    }

    /// The device that holds a group's objects.
    pub fn home(&self, group: &ShareGroup) -> Slot {
        self.gpus.iter().position(|gpu| Arc::ptr_eq(gpu, group.gpu())).unwrap_or_default()
    }

    /// Whether any object has ever been shared.
    pub fn has_shared(&self) -> bool {
        self.has_shared.load(Relaxed)
    }

    /// The custody of an object's twin. It must not outlive the last object with that twin.
    pub fn custody(&self, shared: &Shared) -> Arc<Custody> {
        self.has_shared.store(true, Relaxed);
        let mut custodies = self.custodies.lock();
        if let Some(known) = custodies.get(&shared.twin_id()).and_then(Weak::upgrade) {
            return known;
        }
        if custodies.len() == custodies.capacity() {
            custodies.retain(|_, custody| custody.strong_count() > 0);
            let live = custodies.len();
            custodies.reserve(live);
        }
        let storage = Storage::adopt(&self.gpus, self.home(shared.group()), shared.resource().clone(), Exposure::Gl);
        let custody = Arc::new(Custody::new(storage));
        custodies.insert(shared.twin_id(), Arc::downgrade(&custody));
        custody
    }
}

impl From<clutch_interop::Error> for Error {
    fn from(cause: clutch_interop::Error) -> Self {
        use clutch_interop::Error::*;
        match cause {
            WindowSystem(_) | Unshareable(_) | Busy(_) => error!(CL_INVALID_OPERATION, "{cause}"),
            ShareGroup(_) => error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "{cause}"),
            Object(_) => error!(CL_INVALID_GL_OBJECT, "{cause}"),
            MipLevel(_) => error!(CL_INVALID_MIP_LEVEL, "{cause}"),
            Format(_) => error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{cause}"),
            Gl(_) | Closed => error!(CL_OUT_OF_RESOURCES, "{cause}"),
            Vulkan(cause) => cause.into(),
        }
    }
}

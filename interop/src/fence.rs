//! Hearing when a fence of the application's has passed.

use crate::gl::RawSync;
use crate::group::{Caller, ShareGroup};
use crate::window::{WindowSystem, egl};
use crate::worker::{Own, Worker};
use crate::{Error, Result};

/// A wait yields this often, to let the next fence be taken on.
const SLICE_NANOSECONDS: u64 = 500_000;

/// A fence of the application's, as its handles.
#[derive(Clone, Copy)]
pub enum Fence {
    Gl { sync: usize },
    Egl { display: usize, sync: usize },
}

impl ShareGroup {
    /// Calls `passed` once the fence has passed, even if the application deletes it first. If the GL context is lost
    /// before that, `passed` is dropped.
    pub fn watch(&self, fence: Fence, passed: impl FnOnce() + Send + 'static) -> Result<()> {
        if let Caller::Application(gl) | Caller::Stranger(gl) = self.caller() {
            gl.flush();
        }
        let mut slot = self.watcher.lock();
        let watcher = match slot.take() {
            Some(watcher) => watcher,
            None => Worker::start(self.worker.handles)?,
        };
        let has_egl = self.handles().system() == WindowSystem::Egl;
        slot.insert(watcher).call(move |own| {
            if !own.features.sync_objects {
                return Err(Error::Object("this GL has no sync objects".into()));
            }
            // A fence of ours behind the application's outlives any deletion of that one.
            match fence {
                Fence::Gl { sync } if own.is_sync(RawSync(sync)) != 0 => {
                    own.wait_sync(RawSync(sync), 0, glow::TIMEOUT_IGNORED);
                }
                Fence::Egl { display, sync } if has_egl && egl::is_fence(display, sync) => egl::follow(display, sync),
                Fence::Gl { sync } => return Err(Error::Object(format!("{sync:#x} is not a GL sync object"))),
                Fence::Egl { sync, .. } => return Err(Error::Object(format!("{sync:#x} is not an EGL fence"))),
            }
            wait(own, fence, own.fence(), 0, Box::new(passed));
            Ok(())
        })
    }
}

fn wait(own: &Own<'_>, fence: Fence, ours: RawSync, nanoseconds: u64, passed: Box<dyn FnOnce() + Send>) {
    // Some drivers ignore a wait on the GPU, so the application's fence is asked too, for as long as it exists.
    let theirs_has_passed = || match fence {
        Fence::Gl { sync } => own.is_sync(RawSync(sync)) == 0 || own.has_passed(RawSync(sync), nanoseconds),
        Fence::Egl { display, sync } => egl::has_passed(display, sync, nanoseconds),
    };
    if own.has_passed(ours, nanoseconds) && theirs_has_passed() {
        own.delete_sync(ours);
        passed();
    } else {
        own.mailbox.post(move |own| wait(own, fence, ours, SLICE_NANOSECONDS, passed));
    }
}

//! The GL objects that Clutch has made in a share group and not yet deleted.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Current;

/// In the order in which they can be deleted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Buffer,
    Texture,
    Memory,
    Semaphore,
    Program,
}

#[derive(Default)]
pub struct LiveObjects(RefCell<BTreeSet<(Kind, u32)>>);

impl LiveObjects {
    pub fn add(&self, kind: Kind, id: u32) {
        self.0.borrow_mut().insert((kind, id));
    }

    pub fn remove(&self, kind: Kind, id: u32) {
        self.0.borrow_mut().remove(&(kind, id));
    }

    /// Deletes what may hold Vulkan's memory or semaphores, whoever still has its name. The process is exiting.
    pub fn delete_imports(&self, gl: &Current<'_>) {
        gl.finish();
        for (kind, id) in self.0.take() {
            // SAFETY: each call reads one name.
            unsafe {
                match kind {
                    Kind::Buffer => gl.delete_buffers(1, &id),
                    Kind::Texture => gl.delete_textures(1, &id),
                    Kind::Memory => gl.delete_memory_objects(1, &id),
                    Kind::Semaphore => gl.delete_semaphores(1, &id),
                    Kind::Program => {}
                }
            }
        }
        gl.finish();
    }
}

//! Which commands conflict, so that a barrier stands only between those that do.
//!
//! The commands between two barriers form an epoch. Each resource remembers the last epochs that read and wrote it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Buffer, Image};

#[derive(Clone)]
pub enum Resource {
    Buffer(Arc<Buffer>),
    Image(Arc<Image>),
}

/// A resource and what a command does to it.
#[derive(Clone)]
pub struct Use {
    pub resource: Resource,
    pub writes: bool,
}

/// Read and written only under the lock of the device's stream. Epochs and batches count from 1.
#[derive(Default)]
pub(crate) struct Tracking {
    read_in: AtomicU64,
    written_in: AtomicU64,
    held_by: AtomicU64,
}

impl Resource {
    fn tracking(&self) -> &Tracking {
        match self {
            Self::Buffer(buffer) => &buffer.tracking,
            Self::Image(image) => &image.tracking,
        }
    }

    /// Notes that `batch` holds the resource, and returns whether that is news.
    pub(crate) fn hold(&self, batch: u64) -> bool {
        self.tracking().held_by.swap(batch, Relaxed) != batch
    }
}

impl Use {
    pub(crate) fn conflicts(&self, epoch: u64) -> bool {
        let tracking = self.resource.tracking();
        tracking.written_in.load(Relaxed) == epoch || (self.writes && tracking.read_in.load(Relaxed) == epoch)
    }

    pub(crate) fn mark(&self, epoch: u64) {
        let tracking = self.resource.tracking();
        if self.writes { &tracking.written_in } else { &tracking.read_in }.store(epoch, Relaxed);
    }
}

//! Which commands conflict, so that a barrier stands only between those that do.
//!
//! The commands between two barriers form an epoch. Each resource remembers the last epochs that read and wrote it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::memory::Memory;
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
    epochs: Epochs,
    held_by: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Epochs {
    read_in: AtomicU64,
    written_in: AtomicU64,
}

impl Resource {
    fn tracking(&self) -> &Tracking {
        match self {
            Self::Buffer(buffer) => &buffer.tracking,
            Self::Image(image) => &image.tracking,
        }
    }

    pub(crate) fn memory(&self) -> &Memory {
        match self {
            Self::Buffer(buffer) => &buffer.memory,
            Self::Image(image) => &image.memory,
        }
    }

    fn epochs(&self) -> &Epochs {
        match self.memory() {
            Memory::Imported { memory, .. } | Memory::Host { memory, .. } => &memory.device.imported,
            Memory::Pooled { .. } | Memory::Exportable { .. } => &self.tracking().epochs,
        }
    }

    /// Notes that `batch` holds the resource, and returns whether that is news.
    pub(crate) fn hold(&self, batch: u64) -> bool {
        let held_by = &self.tracking().held_by;
        let is_news = held_by.load(Relaxed) != batch;
        held_by.store(batch, Relaxed);
        is_news
    }
}

impl Use {
    pub(crate) fn conflicts(&self, epoch: u64) -> bool {
        let epochs = self.resource.epochs();
        epochs.written_in.load(Relaxed) == epoch || (self.writes && epochs.read_in.load(Relaxed) == epoch)
    }

    pub(crate) fn mark(&self, epoch: u64) {
        let epochs = self.resource.epochs();
        if self.writes { &epochs.written_in } else { &epochs.read_in }.store(epoch, Relaxed);
    }
}

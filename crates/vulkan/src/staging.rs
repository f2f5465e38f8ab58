//! Short-lived host memory that the device can reach, for transfers and for arguments.

use std::sync::Arc;

use crate::{Buffer, Device, Error, Extent, HostMemory, Layout, Place, Placement, ResourceRef, Result, Use};

/// The most that one [`Staging`] holds.
pub(crate) const BLOCK_BYTES: u64 = 4 << 20;
/// Pinning memory takes time by its size, so a program that moves little gets by with a first block of this size.
const FIRST_BLOCK_BYTES: u64 = 256 << 10;
/// The blocks that are kept for reuse. More exist only while they are in use.
const KEPT_BLOCKS: usize = 16;

/// A range of a host-visible buffer, aligned like a buffer.
#[derive(Clone)]
pub struct Staging {
    buffer: Arc<Buffer>,
    offset: u64,
    memory: HostMemory,
}

impl Staging {
    pub fn memory(&self) -> &HostMemory {
        &self.memory
    }

    pub fn address(&self) -> u64 {
        self.buffer.address() + self.offset
    }

    /// The entry for the uses of a command that reaches the range by its address.
    pub fn used(&self, writes: bool) -> Use<'_> {
        Use { resource: ResourceRef::Buffer(&self.buffer), writes }
    }

    /// The range as a packed box.
    pub(crate) fn place(&self, extent: Extent) -> Place {
        Place::Buffer(self.buffer.clone(), Layout::packed(self.offset, extent))
    }
}

/// The buffer that is being handed out front to back, and how much of it is gone.
#[derive(Default)]
pub(crate) struct Cursor(Option<(Arc<Buffer>, u64)>);

impl Cursor {
    /// The next `bytes`, from the buffer that `next` gives if they do not fit.
    pub fn take(&mut self, bytes: u64, next: impl FnOnce() -> Result<Arc<Buffer>>) -> Result<Staging> {
        assert!(bytes <= BLOCK_BYTES, "a staging range is at most one block");
        let (buffer, offset) = match self.0.take().filter(|(buffer, used)| used + bytes <= buffer.bytes()) {
            Some(current) => current,
            None => (next()?, 0),
        };
        let memory = buffer.mapped().ok_or(Error::OutOfHostMemory)?.slice(offset, bytes);
        self.0 = Some((buffer.clone(), (offset + bytes).next_multiple_of(Buffer::ALIGNMENT)));
        Ok(Staging { buffer, offset, memory })
    }
}

/// Hands out ranges of blocks. A block is free again once the pool holds the only reference to it.
#[derive(Default)]
pub(crate) struct StagingPool {
    kept: Vec<Arc<Buffer>>,
    cursor: Cursor,
}

impl StagingPool {
    pub fn take(&mut self, device: &Arc<Device>, bytes: u64) -> Result<Staging> {
        self.cursor.take(bytes, || Self::free_block(&mut self.kept, device, bytes))
    }

    fn free_block(kept: &mut Vec<Arc<Buffer>>, device: &Arc<Device>, bytes: u64) -> Result<Arc<Buffer>> {
        if let Some(index) = kept.iter_mut().position(|block| bytes <= block.bytes() && Arc::get_mut(block).is_some()) {
            return Ok(kept[index].clone());
        }
        let block = match kept.is_empty() && bytes <= FIRST_BLOCK_BYTES {
            true => Buffer::dedicated(device, FIRST_BLOCK_BYTES, Placement::Host)?,
            false => Buffer::new(device, BLOCK_BYTES, Placement::Host)?,
        };
        tracing::debug!("made a staging block");
        if kept.len() < KEPT_BLOCKS {
            kept.push(block.clone());
        }
        Ok(block)
    }
}

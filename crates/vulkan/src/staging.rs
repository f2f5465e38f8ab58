//! Short-lived host memory that the device can reach, for transfers and for arguments.

use std::sync::Arc;

use crate::{Buffer, Device, Error, Extent, HostMemory, Layout, Place, Placement, Resource, Result, Use};

/// The most that one [`Staging`] holds.
pub(crate) const BLOCK_BYTES: u64 = 4 << 20;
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
    pub fn used(&self, writes: bool) -> Use {
        Use { resource: Resource::Buffer(self.buffer.clone()), writes }
    }

    /// The range as a packed box.
    pub(crate) fn place(&self, extent: Extent) -> Place {
        Place::Buffer(self.buffer.clone(), Layout::packed(self.offset, extent))
    }
}

/// Hands out blocks front to back. A block is free again once the pool holds the only reference to it.
#[derive(Default)]
pub(crate) struct StagingPool {
    kept: Vec<Arc<Buffer>>,
    /// The block that is being handed out, and how much of it is gone.
    current: Option<(Arc<Buffer>, u64)>,
}

impl StagingPool {
    pub fn take(&mut self, device: &Arc<Device>, bytes: u64) -> Result<Staging> {
        assert!(bytes <= BLOCK_BYTES, "a staging range is at most one block");
        let (buffer, offset) = match self.current.take().filter(|(_, used)| used + bytes <= BLOCK_BYTES) {
            Some(current) => current,
            None => (self.free_block(device)?, 0),
        };
        let memory = buffer.mapped().ok_or(Error::OutOfHostMemory)?.slice(offset, bytes);
        self.current = Some((buffer.clone(), (offset + bytes).next_multiple_of(Buffer::ALIGNMENT)));
        Ok(Staging { buffer, offset, memory })
    }

    fn free_block(&mut self, device: &Arc<Device>) -> Result<Arc<Buffer>> {
        if let Some(index) = self.kept.iter_mut().position(|block| Arc::get_mut(block).is_some()) {
            return Ok(self.kept[index].clone());
        }
        let block = Buffer::new(device, BLOCK_BYTES, Placement::Host)?;
        if self.kept.len() < KEPT_BLOCKS {
            self.kept.push(block.clone());
        }
        Ok(block)
    }
}

//! Host memory that a device copies to and from directly. A pointer that the application passes leads back to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use clutch_vulkan::{Buffer, Extent, Gpu, HostMemory, Layout, Place, Placement};
use parking_lot::RwLock;

use super::region::HostRegion;

/// By the host's address. It serves all contexts, since a program may pin memory in one and use it in another.
static PINNED: RwLock<BTreeMap<usize, Arc<Buffer>>> = RwLock::new(BTreeMap::new());

/// Pinned memory, which [`find`] knows while this lasts.
pub struct Pinned(HostMemory);

impl Pinned {
    /// None if the device cannot pin so much.
    pub fn new(gpu: &Gpu, bytes: u64) -> Option<Self> {
        let buffer = Buffer::new(gpu.device(), bytes, Placement::Host).ok()?;
        let memory = buffer.mapped()?;
        tracing::debug!("pinned {bytes} bytes for maps");
        PINNED.write().insert(memory.as_ptr().addr(), buffer);
        Some(Self(memory))
    }

    pub fn memory(&self) -> &HostMemory {
        &self.0
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        PINNED.write().remove(&self.0.as_ptr().addr());
    }
}

/// The box as `gpu` reaches it, if all of it lies in memory that is pinned for that device.
pub fn find(gpu: &Gpu, host: &HostRegion, extent: Extent) -> Option<Place> {
    let (pinned, address) = (PINNED.read(), host.as_ptr().addr());
    let (start, buffer) = pinned.range(..=address).next_back()?;
    let layout = Layout { offset: (address - start) as u64, ..host.layout };
    let is_within = layout.end(extent)? <= buffer.bytes() && Arc::ptr_eq(buffer.device(), gpu.device());
    is_within.then(|| Place::Buffer(buffer.clone(), layout))
}

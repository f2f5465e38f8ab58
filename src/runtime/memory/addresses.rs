//! The storages whose device addresses the application knows, so that a raw pointer leads back to its storage.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use clutch_vulkan::Resource;
use parking_lot::RwLock;

use super::Storage;
use crate::runtime::context::Slot;
use crate::runtime::error::Result;

/// By device and start address: the size and the storage.
#[derive(Default)]
pub struct Addresses(RwLock<BTreeMap<(Slot, u64), Entry>>);

struct Entry {
    bytes: u64,
    storage: Weak<Storage>,
}

impl Addresses {
    /// The address of a buffer storage on the device in `slot`, which from now on leads back to it.
    pub fn publish(&self, storage: &Arc<Storage>, slot: Slot) -> Result<u64> {
        let Resource::Buffer(buffer) = storage.allocated_on(slot)? else { unreachable!("only buffers have addresses") };
        let (start, bytes) = (buffer.address(), buffer.bytes());
        let mut entries = self.0.write();
        // What else lies in this range is gone. Dropping it here keeps the map as small as the address space in use.
        entries.extract_if((slot, start)..(slot, start + bytes), |_, _| true).for_each(drop);
        entries.insert((slot, start), Entry { bytes, storage: Arc::downgrade(storage) });
        Ok(start)
    }

    pub fn find(&self, slot: Slot, address: u64) -> Option<Arc<Storage>> {
        let entries = self.0.read();
        let (&(_, start), entry) = entries.range((slot, 0)..=(slot, address)).next_back()?;
        entry.storage.upgrade().filter(|_| address - start < entry.bytes)
    }
}

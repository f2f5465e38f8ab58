//! The storages whose device addresses the application knows, so that a raw pointer leads back to its storage.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use clutch_vulkan::Resource;
use parking_lot::RwLock;

use super::Storage;
use crate::runtime::context::Slot;
use crate::runtime::error::Result;

#[derive(Default)]
pub struct Addresses {
    /// By device and start address.
    entries: RwLock<BTreeMap<(Slot, u64), Entry>>,
    revision: AtomicU64,
}

struct Entry {
    bytes: u64,
    storage: Weak<Storage>,
}

impl Addresses {
    /// The address of a buffer storage on the device in `slot`, which from now on leads back to it.
    pub fn publish(&self, storage: &Arc<Storage>, slot: Slot) -> Result<u64> {
        let Resource::Buffer(buffer) = storage.allocated_on(slot)? else { unreachable!("only buffers have addresses") };
        let (start, bytes) = (buffer.address(), buffer.bytes());
        let mut entries = self.entries.write();
        if entries.get(&(slot, start)).is_some_and(|entry| entry.storage.as_ptr() == Arc::as_ptr(storage)) {
            return Ok(start);
        }
        static REVISIONS: AtomicU64 = AtomicU64::new(1);
        self.revision.store(REVISIONS.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        // What else lies in this range is gone. Dropping it here keeps the map as small as the address space in use.
        entries.extract_if((slot, start)..(slot, start + bytes), |_, _| true).for_each(drop);
        entries.insert((slot, start), Entry { bytes, storage: Arc::downgrade(storage) });
        Ok(start)
    }

    /// Changes when an address is added. No two contexts that have addresses share a value.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    /// The live storages on the device in `slot`, each with its address.
    pub fn on(&self, slot: Slot) -> Vec<(u64, Arc<Storage>)> {
        let entries = self.entries.read();
        let on_device = entries.range((slot, 0)..=(slot, u64::MAX));
        on_device.filter_map(|(&(_, start), entry)| Some((start, entry.storage.upgrade()?))).collect()
    }

    pub fn find(&self, slot: Slot, address: u64) -> Option<Arc<Storage>> {
        let entries = self.entries.read();
        let (&(_, start), entry) = entries.range((slot, 0)..=(slot, address)).next_back()?;
        entry.storage.upgrade().filter(|_| address - start < entry.bytes)
    }
}

//! The storages whose device addresses the application knows, so that a raw pointer leads back to its storage.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use clutch_vulkan::Resource;
use parking_lot::RwLock;

use super::{Slot, Storage};
use crate::runtime::error::Result;

#[derive(Default)]
pub struct Addresses {
    /// By device and start address.
    entries: RwLock<BTreeMap<(Slot, u64), Entry>>,
    /// The start of each entry, by device and serial. This is locked after `entries`.
    by_age: RwLock<BTreeMap<(Slot, u64), u64>>,
    /// A kernel in the application's own Vulkan commands may follow any of them, whenever it runs.
    are_reached_unseen: AtomicBool,
}

struct Entry {
    /// Rises with each entry, across all contexts.
    serial: u64,
    bytes: u64,
    storage: Weak<Storage>,
}

impl Addresses {
    /// The address of a buffer storage on the device in `slot`, which from now on leads back to it.
    pub fn publish(&self, storage: &Arc<Storage>, slot: Slot) -> Result<u64> {
        let address = self.add(storage, slot)?;
        if self.are_reached_unseen.load(Ordering::SeqCst) {
            storage.open_to_unseen_uses(slot, true)?;
        }
        Ok(address)
    }

    /// Readies every storage that has an address, now or later, for uses that Clutch never learns of.
    pub fn open_to_unseen_uses(&self, slot: Slot) -> Result<()> {
        self.are_reached_unseen.store(true, Ordering::SeqCst);
        self.published_since(slot, &mut 0).iter().try_for_each(|(_, storage)| storage.open_to_unseen_uses(slot, true))
    }

    fn add(&self, storage: &Arc<Storage>, slot: Slot) -> Result<u64> {
        let Resource::Buffer(buffer) = storage.on(slot)? else { unreachable!("only buffers have addresses") };
        let (start, bytes) = (buffer.address(), buffer.bytes());
        let mut entries = self.entries.write();
        if entries.get(&(slot, start)).is_some_and(|entry| entry.storage.as_ptr() == Arc::as_ptr(storage)) {
            return Ok(start);
        }
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (serial, mut by_age) = (SERIALS.fetch_add(1, Ordering::Relaxed), self.by_age.write());
        // What else lies in this range is gone. Dropping it here keeps the map as small as the address space in use.
        for (_, gone) in entries.extract_if((slot, start)..(slot, start + bytes), |_, _| true) {
            by_age.remove(&(slot, gone.serial));
        }
        by_age.insert((slot, serial), start);
        entries.insert((slot, start), Entry { serial, bytes, storage: Arc::downgrade(storage) });
        Ok(start)
    }

    /// The live storages on the device in `slot` that were published since `cursor` last came here, each with its
    /// address. A cursor starts at 0.
    pub fn published_since(&self, slot: Slot, cursor: &mut u64) -> Vec<(u64, Arc<Storage>)> {
        let (entries, by_age) = (self.entries.read(), self.by_age.read());
        let news = by_age.range((slot, *cursor)..=(slot, u64::MAX)).inspect(|((_, serial), _)| *cursor = serial + 1);
        news.filter_map(|(_, &start)| Some((start, entries[&(slot, start)].storage.upgrade()?))).collect()
    }

    /// Whether a live storage has any of these addresses on the device in `slot`.
    pub fn overlaps(&self, slot: Slot, address: u64, bytes: u64) -> bool {
        let entries = self.entries.read();
        let below = entries.range((slot, 0)..(slot, address + bytes)).rev();
        (below.take_while(|((_, start), entry)| start + entry.bytes > address))
            .any(|(_, entry)| entry.storage.strong_count() > 0)
    }

    /// Whether the application has ever been given an address.
    pub fn any(&self) -> bool {
        !self.entries.read().is_empty()
    }

    /// The storage that `address` lies in, or else the one that it is the end of.
    pub fn find(&self, slot: Slot, address: u64) -> Option<Arc<Storage>> {
        self.holding(slot, address).or_else(|| self.holding(slot, address.checked_sub(1)?))
    }

    /// The storage that has a byte at `address`.
    pub fn holding(&self, slot: Slot, address: u64) -> Option<Arc<Storage>> {
        let entries = self.entries.read();
        let (&(_, start), entry) = entries.range((slot, 0)..=(slot, address)).next_back()?;
        entry.storage.upgrade().filter(|_| address - start < entry.bytes)
    }
}

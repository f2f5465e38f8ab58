//! The regions of an object that are mapped. A map is a read into the object's host view, and an unmap a write from it;
//! neither copies anything where that view is the storage itself.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clutch_vulkan::Extent;
use opencl_sys::*;
use parking_lot::Mutex;
use std::collections::HashMap;

use super::region::{HostRegion, Region};
use crate::runtime::error::{Result, bail};

pub struct Mapping {
    /// With no owner, or an object that is released while mapped would keep itself alive.
    pub region: Region,
    pub host: HostRegion,
    pub extent: Extent,
    pub flags: cl_map_flags,
    /// The host view is the application's own memory, from which the storage got its first contents.
    pub is_origin: bool,
    /// The map has run. One that failed has shown the application nothing, so its unmap must write nothing.
    pub is_shown: AtomicBool,
}

impl Mapping {
    pub fn new(region: Region, host: HostRegion, extent: Extent, flags: cl_map_flags, is_origin: bool) -> Self {
        Self {
            region: Region { owner: None, ..region },
            host,
            extent,
            flags,
            is_origin,
            is_shown: AtomicBool::new(false),
        }
    }
}

#[derive(Default)]
pub struct Mappings(Mutex<State>);

#[derive(Default)]
struct State {
    /// The latest is last.
    by_address: HashMap<usize, Vec<Arc<Mapping>>>,
    count: usize,
}

impl Mappings {
    pub fn count(&self) -> usize {
        self.0.lock().count
    }

    pub fn add(&self, mapping: Arc<Mapping>) {
        let mut state = self.0.lock();
        state.by_address.entry(mapping.host.as_ptr().addr()).or_default().push(mapping);
        state.count += 1;
    }

    /// Forgets the latest mapping at `address`.
    pub fn remove(&self, address: *const u8) -> Result<Arc<Mapping>> {
        let mut state = self.0.lock();
        let Entry::Occupied(mut entry) = state.by_address.entry(address.addr()) else {
            bail!(CL_INVALID_VALUE, "{address:?} is not a mapping of this memory");
        };
        let mapping = entry.get_mut().pop().expect("an address is listed only while it is mapped");
        if entry.get().is_empty() {
            entry.remove();
        }
        state.count -= 1;
        Ok(mapping)
    }
}

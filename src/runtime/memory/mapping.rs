//! Mapping. A map is a read into the object's host view, and an unmap a write from it; neither copies anything where
//! that view is the storage itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clutch_vulkan::{Extent, HostAllocation, HostMemory};
use opencl_sys::*;
use parking_lot::Mutex;

use super::transfer::{self, HostRegion};
use super::{Mem, Region};
use crate::runtime::error::{Result, error};
use crate::runtime::event::Work;

/// The regions of an object that are mapped.
#[derive(Default)]
pub struct Mappings(Mutex<Vec<Mapping>>);

struct Mapping {
    /// With no owner, or an object that is released while mapped would keep itself alive.
    region: Region,
    host: HostRegion,
    extent: Extent,
    writes: bool,
    /// The map has run. One that failed has shown the application nothing, so its unmap must write nothing.
    shown: Arc<AtomicBool>,
}

impl Mappings {
    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// Maps `region` at `host`, by the work that it gives to `enqueue`. Returns the mapped address.
    pub fn map(
        &self,
        region: Region,
        host: HostRegion,
        extent: Extent,
        flags: cl_map_flags,
        enqueue: impl FnOnce(Work) -> Result<()>,
    ) -> Result<*mut u8> {
        // No flag at all means both, as in OpenCL 1.0.
        let writes = flags != CL_MAP_READ;
        let shown = Arc::new(AtomicBool::new(false));
        let unowned = Region { owner: None, ..region.clone() };
        let mapping = Mapping { region: unowned, host: host.clone(), extent, writes, shown: shown.clone() };
        let address = host.as_ptr();
        enqueue(transfer::read(region, host, extent).only_if(move || {
            shown.store(true, Ordering::Relaxed);
            flags != CL_MAP_WRITE_INVALIDATE_REGION
        }))?;
        self.0.lock().push(mapping);
        Ok(address)
    }

    /// Forgets the latest mapping at `address`, and returns the work that ends it. That work keeps `owner` alive.
    pub fn unmap(&self, address: *const u8, owner: Option<Arc<Mem>>) -> Result<Work> {
        let mut mappings = self.0.lock();
        let index = mappings.iter().rposition(|mapping| mapping.host.as_ptr().cast_const() == address);
        let index = index.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:?} is not a mapping of this memory"))?;
        let Mapping { region, host, extent, writes, shown } = mappings.remove(index);
        let write =
            || transfer::write(host, Region { owner, ..region }, extent).only_if(move || shown.load(Ordering::Relaxed));
        Ok(if writes { write() } else { Work::Marker })
    }
}

impl Mem {
    /// The host memory in which the whole object appears when it is mapped.
    pub fn host_view(&self) -> Result<HostMemory> {
        if let Some(host) = self.host.as_ref().or(self.shadow.get()) {
            return Ok(host.clone());
        }
        if let Some(mapped) = self.storage.mapped() {
            return Ok(mapped.slice(self.offset, self.bytes));
        }
        let shadow = HostAllocation::anywhere(self.bytes)?;
        Ok(self.shadow.get_or_init(|| shadow).clone())
    }
}

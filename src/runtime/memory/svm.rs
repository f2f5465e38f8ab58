//! Shared virtual memory: a buffer whose host view lies at its device address.
//!
//! On a software device the two are the same memory, so it is fine-grained too. Elsewhere the view is a mirror, in
//! pages that are mapped at the device's address, and maps and unmaps copy to and from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use clutch_vulkan::{Buffer, Extent, HostAllocation, HostMemory, Layout, Placement, Resource, Stream};
use opencl_sys::*;
use parking_lot::RwLock;

use super::mapping::Mappings;
use super::{Corner, Region, Storage};
use crate::runtime::context::Context;
use crate::runtime::error::{Result, ensure, error};

pub struct SvmBlock {
    pub storage: Arc<Storage>,
    pub host: HostMemory,
    pub mappings: Mappings,
}

impl SvmBlock {
    fn new(streams: &Arc<[Arc<Stream>]>, bytes: u64) -> Result<Self> {
        let page = HostAllocation::page_bytes();
        let buffer = Buffer::with_alignment(streams[0].device(), bytes, Placement::Device, page)?;
        let address = buffer.address();
        let in_place = buffer.mapped().filter(|mapped| mapped.as_ptr() as u64 == address);
        let host = in_place.or_else(|| HostAllocation::at(address, bytes).ok());
        let host =
            host.ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the host cannot use the device address {address:#x}"))?;
        Ok(Self { storage: Storage::adopt(streams, 0, Resource::Buffer(buffer)), host, mappings: Mappings::default() })
    }

    pub fn region(&self, offset: u64, bytes: u64) -> Region {
        let corner = Corner::Bytes(Layout::packed(offset, Extent::linear(bytes)));
        Region { storage: self.storage.clone(), corner, owner: None }
    }
}

/// What a trial allocation shows that the device can do.
pub fn capabilities(stream: Arc<Stream>) -> cl_device_svm_capabilities {
    let block = SvmBlock::new(&Arc::from([stream]), 1);
    let Ok(block) = block.inspect_err(|error| tracing::info!("no shared virtual memory: {error}")) else { return 0 };
    let in_place = block.storage.mapped().is_some_and(|mapped| mapped.as_ptr() == block.host.as_ptr());
    // A capture learns of the host's writes from its unmaps, and fine-grained memory needs none.
    let is_fine = in_place && clutch_settings::CAPTURE.raw().is_none();
    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | if is_fine { CL_DEVICE_SVM_FINE_GRAIN_BUFFER } else { 0 }
}

/// A context's allocations, by address.
#[derive(Default)]
pub struct SvmBlocks(RwLock<BTreeMap<u64, Arc<SvmBlock>>>);

impl SvmBlocks {
    /// The block that holds all `bytes` at `address`, and their offset in it.
    pub fn find(&self, address: u64, bytes: u64) -> Option<(Arc<SvmBlock>, u64)> {
        let blocks = self.0.read();
        let (start, block) = blocks.range(..=address).next_back()?;
        let offset = address - start;
        (offset.checked_add(bytes)? <= block.host.bytes()).then(|| (block.clone(), offset))
    }
}

impl Context {
    pub fn allocate_svm(&self, bytes: u64) -> Result<*mut u8> {
        ensure!(self.devices.len() == 1, CL_INVALID_OPERATION, "shared virtual memory needs a context with one device");
        let block = SvmBlock::new(&self.streams, bytes)?;
        let (address, pointer) = (self.addresses.publish(&block.storage, 0)?, block.host.as_ptr());
        self.svm.0.write().insert(address, Arc::new(block));
        Ok(pointer)
    }

    pub fn free_svm(&self, address: u64) -> Result<()> {
        let block = self.svm.0.write().remove(&address);
        let block = block.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not from clSVMAlloc"))?;
        // A running kernel may still reach the block through a pointer in memory.
        let resource = block.storage.allocated_on(0)?;
        self.streams[0].record(|recorder| {
            recorder.hold(resource);
            Ok(())
        })?;
        Ok(())
    }
}

//! Shared virtual memory: a buffer whose host view lies at its device address.
//!
//! On a software device the two are the same memory, so it is fine-grained too. Elsewhere the view is a mirror, in
//! pages that are mapped at the device's address, and maps and unmaps copy to and from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use clutch_vulkan::{Extent, Gpu, HostMemory, Layout, Vacancy};
use opencl_sys::*;
use parking_lot::{Mutex, RwLock};

use super::addresses::Addresses;
use super::mapping::Mappings;
use super::placing::{self, Attempt};
use super::released::Keeper;
use super::{Corner, Exposure, Gpus, Region, Storage};
use crate::runtime::error::{Result, bail, ensure, error};

pub struct SvmBlock {
    pub storage: Arc<Storage>,
    pub host: HostMemory,
    pub mappings: Mappings,
    /// Until the application asks for the block to be freed.
    keeper: Mutex<Option<Keeper>>,
}

impl SvmBlock {
    fn new(gpus: &Arc<Gpus>, bytes: u64) -> Result<Self> {
        let (storage, host) = placing::search(bytes, |bytes| {
            let buffer = placing::device_buffer(&gpus[0], bytes)?;
            let (host, exposure) = match (placing::reserve(&buffer)?, buffer.mapped()) {
                (Some(Vacancy::Reserved(range)), _) => (range.commit()?, Exposure::Private),
                (Some(Vacancy::Taken), _) => return Ok(Attempt::Refused(buffer)),
                (None, Some(mapped)) => (mapped, Exposure::Host),
                _ => bail!(CL_OUT_OF_RESOURCES, "the host cannot use the device address {:#x}", buffer.address()),
            };
            Ok(Attempt::Placed((Storage::placed(gpus, 0, &buffer, exposure), host)))
        })?;
        let keeper = Mutex::new(Some(Keeper::new(&storage)));
        Ok(Self { keeper, storage, host: host.slice(0, bytes), mappings: Mappings::default() })
    }

    pub fn region(&self, offset: u64, bytes: u64) -> Region {
        let corner = Corner::Bytes(Layout::packed(offset, Extent::linear(bytes)));
        Region { storage: self.storage.clone(), corner, owner: None }
    }
}

/// What a trial allocation shows that the device can do.
pub fn capabilities(gpu: Arc<Gpu>) -> cl_device_svm_capabilities {
    let trial = placing::device_buffer(&gpu, 1).and_then(|buffer| placing::reserve(&buffer));
    let in_place = match trial {
        Ok(None) => gpu.device().capabilities().mapped_memory,
        Ok(Some(Vacancy::Reserved(_) | Vacancy::Taken)) => false,
        Ok(Some(Vacancy::Unreachable)) | Err(_) => return 0,
    };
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

    pub fn allocate(&self, gpus: &Arc<Gpus>, addresses: &Addresses, bytes: u64) -> Result<*mut u8> {
        ensure!(gpus.len() == 1, CL_INVALID_OPERATION, "shared virtual memory needs a context with one device");
        let block = gpus.with_room(bytes, || SvmBlock::new(gpus, bytes))?;
        let (address, pointer) = (addresses.publish(&block.storage, 0)?, block.host.as_ptr());
        self.0.write().insert(address, Arc::new(block));
        Ok(pointer)
    }

    /// Notes that a command will free the block at `address`, if there is one.
    pub fn note_released(&self, address: u64) {
        if let Some(block) = self.0.read().get(&address) {
            *block.keeper.lock() = None;
        }
    }

    pub fn free(&self, address: u64) -> Result<()> {
        let block = self.0.write().remove(&address);
        let block = block.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not from clSVMAlloc"))?;
        let storage = block.storage.clone();
        *block.keeper.lock() = None;
        // The host's view goes first, since the device's address may be given out again as soon as it is free.
        drop(block);
        storage.hold_for_work_so_far();
        Ok(())
    }
}

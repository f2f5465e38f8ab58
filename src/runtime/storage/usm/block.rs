//! The storages in which allocations of unified shared memory lie.

use std::sync::Arc;

use clutch_vulkan::{Buffer, DeviceKind, Gpu, HostAllocation, HostMemory, Reservation, Resource, SharedPages, Vacancy};
use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::runtime::error::{Result, bail, ensure};
use crate::runtime::storage::addresses::Addresses;
use crate::runtime::storage::placing::{self, Attempt};
use crate::runtime::storage::released::Keeper;
use crate::runtime::storage::{DeviceCopy, Exposure, External, Gpus, Slot, Storage};

/// Where the memory is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Home {
    Device(Slot),
    /// The devices in these slots reach it there. Only the first may be a GPU, since that dictates the address.
    Host(Vec<Slot>),
}

impl Home {
    pub fn slots(&self) -> &[Slot] {
        match self {
            Self::Device(slot) => std::slice::from_ref(slot),
            Self::Host(slots) => slots,
        }
    }
}

pub struct Block {
    pub home: Home,
    pub address: u64,
    _reservation: Option<Reservation>,
    keeper: Option<Keeper>,
    pub storage: Arc<Storage>,
}

impl Block {
    /// A block of at least `bytes`, whose addresses mean nothing else on the host or in `addresses`.
    pub fn new(gpus: &Arc<Gpus>, addresses: &Addresses, home: Home, bytes: u64) -> Result<Self> {
        let (storage, reservation) = match &home {
            Home::Device(slot) => on_device(gpus, addresses, *slot, bytes)?,
            Home::Host(slots) => (on_host(gpus, slots, bytes)?, None),
        };
        let mut published = home.slots().iter().map(|&slot| addresses.publish(&storage, slot));
        let address = published.next().expect("some device reaches the memory")?;
        for other in published {
            ensure!(other? == address, CL_OUT_OF_RESOURCES, "the context's devices have no address in common");
        }
        Ok(Self { home, address, _reservation: reservation, keeper: Some(Keeper::new(&storage)), storage })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.keeper = None;
        self.storage.hold_for_work_so_far();
    }
}

fn on_device(
    gpus: &Arc<Gpus>,
    addresses: &Addresses,
    slot: Slot,
    bytes: u64,
) -> Result<(Arc<Storage>, Option<Reservation>)> {
    placing::search(bytes, |bytes| {
        let buffer = placing::device_buffer(&gpus[slot], bytes)?;
        let is_elsewhere = |other| other != slot && addresses.overlaps(other, buffer.address(), bytes);
        let reservation = match placing::reserve(&buffer)? {
            Some(Vacancy::Reserved(range)) => Some(range),
            Some(Vacancy::Taken) => return Ok(Attempt::Refused(buffer)),
            // No reservation keeps two such devices apart.
            Some(Vacancy::Unreachable) if (0..gpus.len()).any(is_elsewhere) => return Ok(Attempt::Refused(buffer)),
            Some(Vacancy::Unreachable) | None => None,
        };
        Ok(Attempt::Placed((Storage::placed(gpus, slot, &buffer, Exposure::Private), reservation)))
    })
}

fn on_host(gpus: &Arc<Gpus>, slots: &[Slot], bytes: u64) -> Result<Arc<Storage>> {
    let (first, host) = placing::search(bytes, |bytes| import_pages(&gpus[slots[0]], bytes))?;
    let mut storage = Storage::new(gpus, slots[0], Resource::Buffer(first), Exposure::Host);
    for &slot in &slots[1..] {
        let buffer = Buffer::import_host(gpus[slot].device(), &host)?;
        storage.copies[slot] = DeviceCopy::current(Resource::Buffer(buffer));
    }
    (storage.in_place, storage.external) = (Some(host), Some(External::Unannounced));
    Ok(Arc::new(storage))
}

/// Gives a device new pages of the host's, and maps them a second time at the address that it chooses for them.
fn import_pages(gpu: &Gpu, bytes: u64) -> Result<Attempt<(Arc<Buffer>, HostMemory)>> {
    let Some(unit) = gpu.device().capabilities().host_import_unit else {
        bail!(CL_OUT_OF_RESOURCES, "the device lacks VK_EXT_external_memory_host");
    };
    let page = HostAllocation::page_bytes();
    ensure!(unit <= page, CL_OUT_OF_RESOURCES, "the device imports only units of {unit} bytes");
    let pages = SharedPages::new(bytes.next_multiple_of(page))?;
    let buffer = Buffer::import_host(gpu.device(), pages.memory())?;
    let host = match buffer.address() {
        address if address == pages.memory().as_ptr() as u64 => pages.memory().clone(),
        address => match Reservation::at(address, buffer.bytes())? {
            Vacancy::Reserved(range) => range.alias(&pages)?,
            Vacancy::Taken if gpu.device().capabilities().kind != DeviceKind::Software => {
                return Ok(Attempt::Refused(buffer));
            }
            _ => bail!(CL_OUT_OF_RESOURCES, "the host cannot use the device address {address:#x}"),
        },
    };
    Ok(Attempt::Placed((buffer, host)))
}

/// Whether a trial shows that the device can reach the host's memory by the host's own pointers.
pub fn shares_pointers(gpu: Arc<Gpu>) -> bool {
    import_pages(&gpu, 1).inspect_err(|error| tracing::info!("no host or shared allocations: {error}")).is_ok()
}

//! `cl_intel_unified_shared_memory`.

use clutch_vulkan::{DeviceKind, Extent, HostAllocation};

use super::buffer_commands::fill_pattern;
use super::memory_checks::check_migration_flags;
use super::prelude::*;
use super::properties::PropertyList;
use super::{kernel, pointers};
use crate::runtime::kernel::Kernel;
use crate::runtime::platform::Platform;
use crate::runtime::storage::Slot;
use crate::runtime::storage::usm::{Home, Request};

const INITIAL_PLACEMENT: cl_mem_alloc_flags_intel =
    CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

fn is_software(device: &Device) -> bool {
    device.capabilities().kind == DeviceKind::Software
}

/// A host allocation has one address for all devices, and a GPU dictates its own. So only one GPU can have them.
fn reaches_host_allocations(device: &Device) -> bool {
    let earlier = Platform::get().devices().iter().take_while(|other| !std::ptr::eq(&***other, device));
    let mut rivals = earlier.filter(|other| !is_software(other) && !is_software(device));
    device.shares_pointers() && !rivals.any(|other| other.shares_pointers())
}

/// The answer to a device's query, if it is one of this extension's.
pub fn device_info(device: &Device, name: cl_device_info, info: Info) -> Option<Result<Answered>> {
    let is_offered = match name {
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => true,
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL => reaches_host_allocations(device),
        CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => device.shares_pointers(),
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => false,
        _ => return None,
    };
    let access = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    Some(info.value::<cl_bitfield>(if is_offered { access } else { 0 }))
}

/// The devices of a context that reach its host allocations, a GPU first.
fn host_slots(context: &Context) -> Vec<Slot> {
    let all = 0..context.devices.len();
    let mut slots: Vec<_> = all.filter(|&slot| reaches_host_allocations(&context.devices[slot])).collect();
    slots.sort_by_key(|&slot| is_software(&context.devices[slot]));
    slots
}

fn allocate(
    context: &Context,
    (kind, slot, home): (cl_unified_shared_memory_type_intel, Option<Slot>, Home),
    properties: Properties<cl_mem_properties_intel>,
    size: u64,
    alignment: cl_uint,
) -> Result<*mut u8> {
    ensure!(!home.slots().is_empty(), CL_INVALID_OPERATION, "no such device can follow the host's pointers");
    // The extension allows only 128 bytes, but Intel's own libraries ask for a page.
    let valid = alignment == 0 || HostAllocation::page_bytes().is_multiple_of(alignment.into());
    ensure!(valid, CL_INVALID_VALUE, "the alignment {alignment} is not a power of two up to the page size");

    let properties = PropertyList::read(properties, |name| name == CL_MEM_ALLOC_FLAGS_INTEL, &[])?;
    let flags = properties.value(CL_MEM_ALLOC_FLAGS_INTEL).unwrap_or(0);
    let known =
        CL_MEM_ALLOC_WRITE_COMBINED_INTEL | if kind == CL_MEM_TYPE_SHARED_INTEL { INITIAL_PLACEMENT } else { 0 };
    let valid = flags & !known == 0 && flags & INITIAL_PLACEMENT != INITIAL_PLACEMENT;
    ensure!(valid, CL_INVALID_PROPERTY, "{flags:#x} is not a set of flags for this kind of allocation");

    let fits = home.slots().iter().all(|&slot| size <= context.devices[slot].max_allocation_bytes());
    ensure!(size > 0 && fits, CL_INVALID_BUFFER_SIZE, "{size} is 0 or over CL_DEVICE_MAX_MEM_ALLOC_SIZE");

    let request = Request { kind, slot, flags, bytes: size };
    let address = context.usm.allocate(&context.gpus, &context.addresses, &home, request, alignment.into());
    // The extension has only the two general codes for a lack of memory.
    address.map(|address| address as *mut u8).map_err(|cause| match cause.code {
        CL_OUT_OF_HOST_MEMORY => cause,
        _ => error!(CL_OUT_OF_RESOURCES, "{}", cause.message),
    })
}

#[entry_point(clHostMemAllocINTEL)]
fn host_mem_alloc(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties_intel>,
    size: u64,
    alignment: cl_uint,
) -> Result<*mut u8> {
    let context = context.get()?;
    allocate(&context, (CL_MEM_TYPE_HOST_INTEL, None, Home::Host(host_slots(&context))), properties, size, alignment)
}

#[entry_point(clDeviceMemAllocINTEL)]
fn device_mem_alloc(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_mem_properties_intel>,
    size: u64,
    alignment: cl_uint,
) -> Result<*mut u8> {
    let context = context.get()?;
    let slot = context.slot(&device.get()?)?;
    allocate(&context, (CL_MEM_TYPE_DEVICE_INTEL, Some(slot), Home::Device(slot)), properties, size, alignment)
}

/// The memory stays on the host. With no device named, it is for those that reach host allocations, or else the first.
#[entry_point(clSharedMemAllocINTEL)]
fn shared_mem_alloc(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_mem_properties_intel>,
    size: u64,
    alignment: cl_uint,
) -> Result<*mut u8> {
    let context = context.get()?;
    let slot = device.get_some()?.map(|device| context.slot(&device)).transpose()?;
    let mut slots = if slot.is_none() { host_slots(&context) } else { Vec::new() };
    if slots.is_empty() {
        let mut candidates = slot.map_or(0..context.devices.len(), |slot| slot..slot + 1);
        slots.extend(candidates.find(|&slot| context.devices[slot].shares_pointers()));
    }
    allocate(&context, (CL_MEM_TYPE_SHARED_INTEL, slot, Home::Host(slots)), properties, size, alignment)
}

fn free(context: Handle<Context>, pointer: HostPtr, is_blocking: bool) -> Result<()> {
    let context = context.get()?;
    if pointer.is_null() || clutch_process::is_exiting() {
        return Ok(());
    }
    context.usm.free(pointer.address(), is_blocking)
}

#[entry_point(clMemFreeINTEL)]
fn mem_free(context: Handle<Context>, pointer: HostPtr) -> Result<()> {
    free(context, pointer, false)
}

#[entry_point(clMemBlockingFreeINTEL)]
fn mem_blocking_free(context: Handle<Context>, pointer: HostPtr) -> Result<()> {
    free(context, pointer, true)
}

#[entry_point(clGetMemAllocInfoINTEL)]
fn get_mem_alloc_info(context: Handle<Context>, pointer: HostPtr, name: cl_uint, info: Info) -> Result<Answered> {
    let context = context.get()?;
    let unknown = (0, Request { kind: CL_MEM_TYPE_UNKNOWN_INTEL, slot: None, flags: 0, bytes: 0 });
    let (address, request) =
        context.usm.find(pointer.address()).map_or(unknown, |found| (found.address, found.request));
    match name {
        CL_MEM_ALLOC_TYPE_INTEL => info.value::<cl_unified_shared_memory_type_intel>(request.kind),
        CL_MEM_ALLOC_BASE_PTR_INTEL => info.value(address as *mut u8),
        CL_MEM_ALLOC_SIZE_INTEL => info.value(request.bytes as usize),
        CL_MEM_ALLOC_DEVICE_INTEL => info.value(Handle::of_some(request.slot.map(|slot| &context.devices[slot]))),
        _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => info.value::<cl_mem_alloc_flags_intel>(request.flags),
        _ => info.unknown(name),
    }
}

#[entry_point(clSetKernelArgMemPointerINTEL)]
fn set_kernel_arg_mem_pointer(kernel: Handle<Kernel>, index: cl_uint, pointer: HostPtr) -> Result<()> {
    let kernel = kernel.get()?;
    kernel::declared_arg(&kernel, index)?;
    // This call has another code than its siblings for an argument that is no pointer.
    let set = kernel::set_address_arg(&kernel, index, pointer.address());
    set.map_err(|cause| error!(CL_INVALID_ARG_VALUE, "{}", cause.message))
}

#[entry_point(clEnqueueMemcpyINTEL)]
fn enqueue_memcpy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    target: HostPtr,
    source: HostPtr,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = pointers::copy(enqueue.context(), enqueue.queue.slot, source, target, size)?;
    enqueue.submit_and_wait(CL_COMMAND_MEMCPY_INTEL, command, blocking)
}

fn fill(enqueue: &Enqueue, pointer: HostPtr, pattern: &[u8], size: u64) -> Result<Command> {
    match pointers::region(enqueue.context(), enqueue.queue.slot, pointer, size)? {
        _ if size == 0 => Ok(Command::Marker),
        Some(target) => Ok(Command::fill(target, Extent::linear(size), pattern)),
        None => bail!(CL_INVALID_VALUE, "{pointer:?} is in no allocation that the queue's device can reach"),
    }
}

#[entry_point(clEnqueueMemFillINTEL)]
fn enqueue_mem_fill(
    queue: Handle<Queue>,
    pointer: HostPtr,
    pattern: In<u8>,
    pattern_size: u64,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let pattern = fill_pattern(&pattern, pattern_size, pointer.address(), size)?;
    let command = fill(&enqueue, pointer, pattern, size)?;
    enqueue.submit(CL_COMMAND_MEMFILL_INTEL, command)
}

/// The extension's first name for a fill with one byte, which programs still look up.
#[entry_point(clEnqueueMemsetINTEL)]
fn enqueue_memset(
    queue: Handle<Queue>,
    pointer: HostPtr,
    value: cl_int,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = fill(&enqueue, pointer, &[value as u8], size)?;
    enqueue.submit(CL_COMMAND_MEMFILL_INTEL, command)
}

/// Migration is a hint, and no allocation moves.
#[entry_point(clEnqueueMigrateMemINTEL)]
fn enqueue_migrate_mem(
    queue: Handle<Queue>,
    _pointer: HostPtr,
    _size: u64,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_MIGRATEMEM_INTEL, Command::Marker)
}

#[entry_point(clEnqueueMemAdviseINTEL)]
fn enqueue_mem_advise(
    queue: Handle<Queue>,
    _pointer: HostPtr,
    _size: u64,
    advice: cl_uint,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    ensure!(advice == 0, CL_INVALID_VALUE, "the extension defines no advice {advice:#x}");
    enqueue.submit(CL_COMMAND_MEMADVISE_INTEL, Command::Marker)
}

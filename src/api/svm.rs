//! Shared virtual memory.

use clutch_vulkan::{Extent, HostAllocation};

use super::buffer_commands::fill_pattern;
use super::entry::Unchecked;
use super::memory_checks::{KERNEL_ACCESS, check_map_flags, check_migration_flags, fits};
use super::pointers;
use super::prelude::*;
use crate::runtime::command::application::{FreeSvm, Function};
use crate::runtime::storage::HostRegion;
use crate::runtime::storage::mapping::Mapping;
use crate::runtime::storage::svm::SvmBlock;

pub fn check_has_svm(context: &Context) -> Result<()> {
    ensure!(
        context.devices.iter().any(|device| device.svm_capabilities() != 0),
        CL_INVALID_OPERATION,
        "no device has shared virtual memory"
    );
    Ok(())
}

impl Enqueue {
    fn with_svm(queue: Handle<Queue>, wait_list: List<Handle<Event>>, event: EventOut) -> Result<Self> {
        let enqueue = Self::new(queue, wait_list, event)?;
        check_has_svm(&enqueue.queue.context)?;
        Ok(enqueue)
    }
}

/// The allocation that `size` bytes at `pointer` lie in, and their offset.
pub fn allocation(context: &Context, pointer: HostPtr, size: u64) -> Result<(Arc<SvmBlock>, u64)> {
    context.svm.find(pointer.address(), size).ok_or_else(|| match context.svm.find(pointer.address(), 1) {
        Some(_) => error!(CL_INVALID_VALUE, "{size} bytes at {pointer:?} run past their allocation"),
        None => error!(CL_INVALID_VALUE, "{pointer:?} is not from clSVMAlloc"),
    })
}

#[entry_point(clSVMAlloc)]
fn svm_alloc(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: u64,
    alignment: cl_uint,
) -> Result<Unchecked<*mut u8>> {
    let context = context.get()?;
    check_has_svm(&context)?;
    let is_fine = context.devices.iter().all(|device| device.svm_capabilities() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0);
    let access = if is_fine { flags & !CL_MEM_SVM_FINE_GRAIN_BUFFER } else { flags };
    ensure!(
        access & !KERNEL_ACCESS == 0 && access.count_ones() <= 1,
        CL_INVALID_VALUE,
        "the flags {flags:#x} conflict, or ask for more than CL_DEVICE_SVM_CAPABILITIES offers"
    );
    ensure!(size > 0 && fits(&context, size), CL_INVALID_VALUE, "{size} is 0 or over CL_DEVICE_MAX_MEM_ALLOC_SIZE");
    let valid = alignment == 0 || HostAllocation::page_bytes().is_multiple_of(alignment.into());
    ensure!(valid, CL_INVALID_VALUE, "the alignment {alignment} is not a power of two up to the page size");
    context.svm.allocate(&context.gpus, &context.addresses, size).map(Unchecked)
}

#[entry_point(clSVMFree)]
fn svm_free(context: Handle<Context>, pointer: HostPtr) -> Result<Unchecked<()>> {
    let context = context.get()?;
    if !pointer.is_null() && !clutch_process::is_exiting() {
        context.svm.free(pointer.address())?;
    }
    Ok(Unchecked(()))
}

#[entry_point(clEnqueueSVMFree)]
fn enqueue_svm_free(
    queue: Handle<Queue>,
    pointers: List<HostPtr>,
    callback: Option<extern "C" fn(Handle<Queue>, cl_uint, *mut u64, UserData)>,
    user_data: UserData,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let addresses: Vec<_> = pointers.optional("svm_pointers")?.iter().map(|pointer| pointer.address()).collect();
    let callback = callback.map(|callback| {
        Function::new(move |addresses| callback(queue, addresses.len() as cl_uint, addresses.as_mut_ptr(), user_data))
    });
    // A callback need not free them.
    let (context, released) =
        (enqueue.queue.context.clone(), if callback.is_none() { addresses.clone() } else { Vec::new() });
    enqueue.submit(CL_COMMAND_SVM_FREE, Command::FreeSvm(FreeSvm { addresses, callback }))?;
    released.into_iter().for_each(|address| context.svm.note_released(address));
    Ok(())
}

#[entry_point(clEnqueueSVMMemcpy)]
fn enqueue_svm_memcpy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    target: HostPtr,
    source: HostPtr,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let command = pointers::copy(enqueue.context(), enqueue.queue.slot, source, target, size)?;
    enqueue.submit_and_wait(CL_COMMAND_SVM_MEMCPY, command, blocking)
}

pub fn fill(context: &Context, pointer: HostPtr, (pattern, pattern_size): (In<u8>, u64), size: u64) -> Result<Command> {
    let pattern = fill_pattern(&pattern, pattern_size, pointer.address(), size)?;
    let (block, offset) = allocation(context, pointer, size)?;
    Ok(if size == 0 {
        Command::Marker
    } else {
        Command::fill(block.region(offset, size), Extent::linear(size), pattern)
    })
}

#[entry_point(clEnqueueSVMMemFill)]
fn enqueue_svm_mem_fill(
    queue: Handle<Queue>,
    pointer: HostPtr,
    pattern: In<u8>,
    pattern_size: u64,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let command = fill(enqueue.context(), pointer, (pattern, pattern_size), size)?;
    enqueue.submit(CL_COMMAND_SVM_MEMFILL, command)
}

#[entry_point(clEnqueueSVMMap)]
fn enqueue_svm_map(
    queue: Handle<Queue>,
    blocking: cl_bool,
    flags: cl_map_flags,
    pointer: HostPtr,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    check_map_flags(flags)?;
    ensure!(size > 0, CL_INVALID_VALUE, "the size is 0");
    let (block, offset) = allocation(enqueue.context(), pointer, size)?;
    let (region, host) = (block.region(offset, size), HostRegion::linear(block.host.slice(offset, size)));
    let mapping = Mapping::new(region, host, Extent::linear(size), flags, false);
    enqueue.map(CL_COMMAND_SVM_MAP, (&block.mappings, None), mapping, blocking).map(drop)
}

#[entry_point(clEnqueueSVMUnmap)]
fn enqueue_svm_unmap(
    queue: Handle<Queue>,
    pointer: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let (block, _) = allocation(enqueue.context(), pointer, 1)?;
    enqueue.submit(CL_COMMAND_SVM_UNMAP, Command::unmap(block.mappings.remove(pointer.address() as *const u8)?, None))
}

/// An allocation lives on the context's one device, so there is nowhere to move it.
#[entry_point(clEnqueueSVMMigrateMem)]
fn enqueue_svm_migrate_mem(
    queue: Handle<Queue>,
    pointers: List<HostPtr>,
    sizes: In<u64>,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let pointers = pointers.required("svm_pointers")?;
    for (index, &pointer) in pointers.iter().enumerate() {
        allocation(enqueue.context(), pointer, sizes.slice(pointers.len()).map_or(0, |sizes| sizes[index]))?;
    }
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_SVM_MIGRATE_MEM, Command::Marker)
}

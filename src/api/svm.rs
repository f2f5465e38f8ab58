//! Shared virtual memory.

use clutch_vulkan::{Extent, HostAllocation};

use super::buffer::fits;
use super::buffer_commands::fill_pattern;
use super::entry::Unchecked;
use super::memory::{KERNEL_ACCESS, check_map_flags, check_migration_flags};
use super::prelude::*;
use crate::runtime::callbacks;
use crate::runtime::memory::svm::SvmBlock;
use crate::runtime::memory::transfer::{self, HostRegion};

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

    /// The allocation that `size` bytes at `pointer` lie in, and their offset. Ordinary host memory has none.
    fn svm_or_host(&self, pointer: HostPtr, size: u64) -> Result<Option<(Arc<SvmBlock>, u64)>> {
        ensure!(!pointer.is_null(), CL_INVALID_VALUE, "the pointer is null");
        let blocks = &self.queue.context.svm;
        let found = blocks.find(pointer.address(), size);
        let overruns = found.is_none() && blocks.find(pointer.address(), 1).is_some();
        ensure!(!overruns, CL_INVALID_VALUE, "{size} bytes at {pointer:?} run past their allocation");
        Ok(found)
    }

    fn svm(&self, pointer: HostPtr, size: u64) -> Result<(Arc<SvmBlock>, u64)> {
        self.svm_or_host(pointer, size)?.ok_or_else(|| error!(CL_INVALID_VALUE, "{pointer:?} is not from clSVMAlloc"))
    }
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
    context.allocate_svm(size).map(Unchecked)
}

#[entry_point(clSVMFree)]
fn svm_free(context: Handle<Context>, pointer: HostPtr) -> Result<Unchecked<()>> {
    let context = context.get()?;
    if !pointer.is_null() && !clutch_process::is_exiting() {
        context.free_svm(pointer.address())?;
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
    let mut addresses: Vec<_> = pointers.optional("svm_pointers")?.iter().map(|pointer| pointer.address()).collect();
    let work = match callback {
        None => Work::host(move |queue| {
            addresses.iter().filter(|&&address| address != 0).try_for_each(|&address| queue.context.free_svm(address))
        }),
        Some(callback) => Work::Detached(Box::new(move |event| {
            callbacks::post(Box::new(move || {
                callback(queue, addresses.len() as cl_uint, addresses.as_mut_ptr(), user_data);
                event.complete(Ok(()));
            }));
        })),
    };
    enqueue.submit(CL_COMMAND_SVM_FREE, work)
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
    let region = |pointer| {
        Ok::<_, crate::runtime::error::Error>(
            enqueue.svm_or_host(pointer, size)?.map(|(block, offset)| block.region(offset, size)),
        )
    };
    let (from, to, extent) = (region(source)?, region(target)?, Extent::linear(size));
    ensure!(source.address().abs_diff(target.address()) >= size, CL_MEM_COPY_OVERLAP, "source and destination overlap");
    let (source, target) = (HostRegion::linear(source.memory(size)?), HostRegion::linear(target.memory(size)?));
    let work = match (from, to) {
        _ if size == 0 => Work::Marker,
        (Some(from), Some(to)) => transfer::copy(from, to, extent),
        (Some(from), None) => transfer::read(from, target, extent),
        (None, Some(to)) => transfer::write(source, to, extent),
        (None, None) => transfer::copy_on_host(source, target, extent),
    };
    enqueue.submit_and_wait(CL_COMMAND_SVM_MEMCPY, work, blocking)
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
    let pattern = fill_pattern(&pattern, pattern_size, pointer.address(), size)?;
    let (block, offset) = enqueue.svm(pointer, size)?;
    let work = if size == 0 {
        Work::Marker
    } else {
        transfer::fill(block.region(offset, size), Extent::linear(size), pattern)
    };
    enqueue.submit(CL_COMMAND_SVM_MEMFILL, work)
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
    let (block, offset) = enqueue.svm(pointer, size)?;
    let (region, host) = (block.region(offset, size), HostRegion::linear(block.host.slice(offset, size)));
    let submit = |work| enqueue.submit_and_wait(CL_COMMAND_SVM_MAP, work, blocking);
    block.mappings.map(region, host, Extent::linear(size), flags, submit).map(drop)
}

#[entry_point(clEnqueueSVMUnmap)]
fn enqueue_svm_unmap(
    queue: Handle<Queue>,
    pointer: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_svm(queue, wait_list, event)?;
    let (block, _) = enqueue.svm(pointer, 1)?;
    enqueue.submit(CL_COMMAND_SVM_UNMAP, block.mappings.unmap(pointer.address() as *const u8, None)?)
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
        enqueue.svm(pointer, sizes.slice(pointers.len()).map_or(0, |sizes| sizes[index]))?;
    }
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_SVM_MIGRATE_MEM, Work::Marker)
}

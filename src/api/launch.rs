//! Enqueueing kernels.

use std::ops::Deref;

use clutch_compiler::abi;

use super::buffer_commands::buffer_of;
use super::prelude::*;
use crate::runtime::command::Launch;
use crate::runtime::command::application::{Function, Native};
use crate::runtime::device_program::range::{self, GroupLimits, Range};
use crate::runtime::kernel::Kernel;

pub fn kernel_for(queue: &Queue, kernel: Handle<Kernel>) -> Result<impl Deref<Target = Arc<Kernel>> + use<>> {
    let kernel = kernel.borrow()?;
    ensure!(
        Arc::ptr_eq(&kernel.program.context, &queue.context),
        CL_INVALID_CONTEXT,
        "the kernel is of another context"
    );
    kernel.on(queue.slot)?;
    Ok(kernel)
}

fn group_limits(device: &Device) -> GroupLimits {
    GroupLimits { items: device.max_work_group_items(), size: device.max_work_group_size() }
}

fn required_sub_groups(kernel: &abi::Kernel) -> Option<u32> {
    // This is on the path of every launch, and few kernels have any attribute.
    (!kernel.attributes.is_empty()).then(|| kernel.attribute(abi::Kernel::SUB_GROUP_COUNT))?
}

/// An array with an entry for each of the range's dimensions, filled up to three with `rest`.
pub fn three(values: In<u64>, dimensions: cl_uint, rest: u64) -> Option<[u64; 3]> {
    let values = values.slice(dimensions as usize)?;
    Some(std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(rest)))
}

/// The offset and the global size. A missing global size is an empty one.
pub fn offset_and_size(dimensions: cl_uint, offset: In<u64>, global: In<u64>) -> Result<([u64; 3], [u64; 3])> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "{dimensions} is not 1, 2 or 3");
    Ok((three(offset, dimensions, 0).unwrap_or_default(), three(global, dimensions, 1).unwrap_or_default()))
}

/// A range whose work-group size is yet to be set.
pub fn global_range(dimensions: cl_uint, offset: [u64; 3], global: [u64; 3]) -> Result<Range> {
    let fits = (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
    ensure!(fits, CL_INVALID_GLOBAL_OFFSET, "{global:?} items from {offset:?} overflow size_t");
    Ok(Range { dimensions, offset, global, ..Range::SINGLE })
}

/// The range in work-groups of the size `local`, or of Clutch's choice. An empty range is none.
pub fn range(queue: &Queue, kernel: &Kernel, mut range: Range, local: Option<[u64; 3]>) -> Result<Option<Range>> {
    if range.global.contains(&0) {
        return Ok(None);
    }
    let (info, limits) = (kernel.on(queue.slot)?.info(), group_limits(queue.device()));
    let required = info.required_work_group_size.map(|size| size.map(u64::from));
    let sub_groups = required_sub_groups(info).and_then(|count| Some((queue.device().sub_group_size()?, count)));
    let whole_sub_groups = sub_groups.map(|(size, count)| [u64::from(size) * u64::from(count), 1, 1]);
    range.local = match local.or(required).or(whole_sub_groups) {
        None => range::choose_local_size(info, range.global, limits),
        Some(local) => {
            let items = local.iter().fold(1, |items: u64, &side| items.saturating_mul(side));
            let matches = required.is_none_or(|required| required == local);
            ensure!(
                matches,
                CL_INVALID_WORK_GROUP_SIZE,
                "{} requires groups of {required:?}, not {local:?}",
                info.name
            );
            let within = (0..3).all(|axis| local[axis] <= limits.size[axis].into());
            ensure!(within, CL_INVALID_WORK_ITEM_SIZE, "{local:?} is over the device's {:?}", limits.size);
            let within = (1..=limits.items.into()).contains(&items);
            ensure!(within, CL_INVALID_WORK_GROUP_SIZE, "{local:?} is not 1 to {} work-items", limits.items);
            if let Some((size, count)) = sub_groups {
                let matches = items.div_ceil(size.into()) == u64::from(count);
                ensure!(matches, CL_INVALID_WORK_GROUP_SIZE, "{} requires {count} sub-groups of {size}", info.name);
            }
            let divides = (0..3).all(|axis| range.global[axis].is_multiple_of(local[axis]));
            ensure!(
                divides || !info.uniform_work_groups,
                CL_INVALID_WORK_GROUP_SIZE,
                "{local:?} does not divide {:?}",
                range.global
            );
            local.map(|side| side as u32)
        }
    };
    Ok(Some(range))
}

pub fn command(queue: &Queue, kernel: &Kernel, range: Option<Range>) -> Result<Box<Command>> {
    range.map_or_else(|| Ok(Command::Marker.into()), |range| Launch::command(kernel, queue.slot, range))
}

fn run(enqueue: Enqueue, kernel: &Kernel, global: Range, local: Option<[u64; 3]>) -> Result<()> {
    let command = command(&enqueue.queue, kernel, range(&enqueue.queue, kernel, global, local)?)?;
    enqueue.submit(CL_COMMAND_NDRANGE_KERNEL, command)
}

#[entry_point(clEnqueueNDRangeKernel)]
fn enqueue_nd_range_kernel(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<u64>,
    global: In<u64>,
    local: In<u64>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let (kernel, (offset, global)) =
        (kernel_for(&enqueue.queue, kernel)?, offset_and_size(dimensions, offset, global)?);
    run(enqueue, &kernel, global_range(dimensions, offset, global)?, three(local, dimensions, 1))
}

#[entry_point(clEnqueueTask)]
fn enqueue_task(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let kernel = kernel_for(&enqueue.queue, kernel)?;
    run(enqueue, &kernel, Range::SINGLE, Some([1; 3]))
}

/// `cl_khr_suggested_local_work_size`.
#[entry_point(clGetKernelSuggestedLocalWorkSizeKHR)]
fn get_kernel_suggested_local_work_size(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<u64>,
    global: In<u64>,
    suggested: Out<u64>,
) -> Result<()> {
    let queue = queue.get()?;
    let (kernel, (offset, global)) = (kernel_for(&queue, kernel)?, offset_and_size(dimensions, offset, global)?);
    let range = global_range(dimensions, offset, global)?;
    ensure!(kernel.settings.lock().args.iter().all(Option::is_some), CL_INVALID_KERNEL_ARGS, "an argument is not set");
    ensure!(!range.global.contains(&0), CL_INVALID_GLOBAL_WORK_SIZE, "the global size is missing or empty");
    ensure!(!suggested.is_null(), CL_INVALID_VALUE, "suggested_local_work_size is null");
    let local = range::suggest_local_size(kernel.on(queue.slot)?.info(), range.global, group_limits(queue.device()));
    (0..dimensions as usize).for_each(|axis| suggested.set_at(axis, local[axis].into()));
    Ok(())
}

#[entry_point(clEnqueueNativeKernel)]
fn enqueue_native_kernel(
    queue: Handle<Queue>,
    function: Option<extern "C" fn(*mut u8)>,
    args: HostPtr,
    args_size: u64,
    mem_list: List<Handle<Mem>>,
    mem_locations: In<HostPtr>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let function = super::params::require_callback(function)?;
    ensure!(args.is_null() == (args_size == 0), CL_INVALID_VALUE, "args does not match its size");
    let handles = mem_list.optional("mem_list")?;
    ensure!(handles.is_empty() == mem_locations.is_null(), CL_INVALID_VALUE, "args_mem_loc does not match mem_list");
    let buffers = handles
        .iter()
        .filter(|mem| !mem.is_null())
        .map(|&mem| buffer_of(enqueue.context(), mem))
        .collect::<Result<Vec<_>>>()?;
    let offsets = mem_locations.slice(handles.len()).unwrap_or_default().iter().map(|location| {
        let offset =
            location.address().checked_sub(args.address()).filter(|offset| offset.saturating_add(8) <= args_size);
        offset.ok_or_else(|| error!(CL_INVALID_VALUE, "an entry of args_mem_loc points outside args"))
    });
    let offsets = offsets.collect::<Result<Vec<_>>>()?;

    let copy = args.memory(args_size).ok().map(|args| args.duplicate()).transpose()?;
    let (null, offsets): (Vec<_>, Vec<_>) =
        offsets.into_iter().zip(handles.iter().map(|mem| mem.is_null())).partition(|(_, null)| *null);
    let function = Function::new(move |addresses: &mut [*mut u8]| {
        let Some(copy) = &copy else { return function(std::ptr::null_mut()) };
        null.iter().for_each(|&(offset, _)| copy.write(offset, &0usize.to_ne_bytes()));
        offsets
            .iter()
            .zip(addresses)
            .for_each(|(&(offset, _), address)| copy.write(offset, &address.addr().to_ne_bytes()));
        function(copy.as_ptr());
    });
    enqueue.submit(CL_COMMAND_NATIVE_KERNEL, Command::Native(Native { buffers, function }))
}

//! Reading, writing, copying, filling and mapping buffers.

use clutch_vulkan::{Extent, Layout};

use super::enqueue::mem_of;
use super::memory_checks::{check_host_access, check_is_buffer, check_map_flags, check_mutable};
use super::pointers::{check_on_host, device_box};
use super::prelude::*;
use crate::runtime::storage::HostRegion;
use crate::runtime::storage::Region;

/// A buffer of this context.
pub fn buffer_of(context: &Arc<Context>, handle: Handle<Mem>) -> Result<Arc<Mem>> {
    mem_of(context, handle).and_then(|mem| check_is_buffer(&mem).map(|()| mem))
}

/// A box that must lie within `buffer`.
pub fn within(buffer: &Arc<Mem>, layout: Layout, extent: Extent) -> Result<Region> {
    ensure!(!extent.0.contains(&0), CL_INVALID_VALUE, "the region is empty");
    let inside = layout.end(extent).is_some_and(|end| end <= buffer.bytes);
    ensure!(
        inside,
        CL_INVALID_VALUE,
        "{:?} bytes at {} lie outside the buffer's {}",
        extent.0,
        layout.offset,
        buffer.bytes
    );
    Ok(buffer.bytes_at(layout))
}

/// A range of a buffer, unless it is empty, which most commands allow since OpenCL 2.1.
fn span(buffer: &Arc<Mem>, offset: u64, size: u64) -> Result<Option<Region>> {
    ensure!(offset <= buffer.bytes, CL_INVALID_VALUE, "the offset {offset} lies outside the buffer's {}", buffer.bytes);
    (size > 0).then(|| within(buffer, Layout::packed(offset, Extent::linear(size)), Extent::linear(size))).transpose()
}

/// A box in the application's memory.
pub fn on_host(context: &Context, pointer: HostPtr, layout: Layout, extent: Extent) -> Result<HostRegion> {
    check_on_host(context, pointer, CL_INVALID_VALUE)?;
    let end = layout.end(extent).ok_or_else(|| error!(CL_INVALID_VALUE, "the host region overflows"))?;
    Ok(HostRegion { memory: pointer.memory(end)?, layout })
}

/// A read into a box at `ptr`. Intel's SYCL runtime gives a device allocation there.
fn read(queue: &Queue, source: Region, (ptr, layout): (HostPtr, Layout), extent: Extent) -> Result<Command> {
    Ok(match device_box(queue, ptr, layout, extent)? {
        Some(target) => Command::copy(source, target, extent),
        None => Command::read(source, on_host(&queue.context, ptr, layout, extent)?, extent),
    })
}

fn write(queue: &Queue, (ptr, layout): (HostPtr, Layout), target: Region, extent: Extent) -> Result<Command> {
    Ok(match device_box(queue, ptr, layout, extent)? {
        Some(source) => Command::copy(source, target, extent),
        None => Command::write(on_host(&queue.context, ptr, layout, extent)?, target, extent),
    })
}

fn rect_extent(region: In<[u64; 3]>) -> Result<Extent> {
    let region = region.require("region")?;
    ensure!(!region.contains(&0), CL_INVALID_VALUE, "the region {region:?} is empty");
    Ok(Extent(region))
}

/// The layout of a rectangle, where a pitch of 0 means that there are no gaps.
fn rect_layout(
    origin: In<[u64; 3]>,
    row_pitch: u64,
    slice_pitch: u64,
    Extent([width, height, _]): Extent,
) -> Result<Layout> {
    let overflow = || error!(CL_INVALID_VALUE, "the rectangle overflows");
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    let least_slice = row_pitch.checked_mul(height).ok_or_else(overflow)?;
    let slice_pitch = if slice_pitch == 0 { least_slice } else { slice_pitch };
    ensure!(row_pitch >= width, CL_INVALID_VALUE, "the row pitch {row_pitch} is less than the width {width}");
    ensure!(
        slice_pitch >= least_slice,
        CL_INVALID_VALUE,
        "the slice pitch {slice_pitch} is less than a slice's {least_slice}"
    );
    ensure!(
        slice_pitch.is_multiple_of(row_pitch),
        CL_INVALID_VALUE,
        "the slice pitch is not a multiple of the row pitch"
    );
    let [x, y, z] = origin.require("an origin")?;
    let offset = || z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x);
    Ok(Layout { offset: offset().ok_or_else(overflow)?, row_pitch, slice_pitch })
}

/// A copy whose two sides must have nothing in common.
pub fn disjoint_copy(source: Region, target: Region, extent: Extent, texel_bytes: u64) -> Result<Command> {
    ensure!(!source.overlaps(&target, extent, texel_bytes), CL_MEM_COPY_OVERLAP, "source and destination overlap");
    Ok(Command::copy(source, target, extent))
}

/// A fill pattern, for `size` bytes at `offset`.
pub fn fill_pattern(pattern: &In<u8>, pattern_size: u64, offset: u64, size: u64) -> Result<&[u8]> {
    let valid = pattern_size.is_power_of_two() && pattern_size <= 128;
    ensure!(valid, CL_INVALID_VALUE, "the pattern size {pattern_size} is not that of an OpenCL type");
    ensure!((offset | size).is_multiple_of(pattern_size), CL_INVALID_VALUE, "the range is not aligned to the pattern");
    pattern.slice(pattern_size as usize).ok_or_else(|| error!(CL_INVALID_VALUE, "pattern is null"))
}

#[entry_point(clEnqueueReadBuffer)]
fn enqueue_read_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    blocking: cl_bool,
    offset: u64,
    size: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let buffer = buffer_of(enqueue.context(), buffer)?;
    check_host_access(&buffer, CL_MAP_READ)?;
    let extent = Extent::linear(ptr.memory(size)?.bytes());
    let command = match span(&buffer, offset, size)? {
        Some(source) => read(&enqueue.queue, source, (ptr, Layout::packed(0, extent)), extent)?,
        None => Command::Marker,
    };
    enqueue.submit_and_wait(CL_COMMAND_READ_BUFFER, command, blocking)
}

#[entry_point(clEnqueueWriteBuffer)]
fn enqueue_write_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    blocking: cl_bool,
    offset: u64,
    size: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let buffer = buffer_of(enqueue.context(), buffer)?;
    check_host_access(&buffer, CL_MAP_WRITE)?;
    let extent = Extent::linear(ptr.memory(size)?.bytes());
    let command = match span(&buffer, offset, size)? {
        Some(target) => write(&enqueue.queue, (ptr, Layout::packed(0, extent)), target, extent)?,
        None => Command::Marker,
    };
    enqueue.submit_and_wait(CL_COMMAND_WRITE_BUFFER, command, blocking)
}

#[entry_point(clEnqueueReadBufferRect)]
fn enqueue_read_buffer_rect(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    blocking: cl_bool,
    buffer_origin: In<[u64; 3]>,
    host_origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    buffer_row_pitch: u64,
    buffer_slice_pitch: u64,
    host_row_pitch: u64,
    host_slice_pitch: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let (buffer, extent) = (buffer_of(enqueue.context(), buffer)?, rect_extent(region)?);
    check_host_access(&buffer, CL_MAP_READ)?;
    let source = within(&buffer, rect_layout(buffer_origin, buffer_row_pitch, buffer_slice_pitch, extent)?, extent)?;
    let layout = rect_layout(host_origin, host_row_pitch, host_slice_pitch, extent)?;
    let command = read(&enqueue.queue, source, (ptr, layout), extent)?;
    enqueue.submit_and_wait(CL_COMMAND_READ_BUFFER_RECT, command, blocking)
}

#[entry_point(clEnqueueWriteBufferRect)]
fn enqueue_write_buffer_rect(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    blocking: cl_bool,
    buffer_origin: In<[u64; 3]>,
    host_origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    buffer_row_pitch: u64,
    buffer_slice_pitch: u64,
    host_row_pitch: u64,
    host_slice_pitch: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let (buffer, extent) = (buffer_of(enqueue.context(), buffer)?, rect_extent(region)?);
    check_host_access(&buffer, CL_MAP_WRITE)?;
    let target = within(&buffer, rect_layout(buffer_origin, buffer_row_pitch, buffer_slice_pitch, extent)?, extent)?;
    let layout = rect_layout(host_origin, host_row_pitch, host_slice_pitch, extent)?;
    let command = write(&enqueue.queue, (ptr, layout), target, extent)?;
    enqueue.submit_and_wait(CL_COMMAND_WRITE_BUFFER_RECT, command, blocking)
}

pub fn copy(
    context: &Arc<Context>,
    (source, source_offset): (Handle<Mem>, u64),
    (target, target_offset): (Handle<Mem>, u64),
    size: u64,
) -> Result<Command> {
    let (source, target) = (buffer_of(context, source)?, buffer_of(context, target)?);
    check_mutable(&target)?;
    Ok(match span(&source, source_offset, size)?.zip(span(&target, target_offset, size)?) {
        Some((source, target)) => disjoint_copy(source, target, Extent::linear(size), 1)?,
        None => Command::Marker,
    })
}

#[entry_point(clEnqueueCopyBuffer)]
fn enqueue_copy_buffer(
    queue: Handle<Queue>,
    source: Handle<Mem>,
    target: Handle<Mem>,
    source_offset: u64,
    target_offset: u64,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = copy(enqueue.context(), (source, source_offset), (target, target_offset), size)?;
    enqueue.submit(CL_COMMAND_COPY_BUFFER, command)
}

/// A buffer, the origin of a rectangle in it, and its row and slice pitches.
type Rect = (Handle<Mem>, In<[u64; 3]>, [u64; 2]);

pub fn copy_rect(
    context: &Arc<Context>,
    (source, source_origin, [source_row_pitch, source_slice_pitch]): Rect,
    (target, target_origin, [target_row_pitch, target_slice_pitch]): Rect,
    region: In<[u64; 3]>,
) -> Result<Command> {
    let (source, target, extent) = (buffer_of(context, source)?, buffer_of(context, target)?, rect_extent(region)?);
    check_mutable(&target)?;
    let from = rect_layout(source_origin, source_row_pitch, source_slice_pitch, extent)?;
    let to = rect_layout(target_origin, target_row_pitch, target_slice_pitch, extent)?;
    let pitches_differ = from.row_pitch != to.row_pitch || from.slice_pitch != to.slice_pitch;
    ensure!(!(Arc::ptr_eq(&source, &target) && pitches_differ), CL_INVALID_VALUE, "one buffer has two sets of pitches");
    disjoint_copy(within(&source, from, extent)?, within(&target, to, extent)?, extent, 1)
}

#[entry_point(clEnqueueCopyBufferRect)]
fn enqueue_copy_buffer_rect(
    queue: Handle<Queue>,
    source: Handle<Mem>,
    target: Handle<Mem>,
    source_origin: In<[u64; 3]>,
    target_origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    source_row_pitch: u64,
    source_slice_pitch: u64,
    target_row_pitch: u64,
    target_slice_pitch: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = copy_rect(
        enqueue.context(),
        (source, source_origin, [source_row_pitch, source_slice_pitch]),
        (target, target_origin, [target_row_pitch, target_slice_pitch]),
        region,
    )?;
    enqueue.submit(CL_COMMAND_COPY_BUFFER_RECT, command)
}

pub fn fill(
    context: &Arc<Context>,
    (buffer, offset): (Handle<Mem>, u64),
    (pattern, pattern_size): (In<u8>, u64),
    size: u64,
) -> Result<Command> {
    let (buffer, pattern) = (buffer_of(context, buffer)?, fill_pattern(&pattern, pattern_size, offset, size)?);
    check_mutable(&buffer)?;
    Ok(span(&buffer, offset, size)?
        .map_or(Command::Marker, |target| Command::fill(target, Extent::linear(size), pattern)))
}

#[entry_point(clEnqueueFillBuffer)]
fn enqueue_fill_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    pattern: In<u8>,
    pattern_size: u64,
    offset: u64,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = fill(enqueue.context(), (buffer, offset), (pattern, pattern_size), size)?;
    enqueue.submit(CL_COMMAND_FILL_BUFFER, command)
}

#[entry_point(clEnqueueMapBuffer)]
fn enqueue_map_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: u64,
    size: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<*mut u8> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let buffer = buffer_of(enqueue.context(), buffer)?;
    check_map_flags(flags)?;
    check_host_access(&buffer, flags)?;
    let region = span(&buffer, offset, size)?.ok_or_else(|| error!(CL_INVALID_VALUE, "the size is 0"))?;
    let extent = Extent::linear(size);
    let mapping = buffer.mapping(enqueue.queue.slot, region, (Layout::packed(offset, extent), extent), flags)?;
    enqueue.map(CL_COMMAND_MAP_BUFFER, (&buffer.mappings, Some(buffer.clone())), mapping, blocking)
}

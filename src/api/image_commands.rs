//! Reading, writing, copying, filling and mapping images.

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::format::order;
use clutch_vulkan::{Extent, Layout};

use super::buffer_commands::{buffer_of, disjoint_copy, on_host, within};
use super::enqueue::mem_of;
use super::image::as_image;
use super::image_pitches::has_slices;
use super::memory_checks::{check_host_access, check_map_flags, check_mutable};
use super::prelude::*;
use crate::runtime::memory::pixel;
use crate::runtime::storage::HostRegion;
use crate::runtime::storage::Region;

/// The level of an image that `origin` names after its coordinates, and those coordinates.
fn level_at(mem: Arc<Mem>, origin: In<[u64; 3]>) -> Result<(Arc<Mem>, [u64; 3])> {
    let (shape, mut coordinates) = (as_image(&mem)?.shape, origin.require("origin")?);
    let level = match shape {
        _ if mem.smaller_levels().is_empty() => return Ok((mem, coordinates)),
        ImageShape::D1 | ImageShape::D1Buffer => std::mem::take(&mut coordinates[1]),
        ImageShape::D1Array | ImageShape::D2 => std::mem::take(&mut coordinates[2]),
        ImageShape::D2Array | ImageShape::D3 => origin.cast::<[u64; 4]>().require("origin")?[3],
    };
    let found = mem.levels().nth(level as usize).cloned();
    Ok((found.ok_or_else(|| error!(CL_INVALID_MIP_LEVEL, "the image has no level {level}"))?, coordinates))
}

/// A box of texels that lies within its image, or within one level of that.
struct Texels {
    mem: Arc<Mem>,
    region: Region,
    extent: Extent,
    /// The image's pitches, with the offset of the box.
    layout: Layout,
}

impl Texels {
    fn new(context: &Arc<Context>, image: Handle<Mem>, origin: In<[u64; 3]>, region: In<[u64; 3]>) -> Result<Texels> {
        let (mem, mut origin) = level_at(mem_of(context, image)?, origin)?;
        let image = as_image(&mem)?;
        let is_plain = image.samples.is_none() && image.format.order != order::DEPTH_STENCIL;
        ensure!(is_plain, CL_INVALID_OPERATION, "only kernels can use a multisample or depth-stencil image");
        let mut size = region.require("region")?;
        if image.shape == ImageShape::D1Array {
            origin.swap(1, 2);
            size.swap(1, 2);
        }
        let inside = |axis: usize| size[axis] > 0 && origin[axis].saturating_add(size[axis]) <= image.size[axis].into();
        ensure!((0..3).all(inside), CL_INVALID_VALUE, "{size:?} texels at {origin:?} are not within {:?}", image.size);
        let (origin, extent) = (origin.map(|at| at as u32), image.extent(size.map(|size| size as u32)));
        Ok(Texels { region: mem.texels_at(image, origin), extent, layout: image.layout_at(origin), mem })
    }

    /// The same box in the application's memory, where a pitch of 0 means that there are no gaps.
    fn on_host(&self, ptr: HostPtr, row_pitch: u64, slice_pitch: u64) -> Result<HostRegion> {
        let Extent([width, height, _]) = self.extent;
        let row_pitch = if row_pitch == 0 { width } else { row_pitch };
        ensure!(row_pitch >= width, CL_INVALID_VALUE, "the row pitch {row_pitch} is less than a row's {width} bytes");
        let least = row_pitch.saturating_mul(height);
        let slice_pitch = if slice_pitch == 0 || !has_slices(as_image(&self.mem)?.shape) { least } else { slice_pitch };
        ensure!(
            slice_pitch >= least,
            CL_INVALID_VALUE,
            "the slice pitch {slice_pitch} is less than a slice's {least} bytes"
        );
        on_host(&self.mem.context, ptr, Layout { offset: 0, row_pitch, slice_pitch }, self.extent)
    }

    /// The same box, packed, in a buffer other than the image's own.
    fn in_buffer(&self, buffer: &Arc<Mem>, offset: u64) -> Result<Region> {
        let own = self.mem.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, buffer));
        ensure!(!own, CL_INVALID_MEM_OBJECT, "the image is made from this very buffer");
        within(buffer, Layout::packed(offset, self.extent), self.extent)
    }
}

#[entry_point(clEnqueueReadImage)]
fn enqueue_read_image(
    queue: Handle<Queue>,
    image: Handle<Mem>,
    blocking: cl_bool,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    row_pitch: u64,
    slice_pitch: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let source = Texels::new(enqueue.context(), image, origin, region)?;
    check_host_access(&source.mem, CL_MAP_READ)?;
    let target = source.on_host(ptr, row_pitch, slice_pitch)?;
    enqueue.submit_and_wait(CL_COMMAND_READ_IMAGE, Command::read(source.region, target, source.extent), blocking)
}

#[entry_point(clEnqueueWriteImage)]
fn enqueue_write_image(
    queue: Handle<Queue>,
    image: Handle<Mem>,
    blocking: cl_bool,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    row_pitch: u64,
    slice_pitch: u64,
    ptr: HostPtr,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let target = Texels::new(enqueue.context(), image, origin, region)?;
    check_host_access(&target.mem, CL_MAP_WRITE)?;
    let source = target.on_host(ptr, row_pitch, slice_pitch)?;
    let command = Command::write(source, target.region, target.extent);
    enqueue.submit_and_wait(CL_COMMAND_WRITE_IMAGE, command, blocking)
}

pub fn copy(
    context: &Arc<Context>,
    (source, source_origin): (Handle<Mem>, In<[u64; 3]>),
    (target, target_origin): (Handle<Mem>, In<[u64; 3]>),
    region: In<[u64; 3]>,
) -> Result<Command> {
    let format = as_image(&*mem_of(context, source)?)?.format;
    ensure!(
        format == as_image(&*mem_of(context, target)?)?.format,
        CL_IMAGE_FORMAT_MISMATCH,
        "the images' formats differ"
    );
    let (source, target) =
        (Texels::new(context, source, source_origin, region)?, Texels::new(context, target, target_origin, region)?);
    check_mutable(&target.mem)?;
    Ok(if source.extent == target.extent {
        disjoint_copy(source.region, target.region, source.extent, format.texel_bytes.into())?
    } else {
        // The layers of a 1D array are the other image's rows.
        Command::Copy { source: (source.region, source.extent), target: (target.region, target.extent) }
    })
}

#[entry_point(clEnqueueCopyImage)]
fn enqueue_copy_image(
    queue: Handle<Queue>,
    source: Handle<Mem>,
    target: Handle<Mem>,
    source_origin: In<[u64; 3]>,
    target_origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = copy(enqueue.context(), (source, source_origin), (target, target_origin), region)?;
    enqueue.submit(CL_COMMAND_COPY_IMAGE, command)
}

pub fn copy_to_buffer(
    context: &Arc<Context>,
    (image, origin): (Handle<Mem>, In<[u64; 3]>),
    (buffer, offset): (Handle<Mem>, u64),
    region: In<[u64; 3]>,
) -> Result<Command> {
    let (buffer, source) = (buffer_of(context, buffer)?, Texels::new(context, image, origin, region)?);
    check_mutable(&buffer)?;
    let target = source.in_buffer(&buffer, offset)?;
    Ok(Command::copy(source.region, target, source.extent))
}

#[entry_point(clEnqueueCopyImageToBuffer)]
fn enqueue_copy_image_to_buffer(
    queue: Handle<Queue>,
    image: Handle<Mem>,
    buffer: Handle<Mem>,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    offset: u64,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = copy_to_buffer(enqueue.context(), (image, origin), (buffer, offset), region)?;
    enqueue.submit(CL_COMMAND_COPY_IMAGE_TO_BUFFER, command)
}

pub fn copy_from_buffer(
    context: &Arc<Context>,
    (buffer, offset): (Handle<Mem>, u64),
    (image, origin): (Handle<Mem>, In<[u64; 3]>),
    region: In<[u64; 3]>,
) -> Result<Command> {
    let (buffer, target) = (buffer_of(context, buffer)?, Texels::new(context, image, origin, region)?);
    check_mutable(&target.mem)?;
    let source = target.in_buffer(&buffer, offset)?;
    Ok(Command::copy(source, target.region, target.extent))
}

#[entry_point(clEnqueueCopyBufferToImage)]
fn enqueue_copy_buffer_to_image(
    queue: Handle<Queue>,
    buffer: Handle<Mem>,
    image: Handle<Mem>,
    offset: u64,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = copy_from_buffer(enqueue.context(), (buffer, offset), (image, origin), region)?;
    enqueue.submit(CL_COMMAND_COPY_BUFFER_TO_IMAGE, command)
}

pub fn fill(
    context: &Arc<Context>,
    (image, origin): (Handle<Mem>, In<[u64; 3]>),
    color: In<[u32; 4]>,
    region: In<[u64; 3]>,
) -> Result<Command> {
    let target = Texels::new(context, image, origin, region)?;
    check_mutable(&target.mem)?;
    let format = as_image(&target.mem)?.format;
    let color = match format.order {
        order::DEPTH => [color.cast::<u32>().require("fill_color")?; 4],
        _ => color.require("fill_color")?,
    };
    Ok(Command::fill(target.region, target.extent, &pixel::encode(format, color)))
}

#[entry_point(clEnqueueFillImage)]
fn enqueue_fill_image(
    queue: Handle<Queue>,
    image: Handle<Mem>,
    color: In<[u32; 4]>,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let command = fill(enqueue.context(), (image, origin), color, region)?;
    enqueue.submit(CL_COMMAND_FILL_IMAGE, command)
}

#[entry_point(clEnqueueMapImage)]
fn enqueue_map_image(
    queue: Handle<Queue>,
    image: Handle<Mem>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: In<[u64; 3]>,
    region: In<[u64; 3]>,
    row_pitch: Out<u64>,
    slice_pitch: Out<u64>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<*mut u8> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let Texels { mem, region, extent, layout } = Texels::new(enqueue.context(), image, origin, region)?;
    check_map_flags(flags)?;
    check_host_access(&mem, flags)?;
    let has_slices = has_slices(as_image(&mem)?.shape);
    ensure!(
        !(row_pitch.is_null() || has_slices && slice_pitch.is_null()),
        CL_INVALID_VALUE,
        "a pitch's pointer is null"
    );
    row_pitch.set(layout.row_pitch);
    slice_pitch.set(if has_slices { layout.slice_pitch } else { 0 });
    let mapping = mem.mapping(enqueue.queue.slot, region, (layout, extent), flags)?;
    let whole = enqueue.mem(image)?;
    enqueue.map(CL_COMMAND_MAP_IMAGE, (&whole.mappings, Some(whole.clone())), mapping, blocking)
}

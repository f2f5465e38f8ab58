//! Creating and querying images.

use clutch_compiler::abi::ImageShape;
use clutch_names::va_api::CL_IMAGE_VA_API_PLANE_INTEL;
use clutch_vulkan::format::order;
use clutch_vulkan::{Format, Layout};

use super::buffer_commands::on_host;
use super::external_memory::{Request, read_properties};
use super::image_pitches::{has_slices, pitches};
use super::memory_checks::{check_flags, check_gets_contents, check_host_ptr, fits, inherit_flags, kernel_access};
use super::prelude::*;
use crate::runtime::error::Error;
use crate::runtime::memory::Kind;
use crate::runtime::memory::image::{Image, MAX_LEVELS, shape_of};
use crate::runtime::storage::Slot;

/// `cl_image_desc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Desc {
    image_type: cl_mem_object_type,
    width: u64,
    height: u64,
    depth: u64,
    array_size: u64,
    row_pitch: u64,
    slice_pitch: u64,
    mip_levels: cl_uint,
    samples: cl_uint,
    parent: Handle<Mem>,
}

impl Desc {
    /// A 2D image and nothing more.
    pub fn flat([width, height]: [u64; 2]) -> Self {
        Self { image_type: CL_MEM_OBJECT_IMAGE2D, width, height, ..Self::default() }
    }

    /// Whether it leaves the image's memory to Clutch.
    pub fn is_bare(&self) -> bool {
        self.row_pitch == 0 && self.slice_pitch == 0 && self.parent.is_null()
    }
}

pub fn as_image(mem: &Mem) -> Result<&Image> {
    mem.image().ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the memory object is not an image"))
}

fn cl_format(format: &Format) -> cl_image_format {
    cl_image_format { image_channel_order: format.order, image_channel_data_type: format.channel_type }
}

#[expect(non_upper_case_globals, reason = "the specification's names")]
pub fn find_format(format: In<cl_image_format>) -> Result<&'static Format> {
    let format = format.get().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is null"))?;
    let (order, channel_type) = (format.image_channel_order, format.image_channel_data_type);
    let packed = matches!(channel_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010);
    let plain = !packed && (CL_SNORM_INT8..=CL_FLOAT).contains(&channel_type);
    let valid = match order {
        CL_RGB | CL_RGBx => packed,
        CL_RGBA => plain || channel_type == CL_UNORM_INT_101010_2,
        CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => plain,
        CL_INTENSITY | CL_LUMINANCE => plain && !(CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&channel_type),
        CL_BGRA | CL_ARGB | CL_ABGR => {
            matches!(channel_type, CL_UNORM_INT8 | CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8)
        }
        CL_sRGB | CL_sRGBx | CL_sRGBA | CL_sBGRA => channel_type == CL_UNORM_INT8,
        CL_DEPTH => matches!(channel_type, CL_UNORM_INT16 | CL_FLOAT),
        _ => false,
    };
    ensure!(valid, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{} is not a format", image_format(order, channel_type));
    let format = Format::find(order, channel_type);
    format.ok_or_else(|| error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "no device has {}", image_format(order, channel_type)))
}

/// The image that `desc` describes, and the first device that can hold it.
pub fn describe(context: &Context, flags: cl_mem_flags, format: &'static Format, desc: &Desc) -> Result<(Image, Slot)> {
    let shape = shape_of(desc.image_type);
    let shape =
        shape.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{} is not an image type", named(desc.image_type)))?;
    ensure!(
        desc.mip_levels == 0 && desc.samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "such an image has no mip levels or samples"
    );
    let size = match shape {
        ImageShape::D1 | ImageShape::D1Buffer => [desc.width, 1, 1],
        ImageShape::D1Array => [desc.width, 1, desc.array_size],
        ImageShape::D2 => [desc.width, desc.height, 1],
        ImageShape::D2Array => [desc.width, desc.height, desc.array_size],
        ImageShape::D3 => [desc.width, desc.height, desc.depth],
    };
    ensure!(!size.contains(&0), CL_INVALID_IMAGE_DESCRIPTOR, "the size {size:?} is empty");
    let holds =
        |device: &Arc<Device>| size.iter().zip(device.max_image_size(shape)).all(|(&size, most)| size <= most.into());
    ensure!(context.devices.iter().any(holds), CL_INVALID_IMAGE_SIZE, "the size {size:?} is over the devices' limits");
    let image = Image::new(context, shape, format, size.map(|size| size as u32));
    ensure!(
        fits(context, image.bytes()),
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "the image is over CL_DEVICE_MAX_MEM_ALLOC_SIZE"
    );
    // An image with no access flag may well be only read, as programs do with formats that nothing can write.
    let access = kernel_access(if flags & CL_MEM_WRITE_ONLY == 0 { CL_MEM_READ_ONLY } else { flags });
    let slot = context.devices.iter().position(|device| holds(device) && device.supports_image(format, shape, access));
    let slot = slot.ok_or_else(|| {
        error!(
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "no device has {access:?} images of {}",
            image_format(format.order, format.channel_type)
        )
    })?;
    Ok((image, slot))
}

/// The layout of an image over the memory of `parent`.
fn layout_over(parent: &Mem, image: &Image, desc: &Desc) -> Result<Layout> {
    match (&parent.kind, image.shape) {
        (Kind::Buffer, ImageShape::D1Buffer | ImageShape::D2) => {
            let layout = pitches(image, desc.row_pitch, desc.slice_pitch)?;
            let inside = layout.slice_pitch <= parent.bytes;
            ensure!(
                inside,
                CL_INVALID_IMAGE_DESCRIPTOR,
                "the image is larger than its buffer's {} bytes",
                parent.bytes
            );
            Ok(layout)
        }
        (Kind::Image(other), ImageShape::D2) if other.shape == ImageShape::D2 && other.size == image.size => {
            let family = |format: &Format| match format.order {
                order::SRGBA => (order::RGBA, format.channel_type),
                order::SBGRA => (order::BGRA, format.channel_type),
                order::DEPTH => (order::R, format.channel_type),
                order => (order, format.channel_type),
            };
            let compatible = family(image.format) == family(other.format);
            ensure!(compatible, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is not compatible with the parent's");
            Ok(other.layout)
        }
        _ => bail!(CL_INVALID_IMAGE_DESCRIPTOR, "such an image cannot be made from this memory object"),
    }
}

fn smaller_levels(context: &Arc<Context>, slot: Slot, flags: cl_mem_flags, top: &Image) -> Result<Vec<Arc<Mem>>> {
    ensure!(top.stated_levels <= MAX_LEVELS, CL_INVALID_IMAGE_DESCRIPTOR, "an image has at most {MAX_LEVELS} levels");
    let level = |size| Image::new(context, top.shape, top.format, size).create(context, slot, flags, None);
    top.level_sizes().take(top.stated_levels as usize).skip(1).map(|size| level(size).map(Arc::new)).collect()
}

fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: Option<Desc>,
    host_ptr: HostPtr,
    external: Option<Request<'_>>,
) -> Result<Mem> {
    let context = context.get()?;
    check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let format = find_format(format)?;
    let desc = desc.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc is null"))?;
    let parent = desc.parent.get_some().map_err(|cause| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{}", cause.message))?;
    if let Some(parent) = parent {
        ensure!(external.is_none(), CL_INVALID_IMAGE_DESCRIPTOR, "an external image has no parent");
        ensure!(
            Arc::ptr_eq(&parent.context, &context),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "the parent is of another context"
        );
        let keeps_immutable = parent.flags & !flags & CL_MEM_IMMUTABLE_EXT == 0;
        ensure!(keeps_immutable, CL_INVALID_VALUE, "an image of an immutable object must be immutable too");
        let inherited = inherit_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE, &parent)?;
        check_host_ptr(&context, flags, host_ptr)?;
        let (mut image, slot) = describe(&context, inherited, format, &desc)?;
        image.layout = layout_over(&parent, &image, &desc)?;
        return image.create_over(&parent, slot, inherited);
    }

    let (mut image, slot) = describe(&context, flags, format, &Desc { mip_levels: 0, ..desc })?;
    image.stated_levels = desc.mip_levels;
    ensure!(image.shape != ImageShape::D1Buffer, CL_INVALID_IMAGE_DESCRIPTOR, "a 1D buffer image needs a buffer");
    check_host_ptr(&context, flags, host_ptr)?;
    if desc.mip_levels > 1 {
        let is_bare = host_ptr.is_null() && external.is_none();
        ensure!(is_bare, CL_INVALID_IMAGE_DESCRIPTOR, "a mipmapped image takes no host_ptr and no external memory");
        image.smaller = smaller_levels(&context, slot, flags, &image)?;
    }
    let layout = pitches(&image, desc.row_pitch, desc.slice_pitch);
    let pitched = desc.row_pitch != 0 || (desc.slice_pitch != 0 && has_slices(image.shape));
    if let Some(request) = external {
        return request.image(&context, flags, image, Some(layout?).filter(|_| pitched));
    }
    check_gets_contents(flags)?;
    if host_ptr.is_null() {
        ensure!(!pitched, CL_INVALID_IMAGE_DESCRIPTOR, "there is a pitch but no host_ptr");
        return image.create(&context, slot, flags, None);
    }
    let host = on_host(&context, host_ptr, layout?, image.extent(image.size))?;
    image.create(&context, slot, flags, Some(host))
}

#[entry_point(clCreateImage)]
fn create_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<Desc>,
    host_ptr: HostPtr,
) -> Result<Handle<Mem>> {
    create_image_with_properties(context, Properties::default(), flags, format, desc, host_ptr)
}

#[entry_point(clCreateImageWithProperties)]
fn create_image_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<Desc>,
    host_ptr: HostPtr,
) -> Result<Handle<Mem>> {
    let (owner, properties) = (context.get()?, read_properties(properties, &[])?);
    let external = Request::new(&owner, &properties, flags)?;
    let mut image = create(context, flags, format, desc.get(), host_ptr, external)?;
    image.properties = properties.words;
    Ok(Handle::give(Arc::new(image)))
}

/// The calls of OpenCL 1.1 have no descriptor to blame.
fn blame_size(error: Error) -> Error {
    if error.code == CL_INVALID_IMAGE_DESCRIPTOR { error!(CL_INVALID_IMAGE_SIZE, "{}", error.message) } else { error }
}

#[entry_point(clCreateImage2D)]
fn create_image_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: u64,
    height: u64,
    row_pitch: u64,
    host_ptr: HostPtr,
) -> Result<Handle<Mem>> {
    let desc = Desc { image_type: CL_MEM_OBJECT_IMAGE2D, width, height, row_pitch, ..Desc::default() };
    Ok(Handle::give(Arc::new(create(context, flags, format, Some(desc), host_ptr, None).map_err(blame_size)?)))
}

#[entry_point(clCreateImage3D)]
fn create_image_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: u64,
    height: u64,
    depth: u64,
    row_pitch: u64,
    slice_pitch: u64,
    host_ptr: HostPtr,
) -> Result<Handle<Mem>> {
    let desc =
        Desc { image_type: CL_MEM_OBJECT_IMAGE3D, width, height, depth, row_pitch, slice_pitch, ..Desc::default() };
    Ok(Handle::give(Arc::new(create(context, flags, format, Some(desc), host_ptr, None).map_err(blame_size)?)))
}

#[entry_point(clGetSupportedImageFormats)]
fn get_supported_image_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_type: cl_mem_object_type,
    formats: OutList<cl_image_format>,
) -> Result<()> {
    let context = context.get()?;
    check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let shape =
        shape_of(image_type).ok_or_else(|| error!(CL_INVALID_VALUE, "{} is not an image type", named(image_type)))?;
    ensure!(formats.capacity() != Some(0), CL_INVALID_VALUE, "the list has room for no entry");
    let supported = |format: &&Format| {
        context.devices.iter().any(|device| device.supports_image(format, shape, kernel_access(flags)))
    };
    formats.fill(
        clutch_vulkan::format::ALL
            .iter()
            .filter(|format| format.order != order::DEPTH_STENCIL)
            .filter(supported)
            .map(cl_format)
            .collect::<Vec<_>>()
            .into_iter(),
    );
    Ok(())
}

#[entry_point(clGetImageInfo)]
fn get_image_info(image: Handle<Mem>, name: cl_image_info, info: Info) -> Result<Answered> {
    let mem = image.get()?;
    let image = as_image(&mem)?;
    let [width, height, depth] = image.size.map(|size| size as usize);
    let only_for =
        |shapes: &[ImageShape], size: usize| info.value(if shapes.contains(&image.shape) { size } else { 0 });
    match name {
        CL_IMAGE_FORMAT => info.value(cl_format(image.format)),
        // The specification counts the stencil, which Clutch does not keep.
        CL_IMAGE_ELEMENT_SIZE
            if (image.format.order, image.format.channel_type) == (order::DEPTH_STENCIL, CL_FLOAT) =>
        {
            info.value(8usize)
        }
        CL_IMAGE_ELEMENT_SIZE => info.value(image.format.texel_bytes as usize),
        CL_IMAGE_ROW_PITCH => info.value(image.layout.row_pitch as usize),
        CL_IMAGE_SLICE_PITCH => info.value(if has_slices(image.shape) { image.layout.slice_pitch as usize } else { 0 }),
        CL_IMAGE_WIDTH => info.value(width),
        CL_IMAGE_HEIGHT => only_for(&[ImageShape::D2, ImageShape::D2Array, ImageShape::D3], height),
        CL_IMAGE_DEPTH => only_for(&[ImageShape::D3], depth),
        CL_IMAGE_ARRAY_SIZE => only_for(&[ImageShape::D1Array, ImageShape::D2Array], depth),
        CL_IMAGE_BUFFER => info.value(Handle::of_some(mem.parent.as_ref())),
        CL_IMAGE_VA_API_PLANE_INTEL => info.value::<cl_uint>(mem.video_link()?.plane),
        CL_IMAGE_NUM_MIP_LEVELS => info.value::<cl_uint>(image.stated_levels),
        CL_IMAGE_NUM_SAMPLES => info.value::<cl_uint>(image.samples.unwrap_or(0)),
        _ => info.unknown(name),
    }
}

//! `cl_clutch_vulkan_device`: the application's buffers and images as memory objects, and its command buffers.

use clutch_vulkan::vk::{self, Handle as _};
use clutch_vulkan::{Buffer, Gpu, Image as VulkanImage, LentBuffer, LentImage, Resource};

use super::memory_checks::{HOST_MEMORY, check_flags, kernel_access};
use super::prelude::*;
use super::vulkan_device::structure;
use crate::runtime::command_buffer::CommandBuffer;
use crate::runtime::device::image_shape;
use crate::runtime::memory::Kind;
use crate::runtime::memory::image::Image;

/// `cl_vulkan_buffer_clutch`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VulkanBufferDesc {
    buffer: vk::Buffer,
    create_info: In<vk::BufferCreateInfo<'static>>,
    queue_family: u32,
}

/// `cl_vulkan_image_clutch`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VulkanImageDesc {
    image: vk::Image,
    create_info: In<vk::ImageCreateInfo<'static>>,
    queue_family: u32,
    layout: vk::ImageLayout,
    mip_level: u32,
    plane: u32,
}

fn lent_gpu(context: &Context) -> Result<&Arc<Gpu>> {
    context.lent_gpu().ok_or_else(|| error!(CL_INVALID_CONTEXT, "the context lacks CL_CONTEXT_VULKAN_DEVICE_CLUTCH"))
}

fn check_lent_flags(flags: cl_mem_flags) -> Result<()> {
    ensure!(flags & HOST_MEMORY == 0, CL_INVALID_VALUE, "a Vulkan object takes no host memory flags");
    check_flags(flags)
}

#[entry_point(clCreateFromVulkanBufferCLUTCH)]
fn create_from_vulkan_buffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    buffer: In<VulkanBufferDesc>,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    let (gpu, given) = (lent_gpu(&context)?, buffer.require("buffer")?);
    check_lent_flags(flags)?;
    let create_info = &structure(given.create_info, "create_info")?;
    ensure!(create_info.size > 0, CL_INVALID_BUFFER_SIZE, "the size is 0");
    let lent = LentBuffer { raw: given.buffer, create_info, family: given.queue_family };
    // SAFETY: those are the application's duties under the extension.
    let buffer = unsafe { Buffer::lent(gpu.device(), &lent) }?;
    Ok(Handle::give(Arc::new(Mem::lent(&context, flags, Kind::Buffer, Resource::Buffer(buffer)))))
}

#[entry_point(clCreateFromVulkanImageCLUTCH)]
fn create_from_vulkan_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image: In<VulkanImageDesc>,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    let (gpu, VulkanImageDesc { image: raw, create_info, queue_family: family, layout, mip_level: level, plane }) =
        (lent_gpu(&context)?, image.require("image")?);
    check_lent_flags(flags)?;
    let create_info = &structure(create_info, "create_info")?;
    let (lent, name) = (LentImage { raw, create_info, family, layout, level, plane }, create_info.format);
    let Some(desc) = lent.desc(flags & CL_MEM_READ_ONLY != 0)? else {
        bail!(
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "OpenCL has no format like VK_FORMAT_{name:?}, as it has for R16G16B16A16_SFLOAT"
        );
    };
    let (shape, access) = (image_shape(desc.kind), kernel_access(flags));
    let is_supported = context.devices[0].supports_image(desc.format, shape, access);
    ensure!(is_supported, CL_IMAGE_FORMAT_NOT_SUPPORTED, "kernels cannot {access:?} VK_FORMAT_{name:?}");
    // SAFETY: those are the application's duties under the extension.
    let resource = Resource::Image(unsafe { VulkanImage::lent(gpu.device(), &lent, desc) }?);
    let kind = Kind::Image(Image::new(&context, shape, desc.format, desc.size));
    Ok(Handle::give(Arc::new(Mem::lent(&context, flags, kind, resource))))
}

#[entry_point(clRecordVulkanCommandsCLUTCH)]
fn record_vulkan_commands(buffer: Handle<CommandBuffer>, target: vk::CommandBuffer) -> Result<()> {
    let buffer = buffer.get()?;
    let context = &buffer.queue.context;
    let (gpu, sequence) = (lent_gpu(context)?, buffer.sequence()?);
    ensure!(!target.is_null(), CL_INVALID_VALUE, "the Vulkan command buffer is null");
    let recording = sequence.foreign_recording(context, gpu)?;
    // SAFETY: the extension has the application pass such a command buffer, and leave `buffer` as it is while that lasts.
    unsafe { recording.execute_in(target) };
    Ok(())
}

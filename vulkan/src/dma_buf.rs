//! Images that live in another driver's dma-buf.
//!
//! No machine that Clutch is tested on has dma-bufs, so the extensions are enabled only on request.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::Arc;

use ash::{ext, khr, vk};

use crate::memory::Memory;
use crate::{Device, Error, Format, Image, ImageDesc, ImageKind, Result, conv};

const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;

const EXTENSIONS: [&CStr; 3] =
    [ext::external_memory_dma_buf::NAME, ext::image_drm_format_modifier::NAME, ext::queue_family_foreign::NAME];

/// The extensions to enable: all that importing needs, or none.
pub(crate) fn extensions(has: impl Fn(&CStr) -> bool) -> &'static [&'static CStr] {
    let is_wanted = clutch_settings::GL_ROUTE.text() == Some("dma-buf");
    if is_wanted && has(khr::external_memory_fd::NAME) && EXTENSIONS.into_iter().all(has) { &EXTENSIONS } else { &[] }
}

/// A 2D image, all of whose planes lie in one dma-buf.
pub struct DmaBuf {
    pub fd: OwnedFd,
    pub modifier: u64,
    /// The offset and the row pitch of each plane. A compressed layout has several.
    pub planes: Vec<(u64, u64)>,
}

impl Format {
    /// The DRM code of the format with the same bytes. DRM lists channels from the most significant bit down.
    pub fn drm_fourcc(&self) -> Option<u32> {
        Some(u32::from_le_bytes(*match self.vulkan {
            vk::Format::R8_UNORM => b"R8  ",
            vk::Format::R16_UNORM => b"R16 ",
            vk::Format::R8G8_UNORM => b"GR88",
            vk::Format::R16G16_UNORM => b"GR32",
            vk::Format::R8G8B8A8_UNORM => b"AB24",
            vk::Format::B8G8R8A8_UNORM => b"AR24",
            vk::Format::R16G16B16A16_UNORM => b"AB48",
            vk::Format::R16G16B16A16_SFLOAT => b"AB4H",
            _ => return None,
        }))
    }
}

impl Image {
    /// The image starts out belonging to the other driver, with its contents.
    pub fn import_dma_buf(device: &Arc<Device>, desc: ImageDesc, source: DmaBuf) -> Result<Arc<Self>> {
        if !device.capabilities().imports_dma_bufs || desc.kind != ImageKind::D2 {
            return Err(Error::Unsupported("a way to import this dma-buf".into()));
        }
        let shader_usage = desc.shader_usage(device);
        let usage = shader_usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST;
        check_support(device, desc.format, usage, source.modifier)?;

        let plane = |&(offset, row_pitch)| vk::SubresourceLayout { offset, row_pitch, ..Default::default() };
        let planes: Vec<_> = source.planes.iter().map(plane).collect();
        let mut layout = vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default()
            .drm_format_modifier(source.modifier)
            .plane_layouts(&planes);
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(HANDLE_TYPE);
        let info = desc
            .create_info(shader_usage)
            .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
            .push_next(&mut layout)
            .push_next(&mut external);
        // SAFETY: the device supports such images, and it refuses plane layouts that do not suit the modifier.
        let handle = device.own(unsafe { device.raw.create_image(&info, None) }?);
        let memory = import_memory(device, handle.raw, source.fd)?;
        Self::assemble(device, desc, handle, memory)
    }
}

fn check_support(device: &Device, format: &Format, usage: vk::ImageUsageFlags, modifier: u64) -> Result<()> {
    let mut external = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(HANDLE_TYPE);
    let mut layout = vk::PhysicalDeviceImageDrmFormatModifierInfoEXT::default().drm_format_modifier(modifier);
    let info = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(format.vulkan)
        .ty(conv::image_type(ImageKind::D2))
        .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
        .usage(usage)
        .push_next(&mut external)
        .push_next(&mut layout);
    let mut import = vk::ExternalImageFormatProperties::default();
    let mut properties = vk::ImageFormatProperties2::default().push_next(&mut import);
    let adapter = device.adapter;
    // SAFETY: the physical device belongs to the instance, and has the extensions of the chained structures.
    let known = unsafe {
        adapter.instance.get_physical_device_image_format_properties2(adapter.physical, &info, &mut properties)
    };
    let features = import.external_memory_properties.external_memory_features;
    match known.is_ok() && features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE) {
        true => Ok(()),
        false => Err(Error::Unsupported(format!("{:?} images with modifier {modifier:#x}", format.vulkan))),
    }
}

fn import_memory(device: &Arc<Device>, image: vk::Image, fd: OwnedFd) -> Result<Memory> {
    let functions = khr::external_memory_fd::Device::new(device.adapter.instance, &device.raw);
    let mut properties = vk::MemoryFdPropertiesKHR::default();
    // SAFETY: the descriptor is a dma-buf, and the image is this device's.
    let requirements = unsafe {
        functions.get_memory_fd_properties(HANDLE_TYPE, fd.as_raw_fd(), &mut properties)?;
        device.raw.get_image_memory_requirements(image)
    };
    let types = requirements.memory_type_bits & properties.memory_type_bits;
    if types == 0 {
        return Err(Error::Unsupported("a memory type for this dma-buf".into()));
    }
    let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(HANDLE_TYPE).fd(fd.as_raw_fd());
    let mut owner = vk::MemoryDedicatedAllocateInfo::default().image(image);
    let info = vk::MemoryAllocateInfo::default()
        .allocation_size(requirements.size)
        .memory_type_index(types.trailing_zeros())
        .push_next(&mut import)
        .push_next(&mut owner);
    // SAFETY: the size and the type suit both the image and the dma-buf.
    let memory = device.own(unsafe { device.raw.allocate_memory(&info, None) }?);
    // A successful import has taken the descriptor.
    let _ = fd.into_raw_fd();
    Ok(Memory::Imported(memory))
}

#[cfg(test)]
mod tests {
    use crate::Format;
    use crate::format::{channel, order};

    #[test]
    fn fourccs_are_those_of_the_kernel_header() {
        let fourcc = |order, channel_type| Format::find(order, channel_type).unwrap().drm_fourcc();
        assert_eq!(fourcc(order::RGBA, channel::UNORM_INT8), Some(0x3432_4241), "DRM_FORMAT_ABGR8888");
        assert_eq!(fourcc(order::BGRA, channel::UNORM_INT8), Some(0x3432_5241), "DRM_FORMAT_ARGB8888");
        assert_eq!(fourcc(order::R, channel::UNORM_INT8), Some(0x2020_3852), "DRM_FORMAT_R8");
        assert_eq!(fourcc(order::RGBA, channel::SIGNED_INT32), None);
    }
}

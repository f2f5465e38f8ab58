//! Pure conversions to Vulkan's types.

use ash::vk;

use crate::{Format, ImageKind};

pub fn image_type(kind: ImageKind) -> vk::ImageType {
    match kind {
        ImageKind::D1 | ImageKind::D1Array => vk::ImageType::TYPE_1D,
        ImageKind::D2 | ImageKind::D2Array => vk::ImageType::TYPE_2D,
        ImageKind::D3 => vk::ImageType::TYPE_3D,
    }
}

pub fn view_type(kind: ImageKind) -> vk::ImageViewType {
    match kind {
        ImageKind::D1 => vk::ImageViewType::TYPE_1D,
        ImageKind::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
        ImageKind::D2 => vk::ImageViewType::TYPE_2D,
        ImageKind::D2Array => vk::ImageViewType::TYPE_2D_ARRAY,
        ImageKind::D3 => vk::ImageViewType::TYPE_3D,
    }
}

/// A size as Vulkan has it: an extent and a number of layers.
pub fn image_extent(kind: ImageKind, [width, height, depth]: [u32; 3]) -> (vk::Extent3D, u32) {
    let (depth, layers) = if kind.is_array() { (1, depth) } else { (depth, 1) };
    (vk::Extent3D { width, height, depth }, layers)
}

/// The swizzle of a format's views.
pub fn components(format: &Format) -> vk::ComponentMapping {
    let a = if format.has_padding() { vk::ComponentSwizzle::ONE } else { vk::ComponentSwizzle::IDENTITY };
    vk::ComponentMapping { a, ..Default::default() }
}

/// The flags of an allocation for the buffer or image that `owner` names.
pub fn allocate_flags(owner: &vk::MemoryDedicatedAllocateInfo<'_>) -> vk::MemoryAllocateFlagsInfo<'static> {
    let is_buffer = owner.buffer != vk::Buffer::null();
    let flags = if is_buffer { vk::MemoryAllocateFlags::DEVICE_ADDRESS } else { vk::MemoryAllocateFlags::empty() };
    vk::MemoryAllocateFlagsInfo::default().flags(flags)
}

//! The kind, format and size of an image, and its place in a Vulkan image.

use ash::vk;

use crate::{Extent, Format};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    D1,
    D1Array,
    D2,
    D2Array,
    D3,
}

impl ImageKind {
    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ImageDesc {
    pub kind: ImageKind,
    pub format: &'static Format,
    /// Width, height and depth, each at least 1. The layers of an array, a 1D one too, count as its depth.
    pub size: [u32; 3],
    /// No shader writes it, so it needs no storage usage. Newer lavapipe compiles every storage operation for each new
    /// format that has that usage, which takes seconds.
    pub read_only: bool,
}

impl ImageDesc {
    /// The whole image as a transfer sees it.
    pub fn extent(&self) -> Extent {
        self.format.extent(self.size)
    }
}

/// The level and the plane of its Vulkan image that an [`Image`](crate::Image) is, with all their layers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub aspect: vk::ImageAspectFlags,
    pub level: u32,
}

impl Part {
    /// All of an image that has one level and one plane.
    pub const WHOLE: Self = Self { aspect: vk::ImageAspectFlags::COLOR, level: 0 };

    /// What a barrier names for it. Planes change layout and owner together, unless each has memory of its own.
    pub fn in_barriers(self, flags: vk::ImageCreateFlags) -> Self {
        if flags.contains(vk::ImageCreateFlags::DISJOINT) { self } else { Self { level: self.level, ..Self::WHOLE } }
    }

    pub fn range(self) -> vk::ImageSubresourceRange {
        let range = vk::ImageSubresourceRange::default().aspect_mask(self.aspect).base_mip_level(self.level);
        range.level_count(1).layer_count(vk::REMAINING_ARRAY_LAYERS)
    }
}

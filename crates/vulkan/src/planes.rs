//! The planes of Vulkan's and DRM's multi-planar formats, each as an image of an ordinary format.

use ash::vk::{self, Format as F};

use crate::error::refuse;
use crate::{Format, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plane {
    /// The format of the image that it is part of, and how many planes that has.
    pub(crate) whole: vk::Format,
    count: u32,
    index: u32,
    /// Samples of 10 or 12 bits fill the top of 16, so they appear as 16-bit ones.
    pub(crate) format: vk::Format,
    /// The whole image's width and height, divided by the plane's.
    pub(crate) divisors: [u32; 2],
}

/// Each multi-planar format's number of planes, whether its samples take 16 bits, and its chroma's divisors.
fn layout(format: vk::Format) -> Option<(u32, bool, [u32; 2])> {
    Some(match format {
        F::G8_B8R8_2PLANE_420_UNORM => (2, false, [2, 2]),
        F::G8_B8R8_2PLANE_422_UNORM => (2, false, [2, 1]),
        F::G8_B8_R8_3PLANE_420_UNORM => (3, false, [2, 2]),
        F::G8_B8_R8_3PLANE_422_UNORM => (3, false, [2, 1]),
        F::G8_B8_R8_3PLANE_444_UNORM => (3, false, [1, 1]),
        F::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16
        | F::G12X4_B12X4R12X4_2PLANE_420_UNORM_3PACK16
        | F::G16_B16R16_2PLANE_420_UNORM => (2, true, [2, 2]),
        F::G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16
        | F::G12X4_B12X4R12X4_2PLANE_422_UNORM_3PACK16
        | F::G16_B16R16_2PLANE_422_UNORM => (2, true, [2, 1]),
        _ => return None,
    })
}

/// The Vulkan format whose planes are shaped as those of a DRM format. The two chroma channels may be swapped.
fn of_fourcc(fourcc: u32) -> Option<vk::Format> {
    Some(match &fourcc.to_le_bytes() {
        b"NV12" | b"NV21" => F::G8_B8R8_2PLANE_420_UNORM,
        b"NV16" | b"NV61" => F::G8_B8R8_2PLANE_422_UNORM,
        b"YU12" | b"YV12" => F::G8_B8_R8_3PLANE_420_UNORM,
        b"YU16" | b"YV16" => F::G8_B8_R8_3PLANE_422_UNORM,
        b"YU24" | b"YV24" => F::G8_B8_R8_3PLANE_444_UNORM,
        b"P010" | b"P012" | b"P016" => F::G16_B16R16_2PLANE_420_UNORM,
        b"P210" => F::G16_B16R16_2PLANE_422_UNORM,
        _ => return None,
    })
}

impl Plane {
    /// A plane of `whole`. A format that is not multi-planar is its own plane 0.
    pub(crate) fn find(whole: vk::Format, index: u32) -> Result<Self> {
        let (count, is_wide, chroma) = layout(whole).unwrap_or((1, false, [1, 1]));
        if index >= count {
            refuse!("there is no plane {index} among the {count} of VK_FORMAT_{whole:?}");
        }
        let format = match (is_wide, count == 2 && index == 1) {
            _ if count == 1 => whole,
            (false, false) => F::R8_UNORM,
            (false, true) => F::R8G8_UNORM,
            (true, false) => F::R16_UNORM,
            (true, true) => F::R16G16_UNORM,
        };
        Ok(Self { whole, count, index, format, divisors: if index == 0 { [1, 1] } else { chroma } })
    }

    /// A plane of a multi-planar `VkFormat`.
    pub fn of_vulkan(format: u32, index: u32) -> Result<Self> {
        let whole = vk::Format::from_raw(format as i32);
        if layout(whole).is_none() {
            refuse!("VK_FORMAT_{whole:?} is no multi-planar format that Clutch knows");
        }
        Self::find(whole, index)
    }

    /// A plane of a DRM format, or `None` if that is not multi-planar.
    pub fn of_drm(fourcc: u32, index: u32) -> Result<Option<Self>> {
        of_fourcc(fourcc).map(|whole| Self::find(whole, index)).transpose()
    }

    /// The format under which kernels see it, if OpenCL has one.
    pub fn format(&self) -> Option<&'static Format> {
        Format::from_vulkan(self.format)
    }

    /// Its share of a whole frame's DRM planes, or `None` if those are not a frame's. A compressed layout lists all the
    /// planes of texels first, and then those of their metadata in the same order.
    pub fn pick<T: Copy>(&self, all: &[T]) -> Option<Vec<T>> {
        let (index, count) = (self.index as usize, self.count as usize);
        let is_frame = !all.is_empty() && all.len().is_multiple_of(count);
        is_frame.then(|| all.iter().copied().skip(index).step_by(count).collect())
    }

    /// What the whole image's width and height must be multiples of.
    pub(crate) fn granularity(&self) -> [u32; 2] {
        layout(self.whole).map_or([1, 1], |(.., chroma)| chroma)
    }

    pub(crate) fn aspect(&self) -> vk::ImageAspectFlags {
        match self.count {
            1 => vk::ImageAspectFlags::COLOR,
            _ => vk::ImageAspectFlags::from_raw(vk::ImageAspectFlags::PLANE_0.as_raw() << self.index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Plane;

    #[test]
    fn a_plane_takes_its_own_texels_and_metadata() {
        let pick = |fourcc: &[u8; 4], index, all: &[char]| {
            Plane::of_drm(u32::from_le_bytes(*fourcc), index).unwrap().unwrap().pick(all)
        };
        assert_eq!(pick(b"NV12", 1, &['Y', 'C']), Some(vec!['C']));
        assert_eq!(pick(b"P010", 1, &['Y', 'C', 'y', 'c']), Some(vec!['C', 'c']));
        assert_eq!(pick(b"YU12", 2, &['Y', 'U', 'V']), Some(vec!['V']));
        assert_eq!([pick(b"NV12", 0, &['Y']), pick(b"NV12", 0, &[])], [None, None]);
    }
}

//! The planes of Vulkan's multi-planar formats, each as an image of an ordinary format.

use ash::vk::{self, Format as F};

use crate::Result;
use crate::import::refuse;

pub(crate) struct Plane {
    pub aspect: vk::ImageAspectFlags,
    /// Samples of 10 or 12 bits fill the top of 16, so they appear as 16-bit ones.
    pub format: vk::Format,
    /// The whole image's width and height, divided by the plane's.
    pub divisors: [u32; 2],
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

/// A plane of `format`. Any other format is its own plane 0.
pub(crate) fn find(format: vk::Format, index: u32) -> Result<Plane> {
    let (count, is_wide, chroma) = layout(format).unwrap_or((1, false, [1, 1]));
    if index >= count {
        refuse!("there is no plane {index} among the {count} of VK_FORMAT_{format:?}");
    } else if count == 1 {
        return Ok(Plane { aspect: vk::ImageAspectFlags::COLOR, format, divisors: [1, 1] });
    }
    let format = match (is_wide, count == 2 && index == 1) {
        (false, false) => F::R8_UNORM,
        (false, true) => F::R8G8_UNORM,
        (true, false) => F::R16_UNORM,
        (true, true) => F::R16G16_UNORM,
    };
    let aspect = vk::ImageAspectFlags::from_raw(vk::ImageAspectFlags::PLANE_0.as_raw() << index);
    Ok(Plane { aspect, format, divisors: if index == 0 { [1, 1] } else { chroma } })
}

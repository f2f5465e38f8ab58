//! The rules for the pitches of images.

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::Layout;

use super::prelude::*;
use crate::runtime::memory::image::Image;

pub fn has_slices(shape: ImageShape) -> bool {
    matches!(shape, ImageShape::D1Array | ImageShape::D2Array | ImageShape::D3)
}

/// The layout of an image's texels in a buffer or in host memory. A pitch of 0 leaves no gaps.
pub fn pitches(image: &Image, row_pitch: u64, slice_pitch: u64) -> Result<Layout> {
    let texel = u64::from(image.format.texel_bytes);
    let row_pitch = if row_pitch == 0 { image.layout.row_pitch } else { row_pitch };
    let valid = row_pitch >= image.layout.row_pitch && row_pitch.is_multiple_of(texel) && row_pitch <= u32::MAX.into();
    ensure!(valid, CL_INVALID_IMAGE_DESCRIPTOR, "the row pitch {row_pitch} does not suit the width and format");
    let least = row_pitch * u64::from(image.size[1]);
    let slice_pitch = if slice_pitch == 0 || !has_slices(image.shape) { least } else { slice_pitch };
    let valid = slice_pitch >= least
        && slice_pitch.is_multiple_of(row_pitch)
        && slice_pitch.checked_mul(image.size[2].into()).is_some();
    ensure!(valid, CL_INVALID_IMAGE_DESCRIPTOR, "the slice pitch {slice_pitch} does not suit the row pitch and height");
    Ok(Layout { offset: 0, row_pitch, slice_pitch })
}

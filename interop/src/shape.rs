//! The shapes of shared objects, in OpenCL's, Vulkan's and GL's terms.

use clutch_vulkan::{Format, ImageDesc, ImageKind};

use crate::surface::binding;

/// An object as OpenCL sees it.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Buffer {
        bytes: u64,
    },
    /// A buffer whose bytes are texels.
    Texels {
        format: &'static Format,
        count: u64,
    },
    /// The size is in texels, whatever the number of samples. That is `None` unless the texture is multisample.
    Image {
        kind: ImageKind,
        format: &'static Format,
        size: [u32; 3],
        samples: Option<u32>,
    },
}

/// The Vulkan resource that holds an object.
pub enum ResourceDesc {
    Buffer { bytes: u64 },
    Image(ImageDesc),
}

impl Shape {
    pub(crate) fn resource(&self) -> ResourceDesc {
        match *self {
            Self::Buffer { bytes } => ResourceDesc::Buffer { bytes },
            Self::Texels { format, count } => ResourceDesc::Buffer { bytes: count * u64::from(format.texel_bytes) },
            Self::Image { kind, format, size: [width, height, layers], samples } => {
                let [x, y] = sample_block(samples.unwrap_or(1));
                ResourceDesc::Image(ImageDesc { kind, format, size: [width * x, height * y, layers], read_only: false })
            }
        }
    }
}

/// The target of buffer textures.
pub const BUFFER_TEXTURE: u32 = glow::TEXTURE_BUFFER;

/// The plainest target that gives an image of this kind.
pub fn texture_target(kind: ImageKind) -> u32 {
    match kind {
        ImageKind::D1 => glow::TEXTURE_1D,
        ImageKind::D1Array => glow::TEXTURE_1D_ARRAY,
        ImageKind::D2 => glow::TEXTURE_2D,
        ImageKind::D2Array => glow::TEXTURE_2D_ARRAY,
        ImageKind::D3 => glow::TEXTURE_3D,
    }
}

/// The kind of image that a texture target gives, for every target but [`BUFFER_TEXTURE`].
pub fn image_kind(target: u32) -> Option<ImageKind> {
    Some(match binding(target) {
        _ if target == glow::TEXTURE_CUBE_MAP => return None,
        glow::TEXTURE_1D => ImageKind::D1,
        glow::TEXTURE_1D_ARRAY => ImageKind::D1Array,
        glow::TEXTURE_2D | glow::TEXTURE_RECTANGLE | glow::TEXTURE_CUBE_MAP | glow::TEXTURE_2D_MULTISAMPLE => {
            ImageKind::D2
        }
        glow::TEXTURE_2D_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY => ImageKind::D2Array,
        glow::TEXTURE_3D => ImageKind::D3,
        _ => return None,
    })
}

/// The width and height of the block that holds the samples of one texel, row by row. Kernels assume the same.
pub fn sample_block(samples: u32) -> [u32; 2] {
    let width = 1 << samples.ilog2().div_ceil(2);
    [width, samples / width]
}

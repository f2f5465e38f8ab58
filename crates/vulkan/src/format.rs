//! The one table of image formats, with each format's name in OpenCL, Vulkan and GL.

use ash::vk;

use crate::Extent;

/// The values of `cl_channel_order`.
pub mod order {
    pub const R: u32 = 0x10B0;
    pub const A: u32 = 0x10B1;
    pub const RG: u32 = 0x10B2;
    pub const RA: u32 = 0x10B3;
    pub const RGB: u32 = 0x10B4;
    pub const RGBA: u32 = 0x10B5;
    pub const BGRA: u32 = 0x10B6;
    pub const ARGB: u32 = 0x10B7;
    pub const INTENSITY: u32 = 0x10B8;
    pub const LUMINANCE: u32 = 0x10B9;
    pub const DEPTH: u32 = 0x10BD;
    pub const DEPTH_STENCIL: u32 = 0x10BE;
    pub const SRGBA: u32 = 0x10C1;
    pub const SBGRA: u32 = 0x10C2;
    pub const ABGR: u32 = 0x10C3;
}

/// The values of `cl_channel_type`.
pub mod channel {
    pub const SNORM_INT8: u32 = 0x10D0;
    pub const SNORM_INT16: u32 = 0x10D1;
    pub const UNORM_INT8: u32 = 0x10D2;
    pub const UNORM_INT16: u32 = 0x10D3;
    pub const UNORM_SHORT_565: u32 = 0x10D4;
    pub const UNORM_SHORT_555: u32 = 0x10D5;
    pub const UNORM_INT_101010: u32 = 0x10D6;
    pub const SIGNED_INT8: u32 = 0x10D7;
    pub const SIGNED_INT16: u32 = 0x10D8;
    pub const SIGNED_INT32: u32 = 0x10D9;
    pub const UNSIGNED_INT8: u32 = 0x10DA;
    pub const UNSIGNED_INT16: u32 = 0x10DB;
    pub const UNSIGNED_INT32: u32 = 0x10DC;
    pub const HALF_FLOAT: u32 = 0x10DD;
    pub const FLOAT: u32 = 0x10DE;
    pub const UNORM_INT24: u32 = 0x10DF;
}

/// The formats of 32-bit floats. OpenCL demands that they can be filtered, and Vulkan does not.
pub(crate) const FLOATS: [vk::Format; 3] =
    [vk::Format::R32_SFLOAT, vk::Format::R32G32_SFLOAT, vk::Format::R32G32B32A32_SFLOAT];

#[derive(Debug, PartialEq, Eq)]
pub struct Format {
    pub order: u32,
    pub channel_type: u32,
    /// Always a colour format: depth formats cannot be storage images, so a depth image is a red one.
    pub vulkan: vk::Format,
    pub texel_bytes: u32,
    /// The sized GL internal format that corresponds to `vulkan`, where the format is a plain one and GL has it.
    pub gl: Option<u32>,
}

impl Format {
    pub fn find(order: u32, channel_type: u32) -> Option<&'static Self> {
        ALL.iter().find(|format| format.order == order && format.channel_type == channel_type)
    }

    pub fn from_gl(internal_format: u32) -> Option<&'static Self> {
        ALL.iter().find(|format| format.gl == Some(internal_format))
    }

    /// Of the formats with these texels, the one whose channels have Vulkan's names.
    pub fn from_vulkan(vulkan: vk::Format) -> Option<&'static Self> {
        ALL.iter().find(|format| format.vulkan == vulkan)
    }

    /// A box of texels as a transfer sees it.
    pub fn extent(&self, size: [u32; 3]) -> Extent {
        let [width, height, depth] = size.map(u64::from);
        Extent([width * u64::from(self.texel_bytes), height, depth])
    }

    pub fn is_integer(&self) -> bool {
        (channel::SIGNED_INT8..=channel::UNSIGNED_INT32).contains(&self.channel_type)
    }

    pub fn is_srgb(&self) -> bool {
        matches!(self.order, order::SRGBA | order::SBGRA)
    }

    /// Whether Vulkan has alpha where this has unused bits. A view's swizzle hides those, but only from a sampler.
    pub(crate) fn has_padding(&self) -> bool {
        matches!(self.channel_type, channel::UNORM_SHORT_555 | channel::UNORM_INT_101010)
    }

    /// The format of the view through which shaders write. No device stores sRGB, so the built-in library encodes that.
    pub(crate) fn for_storage(&self) -> vk::Format {
        match self.vulkan {
            vk::Format::R8G8B8A8_SRGB => vk::Format::R8G8B8A8_UNORM,
            vk::Format::B8G8R8A8_SRGB => vk::Format::B8G8R8A8_UNORM,
            plain => plain,
        }
    }
}

macro_rules! formats {
    ($($order:ident $channel:ident => $vulkan:ident, $bytes:literal, $gl:expr;)*) => {
        &[$(Format {
            order: order::$order,
            channel_type: channel::$channel,
            vulkan: vk::Format::$vulkan,
            texel_bytes: $bytes,
            gl: $gl,
        }),*]
    };
}

/// Every format that Clutch knows. An [`Adapter`](crate::Adapter) says which of them a device has.
pub static ALL: &[Format] = formats! {
    R UNORM_INT8 => R8_UNORM, 1, Some(0x8229); // GL_R8
    R SNORM_INT8 => R8_SNORM, 1, Some(0x8F94); // GL_R8_SNORM
    R UNORM_INT16 => R16_UNORM, 2, Some(0x822A); // GL_R16
    R SNORM_INT16 => R16_SNORM, 2, Some(0x8F98); // GL_R16_SNORM
    R SIGNED_INT8 => R8_SINT, 1, Some(0x8231); // GL_R8I
    R SIGNED_INT16 => R16_SINT, 2, Some(0x8233); // GL_R16I
    R SIGNED_INT32 => R32_SINT, 4, Some(0x8235); // GL_R32I
    R UNSIGNED_INT8 => R8_UINT, 1, Some(0x8232); // GL_R8UI
    R UNSIGNED_INT16 => R16_UINT, 2, Some(0x8234); // GL_R16UI
    R UNSIGNED_INT32 => R32_UINT, 4, Some(0x8236); // GL_R32UI
    R HALF_FLOAT => R16_SFLOAT, 2, Some(0x822D); // GL_R16F
    R FLOAT => R32_SFLOAT, 4, Some(0x822E); // GL_R32F
    RG UNORM_INT8 => R8G8_UNORM, 2, Some(0x822B); // GL_RG8
    RG SNORM_INT8 => R8G8_SNORM, 2, Some(0x8F95); // GL_RG8_SNORM
    RG UNORM_INT16 => R16G16_UNORM, 4, Some(0x822C); // GL_RG16
    RG SNORM_INT16 => R16G16_SNORM, 4, Some(0x8F99); // GL_RG16_SNORM
    RG SIGNED_INT8 => R8G8_SINT, 2, Some(0x8237); // GL_RG8I
    RG SIGNED_INT16 => R16G16_SINT, 4, Some(0x8239); // GL_RG16I
    RG SIGNED_INT32 => R32G32_SINT, 8, Some(0x823B); // GL_RG32I
    RG UNSIGNED_INT8 => R8G8_UINT, 2, Some(0x8238); // GL_RG8UI
    RG UNSIGNED_INT16 => R16G16_UINT, 4, Some(0x823A); // GL_RG16UI
    RG UNSIGNED_INT32 => R32G32_UINT, 8, Some(0x823C); // GL_RG32UI
    RG HALF_FLOAT => R16G16_SFLOAT, 4, Some(0x822F); // GL_RG16F
    RG FLOAT => R32G32_SFLOAT, 8, Some(0x8230); // GL_RG32F
    RGBA UNORM_INT8 => R8G8B8A8_UNORM, 4, Some(0x8058); // GL_RGBA8
    RGBA SNORM_INT8 => R8G8B8A8_SNORM, 4, Some(0x8F97); // GL_RGBA8_SNORM
    RGBA UNORM_INT16 => R16G16B16A16_UNORM, 8, Some(0x805B); // GL_RGBA16
    RGBA SNORM_INT16 => R16G16B16A16_SNORM, 8, Some(0x8F9B); // GL_RGBA16_SNORM
    RGBA SIGNED_INT8 => R8G8B8A8_SINT, 4, Some(0x8D8E); // GL_RGBA8I
    RGBA SIGNED_INT16 => R16G16B16A16_SINT, 8, Some(0x8D88); // GL_RGBA16I
    RGBA SIGNED_INT32 => R32G32B32A32_SINT, 16, Some(0x8D82); // GL_RGBA32I
    RGBA UNSIGNED_INT8 => R8G8B8A8_UINT, 4, Some(0x8D7C); // GL_RGBA8UI
    RGBA UNSIGNED_INT16 => R16G16B16A16_UINT, 8, Some(0x8D76); // GL_RGBA16UI
    RGBA UNSIGNED_INT32 => R32G32B32A32_UINT, 16, Some(0x8D70); // GL_RGBA32UI
    RGBA HALF_FLOAT => R16G16B16A16_SFLOAT, 8, Some(0x881A); // GL_RGBA16F
    RGBA FLOAT => R32G32B32A32_SFLOAT, 16, Some(0x8814); // GL_RGBA32F
    BGRA UNORM_INT8 => B8G8R8A8_UNORM, 4, None;
    BGRA SNORM_INT8 => B8G8R8A8_SNORM, 4, None;
    BGRA SIGNED_INT8 => B8G8R8A8_SINT, 4, None;
    BGRA UNSIGNED_INT8 => B8G8R8A8_UINT, 4, None;
    SRGBA UNORM_INT8 => R8G8B8A8_SRGB, 4, Some(0x8C43); // GL_SRGB8_ALPHA8
    SBGRA UNORM_INT8 => B8G8R8A8_SRGB, 4, None;
    DEPTH UNORM_INT16 => R16_UNORM, 2, None;
    DEPTH FLOAT => R32_SFLOAT, 4, None;
    // These two come only from GL and are only read by kernels, which cannot see the stencil.
    DEPTH_STENCIL UNORM_INT24 => R32_SFLOAT, 4, None;
    DEPTH_STENCIL FLOAT => R32_SFLOAT, 4, None;
    RGB UNORM_SHORT_565 => R5G6B5_UNORM_PACK16, 2, Some(0x8D62); // GL_RGB565
    RGB UNORM_SHORT_555 => A1R5G5B5_UNORM_PACK16, 2, None;
    RGB UNORM_INT_101010 => A2R10G10B10_UNORM_PACK32, 4, None;
    // The built-in library moves the channels of the rest to their places.
    ARGB UNORM_INT8 => R8G8B8A8_UNORM, 4, None;
    ARGB SNORM_INT8 => R8G8B8A8_SNORM, 4, None;
    ARGB SIGNED_INT8 => R8G8B8A8_SINT, 4, None;
    ARGB UNSIGNED_INT8 => R8G8B8A8_UINT, 4, None;
    ABGR UNORM_INT8 => R8G8B8A8_UNORM, 4, None;
    ABGR SNORM_INT8 => R8G8B8A8_SNORM, 4, None;
    ABGR SIGNED_INT8 => R8G8B8A8_SINT, 4, None;
    ABGR UNSIGNED_INT8 => R8G8B8A8_UINT, 4, None;
    A UNORM_INT8 => R8_UNORM, 1, None;
    A SNORM_INT8 => R8_SNORM, 1, None;
    A UNORM_INT16 => R16_UNORM, 2, None;
    A SNORM_INT16 => R16_SNORM, 2, None;
    A HALF_FLOAT => R16_SFLOAT, 2, None;
    A FLOAT => R32_SFLOAT, 4, None;
    RA UNORM_INT8 => R8G8_UNORM, 2, None;
    RA UNORM_INT16 => R16G16_UNORM, 4, None;
    RA HALF_FLOAT => R16G16_SFLOAT, 4, None;
    RA FLOAT => R32G32_SFLOAT, 8, None;
    INTENSITY UNORM_INT8 => R8_UNORM, 1, None;
    INTENSITY SNORM_INT8 => R8_SNORM, 1, None;
    INTENSITY UNORM_INT16 => R16_UNORM, 2, None;
    INTENSITY SNORM_INT16 => R16_SNORM, 2, None;
    INTENSITY HALF_FLOAT => R16_SFLOAT, 2, None;
    INTENSITY FLOAT => R32_SFLOAT, 4, None;
    LUMINANCE UNORM_INT8 => R8_UNORM, 1, None;
    LUMINANCE SNORM_INT8 => R8_SNORM, 1, None;
    LUMINANCE UNORM_INT16 => R16_UNORM, 2, None;
    LUMINANCE SNORM_INT16 => R16_SNORM, 2, None;
    LUMINANCE HALF_FLOAT => R16_SFLOAT, 2, None;
    LUMINANCE FLOAT => R32_SFLOAT, 4, None;
};

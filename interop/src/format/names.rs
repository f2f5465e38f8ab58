//! GL's internal formats in words, for messages.

use super::luminance;
use crate::Error;

/// A format, its name, and that of one which every GL shares and which holds such texels.
type Row = (u32, &'static str, &'static str);

macro_rules! rows {
    ($($substitute:ident: $($name:ident)*;)*) => {
        &[$($((glow::$name, stringify!($name), stringify!($substitute))),*),*]
    };
}

static ROWS: &[Row] = rows! {
    RGBA8: RED RG RGB RGBA BGRA R8 RG8 RGB8 RGBA8 R3_G3_B2 RGB4 RGB5 RGB565 RGBA2 RGBA4 RGB5_A1
        COMPRESSED_RED COMPRESSED_RG COMPRESSED_RGB COMPRESSED_RGBA COMPRESSED_RED_RGTC1 COMPRESSED_RG_RGTC2
        COMPRESSED_RGB_S3TC_DXT1_EXT COMPRESSED_RGBA_S3TC_DXT1_EXT COMPRESSED_RGBA_S3TC_DXT3_EXT
        COMPRESSED_RGBA_S3TC_DXT5_EXT COMPRESSED_RGBA_BPTC_UNORM COMPRESSED_RGB8_ETC2 COMPRESSED_RGBA8_ETC2_EAC
        COMPRESSED_RGB8_PUNCHTHROUGH_ALPHA1_ETC2;
    SRGB8_ALPHA8: SRGB SRGB8 SRGB_ALPHA COMPRESSED_SRGB COMPRESSED_SRGB_ALPHA COMPRESSED_SRGB_S3TC_DXT1_EXT
        COMPRESSED_SRGB_ALPHA_S3TC_DXT1_EXT COMPRESSED_SRGB_ALPHA_S3TC_DXT3_EXT COMPRESSED_SRGB_ALPHA_S3TC_DXT5_EXT
        COMPRESSED_SRGB_ALPHA_BPTC_UNORM COMPRESSED_SRGB8_ETC2 COMPRESSED_SRGB8_ALPHA8_ETC2_EAC
        COMPRESSED_SRGB8_PUNCHTHROUGH_ALPHA1_ETC2;
    RGBA32F: SRGB8_ALPHA8 R16 RG16 RGB16 RGBA16 RGB10 RGB10_A2 RGB12 RGBA12 R11F_G11F_B10F RGB9_E5
        R16F RG16F RGB16F RGBA16F R32F RG32F RGB32F RGBA32F
        R8_SNORM RG8_SNORM RGB8_SNORM RGBA8_SNORM R16_SNORM RG16_SNORM RGB16_SNORM RGBA16_SNORM
        COMPRESSED_SIGNED_RED_RGTC1 COMPRESSED_SIGNED_RG_RGTC2 COMPRESSED_R11_EAC COMPRESSED_RG11_EAC
        COMPRESSED_SIGNED_R11_EAC COMPRESSED_SIGNED_RG11_EAC COMPRESSED_RGB_BPTC_SIGNED_FLOAT
        COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT;
    RGBA32I: R8I RG8I RGB8I RGBA8I R16I RG16I RGB16I RGBA16I R32I RG32I RGB32I RGBA32I;
    RGBA32UI: R8UI RG8UI RGB8UI RGBA8UI R16UI RG16UI RGB16UI RGBA16UI R32UI RG32UI RGB32UI RGBA32UI RGB10_A2UI
        STENCIL_INDEX STENCIL_INDEX1 STENCIL_INDEX4 STENCIL_INDEX8 STENCIL_INDEX16;
    R32F: DEPTH_COMPONENT DEPTH_COMPONENT16 DEPTH_COMPONENT24 DEPTH_COMPONENT32 DEPTH_COMPONENT32F
        DEPTH_STENCIL DEPTH24_STENCIL8 DEPTH32F_STENCIL8;
};

fn row(internal_format: u32) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.0 == internal_format)
}

pub fn name(internal_format: u32) -> String {
    let known = row(internal_format).map(|row| row.1).or(luminance::find(internal_format).map(|row| row.name));
    known.map_or_else(|| format!("format {internal_format:#x}"), |name| format!("GL_{name}"))
}

/// The error for a format that cannot be shared. It says which to use instead.
pub fn refusal(internal_format: u32, cause: &str) -> Error {
    let (name, substitute) = (name(internal_format), row(internal_format).map_or("RGBA8", |row| row.2));
    let advice = if name.ends_with(substitute) { String::new() } else { format!(". GL_{substitute} would work") };
    Error::Format(format!("{name} cannot be shared: {cause}{advice}"))
}

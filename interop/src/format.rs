//! From GL's internal formats to the format table's.

mod luminance;
mod names;

use clutch_vulkan::Format;
use clutch_vulkan::format::{channel, order};

pub use self::names::{name, refusal};
use crate::gl::ext;
use crate::surface::Packing;

/// How an application's texels relate to those of its twin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// The internal formats are the same.
    Same,
    /// GL converts between them without loss: an unsized format, one with no alpha, or a packed one.
    Convertible,
    /// The twin holds the same bytes under another name: depth or luminance as red, or BGRA as RGBA.
    SameBytes,
}

/// The size and type of a texture's first component, which decide what an unsized format is.
pub struct Component {
    pub bits: i32,
    pub is_float: bool,
}

/// The format under which OpenCL sees a GL internal format, if there is one.
pub fn resolve(internal_format: u32, first: Component) -> Option<(&'static Format, Likeness)> {
    let plain = Format::from_gl(internal_format).filter(|format| format.order != order::RGB);
    if let Some(format) = plain {
        return Some((format, Likeness::Same));
    }
    let color = match first {
        Component { is_float: true, bits: ..=16 } => channel::HALF_FLOAT,
        Component { is_float: true, .. } => channel::FLOAT,
        Component { bits: ..=8, .. } => channel::UNORM_INT8,
        Component { .. } => channel::UNORM_INT16,
    };
    if let Some(row) = luminance::find(internal_format) {
        return Some((Format::find(row.order, row.channel_type.unwrap_or(color))?, Likeness::SameBytes));
    }
    let depth = if first.bits <= 16 { channel::UNORM_INT16 } else { channel::FLOAT };
    let (order, channel_type, likeness) = match internal_format {
        glow::RED => (order::R, color, Likeness::Convertible),
        glow::RG => (order::RG, color, Likeness::Convertible),
        // OpenGL 1.0 took the number of components for a format.
        glow::RGBA | glow::RGB | 3 | 4 | glow::RGB8 | glow::RGB16 | glow::RGB16F | glow::RGB32F => {
            (order::RGBA, color, Likeness::Convertible)
        }
        // OpenCL has none of these packings in a form that kernels can write, so each gets the next wider channels.
        glow::RGB565 | glow::RGB5 | glow::RGB5_A1 | glow::RGBA4 => {
            (order::RGBA, channel::UNORM_INT8, Likeness::Convertible)
        }
        glow::RGB10_A2 | glow::RGB10 => (order::RGBA, channel::UNORM_INT16, Likeness::Convertible),
        glow::R11F_G11F_B10F => (order::RGBA, channel::HALF_FLOAT, Likeness::Convertible),
        glow::SRGB_ALPHA | glow::SRGB | glow::SRGB8 => (order::SRGBA, channel::UNORM_INT8, Likeness::Convertible),
        glow::BGRA | ext::BGRA8 => (order::BGRA, channel::UNORM_INT8, Likeness::SameBytes),
        glow::DEPTH_COMPONENT
        | glow::DEPTH_COMPONENT16
        | glow::DEPTH_COMPONENT24
        | glow::DEPTH_COMPONENT32
        | glow::DEPTH_COMPONENT32F => (order::DEPTH, depth, Likeness::SameBytes),
        glow::DEPTH_STENCIL | glow::DEPTH24_STENCIL8 => {
            (order::DEPTH_STENCIL, channel::UNORM_INT24, Likeness::SameBytes)
        }
        glow::DEPTH32F_STENCIL8 => (order::DEPTH_STENCIL, channel::FLOAT, Likeness::SameBytes),
        _ => return None,
    };
    Some((Format::find(order, channel_type)?, likeness))
}

/// Whether a format is red, green and blue alone, each of the size that its twin has for them.
pub fn lacks_alpha(internal_format: u32) -> bool {
    use glow::{RGB, RGB8, RGB16, RGB16F, RGB32F, SRGB, SRGB8};
    matches!(internal_format, RGB | RGB8 | RGB16 | RGB16F | RGB32F | SRGB | SRGB8)
}

/// The packing that gives the bytes of `format` from a GL image that [`resolve`]s to it.
pub fn packing(format: &Format) -> Packing {
    let layout = match (format.order, format.is_integer()) {
        // No layout is called intensity. GL moves that as red.
        (order::R | order::INTENSITY, false) => glow::RED,
        (order::A, _) => glow::ALPHA,
        (order::LUMINANCE, _) => glow::LUMINANCE,
        (order::RA, _) => glow::LUMINANCE_ALPHA,
        (order::R, true) => glow::RED_INTEGER,
        (order::RG, false) => glow::RG,
        (order::RG, true) => glow::RG_INTEGER,
        (order::BGRA, _) => glow::BGRA,
        (order::DEPTH | order::DEPTH_STENCIL, _) => glow::DEPTH_COMPONENT,
        (_, false) => glow::RGBA,
        (_, true) => glow::RGBA_INTEGER,
    };
    let scalar = match format.channel_type {
        channel::UNORM_INT8 | channel::UNSIGNED_INT8 => glow::UNSIGNED_BYTE,
        channel::SNORM_INT8 | channel::SIGNED_INT8 => glow::BYTE,
        channel::UNORM_INT16 | channel::UNSIGNED_INT16 => glow::UNSIGNED_SHORT,
        channel::SNORM_INT16 | channel::SIGNED_INT16 => glow::SHORT,
        channel::UNSIGNED_INT32 => glow::UNSIGNED_INT,
        channel::SIGNED_INT32 => glow::INT,
        channel::HALF_FLOAT => glow::HALF_FLOAT,
        // That includes 24-bit depth, which is held as a float.
        _ => glow::FLOAT,
    };
    Packing { layout, scalar, bytes: format.texel_bytes }
}

/// The internal format and the packing of the GL texture that holds the bytes of `format`.
pub fn twin(format: &Format) -> (u32, Packing) {
    let plain = match format.order {
        order::BGRA => Format::from_gl(glow::RGBA8),
        _ => Format::from_vulkan(format.vulkan),
    };
    plain
        .and_then(|plain| Some((plain.gl?, packing(plain))))
        .expect("GL has the plain form of each format that is shared")
}

//! Finding out what an application's object is. This runs in Clutch's context, where a bad name harms nothing.

use clutch_vulkan::{Format, ImageKind};

use crate::format::{self, Component, Likeness};
use crate::gl::{Current, constant_name, ext};
use crate::label::Label;
use crate::levels::{Levels, has_levels, level_size};
use crate::original::{Buffer, Image, Original};
use crate::shape::{BUFFER_TEXTURE, Shape, image_kind};
use crate::surface::{Surface, binding};
use crate::worker::Own;
use crate::{Error, Result};

/// An object of the application's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Buffer(u32),
    Texture { name: u32, target: u32, level: i32 },
    Renderbuffer(u32),
}

/// An object, and how OpenCL sees it.
pub struct Description {
    pub original: Original,
    pub shape: Shape,
    /// Where a buffer texture starts in its buffer.
    pub offset: u64,
}

pub fn describe(own: &Own<'_>, source: Source) -> Result<Description> {
    match source {
        Source::Buffer(name) => {
            let buffer = buffer(own, name)?;
            let shape = Shape::Buffer { bytes: buffer.bytes as u64 };
            Ok(Description { original: Original::Buffer(buffer), shape, offset: 0 })
        }
        Source::Texture { name, target, level } => texture(own, name, target, level),
        Source::Renderbuffer(name) => renderbuffer(own, name),
    }
}

fn buffer(own: &Own<'_>, name: u32) -> Result<Buffer> {
    if own.is_buffer(name) == 0 {
        return Err(Error::Object(format!("{name} is not a GL buffer")));
    }
    let _bound = own.bind(own.buffer_target(), name);
    match own.buffer_parameter(own.buffer_target(), glow::BUFFER_SIZE) {
        0 => Err(Error::Object(format!("GL buffer {name} has no data store"))),
        bytes => Ok(Buffer { name, bytes, label: Label::of(own, glow::BUFFER, name) }),
    }
}

fn resolve(internal_format: u32, first: Component) -> Result<(&'static Format, Likeness)> {
    format::resolve(internal_format, first).ok_or_else(|| format::refusal(internal_format, "OpenCL has no such format"))
}

/// The size and the type of each kind of component that a texture can start with.
const COMPONENTS: [(u32, u32); 5] = [
    (glow::TEXTURE_RED_SIZE, glow::TEXTURE_RED_TYPE),
    (glow::TEXTURE_DEPTH_SIZE, glow::TEXTURE_DEPTH_TYPE),
    (ext::TEXTURE_LUMINANCE_SIZE, ext::TEXTURE_LUMINANCE_TYPE),
    (ext::TEXTURE_INTENSITY_SIZE, ext::TEXTURE_INTENSITY_TYPE),
    (glow::TEXTURE_ALPHA_SIZE, glow::TEXTURE_ALPHA_TYPE),
];

/// A GL that does not know one of the queries raises an error, and leaves a zero.
fn first_component(own: &Own<'_>, get: impl Fn(u32) -> i32) -> Component {
    let first = COMPONENTS.into_iter().map(|(size, kind)| (get(size), kind)).find(|&(bits, _)| bits > 0);
    let (bits, is_float) = first.map_or((0, false), |(bits, kind)| (bits, get(kind) as u32 == glow::FLOAT));
    own.get_error();
    Component { bits, is_float }
}

/// The number of samples of a multisample object, from what GL reports.
fn check_samples(own: &Own<'_>, object: &str, reported: i32) -> Result<u32> {
    match reported.max(1) as u32 {
        _ if own.features.is_old() => {
            Err(Error::Unshareable(format!("{object} is multisample, which needs OpenGL 3.2")))
        }
        samples if samples.is_power_of_two() => Ok(samples),
        samples => Err(Error::Format(format!("{object} has {samples} samples, which is not a power of two"))),
    }
}

fn renderbuffer(own: &Own<'_>, name: u32) -> Result<Description> {
    if own.is_renderbuffer(name) == 0 {
        return Err(Error::Object(format!("{name} is not a GL renderbuffer")));
    }
    let _bound = own.bind(glow::RENDERBUFFER, name);
    let get = |parameter| own.renderbuffer_parameter(parameter);
    let (width, height) = (get(glow::RENDERBUFFER_WIDTH), get(glow::RENDERBUFFER_HEIGHT));
    if width == 0 || height == 0 {
        return Err(Error::Object(format!("GL renderbuffer {name} has no storage")));
    }
    let samples = Some(get(glow::RENDERBUFFER_SAMPLES)).filter(|&samples| samples > 0);
    let samples = samples.map(|samples| check_samples(own, &format!("GL renderbuffer {name}"), samples)).transpose()?;
    let internal_format = get(glow::RENDERBUFFER_INTERNAL_FORMAT) as u32;
    let bits = get(glow::RENDERBUFFER_RED_SIZE).max(get(glow::RENDERBUFFER_DEPTH_SIZE));
    let is_float = matches!(internal_format, glow::RGB16F | glow::RGB32F);
    let (format, likeness) = resolve(internal_format, Component { bits, is_float })?;
    let (target, packing) = (glow::RENDERBUFFER, format::packing(format));
    let surface = Surface { name, target, level: 0, width, height, layers: 1, internal_format, packing };
    let label = Label::of(own, glow::RENDERBUFFER, name);
    Ok(of_image(Image { surface, likeness, samples, label }, ImageKind::D2, format))
}

fn texture(own: &Own<'_>, name: u32, target: u32, level: i32) -> Result<Description> {
    let wrong_kind = || Error::Object(format!("{name} is not a GL texture with target {}", constant_name(target)));
    // A context that reports no errors would let the wrong target pass, so ask where GL can be asked.
    let can_ask = own.features.target_query && target != BUFFER_TEXTURE;
    if own.is_texture(name) == 0 || can_ask && own.texture_target(name) != binding(target) {
        return Err(wrong_kind());
    }
    let _bound = own.bind(binding(target), name);
    own.check("glBindTexture").map_err(|_| wrong_kind())?;

    let is_multisample = matches!(target, glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY);
    check_level(own, name, target, level)?;
    let get = |parameter| own.level_parameter(target, level, parameter);
    let Some(kind) = image_kind(target) else { return buffer_texture(own, name, get) };

    let [width, height, layers] = level_size(own, target, level);
    if width == 0 || height == 0 || layers == 0 {
        return Err(Error::Object(format!("level {level} of GL texture {name} is not defined")));
    }
    let internal_format = get(glow::TEXTURE_INTERNAL_FORMAT) as u32;
    let (format, likeness) = resolve(internal_format, first_component(own, get))?;
    let samples = is_multisample.then(|| check_samples(own, &format!("GL texture {name}"), get(glow::TEXTURE_SAMPLES)));
    let samples = samples.transpose()?;
    // Only some core profiles answer this. The others raise an error, and leave the zero.
    let border = get(TEXTURE_BORDER);
    own.get_error();
    if border != 0 {
        return Err(Error::Unshareable(format!("GL texture {name} has a border")));
    }
    let packing = format::packing(format);
    let surface = Surface { name, target, level, width, height, layers, internal_format, packing };
    Ok(of_image(Image { surface, likeness, samples, label: Label::of(own, glow::TEXTURE, name) }, kind, format))
}

const TEXTURE_BORDER: u32 = 0x1005;

fn buffer_texture(own: &Own<'_>, texture: u32, get: impl Fn(u32) -> i32) -> Result<Description> {
    let name = get(glow::TEXTURE_BUFFER_DATA_STORE_BINDING) as u32;
    let buffer = buffer(own, name).map_err(|_| Error::Object(format!("GL texture {texture} has no buffer")))?;
    let (offset, limit) = match own.features.texture_buffer_range {
        true => (get(glow::TEXTURE_BUFFER_OFFSET).into(), get(glow::TEXTURE_BUFFER_SIZE).into()),
        false => (0, 0),
    };
    let internal_format = get(glow::TEXTURE_INTERNAL_FORMAT) as u32;
    let format = Format::from_gl(internal_format)
        .ok_or_else(|| format::refusal(internal_format, "OpenCL has no such buffer images"))?;
    let available = if limit > 0 { (buffer.bytes - offset).min(limit) } else { buffer.bytes - offset };
    let count = available / i64::from(format.texel_bytes);
    if count <= 0 {
        return Err(Error::Object(format!("GL texture {texture} has no texels")));
    }
    let shape = Shape::Texels { format, count: count as u64 };
    Ok(Description { original: Original::Buffer(buffer), shape, offset: offset as u64 })
}

/// Checks that the bound texture can have this level, and that some filter would make it complete. Programs often leave
/// the default filter, which asks for mipmaps, on a texture that they only draw to.
fn check_level(gl: &Current<'_>, name: u32, target: u32, level: i32) -> Result<()> {
    let (mut first, mut last) = (0, 0);
    if has_levels(target) {
        let levels = Levels::query(gl, target)
            .ok_or_else(|| Error::Object(format!("GL texture {name} has no storage at its base level")))?;
        if !levels.are_defined(gl, levels.base..=levels.base) {
            return Err(Error::Object(format!("GL texture {name} is incomplete: its faces differ")));
        }
        (first, last) = (if gl.features.es { 0 } else { levels.base }, levels.last);
    }
    if (first..=last).contains(&level) {
        return Ok(());
    }
    Err(Error::MipLevel(format!("GL texture {name} has levels {first} to {last}, and not level {level}")))
}

fn of_image(image: Image, kind: ImageKind, format: &'static Format) -> Description {
    let size = [image.surface.width, image.surface.height, image.surface.layers].map(|size| size as u32);
    let shape = Shape::Image { kind, format, size, samples: image.samples };
    Description { original: Original::Image(image), shape, offset: 0 }
}

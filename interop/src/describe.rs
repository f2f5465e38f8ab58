//! Finding out what an application's object is. This runs in Clutch's context, where a bad name harms nothing.

use clutch_vulkan::{Format, ImageKind};

use crate::format::{self, Component, Likeness};
use crate::gl::Current;
use crate::shape::{BUFFER_TEXTURE, Shape, image_kind};
use crate::surface::{Surface, binding, cube_face};
use crate::worker::Own;
use crate::{Error, Result};

/// An object of the application's.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Buffer(u32),
    Texture { name: u32, target: u32, level: i32 },
    Renderbuffer(u32),
}

/// A range of an application's buffer.
pub struct Range {
    pub name: u32,
    pub offset: i64,
    pub bytes: i64,
}

/// One image of an application's texture, or its renderbuffer.
pub struct Image {
    pub surface: Surface,
    pub likeness: Likeness,
    pub samples: Option<u32>,
    /// Absent where completeness does not depend on filters.
    mipmaps: Option<Mipmaps>,
}

struct Mipmaps {
    is_base: bool,
    all_defined: bool,
}

pub enum Original {
    Range(Range),
    Image(Image),
}

pub fn describe(own: &Own<'_>, source: Source) -> Result<(Original, Shape)> {
    match source {
        Source::Buffer(name) => {
            let bytes = buffer_size(own, name)?;
            Ok((Original::Range(Range { name, offset: 0, bytes }), Shape::Buffer { bytes: bytes as u64 }))
        }
        Source::Texture { name, target, level } => texture(own, name, target, level),
        Source::Renderbuffer(name) => renderbuffer(own, name),
    }
}

fn buffer_size(gl: &Current<'_>, name: u32) -> Result<i64> {
    if gl.is_buffer(name) == 0 {
        return Err(Error::Object(format!("{name} is not a GL buffer")));
    }
    let _bound = gl.bind(glow::COPY_READ_BUFFER, name);
    match gl.buffer_parameter(glow::COPY_READ_BUFFER, glow::BUFFER_SIZE) {
        0 => Err(Error::Object(format!("GL buffer {name} has no data store"))),
        bytes => Ok(bytes),
    }
}

fn resolve(internal_format: u32, first: Component) -> Result<(&'static Format, Likeness)> {
    format::resolve(internal_format, first)
        .ok_or_else(|| Error::Format(format!("GL's internal format {internal_format:#x} has no OpenCL equivalent")))
}

fn renderbuffer(own: &Own<'_>, name: u32) -> Result<(Original, Shape)> {
    if own.is_renderbuffer(name) == 0 {
        return Err(Error::Object(format!("{name} is not a GL renderbuffer")));
    }
    let _bound = own.bind(glow::RENDERBUFFER, name);
    let get = |parameter| own.renderbuffer_parameter(parameter);
    let (width, height) = (get(glow::RENDERBUFFER_WIDTH), get(glow::RENDERBUFFER_HEIGHT));
    if width == 0 || height == 0 {
        return Err(Error::Object(format!("GL renderbuffer {name} has no storage")));
    }
    if get(glow::RENDERBUFFER_SAMPLES) > 0 {
        return Err(Error::Unshareable(format!("GL renderbuffer {name} is multisample")));
    }
    let internal_format = get(glow::RENDERBUFFER_INTERNAL_FORMAT) as u32;
    let bits = get(glow::RENDERBUFFER_RED_SIZE).max(get(glow::RENDERBUFFER_DEPTH_SIZE));
    let is_float = matches!(internal_format, glow::RGB16F | glow::RGB32F);
    let (format, likeness) = resolve(internal_format, Component { bits, is_float })?;
    let (target, packing) = (glow::RENDERBUFFER, format::packing(format));
    let surface = Surface { name, target, level: 0, width, height, layers: 1, internal_format, packing };
    Ok(Image { surface, likeness, samples: None, mipmaps: None }.with_shape(ImageKind::D2, format))
}

fn texture(own: &Own<'_>, name: u32, target: u32, level: i32) -> Result<(Original, Shape)> {
    let wrong_kind = || Error::Object(format!("{name} is not a GL texture with target {target:#x}"));
    // A context that reports no errors would let the wrong target pass, so ask where GL can be asked.
    let can_ask = own.features.direct_state_access && target != BUFFER_TEXTURE;
    if own.is_texture(name) == 0 || can_ask && own.texture_target(name) != binding(target) {
        return Err(wrong_kind());
    }
    let _bound = own.bind(binding(target), name);
    own.check("glBindTexture").map_err(|_| wrong_kind())?;

    let is_multisample = matches!(target, glow::TEXTURE_2D_MULTISAMPLE | glow::TEXTURE_2D_MULTISAMPLE_ARRAY);
    let mipmaps = if is_multisample || target == glow::TEXTURE_BUFFER {
        check_level(name, level, 0, 0).map(|()| None)
    } else {
        mipmaps(own, name, target, level).map(Some)
    }?;
    let get = |parameter| own.level_parameter(target, level, parameter);
    let Some(kind) = image_kind(target) else { return buffer_texture(own, name, get) };

    let [width, height, layers] = level_size(own, target, level);
    if width == 0 || height == 0 || layers == 0 {
        return Err(Error::Object(format!("level {level} of GL texture {name} is not defined")));
    }
    let internal_format = get(glow::TEXTURE_INTERNAL_FORMAT) as u32;
    let bits = get(glow::TEXTURE_RED_SIZE).max(get(glow::TEXTURE_DEPTH_SIZE));
    let (format, likeness) =
        resolve(internal_format, Component { bits, is_float: get(glow::TEXTURE_RED_TYPE) as u32 == glow::FLOAT })?;
    let samples = is_multisample.then(|| get(glow::TEXTURE_SAMPLES).max(1) as u32);
    if let Some(samples) = samples.filter(|samples| !samples.is_power_of_two()) {
        return Err(Error::Format(format!("GL texture {name} has {samples} samples, which is not a power of two")));
    }
    // Only some core profiles answer this. The others raise an error, and leave the zero.
    let border = get(TEXTURE_BORDER);
    own.get_error();
    if border != 0 {
        return Err(Error::Unshareable(format!("GL texture {name} has a border")));
    }
    let packing = format::packing(format);
    let surface = Surface { name, target, level, width, height, layers, internal_format, packing };
    Ok(Image { surface, likeness, samples, mipmaps }.with_shape(kind, format))
}

const TEXTURE_BORDER: u32 = 0x1005;

fn buffer_texture(own: &Own<'_>, texture: u32, get: impl Fn(u32) -> i32) -> Result<(Original, Shape)> {
    let name = get(glow::TEXTURE_BUFFER_DATA_STORE_BINDING) as u32;
    let whole = buffer_size(own, name).map_err(|_| Error::Object(format!("GL texture {texture} has no buffer")))?;
    let (offset, limit) = match own.features.texture_buffer_range {
        true => (get(glow::TEXTURE_BUFFER_OFFSET).into(), get(glow::TEXTURE_BUFFER_SIZE).into()),
        false => (0, 0),
    };
    let internal_format = get(glow::TEXTURE_INTERNAL_FORMAT) as u32;
    let format = Format::from_gl(internal_format)
        .ok_or_else(|| Error::Format(format!("OpenCL has no buffer images of GL's format {internal_format:#x}")))?;
    let available = if limit > 0 { (whole - offset).min(limit) } else { whole - offset };
    let count = available / i64::from(format.texel_bytes);
    if count <= 0 {
        return Err(Error::Object(format!("GL texture {texture} has no texels")));
    }
    let range = Range { name, offset, bytes: count * i64::from(format.texel_bytes) };
    Ok((Original::Range(range), Shape::Texels { format, count: count as u64 }))
}

/// The width, height and layers of a level of the bound texture.
fn level_size(gl: &Current<'_>, target: u32, level: i32) -> [i32; 3] {
    let [x, y, z] = [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT, glow::TEXTURE_DEPTH]
        .map(|parameter| gl.level_parameter(target, level, parameter));
    if target == glow::TEXTURE_1D_ARRAY { [x, 1, y] } else { [x, y, z] }
}

fn check_level(name: u32, level: i32, first: i32, last: i32) -> Result<()> {
    if (first..=last).contains(&level) {
        return Ok(());
    }
    Err(Error::MipLevel(format!("GL texture {name} has levels {first} to {last}, and not level {level}")))
}

/// Checks the level, and that the bound texture is complete.
fn mipmaps(gl: &Current<'_>, name: u32, target: u32, level: i32) -> Result<Mipmaps> {
    let get = |parameter| gl.texture_parameter(binding(target), parameter);
    let (mut base, mut max) = (get(glow::TEXTURE_BASE_LEVEL), get(glow::TEXTURE_MAX_LEVEL));
    if let levels @ 1.. = get(glow::TEXTURE_IMMUTABLE_LEVELS) {
        base = base.min(levels - 1);
        max = max.clamp(base, levels - 1);
    }
    let size = level_size(gl, target, base);
    // The layers of an array do not shrink.
    let shrinking = if target == glow::TEXTURE_3D { 3 } else { 2 };
    let Some(halvings) = size[..shrinking].iter().max().filter(|_| !size.contains(&0)).map(|size| size.ilog2()) else {
        return Err(Error::Object(format!("GL texture {name} has no storage at its base level, {base}")));
    };
    let last = if target == glow::TEXTURE_RECTANGLE { base } else { max.min(base + halvings as i32) };
    check_level(name, level, if gl.features.es { 0 } else { base }, last)?;

    let faces = match cube_face(target) {
        Some(_) => glow::TEXTURE_CUBE_MAP_POSITIVE_X..=glow::TEXTURE_CUBE_MAP_NEGATIVE_Z,
        None => target..=target,
    };
    let format_of = |face, level| gl.level_parameter(face, level, glow::TEXTURE_INTERNAL_FORMAT);
    let is_defined = |level: i32| {
        let expected: [i32; 3] =
            std::array::from_fn(
                |axis| if axis < shrinking { (size[axis] >> (level - base)).max(1) } else { size[axis] },
            );
        faces
            .clone()
            .all(|face| level_size(gl, face, level) == expected && format_of(face, level) == format_of(target, base))
    };
    let all_defined = (base..=last).all(is_defined);
    if !is_defined(base) {
        return Err(Error::Object(format!("GL texture {name} is incomplete: its faces differ")));
    }
    if !all_defined && uses_mipmaps(get(glow::TEXTURE_MIN_FILTER)) {
        return Err(Error::Object(format!(
            "GL texture {name} is incomplete: GL_TEXTURE_MIN_FILTER asks for mipmaps that it lacks"
        )));
    }
    Ok(Mipmaps { is_base: level == base, all_defined: all_defined && level >= base })
}

fn uses_mipmaps(min_filter: i32) -> bool {
    !matches!(min_filter as u32, glow::NEAREST | glow::LINEAR)
}

impl Image {
    fn with_shape(self, kind: ImageKind, format: &'static Format) -> (Original, Shape) {
        let size = [self.surface.width, self.surface.height, self.surface.layers].map(|size| size as u32);
        let shape = Shape::Image { kind, format, size, samples: self.samples };
        (Original::Image(self), shape)
    }

    /// Whether GL counts this image as part of a complete texture, under the filters that it has now.
    pub fn is_complete(&self, gl: &Current<'_>) -> bool {
        let Some(mipmaps) = &self.mipmaps else { return true };
        let _bound = self.surface.bind(gl);
        let [min, mag] = [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER]
            .map(|filter| gl.texture_parameter(binding(self.surface.target), filter));
        let interpolates =
            mag as u32 != glow::NEAREST || !matches!(min as u32, glow::NEAREST | glow::NEAREST_MIPMAP_NEAREST);
        let levels_suffice = if uses_mipmaps(min) { mipmaps.all_defined } else { mipmaps.is_base };
        levels_suffice && !(interpolates && self.surface.is_integer())
    }

    /// Whether the name still stands for an image like the one that was shared. The application may have deleted it,
    /// and GL may have given the name to another.
    pub fn still_exists(&self, gl: &Current<'_>) -> bool {
        let Surface { name, target, level, width, height, layers, .. } = self.surface;
        if self.surface.is_renderbuffer() {
            return gl.is_renderbuffer(name) != 0 && {
                let _bound = self.surface.bind(gl);
                [glow::RENDERBUFFER_WIDTH, glow::RENDERBUFFER_HEIGHT].map(|size| gl.renderbuffer_parameter(size))
                    == [width, height]
            };
        }
        gl.is_texture(name) != 0 && {
            let _bound = self.surface.bind(gl);
            level_size(gl, target, level) == [width, height, layers]
        }
    }
}

impl Range {
    /// Like [`Image::still_exists`].
    pub fn still_exists(&self, gl: &Current<'_>) -> bool {
        buffer_size(gl, self.name).is_ok_and(|size| size >= self.offset + self.bytes)
    }
}

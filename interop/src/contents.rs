//! Reading and writing an application's object from the host. This is slow, and only for objects that may overlap,
//! and for an [old](crate::gl::Features::is_old) GL.

use std::ops::Range;
use std::ptr;

use crate::copy::{CopyDirection, blit};
use crate::format::Likeness;
use crate::name::{Kind, Name};
use crate::original::{Image, Original};
use crate::pair::Pair;
use crate::surface::Surface;
use crate::worker::Own;
use crate::{Error, Result};

/// What two objects over the same memory have in common. A view may have fewer layers, and another format.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Size {
    Buffer {
        bytes: i64,
    },
    /// The texels are GL's own, which may be narrower than the twin's.
    Image {
        width: i32,
        height: i32,
        texel_bytes: u32,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The first byte of a buffer, or the first texel of each layer.
    Corner,
    Whole,
}

impl Part {
    fn of(self, surface: Surface) -> Surface {
        if self == Self::Corner { Surface { width: 1, height: 1, ..surface } } else { surface }
    }
}

impl Pair {
    /// `None` if the application's object is never copied to.
    pub fn size(&self) -> Option<Size> {
        match self.original()? {
            Original::Buffer(buffer) => Some(Size::Buffer { bytes: buffer.bytes }),
            Original::Image(image) => {
                let Surface { width, height, packing, internal_format, .. } = image.surface;
                let is_widened = matches!(internal_format, glow::RGB10_A2 | glow::R11F_G11F_B10F);
                let texel_bytes = if is_widened { 4 } else { packing.bytes };
                image.samples.is_none().then_some(Size::Image { width, height, texel_bytes })
            }
        }
    }

    /// Of the bytes from [`Self::read`], how many a write changes together.
    pub fn unit(&self) -> usize {
        if let Some(Original::Image(image)) = self.original() { image.surface.packing.bytes as usize } else { 1 }
    }

    /// A sized format with the packing of the application's image.
    fn twin_format(&self) -> Option<u32> {
        self.twin.surface.map(|twin| twin.internal_format)
    }

    fn unchanged_original(&self, own: &Own<'_>) -> Result<&Original> {
        let original = self.original().filter(|original| original.change(own).is_none());
        original.ok_or_else(|| Error::Object(format!("{self} has been changed while acquired")))
    }

    pub fn read(&self, own: &Own<'_>, part: Part) -> Result<Vec<u8>> {
        let bytes = match self.unchanged_original(own)? {
            Original::Buffer(buffer) => {
                read_buffer(own, buffer.name, if part == Part::Corner { 1 } else { buffer.bytes })
            }
            Original::Image(image) => read_image(own, image, part, self.twin_format()),
        };
        own.check("reading a shared object").and(bytes)
    }

    /// Takes bytes like those from [`Self::read`]. They are in place for every context on return.
    pub fn write(&self, own: &Own<'_>, part: Part, bytes: &[u8]) -> Result<()> {
        match self.unchanged_original(own)? {
            Original::Buffer(buffer) => write_buffer(own, buffer.name, bytes),
            Original::Image(image) => write_image(own, image, part, self.twin_format(), bytes)?,
        }
        own.finish();
        own.check("writing a shared object")
    }

    /// Moves these ranges between the application's object and the host memory of a twin that has no GL object.
    pub fn stage_original(&self, own: &Own<'_>, direction: CopyDirection, ranges: &[Range<u64>]) -> Result<()> {
        let memory = self.twin.staging()?;
        let Original::Buffer(buffer) = self.unchanged_original(own)? else {
            if direction == CopyDirection::FromGl {
                return self.read(own, Part::Whole).map(|bytes| memory.write(0, &bytes));
            }
            let mut bytes = vec![0; self.twin.resource.whole().1.bytes() as usize];
            memory.read(0, &mut bytes);
            return self.write(own, Part::Whole, &bytes);
        };
        let (target, _bound) = (own.buffer_target(), own.bind(own.buffer_target(), buffer.name));
        for range in ranges {
            let part = memory.slice(range.start, range.end - range.start);
            let (offset, bytes) = (range.start as isize, part.bytes() as isize);
            // SAFETY: the part has this length.
            unsafe {
                match direction {
                    CopyDirection::FromGl => own.get_buffer_sub_data(target, offset, bytes, part.as_ptr().cast()),
                    CopyDirection::ToGl => own.buffer_sub_data(target, offset, bytes, part.as_ptr().cast()),
                }
            }
        }
        own.check("a transfer through host memory")
    }
}

const APPLICATION: u32 = glow::COPY_READ_BUFFER;
const SCRATCH: u32 = glow::COPY_WRITE_BUFFER;

/// Binds the application's buffer, which may allow nothing but copies, and one of Clutch's with these contents.
fn through_scratch<T>(own: &Own<'_>, name: u32, len: usize, contents: Option<&[u8]>, work: impl FnOnce() -> T) -> T {
    let scratch = Name::new(own, Kind::Buffer);
    let _bound = (own.bind(APPLICATION, name), own.bind(SCRATCH, scratch.id));
    let contents = contents.map_or(ptr::null(), |bytes| bytes[..len].as_ptr());
    // SAFETY: the contents are null, or have this length.
    unsafe { own.buffer_data(SCRATCH, len as isize, contents.cast(), glow::STREAM_READ) };
    work()
}

/// Replaces the start of a buffer.
pub fn write_buffer(own: &Own<'_>, name: u32, bytes: &[u8]) {
    if own.features.is_old() {
        let _bound = own.bind(own.buffer_target(), name);
        // SAFETY: the slice is given with its length.
        return unsafe { own.buffer_sub_data(own.buffer_target(), 0, bytes.len() as isize, bytes.as_ptr().cast()) };
    }
    through_scratch(own, name, bytes.len(), Some(bytes), || {
        own.copy_buffer_sub_data(SCRATCH, APPLICATION, 0, 0, bytes.len() as isize);
    });
}

fn read_buffer(own: &Own<'_>, name: u32, len: i64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    if own.features.is_old() {
        let _bound = own.bind(own.buffer_target(), name);
        // SAFETY: `bytes` has this length.
        unsafe { own.get_buffer_sub_data(own.buffer_target(), 0, len as isize, bytes.as_mut_ptr().cast()) };
        return Ok(bytes);
    }
    through_scratch(own, name, bytes.len(), None, || {
        own.copy_buffer_sub_data(APPLICATION, SCRATCH, 0, 0, len as isize);
        // SAFETY: `bytes` has this length.
        unsafe { own.read_buffer(SCRATCH, 0, len as isize, bytes.as_mut_ptr().cast()) }
    })?;
    Ok(bytes)
}

/// A texture of Clutch's through which a part of `image` must be read and written, by blits. A renderbuffer cannot be
/// uploaded to. As to an `EGLImage`, a driver may keep an upload on the host, where the image does not see it, and
/// NVIDIA's `glReadPixels` can give its first texel for all.
fn stand_in(own: &Own<'_>, image: &Image, part: Part, twin_format: Option<u32>) -> Result<Option<(Surface, Name)>> {
    let surface = part.of(image.surface);
    let internal_format =
        twin_format.filter(|_| image.likeness != Likeness::SameBytes).unwrap_or(surface.internal_format);
    let is_drawn = surface.is_renderbuffer()
        || surface.target == glow::TEXTURE_2D
            && image.likeness != Likeness::SameBytes
            && surface.check_renderable(own).is_ok();
    let mut texture = Surface { target: glow::TEXTURE_2D, level: 0, internal_format, ..surface };
    Ok(is_drawn.then(|| texture.allocate(own, None)).transpose()?.map(|name| (texture, name)))
}

fn read_image(own: &Own<'_>, image: &Image, part: Part, twin_format: Option<u32>) -> Result<Vec<u8>> {
    let (mut surface, stand_in) = (part.of(image.surface), stand_in(own, image, part, twin_format)?);
    if let Some((texture, _)) = &stand_in {
        blit(own, &surface, texture);
        surface = *texture;
    }
    // NVIDIA's `glGetTexImage` misses writes by way of an `EGLImage`. But a framebuffer may clamp negative values, and it
    // adds up the colours for a luminance.
    let is_exact = (part == Part::Corner || !surface.is_signed_normalized()) && !surface.is_luminance_or_alpha();
    if is_exact && surface.check_renderable(own).is_ok() {
        let mut bytes = vec![0; surface.bytes()];
        // SAFETY: `bytes` has room for the surface, and no pixel buffer is bound between copies.
        unsafe { surface.read_framebuffer(own, bytes.as_mut_ptr().cast()) };
        return Ok(bytes);
    }
    let whole = if stand_in.is_some() { surface } else { image.surface };
    let mut bytes = vec![0; whole.bytes()];
    // SAFETY: as above.
    unsafe { whole.read(own, bytes.as_mut_ptr().cast()) };
    if part == Part::Corner {
        let layers = bytes.chunks(whole.bytes() / whole.layers as usize);
        bytes = layers.flat_map(|layer| &layer[..whole.packing.bytes as usize]).copied().collect();
    }
    Ok(bytes)
}

fn write_image(own: &Own<'_>, image: &Image, part: Part, twin_format: Option<u32>, bytes: &[u8]) -> Result<()> {
    let (surface, stand_in) = (part.of(image.surface), stand_in(own, image, part, twin_format)?);
    let target = stand_in.as_ref().map_or(&surface, |(texture, _)| texture);
    // SAFETY: the slice has the surface's size, and no pixel buffer is bound between copies.
    unsafe { target.write(own, bytes[..surface.bytes()].as_ptr().cast()) };
    stand_in.iter().for_each(|(texture, _)| blit(own, texture, &surface));
    Ok(())
}

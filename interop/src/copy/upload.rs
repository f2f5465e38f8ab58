//! Copying from a twin to a texture that OpenGL ES cannot draw to. An upload converts nothing there, so the texels must
//! come in the layout and under the name of the type with which the texture was made.

use std::ptr;

use super::{copy_pixels, pixel_buffer};
use crate::gl::{Current, ext};
use crate::name::Name;
use crate::surface::{Packing, Surface};
use crate::worker::Own;
use crate::{Error, Result, format};

pub struct Upload {
    packing: Packing,
    /// None if the texture has no alpha. The host then takes that out of the twin's texels.
    buffer: Option<Name>,
}

impl Upload {
    pub fn new(own: &Own<'_>, texture: &Surface, twin: &Surface) -> Result<Self> {
        let lacks_alpha = format::lacks_alpha(texture.internal_format);
        let plain = match texture.packing {
            Packing { scalar, bytes, .. } if lacks_alpha => Packing { layout: glow::RGB, scalar, bytes: bytes / 4 * 3 },
            packing => packing,
        };
        // The unsized textures of halves have their own name for that type, and Mesa reports a sized format for them.
        let other = (plain.scalar == glow::HALF_FLOAT).then_some(Packing { scalar: ext::HALF_FLOAT_OES, ..plain });
        let is_accepted = |&packing: &Packing| {
            // SAFETY: an upload of no texels reads nothing.
            unsafe { Surface { width: 0, packing, ..*texture }.write(own, ptr::null()) };
            own.get_error() == glow::NO_ERROR
        };
        let packing = [plain].into_iter().chain(other).find(is_accepted);
        let packing = packing.ok_or_else(|| Error::Gl("it takes no upload of the twin's texels".into()))?;

        let buffer = pixel_buffer(own, twin);
        let bound = own.bind(glow::PIXEL_PACK_BUFFER, buffer.id);
        // OpenGL ES reads only some formats back.
        // SAFETY: it is an offset into the buffer, whose bounds GL checks.
        unsafe { twin.read(own, ptr::null_mut()) };
        drop(bound);
        own.check("reading the twin").map(|()| Self { packing, buffer: (!lacks_alpha).then_some(buffer) })
    }

    pub fn copy(&self, gl: &Current<'_>, twin: &Surface, texture: &Surface) {
        let texture = Surface { packing: self.packing, ..*texture };
        if let Some(buffer) = &self.buffer {
            return copy_pixels(gl, buffer, twin, &texture);
        }
        let (mut texels, [wide, narrow]) =
            (vec![0u8; twin.bytes()], [twin, &texture].map(|it| it.packing.bytes as usize));
        // SAFETY: the vector has the twin's size, and no pixel buffer is bound between copies.
        unsafe { twin.read(gl, texels.as_mut_ptr().cast()) };
        for index in 0..texels.len() / wide {
            texels.copy_within(index * wide..index * wide + narrow, index * narrow);
        }
        // SAFETY: likewise, and the texture's size is less.
        unsafe { texture.write(gl, texels.as_ptr().cast()) };
    }
}

//! The ways to copy, within GL, between an application's object and its twin.
//!
//! No one way serves every format, target and GL. Those that the formats allow are tried, best first, when the
//! object is shared.

mod buffer;
mod compute;
mod draw;
mod obstacles;
mod upload;

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use clutch_settings as settings;
use parking_lot::Mutex;

pub use buffer::BufferCopier;
pub use obstacles::may_dispatch;

use self::upload::Upload;
use crate::format::Likeness;
use crate::gl::Current;
use crate::levels::{has_like_faces, is_complete};
use crate::name::{Kind, Name};
use crate::original::Image;
use crate::surface::{Framebuffer, Surface, binding, cube_face};
use crate::worker::Own;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Compute,
    CopyImage,
    Blit,
    Pixels,
    Draw,
    Samples,
}

impl Method {
    /// As in the log and in `CLUTCH_GL_COPY`.
    fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::CopyImage => "copy-image",
            Self::Blit => "blit",
            Self::Pixels => "pixels",
            Self::Draw => "draw",
            Self::Samples => "samples",
        }
    }

    /// The methods that give the right texels for this image, best first.
    fn candidates(gl: &Current<'_>, image: &Image) -> Vec<Self> {
        if image.samples.is_some() {
            return vec![Self::Samples];
        }
        let (surface, features) = (&image.surface, gl.features);
        let same = image.likeness == Likeness::Same;
        let mut methods = vec![
            // Drivers disagree on whether y or z selects the layer of a 1D array.
            (Self::CopyImage, same && features.copy_image && surface.target != glow::TEXTURE_1D_ARRAY),
            (Self::Compute, same && features.compute_copy && compute::suits(surface)),
            (Self::Blit, image.likeness != Likeness::SameBytes),
            // OpenGL ES converts no format in an upload.
            (Self::Pixels, !features.es || image.likeness != Likeness::Convertible),
            (Self::Draw, features.es && draw::suits(surface)),
        ];
        if features.slow_copies {
            methods.swap(0, 1);
        }
        methods.sort_by_key(|(method, _)| settings::GL_COPY.text() != Some(method.name()));
        methods.into_iter().filter_map(|(method, allowed)| allowed.then_some(method)).collect()
    }
}

pub enum Copier {
    /// A compute shader for each direction, which views both images as integers of the same size.
    Compute { inward: Arc<Name>, outward: Arc<Name> },
    /// `glCopyImageSubData`.
    CopyImage,
    /// `glBlitFramebuffer`, which converts between formats.
    Blit,
    /// Out to a pixel buffer and in again. A renderbuffer cannot be uploaded to, so a texture stands in for it.
    Pixels { buffer: Name, stand_in: Option<(Surface, Name)> },
    /// A draw inward, for a texture that OpenGL ES can only sample, and an upload outward.
    Draw { program: Arc<Name>, upload: Upload },
    /// A draw that spreads each texel's samples over a block of the twin. It works inward only. A renderbuffer cannot be
    /// sampled, so it is first copied to a texture.
    Samples { program: Arc<Name>, stand_in: Option<(Surface, Name)> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyDirection {
    /// From the application's object to the twin.
    FromGl,
    ToGl,
}

impl CopyDirection {
    /// The source and the destination.
    pub fn order<T>(self, application: T, twin: T) -> (T, T) {
        match self {
            Self::FromGl => (application, twin),
            Self::ToGl => (twin, application),
        }
    }
}

impl Copier {
    /// The best copier that works. If that needs the texture to be complete, which the application can change at any
    /// time through its filters, then one that does not follows it.
    pub fn choose(own: &Own<'_>, programs: &Programs, image: &Image, twin: &Surface) -> Result<Vec<Self>> {
        let (mut chosen, mut failures) = (Vec::<Self>::new(), Vec::new());
        let is_complete = is_complete(own, &image.surface);
        for method in Method::candidates(own, image) {
            let needs_completeness = matches!(method, Method::Compute | Method::CopyImage);
            if needs_completeness && !(chosen.is_empty() && is_complete) {
                continue;
            }
            match Self::try_out(own, programs, method, image, twin) {
                Ok(copier) => chosen.push(copier),
                Err(error) => {
                    tracing::debug!("cannot copy by {}: {error}", method.name());
                    failures.push(format!("{}: {error}", method.name()));
                    own.get_error();
                    continue;
                }
            }
            if !needs_completeness || image.surface.is_renderbuffer() {
                break;
            }
        }
        if chosen.is_empty() {
            return Err(Error::Format(format!("this GL cannot copy it ({})", failures.join("; "))));
        }
        Ok(chosen)
    }

    /// Prepares a copier, and has GL judge it by one inward copy, which harms nothing.
    fn try_out(own: &Own<'_>, programs: &Programs, method: Method, image: &Image, twin: &Surface) -> Result<Self> {
        let surface = &image.surface;
        let copier = match method {
            Method::Compute => Self::Compute {
                inward: compute::program(own, programs, surface, twin)?,
                outward: compute::program(own, programs, twin, surface)?,
            },
            Method::CopyImage => Self::CopyImage,
            Method::Blit => {
                surface.check_renderable(own)?;
                twin.check_renderable(own)?;
                // GL's word on the framebuffers is enough, and this copier is usually only held in reserve.
                return own.check("glFramebufferTexture").map(|()| Self::Blit);
            }
            Method::Pixels => {
                let mut texture = Surface { target: glow::TEXTURE_2D, ..*surface };
                let name = surface.is_renderbuffer().then(|| texture.allocate(own, None)).transpose()?;
                Self::Pixels { buffer: pixel_buffer(own, twin), stand_in: name.map(|name| (texture, name)) }
            }
            Method::Draw => {
                twin.check_renderable(own)?;
                Self::Draw { upload: Upload::new(own, surface, twin)?, program: draw::program(own, programs, image)? }
            }
            Method::Samples => {
                twin.check_renderable(own)?;
                let mut texture = Surface { target: glow::TEXTURE_2D_MULTISAMPLE, ..*surface };
                let samples = image.samples.filter(|_| surface.is_renderbuffer());
                let name = samples.map(|samples| texture.allocate_samples(own, samples)).transpose()?;
                Self::Samples {
                    program: draw::program(own, programs, image)?,
                    stand_in: name.map(|name| (texture, name)),
                }
            }
        };
        copier.copy(own, CopyDirection::FromGl, surface, twin);
        own.check("a trial copy").map(|()| copier)
    }

    pub fn name(&self) -> &'static str {
        Method::name(match self {
            Self::Compute { .. } => Method::Compute,
            Self::CopyImage => Method::CopyImage,
            Self::Blit => Method::Blit,
            Self::Pixels { .. } => Method::Pixels,
            Self::Draw { .. } => Method::Draw,
            Self::Samples { .. } => Method::Samples,
        })
    }

    /// Whether it copies this image with the texture's other images and filters as they are now.
    pub fn works_now(&self, gl: &Current<'_>, application: &Surface) -> bool {
        match self {
            Self::Compute { .. } | Self::CopyImage => is_complete(gl, application),
            Self::Draw { .. } => has_like_faces(gl, application),
            _ => true,
        }
    }

    pub fn copy(&self, gl: &Current<'_>, direction: CopyDirection, application: &Surface, twin: &Surface) {
        let (from, to) = direction.order(application, twin);
        match self {
            Self::Compute { inward, outward } => compute::copy(gl, direction.order(inward, outward).0, from, to),
            Self::CopyImage => copy_image(gl, from, to),
            Self::Blit => blit(gl, from, to),
            Self::Pixels { buffer, stand_in: Some((texture, _)) } if direction == CopyDirection::ToGl => {
                copy_pixels(gl, buffer, from, texture);
                blit(gl, texture, to);
            }
            Self::Draw { program, .. } if direction == CopyDirection::FromGl => draw::copy(gl, program, from, to),
            Self::Draw { upload, .. } => upload.copy(gl, from, to),
            Self::Pixels { buffer, .. } => copy_pixels(gl, buffer, from, to),
            Self::Samples { program, stand_in: Some((texture, _)) } => {
                // OpenGL ES blits to nothing that is multisample.
                if gl.features.es && gl.features.copy_image {
                    copy_image(gl, application, texture)
                } else {
                    blit(gl, application, texture)
                }
                draw::copy(gl, program, texture, twin);
            }
            Self::Samples { program, .. } => draw::copy(gl, program, application, twin),
        }
    }
}

#[rustfmt::skip]
fn copy_image(gl: &Current<'_>, from: &Surface, to: &Surface) {
    let first_layer = |surface: &Surface| cube_face(surface.target).unwrap_or(0);
    gl.copy_image_sub_data(
        from.name, binding(from.target), from.level, 0, 0, first_layer(from),
        to.name, binding(to.target), to.level, 0, 0, first_layer(to),
        to.width, to.height, to.layers,
    );
}

pub fn blit(gl: &Current<'_>, from: &Surface, to: &Surface) {
    let (read, draw) = (Framebuffer::new(gl, glow::READ_FRAMEBUFFER), Framebuffer::new(gl, glow::DRAW_FRAMEBUFFER));
    let mask = if to.is_depth() { glow::DEPTH_BUFFER_BIT } else { glow::COLOR_BUFFER_BIT };
    for layer in 0..to.layers {
        read.attach(from, layer);
        draw.attach(to, layer);
        gl.blit_framebuffer(0, 0, to.width, to.height, 0, 0, to.width, to.height, mask, glow::NEAREST);
    }
}

fn pixel_buffer(own: &Own<'_>, surface: &Surface) -> Name {
    let buffer = Name::new(own, Kind::Buffer);
    let _bound = own.bind(glow::PIXEL_PACK_BUFFER, buffer.id);
    // SAFETY: null leaves the contents unset.
    unsafe { own.buffer_data(glow::PIXEL_PACK_BUFFER, surface.bytes() as isize, ptr::null(), glow::STREAM_COPY) };
    buffer
}

fn copy_pixels(gl: &Current<'_>, buffer: &Name, from: &Surface, to: &Surface) {
    let _bound = [glow::PIXEL_PACK_BUFFER, glow::PIXEL_UNPACK_BUFFER].map(|target| gl.bind(target, buffer.id));
    // SAFETY: both are offsets into the buffer, whose bounds GL checks.
    unsafe {
        from.read(gl, ptr::null_mut());
        to.write(gl, ptr::null());
    }
}

/// A share group's copy shaders, by the source of their last stage.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<String, Arc<Name>>>);

impl Programs {
    fn get(&self, own: &Own<'_>, stages: &[(u32, &str)]) -> Result<Arc<Name>> {
        let (mut programs, key) = (self.0.lock(), stages[stages.len() - 1].1);
        if !programs.contains_key(key) {
            programs.insert(key.to_owned(), Arc::new(Name::program(own, stages)?));
        }
        Ok(programs[key].clone())
    }
}

//! An application's object as it was when it was shared, and what the application may have done to it since.

use crate::format::Likeness;
use crate::gl::Current;
use crate::label::Label;
use crate::levels::level_size;
use crate::surface::{Surface, binding};

pub enum Original {
    Buffer(Buffer),
    Image(Image),
}

pub struct Buffer {
    pub name: u32,
    pub bytes: i64,
    pub label: Label,
}

/// One image of a texture, or a renderbuffer.
pub struct Image {
    pub surface: Surface,
    pub likeness: Likeness,
    pub samples: Option<u32>,
    pub label: Label,
}

/// Why an object cannot be copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// GL may have given its name to another.
    Deleted,
    /// It has another size or format.
    Redefined,
    /// GL has mapped the buffer, and not persistently.
    Mapped,
}

impl Original {
    pub fn change(&self, gl: &Current<'_>) -> Option<Change> {
        match self {
            Self::Buffer(buffer) => buffer.change(gl),
            Self::Image(image) => image.change(gl),
        }
    }
}

impl Buffer {
    fn change(&self, gl: &Current<'_>) -> Option<Change> {
        if gl.is_buffer(self.name) == 0 || self.label.has_new_owner(gl) {
            return Some(Change::Deleted);
        }
        let _bound = gl.bind(gl.buffer_target(), self.name);
        let get = |parameter| gl.buffer_parameter(gl.buffer_target(), parameter);
        if get(glow::BUFFER_SIZE) != self.bytes {
            return Some(Change::Redefined);
        }
        let is_persistent = || get(glow::BUFFER_ACCESS_FLAGS) as u32 & glow::MAP_PERSISTENT_BIT != 0;
        (get(glow::BUFFER_MAPPED) != 0 && !is_persistent()).then_some(Change::Mapped)
    }
}

impl Image {
    fn change(&self, gl: &Current<'_>) -> Option<Change> {
        let Surface { name, target, level, width, height, layers, internal_format, .. } = self.surface;
        let exists = match self.surface.is_renderbuffer() {
            true => gl.is_renderbuffer(name) != 0,
            false => {
                gl.is_texture(name) != 0 && (!gl.features.target_query || gl.texture_target(name) == binding(target))
            }
        };
        if !exists || self.label.has_new_owner(gl) {
            return Some(Change::Deleted);
        }
        let _bound = self.surface.bind(gl);
        let (size, format, samples) = if self.surface.is_renderbuffer() {
            let get = |parameter| gl.renderbuffer_parameter(parameter);
            let size = [get(glow::RENDERBUFFER_WIDTH), get(glow::RENDERBUFFER_HEIGHT), 1];
            (size, get(glow::RENDERBUFFER_INTERNAL_FORMAT), Some(get(glow::RENDERBUFFER_SAMPLES)).filter(|&n| n > 0))
        } else {
            let get = |parameter| gl.level_parameter(target, level, parameter);
            let samples = self.samples.map(|_| get(glow::TEXTURE_SAMPLES).max(1));
            (level_size(gl, target, level), get(glow::TEXTURE_INTERNAL_FORMAT), samples)
        };
        let now = (size, format as u32, samples.map(|samples| samples as u32));
        (now != ([width, height, layers], internal_format, self.samples)).then_some(Change::Redefined)
    }
}

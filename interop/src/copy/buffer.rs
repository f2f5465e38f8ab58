//! Copying between an application's buffer and its twin.

use std::ops::Range;
use std::sync::Arc;

use clutch_settings as settings;

use super::Programs;
use crate::Result;
use crate::gl::Current;
use crate::name::Name;
use crate::worker::Own;

const BINDING: u32 = glow::SHADER_STORAGE_BUFFER;
/// The bytes that one invocation copies.
const UNIT: i64 = 16;
const GROUP: i64 = 256;
/// No GL asks for a stricter alignment of a storage block.
const ALIGNMENT: i64 = 256;
/// No GL with compute shaders limits a storage block, or a dispatch over it, to less.
const CHUNK: i64 = 16 << 20;
/// Below this, even a slow `glCopyBufferSubData` takes only a few microseconds.
const SMALL: i64 = 256 << 10;

pub enum BufferCopier {
    /// `glCopyBufferSubData`.
    Plain,
    Compute(Arc<Name>),
}

impl BufferCopier {
    pub fn choose(own: &Own<'_>, programs: &Programs, bytes: i64) -> Result<Self> {
        let is_wanted = match settings::GL_COPY.text() {
            Some(copy) => copy == "compute",
            None => own.features.slow_copies && bytes >= SMALL,
        };
        if !(is_wanted && own.features.compute_copy) {
            return Ok(Self::Plain);
        }
        let shader = format!(
            "#version 430
            layout(local_size_x = {GROUP}) in;
            layout(std430, binding = 0) restrict readonly buffer Source {{ uvec4 source[]; }};
            layout(std430, binding = 1) restrict writeonly buffer Destination {{ uvec4 destination[]; }};
            void main() {{
                uint at = gl_GlobalInvocationID.x;
                destination[at] = source[at];
            }}"
        );
        programs.get(own, &[(glow::COMPUTE_SHADER, &shader)]).map(Self::Compute)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain => "buffer",
            Self::Compute(_) => "compute",
        }
    }

    /// Copies a range to the same place in another buffer.
    pub fn copy(&self, gl: &Current<'_>, from: u32, to: u32, range: &Range<u64>) {
        let (mut at, end) = (range.start as i64, range.end as i64);
        if let (Self::Compute(program), 0) = (self, at % ALIGNMENT) {
            let _saved = Saved::new(gl);
            gl.use_program(program.id);
            let whole_groups_end = end - (end - at) % (UNIT * GROUP);
            while at < whole_groups_end {
                let bytes = CHUNK.min(whole_groups_end - at);
                for (index, name) in [(0, from), (1, to)] {
                    gl.bind_buffer_range(BINDING, index, name, at as isize, bytes as isize);
                }
                gl.dispatch_compute((bytes / (UNIT * GROUP)) as u32, 1, 1);
                at += bytes;
            }
        }
        if at < end {
            let (read, write) = (glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER);
            let _bound = (gl.bind(read, from), gl.bind(write, to));
            gl.copy_buffer_sub_data(read, write, at as isize, at as isize, (end - at) as isize);
        }
    }
}

/// The state that the shader changes, which is restored on drop.
struct Saved<'a> {
    gl: Current<'a>,
    program: u32,
    general: u32,
    /// The name, start and size at each index.
    indexed: [[i64; 3]; 2],
}

impl<'a> Saved<'a> {
    fn new(gl: &Current<'a>) -> Self {
        let state =
            [glow::SHADER_STORAGE_BUFFER_BINDING, glow::SHADER_STORAGE_BUFFER_START, glow::SHADER_STORAGE_BUFFER_SIZE];
        Self {
            gl: *gl,
            program: gl.integer(glow::CURRENT_PROGRAM) as u32,
            general: gl.integer(glow::SHADER_STORAGE_BUFFER_BINDING) as u32,
            indexed: [0, 1].map(|index| state.map(|name| gl.long_at(name, index))),
        }
    }
}

impl Drop for Saved<'_> {
    fn drop(&mut self) {
        self.gl.use_program(self.program);
        for (index, [name, start, size]) in (0..).zip(self.indexed) {
            // A whole buffer is bound with no size.
            if name == 0 || size <= 0 {
                self.gl.bind_buffer_base(BINDING, index, name as u32);
            } else {
                self.gl.bind_buffer_range(BINDING, index, name as u32, start as isize, size as isize);
            }
        }
        self.gl.bind_buffer(BINDING, self.general);
    }
}

//! Copying with a compute shader, which also works in the application's context.

use std::sync::Arc;

use super::Programs;
use crate::Result;
use crate::gl::Current;
use crate::name::Name;
use crate::surface::{Surface, cube_face};
use crate::worker::Own;

const GROUP: [u32; 2] = [32, 8];

/// Mesa loads sRGB images as zero, with no error.
pub fn suits(surface: &Surface) -> bool {
    !surface.is_renderbuffer() && surface.internal_format != glow::SRGB8_ALPHA8
}

/// The integer format of a texel's size, for GL and for GLSL.
fn view(surface: &Surface) -> (u32, &'static str) {
    match surface.packing.bytes {
        1 => (glow::R8UI, "r8ui"),
        2 => (glow::R16UI, "r16ui"),
        4 => (glow::R32UI, "r32ui"),
        8 => (glow::RG32UI, "rg32ui"),
        _ => (glow::RGBA32UI, "rgba32ui"),
    }
}

pub fn program(own: &Own<'_>, programs: &Programs, from: &Surface, to: &Surface) -> Result<Arc<Name>> {
    let [source, destination] = [from, to].map(|surface| match surface.target {
        glow::TEXTURE_1D => "uimage1D",
        glow::TEXTURE_1D_ARRAY => "uimage1DArray",
        glow::TEXTURE_2D_ARRAY => "uimage2DArray",
        glow::TEXTURE_3D => "uimage3D",
        glow::TEXTURE_RECTANGLE => "uimage2DRect",
        _ => "uimage2D",
    });
    let (coordinate, format, [x, y]) = (["int", "ivec2", "ivec3"][to.dimensions() - 1], view(to).1, GROUP);
    // GL drops stores outside an image, so the edges need no test.
    let shader = format!(
        "#version 430
        layout(local_size_x = {x}, local_size_y = {y}) in;
        layout(binding = 0, {format}) readonly uniform {source} source;
        layout(binding = 1, {format}) writeonly uniform {destination} destination;
        void main() {{
            {coordinate} at = {coordinate}(gl_GlobalInvocationID);
            imageStore(destination, at, imageLoad(source, at));
        }}"
    );
    programs.get(own, &[(glow::COMPUTE_SHADER, &shader)])
}

pub fn copy(gl: &Current<'_>, program: &Name, from: &Surface, to: &Surface) {
    let _saved = Saved::new(gl);
    for (unit, surface, access) in [(0, from, glow::READ_ONLY), (1, to, glow::WRITE_ONLY)] {
        let (layered, face) = (surface.is_layered().into(), cube_face(surface.target).unwrap_or(0));
        gl.bind_image_texture(unit, surface.name, surface.level, layered, face, access, view(surface).0);
    }
    gl.use_program(program.id);
    let [x, y, z] = to.extent().map(|size| size as u32);
    gl.dispatch_compute(x.div_ceil(GROUP[0]), y.div_ceil(GROUP[1]), z);
}

/// The state that a copy changes, which is restored on drop.
struct Saved<'a> {
    gl: Current<'a>,
    program: u32,
    image_units: [[i32; 6]; 2],
}

impl<'a> Saved<'a> {
    fn new(gl: &Current<'a>) -> Self {
        let state = [
            glow::IMAGE_BINDING_NAME,
            glow::IMAGE_BINDING_LEVEL,
            glow::IMAGE_BINDING_LAYERED,
            glow::IMAGE_BINDING_LAYER,
            glow::IMAGE_BINDING_ACCESS,
            glow::IMAGE_BINDING_FORMAT,
        ];
        let image_units = [0, 1].map(|unit| state.map(|name| gl.integer_at(name, unit)));
        Self { gl: *gl, program: gl.integer(glow::CURRENT_PROGRAM) as u32, image_units }
    }
}

impl Drop for Saved<'_> {
    fn drop(&mut self) {
        self.gl.use_program(self.program);
        for (unit, [name, level, layered, layer, access, format]) in (0..).zip(self.image_units) {
            self.gl.bind_image_texture(unit, name as u32, level, layered as u8, layer, access as u32, format as u32);
        }
    }
}

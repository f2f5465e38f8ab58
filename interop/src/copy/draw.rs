//! Copying to a twin by a draw, for textures that GL gives only to shaders: multisample ones, and the luminance and alpha
//! textures of OpenGL ES.
//!
//! The twin of a multisample texture is a plain image that holds each texel's samples side by side. That works on the
//! host route too, and for sample counts that GL has and Vulkan lacks.

use std::sync::Arc;

use super::Programs;
use crate::Result;
use crate::gl::Current;
use crate::levels::has_levels;
use crate::name::Name;
use crate::original::Image;
use crate::shape::sample_block;
use crate::surface::{Framebuffer, Surface};
use crate::worker::Own;

pub fn program(own: &Own<'_>, programs: &Programs, image: &Image) -> Result<Arc<Name>> {
    let surface = &image.surface;
    let version = match own.features.es {
        true => format!("#version 3{}0 es", own.features.version.1),
        false => "#version 150".into(),
    };
    // Layer n is drawn as triangle n, which covers the viewport.
    let vertex = format!(
        "{version}
        flat out int layer;
        void main() {{
            layer = gl_VertexID / 3;
            int corner = gl_VertexID % 3;
            gl_Position = vec4(corner == 1 ? 3.0 : -1.0, corner == 2 ? 3.0 : -1.0, 0.0, 1.0);
        }}"
    );
    let prefix = match surface.packing.scalar {
        _ if !surface.is_integer() => "",
        glow::BYTE | glow::SHORT | glow::INT => "i",
        _ => "u",
    };
    let (array, texel) = if surface.is_layered() { ("Array", "ivec3(at / block, layer)") } else { ("", "at / block") };
    let dimensions = match image.samples {
        Some(_) => format!("2DMS{array}"),
        None if surface.target == glow::TEXTURE_3D => "3D".into(),
        None => format!("2D{array}"),
    };
    let channels = match surface.packing.layout {
        glow::ALPHA => "aaaa",
        glow::LUMINANCE_ALPHA => "raaa",
        _ => "rgba",
    };
    // With one sample, the fetch's last argument is the level above the base, and always 0.
    let [width, height] = sample_block(image.samples.unwrap_or(1));
    let fragment = format!(
        "{version}
        precision highp int;
        uniform highp {prefix}sampler{dimensions} source;
        flat in int layer;
        out highp {prefix}vec4 color;
        void main() {{
            ivec2 at = ivec2(gl_FragCoord.xy), block = ivec2({width}, {height}), within = at % block;
            color = texelFetch(source, {texel}, within.y * block.x + within.x).{channels};
        }}"
    );
    programs.get(own, &[(glow::VERTEX_SHADER, &vertex), (glow::FRAGMENT_SHADER, &fragment)])
}

pub fn copy(gl: &Current<'_>, program: &Name, from: &Surface, to: &Surface) {
    let framebuffer = Framebuffer::new(gl, glow::DRAW_FRAMEBUFFER);
    let _bound = from.bind(gl);
    let _plain = PlainSampling::new(gl, from);
    let mut vertices = 0;
    // SAFETY: the call writes one name.
    unsafe { gl.gen_vertex_arrays(1, &mut vertices) };
    gl.bind_vertex_array(vertices);
    gl.use_program(program.id);
    gl.viewport(0, 0, to.width, to.height);
    // Fetching decodes sRGB, so storing must encode it, as OpenGL ES always does.
    if !gl.features.es {
        gl.enable(glow::FRAMEBUFFER_SRGB);
    }
    for layer in 0..to.layers {
        framebuffer.attach(to, layer);
        gl.draw_arrays(glow::TRIANGLES, 3 * layer, 3);
    }
    if !gl.features.es {
        gl.disable(glow::FRAMEBUFFER_SRGB);
    }
    gl.use_program(0);
    // SAFETY: the call reads one name.
    unsafe { gl.delete_vertex_arrays(1, &vertices) };
}

/// Suspends the parameters of the bound texture that change what a shader fetches from it.
struct PlainSampling<'a> {
    gl: Current<'a>,
    target: u32,
    /// Each with the application's value.
    changed: Vec<(u32, i32)>,
}

impl<'a> PlainSampling<'a> {
    fn new(gl: &Current<'a>, surface: &Surface) -> Self {
        let target = surface.target;
        let mut defaults = vec![
            (glow::TEXTURE_SWIZZLE_R, glow::RED, (3, 3)),
            (glow::TEXTURE_SWIZZLE_G, glow::GREEN, (3, 3)),
            (glow::TEXTURE_SWIZZLE_B, glow::BLUE, (3, 3)),
            (glow::TEXTURE_SWIZZLE_A, glow::ALPHA, (3, 3)),
            (glow::DEPTH_STENCIL_TEXTURE_MODE, glow::DEPTH_COMPONENT, (4, 3)),
        ];
        if has_levels(target) {
            let filters =
                [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER].map(|name| (name, glow::NEAREST, (3, 2)));
            defaults.extend(filters.into_iter().chain([(glow::TEXTURE_BASE_LEVEL, surface.level as u32, (3, 2))]));
        }
        let mut changed = Vec::new();
        for (name, default, _) in defaults.into_iter().filter(|it| gl.features.es || gl.features.version >= it.2) {
            let value = gl.texture_parameter(target, name);
            if value != default as i32 {
                gl.tex_parameter(target, name, default as i32);
                changed.push((name, value));
            }
        }
        Self { gl: *gl, target, changed }
    }
}

impl Drop for PlainSampling<'_> {
    fn drop(&mut self) {
        self.changed.iter().for_each(|&(name, value)| self.gl.tex_parameter(self.target, name, value));
    }
}

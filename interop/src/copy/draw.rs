//! Copying to a twin by a draw, for textures that GL gives only to shaders: multisample ones, and those that OpenGL ES
//! cannot draw to, such as luminance, unsized floats and most RGB formats.
//!
//! The twin of a multisample texture is a plain image that holds each texel's samples side by side. That works on the
//! host route too, and for sample counts that GL has and Vulkan lacks.

use std::sync::Arc;

use super::Programs;
use crate::Result;
use crate::gl::{Current, ext};
use crate::levels::has_levels;
use crate::name::Name;
use crate::original::Image;
use crate::shape::sample_block;
use crate::surface::{Framebuffer, Surface, binding, cube_face};
use crate::worker::Own;

/// The direction from a cube's centre to the point (s, t) of each face, both from -1 to 1.
const FACES: [&str; 6] = ["1.0, -t, -s", "-1.0, -t, s", "s, 1.0, t", "s, -1.0, -t", "s, -t, 1.0", "-s, -t, -1.0"];

/// Whether a shader gets the texels of a plain surface as its twin holds them, and `glReadPixels` gives those back.
pub fn suits(surface: &Surface) -> bool {
    !(surface.is_renderbuffer()
        || surface.is_depth()
        || surface.is_signed_normalized()
        || surface.packing.layout == glow::BGRA)
}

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
        None if cube_face(surface.target).is_some() => "Cube".into(),
        None => format!("2D{array}"),
    };
    let channels = match surface.packing.layout {
        glow::ALPHA => "aaaa",
        glow::LUMINANCE_ALPHA => "raaa",
        _ => "rgba",
    };
    let fetch = match cube_face(surface.target) {
        // GLSL cannot fetch from a cube map, so this samples a texel's centre.
        Some(face) => format!(
            "vec2 on_face = gl_FragCoord.xy / vec2(textureSize(source, 0)) * 2.0 - 1.0;
            float s = on_face.x, t = on_face.y;
            color = textureLod(source, vec3({}), 0.0)",
            FACES[face as usize]
        ),
        // With one sample, the last argument is the level above the base, and always 0.
        None => format!("color = texelFetch(source, {texel}, within.y * block.x + within.x)"),
    };
    let [width, height] = sample_block(image.samples.unwrap_or(1));
    let fragment = format!(
        "{version}
        precision highp int;
        precision highp float;
        uniform highp {prefix}sampler{dimensions} source;
        flat in int layer;
        out highp {prefix}vec4 color;
        void main() {{
            ivec2 at = ivec2(gl_FragCoord.xy), block = ivec2({width}, {height}), within = at % block;
            {fetch}.{channels};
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
        let target = binding(surface.target);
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
            if gl.features.srgb_decode {
                defaults.push((ext::TEXTURE_SRGB_DECODE, ext::DECODE, (3, 2)));
            }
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

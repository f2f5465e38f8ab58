//! Depth and multisample textures.

use glow::HasContext;
use opencl3::error_codes::CL_INVALID_OPERATION;
use opencl3::memory::*;

use super::texture::*;
use super::*;

const CL_DEPTH_STENCIL: u32 = 0x10BE;
const CL_UNORM_INT24: u32 = 0x10DF;

pub const DEPTH16: Format = Format {
    internal: glow::DEPTH_COMPONENT16,
    layout: glow::DEPTH_COMPONENT,
    scalar: glow::UNSIGNED_SHORT,
    bytes: 2,
    order: CL_DEPTH,
    channel_type: CL_UNORM_INT16,
};

fn host_read_error(cl: &Cl, image: &Image) -> i32 {
    let (origin, one, mut texel) = ([0; 3], [1; 3], [0u8; 16]);
    let target = texel.as_mut_ptr().cast();
    unsafe { cl.queue.enqueue_read_image(image, CL_BLOCKING, origin.as_ptr(), one.as_ptr(), 0, 0, target, &[]) }
        .unwrap_err()
        .0
}

#[test]
fn depth_goes_both_ways() {
    on_every_path(|gl, cl| {
        for target in [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_RECTANGLE] {
            round_trip(gl, cl, target, DEPTH16, false);
        }
        renderbuffer_round_trip(gl, cl, DEPTH16);

        let format = Format {
            internal: glow::DEPTH_COMPONENT32F,
            scalar: glow::FLOAT,
            bytes: 4,
            channel_type: CL_FLOAT,
            ..DEPTH16
        };
        let [before, after] = [[0.25f32, 0.7], [1.0, 0.001]].map(|depths| depths.map(f32::to_ne_bytes).concat());
        let texture = Texture::plain(gl, format, [2, 1], &before);
        exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, &before, &after, "float depth");
        assert_eq!(texture.read(gl), after);

        // GL may keep as few as 24 bits.
        let texture = Texture::plain(gl, Format { internal: glow::DEPTH_COMPONENT32, ..format }, [2, 1], &before);
        let floats = |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().map(|&bits| f32::from_ne_bytes(bits)));
        let is_near = |a: &[u8], b: &[u8]| floats(a).iter().zip(floats(b)).all(|(a, b)| (a - b).abs() < 2e-7);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        acquired(cl, &[image.get()], || {
            assert!(is_near(&read_image(cl, &image), &before));
            write_image(cl, &mut image, &after);
        });
        assert!(is_near(&texture.read(gl), &after));
    });
}

#[test]
fn kernels_read_the_depth_of_depth_stencil_textures() {
    on_every_path(|gl, cl| {
        let source = "kernel void k(read_only image2d_depth_t image, global float *out) { *out = read_imagef(image, (int2)(0)); }";
        let (kernel, out) = (cl.kernel(source, ""), cl.zeros::<f32>(1));
        let packed = |internal, scalar, bytes, channel_type| Format {
            internal,
            layout: glow::DEPTH_STENCIL,
            scalar,
            bytes,
            order: CL_DEPTH_STENCIL,
            channel_type,
        };
        let cases = [
            (packed(glow::DEPTH24_STENCIL8, glow::UNSIGNED_INT_24_8, 4, CL_UNORM_INT24), [0x4000_0077, 0]),
            (
                packed(glow::DEPTH32F_STENCIL8, glow::FLOAT_32_UNSIGNED_INT_24_8_REV, 8, CL_FLOAT),
                [0.25f32.to_bits(), 0x77],
            ),
        ];
        for (format, words) in cases {
            let image =
                Texture::plain(gl, format, [1, 1], &words.map(u32::to_ne_bytes).concat()).share(cl, CL_MEM_READ_ONLY);
            let shown = image.format().unwrap()[0];
            assert_eq!((shown.image_channel_order, shown.image_channel_data_type), (format.order, format.channel_type));
            assert_eq!(image.element_size().unwrap(), format.bytes);
            acquired(cl, &[image.get()], || {
                cl.run(&kernel, &[1], &[&image, &out]);
                assert_eq!(host_read_error(cl, &image), CL_INVALID_OPERATION);
            });
            assert!((cl.read(&out)[0] - 0.25).abs() < 1e-7);
        }
    });
}

#[test]
fn kernels_read_each_sample() {
    on_every_path(|gl, cl| unsafe {
        let kernel = cl.kernel(
            "#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
            kernel void k(read_only image2d_array_msaa_t image, global uint4 *out) {
                for (int layer = 0; layer < get_image_array_size(image); layer++)
                    for (int y = 0; y < get_image_height(image); y++)
                        for (int x = 0; x < get_image_width(image); x++)
                            for (int sample = 0; sample < get_image_num_samples(image); sample++)
                                *out++ = read_imageui(image, (int4)(x, y, layer, 0), sample);
            }",
            "",
        );
        let stages = [
            (
                glow::VERTEX_SHADER,
                "#version 330\nvoid main() { gl_Position = vec4(gl_VertexID / 2 * 4 - 1, gl_VertexID % 2 * 4 - 1, 0, 1); }",
            ),
            (
                glow::FRAGMENT_SHADER,
                "#version 330\nuniform uvec2 tag; out uvec4 color; void main() { color = uvec4(gl_FragCoord.xy, tag); }",
            ),
        ];
        let program = program(gl, &stages, drop);
        let define: extern "C" fn(u32, i32, u32, i32, i32, i32, u8) = function(gl.system, "glTexImage3DMultisample");
        let mask: extern "C" fn(u32, u32) = function(gl.system, "glSampleMaski");

        let (name, target) = (gl.create_texture().unwrap(), glow::TEXTURE_2D_MULTISAMPLE_ARRAY);
        gl.bind_texture(target, Some(name));
        define(target, 4, glow::RGBA8UI, 5, 3, 2, 1);
        gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
        gl.bind_vertex_array(gl.create_vertex_array().ok());
        gl.use_program(Some(program));
        gl.viewport(0, 0, 5, 3);
        gl.enable(glow::SAMPLE_MASK);
        // Only GL's own shaders are to see this.
        gl.tex_parameter_i32(target, glow::TEXTURE_SWIZZLE_R, glow::ONE as i32);
        let image = try_share_texture(cl, CL_MEM_READ_ONLY, target, 0, name.0.get()).unwrap();
        for (layer, sample) in (0..2).flat_map(|layer| (0..4).map(move |sample| (layer, sample))) {
            gl.framebuffer_texture_layer(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, Some(name), 0, layer as i32);
            mask(0, 1 << sample);
            gl.uniform_2_u32(gl.get_uniform_location(program, "tag").as_ref(), layer, sample);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
        }

        assert_eq!((region(&image), image.num_samples().unwrap()), ([5, 3, 2], 4));
        let out = cl.zeros::<[u32; 4]>(120);
        acquired(cl, &[image.get()], || {
            cl.run(&kernel, &[1], &[&image, &out]);
            assert_eq!(host_read_error(cl, &image), CL_INVALID_OPERATION);
        });
        assert_eq!(cl.read(&out), (0..120).map(|at| [at / 4 % 5, at / 20 % 3, at / 60, at % 4]).collect::<Vec<_>>());
    });
}

/// Sample `n` of each texel is drawn with red `n / 5` and depth `(n + 1) / 8`.
pub fn read_multisample_renderbuffers(gl: &Gl, cl: &Cl) {
    let kernel = cl.kernel(
        "#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
        kernel void k(read_only image2d_msaa_t colour, read_only image2d_msaa_depth_t depth, global float4 *out) {
            int2 at = (int2)(get_global_id(1), get_global_id(2));
            int sample = get_global_id(0);
            out[sample + 4 * (at.x + 5 * at.y)] = (float4)(read_imagef(colour, at, sample).xyz, read_imagef(depth, at, sample));
        }",
        "",
    );
    let version =
        if matches!(gl.profile, Profile::Es(_)) { "#version 310 es\nprecision highp float;" } else { "#version 330" };
    let vertex = format!(
        "{version}\nuniform float n; void main() {{ gl_Position = vec4(gl_VertexID / 2 * 4 - 1, gl_VertexID % 2 * 4 - 1, (n + 1.) / 4. - 1., 1); }}"
    );
    let fragment = format!(
        "{version}\nuniform float n; out vec4 color; void main() {{ color = vec4(n, floor(gl_FragCoord.xy), 5) / 5.; }}"
    );
    let program = program(gl, &[(glow::VERTEX_SHADER, &vertex), (glow::FRAGMENT_SHADER, &fragment)], drop);
    let mask: extern "C" fn(u32, u32) = function(gl.system, "glSampleMaski");
    let [colour, depth] = unsafe {
        gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
        let attachments =
            [(glow::RGBA8, glow::COLOR_ATTACHMENT0), (glow::DEPTH24_STENCIL8, glow::DEPTH_STENCIL_ATTACHMENT)];
        let images = attachments.map(|(format, point)| {
            let name = gl.create_renderbuffer().ok();
            gl.bind_renderbuffer(glow::RENDERBUFFER, name);
            gl.renderbuffer_storage_multisample(glow::RENDERBUFFER, 4, format, 5, 3);
            gl.framebuffer_renderbuffer(glow::FRAMEBUFFER, point, glow::RENDERBUFFER, name);
            try_share_renderbuffer(cl, name.unwrap().0.get()).unwrap()
        });
        gl.bind_vertex_array(gl.create_vertex_array().ok());
        gl.use_program(Some(program));
        gl.viewport(0, 0, 5, 3);
        gl.enable(glow::SAMPLE_MASK);
        gl.enable(glow::DEPTH_TEST);
        gl.depth_func(glow::ALWAYS);
        for sample in 0..4 {
            mask(0, 1 << sample);
            gl.uniform_1_f32(gl.get_uniform_location(program, "n").as_ref(), sample as f32);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
        }
        images
    };
    assert_eq!((region(&colour), colour.num_samples().unwrap()), ([5, 3, 1], 4));
    let out = cl.zeros::<[f32; 4]>(60);
    acquired(cl, &[colour.get(), depth.get()], || cl.run(&kernel, &[4, 5, 3], &[&colour, &depth, &out]));
    for (at, seen) in (0..60u8).zip(cl.read(&out)) {
        let [sample, x, y] = [at % 4, at / 4 % 5, at / 20].map(f32::from);
        let expected = [sample / 5.0, x / 5.0, y / 5.0, (sample + 1.0) / 8.0];
        assert!(
            seen.iter().zip(expected).all(|(seen, expected)| (seen - expected).abs() < 1e-4),
            "{seen:?} {expected:?}"
        );
    }
}

#[test]
fn kernels_read_each_sample_of_a_renderbuffer() {
    on_every_path(read_multisample_renderbuffers);
}

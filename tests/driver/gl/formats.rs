//! The formats that OpenCL sees under another name, or with wider channels: packed, luminance, alpha and intensity.

use opencl3::memory::*;

use super::matrix::TARGETS;
use super::texture::*;
use super::*;

/// Saves the colour of each texel.
const READ: &str = "kernel void read(read_only image2d_t image, global float4 *out) {
    out[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 0));
}";
const WRITE: &str = "kernel void write(write_only image2d_t image, global const float4 *in) {
    write_imagef(image, (int2)(get_global_id(0), 0), in[get_global_id(0)]);
}";

/// Four floats a texel, which GL converts from and to any format.
const COLOURS: Format = Format { scalar: glow::FLOAT, bytes: 16, ..RGBA8 };

pub fn luminance_formats() -> Vec<Format> {
    // Unsized, and in 8, 16, 16F and 32F.
    let rows = [
        ([glow::LUMINANCE, 0x8040, 0x8042, 0x881E, 0x8818], glow::LUMINANCE, CL_LUMINANCE, 1),
        ([glow::ALPHA, 0x803C, 0x803E, 0x881C, 0x8816], glow::ALPHA, CL_A, 1),
        ([0x8049, 0x804B, 0x804D, 0x881D, 0x8817], glow::RED, CL_INTENSITY, 1),
        ([glow::LUMINANCE_ALPHA, 0x8045, 0x8048, 0x881F, 0x8819], glow::LUMINANCE_ALPHA, CL_RA, 2),
    ];
    let types = [
        (glow::UNSIGNED_BYTE, 1, CL_UNORM_INT8),
        (glow::UNSIGNED_BYTE, 1, CL_UNORM_INT8),
        (glow::UNSIGNED_SHORT, 2, CL_UNORM_INT16),
        (glow::HALF_FLOAT, 2, CL_HALF_FLOAT),
        (glow::FLOAT, 4, CL_FLOAT),
    ];
    let row = |(internals, layout, order, channels): ([u32; 5], u32, u32, usize)| {
        internals.into_iter().zip(types).map(move |(internal, (scalar, bytes, channel_type))| Format {
            internal,
            layout,
            scalar,
            bytes: bytes * channels,
            order,
            channel_type,
        })
    };
    rows.into_iter().flat_map(row).collect()
}

/// Each with its own packing, the bits of a texel that count, and the step of its coarsest colour channel.
fn packed_formats() -> [(Format, u32, f32); 6] {
    let format = |internal, layout, scalar, bytes, channel_type| Format {
        internal,
        layout,
        scalar,
        bytes,
        channel_type,
        ..RGBA8
    };
    let wide = |internal| format(internal, glow::RGBA, glow::UNSIGNED_INT_2_10_10_10_REV, 4, CL_UNORM_INT16);
    let narrow = |internal, layout, scalar| format(internal, layout, scalar, 2, CL_UNORM_INT8);
    let floats = format(glow::R11F_G11F_B10F, glow::RGB, glow::UNSIGNED_INT_10F_11F_11F_REV, 4, CL_HALF_FLOAT);
    [
        (wide(glow::RGB10_A2), !0, 1.0 / 1023.0),
        (wide(glow::RGB10), !0 >> 2, 1.0 / 1023.0),
        // With no exponent of all ones, there is no NaN.
        (floats, !(1 << 31 | 1 << 21 | 1 << 10), 1.0 / 64.0),
        (narrow(glow::RGB565, glow::RGB, glow::UNSIGNED_SHORT_5_6_5), !0, 1.0 / 31.0),
        (narrow(glow::RGB5_A1, glow::RGBA, glow::UNSIGNED_SHORT_5_5_5_1), !0, 1.0 / 31.0),
        (narrow(glow::RGBA4, glow::RGBA, glow::UNSIGNED_SHORT_4_4_4_4), !0, 1.0 / 15.0),
    ]
}

/// Runs `body` on each route and with each copy that these formats can take.
#[track_caller]
fn on_both_routes(body: impl Fn(&Gl, &Cl)) {
    let log = sharing(System::Glx, Profile::Compatibility, &[], &body);
    assert!(!log.contains("route host"), "{log}");
    sharing(System::Egl, Profile::Compatibility, &[("CLUTCH_GL_ROUTE", "host"), ("CLUTCH_GL_COPY", "pixels")], &body);
}

#[test]
fn luminance_alpha_and_intensity_keep_their_bytes() {
    on_both_routes(|gl, cl| {
        for (row, format) in luminance_formats().into_iter().enumerate() {
            round_trip(gl, cl, glow::TEXTURE_2D, format, false);
            round_trip(gl, cl, TARGETS[row % TARGETS.len()], format, false);
        }
    });
}

/// A release writes all texels back, so those that OpenCL has left alone must come through both conversions unchanged.
#[test]
fn packed_texels_survive_a_frame() {
    on_both_routes(|gl, cl| {
        for (format, mask, _) in packed_formats() {
            let masked = |bytes: Vec<u8>| {
                Vec::from_iter(bytes.iter().zip(mask.to_ne_bytes().iter().cycle()).map(|(a, b)| a & b))
            };
            for target in TARGETS {
                let [before, after] = [1, 2].map(|seed| {
                    let mut generator = fastrand::Rng::with_seed(seed);
                    // GL may flush the subnormal values of R11F_G11F_B10F, so each exponent has its lowest bit set.
                    let words = (0..1000).flat_map(|_| (generator.u32(..) | 1 << 27 | 1 << 17 | 1 << 6).to_ne_bytes());
                    Texture::odd(gl, target, format, false, &masked(words.collect()))
                });
                let (expected, source, mut image) =
                    (masked(after.read(gl)), after.share(cl, CL_MEM_READ_ONLY), before.share(cl, CL_MEM_READ_WRITE));
                assert_eq!(image.format().unwrap()[0].image_channel_data_type, format.channel_type);
                acquired(cl, &[source.get(), image.get()], || copy_image(cl, &source, &mut image));
                assert!(masked(before.read(gl)) == expected, "target {target:#x}, format {:#x}", format.internal);
            }
        }
    });
}

fn bytes_of(colours: &[[f32; 4]]) -> Vec<u8> {
    colours.as_flattened().iter().flat_map(|value| value.to_ne_bytes()).collect()
}

/// GL's own reading of a row of texels, where a luminance or an intensity is red.
fn colours_of(gl: &Gl, texture: Texture) -> Vec<f32> {
    let bytes = Texture { format: COLOURS, ..texture }.read(gl);
    bytes.as_chunks().0.iter().map(|&bits| f32::from_ne_bytes(bits)).collect()
}

#[track_caller]
fn assert_near(seen: &[f32], expected: &[f32], tolerance: f32, format: Format) {
    let is_near = seen.len() == expected.len() && seen.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "format {:#x}: {seen:?}, not {expected:?}", format.internal);
}

#[test]
fn kernels_read_and_write_the_colours_that_gl_does() {
    sharing(System::Egl, Profile::Compatibility, &[], |gl, cl| {
        let (read, write) = (cl.kernel(READ, ""), cl.kernel(WRITE, ""));
        let (before, after) =
            ([[0.9, 0.4, 0.1, 1.0], [0.3, 0.0, 1.0, 0.1]], [[0.2, 0.7, 0.55, 0.0], [1.0, 0.05, 0.8, 0.9]]);
        let plain = luminance_formats().into_iter().filter(|format| format.channel_type == CL_UNORM_INT16);
        for (format, _, step) in packed_formats().into_iter().chain(plain.map(|format| (format, 0, 1e-4))) {
            let new = |colours| {
                Texture::plain(gl, Format { internal: format.internal, ..COLOURS }, [2, 1], &bytes_of(colours))
            };
            let (texture, seen) = (new(&before), cl.zeros::<f32>(8));
            let shown = |texel: &[f32]| match format.order {
                CL_LUMINANCE => [texel[0], texel[0], texel[0], 1.0],
                CL_INTENSITY => [texel[0]; 4],
                _ => texel.try_into().unwrap(),
            };
            let expected = Vec::from_iter(colours_of(gl, texture).chunks(4).flat_map(shown));
            let image = texture.share(cl, CL_MEM_READ_WRITE);
            acquired(cl, &[image.get()], || {
                cl.run(&read, &[2], &[&image, &seen]);
                cl.run(&write, &[2], &[&image, &cl.buffer(&after)]);
            });
            assert_near(&cl.read(&seen), &expected, step / 4.0, format);
            assert_near(&colours_of(gl, texture), &colours_of(gl, new(&after)), step * 1.01, format);
        }
    });
}

#[test]
fn kernels_write_srgb() {
    on_both_routes(|gl, cl| {
        let linear = |byte: u8| match f32::from(byte) / 255.0 {
            value @ ..=0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        };
        let texels = (0..=255).map(|byte| [byte, 255 - byte, byte / 16, byte]);
        let colour = |[r, g, b, a]: [u8; 4]| [linear(r), linear(g), linear(b), f32::from(a) / 255.0];
        let colours = Vec::from_iter(texels.clone().map(colour).chain([[-1.0, 7.0, f32::INFINITY, 2.0]]));
        let texture = Texture::plain(gl, SRGB, [257, 1], &[9; 257 * 4]);
        let (image, seen) = (texture.share(cl, CL_MEM_READ_WRITE), cl.zeros::<f32>(256 * 4));
        acquired(cl, &[image.get()], || {
            cl.run(&cl.kernel(WRITE, ""), &[257], &[&image, &cl.buffer(&colours)]);
            cl.run(&cl.kernel(READ, ""), &[256], &[&image, &seen]);
        });
        assert_eq!(texture.read(gl), Vec::from_iter(texels.chain([[0, 255, 255, 255]]).flatten()));
        assert_near(&cl.read(&seen), colours[..256].as_flattened(), 0.004, SRGB);
    });
}

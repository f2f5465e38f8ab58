//! OpenGL ES. These need a Mesa that was built with it, as the distribution's is.

use opencl3::error_codes::CL_INVALID_GL_OBJECT;
use opencl3::memory::*;

use super::matrix::buffer_round_trip;
use super::texture::*;
use super::*;

fn every_object(gl: &Gl, cl: &Cl) {
    // Those that OpenGL ES can always read back.
    let readable = [glow::RGBA8, glow::RGBA32F, glow::RGBA32I, glow::RGBA32UI];
    let formats = sized_formats().into_iter().filter(|format| readable.contains(&format.internal));
    for format in formats.chain([SRGB, UNSIZED]) {
        for target in [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_3D, glow::TEXTURE_CUBE_MAP_POSITIVE_Z] {
            round_trip(gl, cl, target, format, false);
            round_trip(gl, cl, target, format, format.internal != glow::RGBA);
        }
    }
    renderbuffer_round_trip(gl, cl, RGBA8);
    buffer_round_trip(gl, cl);

    let rgb = Texture::plain(gl, Format { layout: glow::RGB, bytes: 3, ..RGB8 }, [2, 1], &[1, 2, 3, 4, 5, 6]);
    let after = [9, 8, 7, 255, 6, 5, 4, 255];
    exchange(cl, rgb.share(cl, CL_MEM_READ_WRITE), RGBA8, &[1, 2, 3, 255, 4, 5, 6, 255], &after, "RGB8");
    assert_eq!(Texture { format: RGBA8, ..rgb }.read(gl), after);

    let format = Format { internal: glow::BGRA, layout: glow::BGRA, order: CL_BGRA, ..RGBA8 };
    let bgra = Texture::plain(gl, format, [1, 1], &[1, 2, 3, 4]);
    exchange(cl, bgra.share(cl, CL_MEM_READ_WRITE), format, &[1, 2, 3, 4], &[5, 6, 7, 8], "BGRA");
    assert_eq!(Texture { format: RGBA8, ..bgra }.read(gl), [7, 6, 5, 8]);
}

#[test]
fn version_2() {
    sharing(System::Egl, Profile::Es(2), &[], every_object);
}

#[test]
fn version_3_on_each_route() {
    for setting in [("CLUTCH_GL_ROUTE", "bridge"), ("CLUTCH_GL_ROUTE", "host"), ("CLUTCH_GL_COPY", "pixels")] {
        sharing(System::Egl, Profile::Es(3), &[setting], every_object);
    }
}

#[test]
fn multisample_renderbuffers() {
    sharing(System::Egl, Profile::Es(3), &[], super::depth::read_multisample_renderbuffers);
}

/// Halves and floats from 0 to 1, or any bytes.
fn numbers(channel_type: u32, seed: usize, count: usize) -> Vec<Vec<u8>> {
    let number = |byte: u8| match channel_type {
        CL_HALF_FLOAT => (0x3000 + u16::from(byte) * 9).to_ne_bytes().to_vec(),
        CL_FLOAT => (f32::from(byte) / 257.0).to_ne_bytes().to_vec(),
        _ => vec![byte],
    };
    pattern(seed, count).into_iter().map(number).collect()
}

/// Sends texels both ways through a texture of this format, in each target. OpenGL ES may be unable to read it back, so
/// a second acquire shows what the release has written.
fn unseen_round_trips(gl: &Gl, cl: &Cl, format: Format, channels: usize) {
    let one = match format.channel_type {
        CL_HALF_FLOAT => 0x3C00u16.to_ne_bytes().to_vec(),
        CL_FLOAT => 1f32.to_ne_bytes().to_vec(),
        _ => vec![255],
    };
    let alpha = if channels == 3 { &one[..] } else { &[] };
    let [before, after] = [1, 2].map(|seed| numbers(format.channel_type, seed, 37 * 9 * 3 * channels));
    for target in [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_3D].into_iter().chain(FACES) {
        let texture = Texture::odd(gl, target, format, false, &before.concat());
        texture.set(gl, glow::TEXTURE_MIN_FILTER, glow::LINEAR_MIPMAP_LINEAR);
        if format.order == CL_sRGBA {
            texture.set(gl, TEXTURE_SRGB_DECODE, SKIP_DECODE);
        }
        let what = format!("{texture:x?}");
        assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR, "{what}");
        let [before, after] = [&before, &after].map(|numbers| {
            let texels = numbers.chunks(channels).take(texture.len() / format.bytes);
            Vec::from_iter(texels.flat_map(|texel| [&texel.concat(), alpha].concat()))
        });
        exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, &before, &after, &format!("from GL: {what}"));
        exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, &after, &before, &format!("from OpenCL: {what}"));
        texture.delete(gl);
    }
}

const HALF_FLOAT_OES: u32 = 0x8D61;
const TEXTURE_SRGB_DECODE: u32 = 0x8A48;
const SKIP_DECODE: u32 = 0x8A4A;

fn on_both_routes(body: impl Fn(&Gl, &Cl)) {
    for route in ["bridge", "host"] {
        sharing(System::Egl, Profile::Es(2), &[("CLUTCH_GL_ROUTE", route)], &body);
    }
}

#[test]
fn unsized_formats() {
    let layouts = [
        (glow::LUMINANCE, CL_LUMINANCE, 1),
        (glow::ALPHA, CL_A, 1),
        (glow::LUMINANCE_ALPHA, CL_RA, 2),
        (glow::RGB, CL_RGBA, 3),
        (glow::RGBA, CL_RGBA, 4),
    ];
    let types =
        [(glow::UNSIGNED_BYTE, CL_UNORM_INT8, 1), (HALF_FLOAT_OES, CL_HALF_FLOAT, 2), (glow::FLOAT, CL_FLOAT, 4)];
    on_both_routes(|gl, cl| {
        for (layout, order, channels) in layouts {
            for (scalar, channel_type, bytes) in types {
                let format = Format { internal: layout, layout, scalar, bytes: bytes * channels, order, channel_type };
                unseen_round_trips(gl, cl, format, channels);
            }
        }
    });
}

#[test]
fn sized_formats_with_no_alpha() {
    let rgb = Format { layout: glow::RGB, ..RGBA8 };
    let formats = [
        Format { internal: glow::SRGB8, bytes: 3, order: CL_sRGBA, ..rgb },
        Format { internal: glow::RGB16F, scalar: glow::HALF_FLOAT, bytes: 6, channel_type: CL_HALF_FLOAT, ..rgb },
        Format { internal: glow::RGB32F, scalar: glow::FLOAT, bytes: 12, channel_type: CL_FLOAT, ..rgb },
    ];
    on_both_routes(|gl, cl| formats.into_iter().for_each(|format| unseen_round_trips(gl, cl, format, 3)));
}

#[test]
fn a_cube_face_is_drawn_only_while_the_faces_of_its_level_are_alike() {
    sharing(System::Egl, Profile::Es(3), &[], |gl, cl| {
        let format =
            Format { internal: glow::LUMINANCE, layout: glow::LUMINANCE, bytes: 1, order: CL_LUMINANCE, ..RGBA8 };
        let face = Texture::empty(gl, glow::TEXTURE_CUBE_MAP_POSITIVE_X, format, [2, 2, 1]);
        for target in FACES {
            Texture { target, ..face }.define(gl, Some(&[1, 2, 3, 4]));
            Texture { target, level: 1, size: [1; 3], ..face }.define(gl, Some(&[5]));
        }
        face.set(gl, glow::TEXTURE_BASE_LEVEL, 1);
        exchange(cl, face.share(cl, CL_MEM_READ_WRITE), format, &[1, 2, 3, 4], &[6, 7, 8, 9], "below the base level");

        let (image, other) = (face.share(cl, CL_MEM_READ_WRITE), Texture { target: *FACES.end(), ..face });
        Texture { size: [4, 4, 1], ..other }.define(gl, None);
        assert_eq!(enqueue(ACQUIRE, cl, &[image.get()], &[], ptr::null_mut()), CL_INVALID_GL_OBJECT);
        other.define(gl, None);
        exchange(cl, image, format, &[6, 7, 8, 9], &[0; 4], "with the faces alike again");
    });
}

#[test]
fn packed_colours() {
    sharing(System::Egl, Profile::Es(3), &[], |gl, cl| {
        let format =
            Format { internal: glow::RGB565, layout: glow::RGB, scalar: glow::UNSIGNED_SHORT_5_6_5, bytes: 2, ..RGBA8 };
        let texture = Texture::plain(gl, format, [1, 1], &0xF800u16.to_ne_bytes());
        exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), RGBA8, &[255, 0, 0, 255], &[0, 255, 0, 255], "RGB565");
        assert_eq!(Texture { format: RGBA8, ..texture }.read(gl), [0, 255, 0, 255]);
    });
}

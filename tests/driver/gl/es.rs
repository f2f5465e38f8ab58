//! OpenGL ES. These need a Mesa that was built with it, as the distribution's is.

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

/// OpenGL ES cannot read these back, so the second acquire shows what the release has written.
#[test]
fn luminance_and_alpha() {
    for route in ["bridge", "host"] {
        sharing(System::Egl, Profile::Es(2), &[("CLUTCH_GL_ROUTE", route)], |gl, cl| {
            for (layout, order, bytes) in
                [(glow::LUMINANCE, CL_LUMINANCE, 1), (glow::ALPHA, CL_A, 1), (glow::LUMINANCE_ALPHA, CL_RA, 2)]
            {
                let format = Format { internal: layout, layout, order, bytes, ..RGBA8 };
                for target in [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY] {
                    let (before, after) = (texels(format, 1), texels(format, 2));
                    let texture = Texture::odd(gl, target, format, false, &before);
                    texture.set(gl, glow::TEXTURE_MIN_FILTER, glow::LINEAR_MIPMAP_LINEAR);
                    let (before, after) = (&before[..texture.len()], &after[..texture.len()]);
                    exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, before, after, "from GL");
                    exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, after, before, "from OpenCL");
                }
            }
        });
    }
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

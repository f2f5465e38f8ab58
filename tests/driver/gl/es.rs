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

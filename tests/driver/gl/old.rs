//! Drivers whose OpenGL is older than 3.2. Mesa can pass for one.

use opencl3::error_codes::CL_INVALID_GL_OBJECT;
use opencl3::memory::*;

use super::depth::DEPTH16;
use super::formats::luminance_formats;
use super::matrix::{TARGETS, buffer_round_trip};
use super::texture::*;
use super::*;

#[test]
fn objects_go_by_the_host() {
    for (system, version) in
        [(System::Glx, "2.1"), (System::Egl, "2.1"), (System::Glx, "3.0"), (System::Egl, "3.1COMPAT")]
    {
        let log = sharing(system, Profile::Old, &[("MESA_GL_VERSION_OVERRIDE", version)], |gl, cl| {
            for format in [RGBA8, UNSIZED, RGB8, SRGB, luminance_formats()[0]] {
                TARGETS.into_iter().for_each(|target| round_trip(gl, cl, target, format, false));
            }
            round_trip(gl, cl, glow::TEXTURE_2D, DEPTH16, false);
            [RGBA8, DEPTH16].into_iter().for_each(|format| renderbuffer_round_trip(gl, cl, format));
            buffer_round_trip(gl, cl);

            let texture = Texture::plain(gl, RGBA8, [1, 1], &[0; 4]);
            let mut image = texture.share(cl, CL_MEM_READ_WRITE);
            acquired(cl, &[image.get()], || {
                fill_image(cl, &mut image, [1, 2, 3, 4]);
                texture.delete(gl);
            });
            assert_eq!(enqueue(ACQUIRE, cl, &[image.get()], &[], ptr::null_mut()), CL_INVALID_GL_OBJECT);
        });
        assert_eq!(log.contains("by route host: GL is older than 3.2"), log.contains("Mesa"), "{log}");
    }
}

//! Drivers whose OpenGL is older than 3.2. Mesa can pass for one.

use opencl3::error_codes::{CL_INVALID_GL_OBJECT, CL_INVALID_OPERATION};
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
                cl.queue.finish().unwrap();
                texture.delete(gl);
            });
            assert_eq!(enqueue(ACQUIRE, cl, &[image.get()], &[], ptr::null_mut()), CL_INVALID_GL_OBJECT);

            // Other drivers ignore the override.
            if gl.version().major < 4 {
                let allocate: extern "C" fn(usize, u64, usize, *mut i32) -> cl_mem =
                    extension("clCreateGLBufferCLUTCH");
                assert_eq!(
                    created(|error| allocate(cl.context.get() as usize, 0, 4, error)),
                    Err(CL_INVALID_OPERATION)
                );
                let name = unsafe { gl.create_renderbuffer() }.unwrap();
                unsafe {
                    gl.bind_renderbuffer(glow::RENDERBUFFER, Some(name));
                    gl.renderbuffer_storage_multisample(glow::RENDERBUFFER, 4, glow::RGBA8, 4, 4);
                }
                assert_eq!(try_share_renderbuffer(cl, name.0.get()).err(), Some(CL_INVALID_OPERATION));
            }
        });
        assert_eq!(log.contains("by route host: GL is older than 3.2"), log.contains("Mesa"), "{log}");
    }
}

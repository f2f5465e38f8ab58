//! Each mistake gets the specification's error, and spoils nothing.

use glow::HasContext;
use opencl3::context::Context;
use opencl3::error_codes::*;
use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::harness::gl::{CL_EGL_DISPLAY_KHR, CL_GL_CONTEXT_KHR, CL_GLX_DISPLAY_KHR};
use crate::harness::{devices, with_cl};

const CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR: i32 = -1000;

#[test]
fn bad_objects_are_refused_and_the_next_share_works() {
    for profile in [Profile::Core, Profile::NoError] {
        let log = sharing(System::Egl, profile, &[], |gl, cl| unsafe {
            let error = |flags, target, level, name| try_share_texture(cl, flags, target, level, name).err();
            let plain = |level, name| error(CL_MEM_READ_WRITE, glow::TEXTURE_2D, level, name);
            for internal in [glow::R3_G3_B2, glow::RGB9_E5, glow::COMPRESSED_RED_RGTC1] {
                let texture = Texture::plain(gl, Format { internal, ..RGBA8 }, [4, 4], &[0; 64]);
                assert_eq!(plain(0, texture.id()), Some(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR));
            }

            let good = Texture::plain(gl, RGBA8, [4, 4], &[0; 64]);
            assert_eq!([-1, 3].map(|level| plain(level, good.id())), [None, Some(CL_INVALID_MIP_LEVEL)]);
            assert_eq!(plain(1, good.id()), Some(CL_INVALID_GL_OBJECT), "an undefined level");
            assert_eq!([0, 9999].map(|name| plain(0, name)), [Some(CL_INVALID_GL_OBJECT); 2]);
            assert_eq!(error(CL_MEM_READ_WRITE, glow::TEXTURE_3D, 0, good.id()), Some(CL_INVALID_GL_OBJECT));
            for target in [glow::TEXTURE_CUBE_MAP, glow::ARRAY_BUFFER] {
                assert_eq!(error(CL_MEM_READ_WRITE, target, 0, good.id()), Some(CL_INVALID_VALUE));
            }
            for flags in [CL_MEM_USE_HOST_PTR, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY] {
                assert_eq!(error(flags, glow::TEXTURE_2D, 0, good.id()), Some(CL_INVALID_VALUE));
            }
            assert_eq!(plain(0, Texture::empty(gl, glow::TEXTURE_2D, RGBA8, [0; 3]).id()), Some(CL_INVALID_GL_OBJECT));

            for name in [9999, new_buffer(gl, &[]).0.get()] {
                assert_eq!(try_share_buffer(cl, name).err(), Some(CL_INVALID_GL_OBJECT));
            }
            let renderbuffer = gl.create_renderbuffer().unwrap();
            gl.bind_renderbuffer(glow::RENDERBUFFER, Some(renderbuffer));
            assert_eq!(try_share_renderbuffer(cl, renderbuffer.0.get()).err(), Some(CL_INVALID_GL_OBJECT));

            let ordinary = cl.zeros::<u8>(4);
            for call in [ACQUIRE, RELEASE] {
                assert_eq!(enqueue(call, cl, &[ordinary.get()], &[], ptr::null_mut()), CL_INVALID_GL_OBJECT);
                assert_eq!(enqueue(call, cl, &[ptr::null_mut()], &[], ptr::null_mut()), CL_INVALID_MEM_OBJECT);
                enqueue_with_event(call, cl, &[], &[]).wait().unwrap();
            }
            assert_eq!(api().clGetGLObjectInfo(ordinary.get(), &mut 0, &mut 0), Some(CL_INVALID_GL_OBJECT));

            round_trip(gl, cl, glow::TEXTURE_2D, RGBA8, false);
        });
        assert!(log.contains("with target GL_TEXTURE_3D") && log.contains("GL_TEXTURE_CUBE_MAP is not"), "{log}");
        for (format, substitute) in [("R3_G3_B2", "RGBA8"), ("RGB9_E5", "RGBA32F"), ("COMPRESSED_RED_RGTC1", "RGBA8")] {
            let message =
                format!("GL_{format} cannot be shared: OpenCL has no such format. GL_{substitute} would work");
            assert!(log.contains(&message), "{log}");
        }
    }
}

#[test]
fn a_context_without_gl_refuses_gl_calls() {
    with_cl(|cl| {
        assert_eq!(try_share_buffer(cl, 1).err(), Some(CL_INVALID_CONTEXT));
        assert_eq!(try_share_renderbuffer(cl, 1).err(), Some(CL_INVALID_CONTEXT));
        assert_eq!(try_share_texture(cl, CL_MEM_READ_WRITE, glow::TEXTURE_2D, 0, 1).err(), Some(CL_INVALID_CONTEXT));
        let buffer = cl.zeros::<u8>(4);
        for call in [ACQUIRE, RELEASE] {
            assert_eq!(enqueue(call, cl, &[buffer.get()], &[], ptr::null_mut()), CL_INVALID_CONTEXT);
        }
        let from_sync: extern "C" fn(usize, usize, *mut i32) -> cl_event = extension("clCreateEventFromGLsyncKHR");
        assert_eq!(created(|error| from_sync(cl.context.get() as usize, 1, error)), Err(CL_INVALID_CONTEXT));
    });
}

#[test]
fn bad_context_properties_are_refused() {
    for system in [System::Glx, System::Egl] {
        sharing(system, Profile::Core, &[], |gl, _| {
            let error = |properties: &[isize]| {
                Context::from_devices(&[devices()[0].id()], properties, None, ptr::null_mut())
                    .err()
                    .map(|error| error.0)
            };
            let [_, context, kind, display, ..] = gl.properties();
            let destroyed = Gl::on_display(system, Profile::Core, gl.display, 0);
            destroyed.destroy_context();
            gl.bind();
            let stale = [CL_GL_CONTEXT_KHR, destroyed.context as isize, kind, display, 0];
            assert_eq!(error(&stale), Some(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR));
            assert_eq!(error(&[CL_GL_CONTEXT_KHR, context, 0]), Some(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR));
            let both = [CL_GL_CONTEXT_KHR, context, CL_GLX_DISPLAY_KHR, display, CL_EGL_DISPLAY_KHR, display, 0];
            assert_eq!(error(&both), Some(CL_INVALID_OPERATION));
            let (wgl, user_sync) = (0x200B, 0x1085);
            assert_eq!(error(&[CL_GL_CONTEXT_KHR, context, wgl, 1, 0]), Some(CL_INVALID_OPERATION));
            assert_eq!(error(&[CL_GL_CONTEXT_KHR, context, kind, display, user_sync, 1, 0]), Some(CL_INVALID_PROPERTY));
            assert_eq!(error(&gl.properties()), None);
        });
    }
}

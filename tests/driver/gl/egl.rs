//! EGL images and fences.

use khronos_egl as egl;
use opencl3::error_codes::{CL_INVALID_GL_OBJECT, CL_INVALID_VALUE};
use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::harness::gl::EGL;

const CL_INVALID_EGL_OBJECT_KHR: i32 = -1093;
pub const ACQUIRE_EGL: &str = "clEnqueueAcquireEGLObjectsKHR";
pub const RELEASE_EGL: &str = "clEnqueueReleaseEGLObjectsKHR";

pub fn image_of_texture(gl: &Gl, texture: &Texture) -> usize {
    let (context, name) =
        unsafe { (egl::Context::from_ptr(gl.context as _), egl::ClientBuffer::from_ptr(texture.id() as usize as _)) };
    let attributes = [egl::IMAGE_PRESERVED as _, 1, egl::ATTRIB_NONE];
    EGL.create_image(gl.egl_display(), context, egl::GL_TEXTURE_2D as _, name, &attributes).unwrap().as_ptr() as usize
}

pub fn share_image(cl: &Cl, display: usize, image: usize) -> Result<Image, i32> {
    let create: extern "C" fn(usize, usize, usize, u64, *const isize, *mut i32) -> cl_mem =
        extension("clCreateFromEGLImageKHR");
    created(|error| create(cl.context.get() as usize, display, image, CL_MEM_READ_WRITE, ptr::null(), error))
        .map(Image::new)
}

#[test]
fn an_image_is_shared_with_a_context_that_has_no_gl() {
    for route in ["bridge", "host"] {
        process(System::Egl).env("CLUTCH_GL_ROUTE", route).run(|| unsafe {
            let (gl, cl) = (Gl::new(System::Egl, Profile::Core), Cl::first());
            let texture = Texture::plain(&gl, RGBA8, [7, 5], &[0; 140]);
            let source = egl::Image::from_ptr(image_of_texture(&gl, &texture) as _);
            let mut image = share_image(&cl, gl.display, source.as_ptr() as usize).unwrap();
            EGL.destroy_image(gl.egl_display(), source).unwrap();
            assert_eq!(region(&image), [7, 5, 1]);

            texture.write(&gl, &pattern(1, 140));
            gl.finish();
            let acquire = enqueue_with_event(ACQUIRE_EGL, &cl, &[image.get()], &[]);
            assert_eq!(read_image(&cl, &image), pattern(1, 140));
            write_image(&cl, &mut image, &pattern(2, 140));
            let release = enqueue_with_event(RELEASE_EGL, &cl, &[image.get()], &[]);
            release.wait().unwrap();
            assert_eq!(texture.read_pixels(&gl), pattern(2, 140));
            assert_eq!([acquire, release].map(|event| event.command_type().unwrap().0), [0x202D, 0x202E]);

            assert_eq!(share_image(&cl, gl.display, 0).err(), Some(CL_INVALID_EGL_OBJECT_KHR));
            assert_eq!(share_image(&cl, 0, source.as_ptr() as usize).err(), Some(CL_INVALID_VALUE));
            assert_eq!(api().clGetGLObjectInfo(image.get(), &mut 0, &mut 0), Some(CL_INVALID_GL_OBJECT));
            let ordinary = cl.zeros::<u8>(4);
            assert_eq!(enqueue(ACQUIRE_EGL, &cl, &[ordinary.get()], &[], ptr::null_mut()), CL_INVALID_EGL_OBJECT_KHR);
        });
    }
}

#[test]
fn the_surfaceless_platform_shares() {
    process(System::Egl).run(|| {
        let display = unsafe { EGL.get_platform_display(0x31DD, ptr::null_mut(), &[egl::ATTRIB_NONE]) }.unwrap();
        EGL.initialize(display).unwrap();
        let gl = Gl::on_display(System::Egl, Profile::Core, display.as_ptr() as usize, 0);
        round_trip(&gl, &gl.share(), glow::TEXTURE_2D, RGBA8, false);
    });
}

#[test]
fn a_fence_becomes_an_event() {
    sharing(System::Egl, Profile::Core, &[], |gl, cl| unsafe {
        let from_sync: extern "C" fn(usize, usize, usize, *mut i32) -> cl_event =
            extension("clCreateEventFromEGLSyncKHR");
        let event_of =
            |sync| created(|error| from_sync(cl.context.get() as usize, sync, gl.display, error)).map(Event::new);
        let texture = Texture::plain(gl, RGBA8, [8, 8], &[0; 256]);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        texture.clear(gl, [9; 4]);
        let sync = EGL.create_sync(gl.egl_display(), egl::SYNC_FENCE as _, &[egl::ATTRIB_NONE]).unwrap();
        let fence = event_of(sync.as_ptr() as usize).unwrap();
        EGL.destroy_sync(gl.egl_display(), sync).unwrap();
        assert_eq!(fence.command_type().unwrap().0, 0x202F);
        cl.queue.enqueue_barrier_with_wait_list(&[fence.get()]).unwrap();

        enqueue_with_event(ACQUIRE, cl, &[image.get()], &[fence.get()]);
        assert_eq!(read_image(cl, &image), [9; 256]);
        fill_image(cl, &mut image, [3; 4]);
        enqueue_with_event(RELEASE, cl, &[image.get()], &[fence.get()]);
        assert_eq!(texture.read(gl), [3; 256]);
        assert_eq!(event_of(0).err(), Some(CL_INVALID_EGL_OBJECT_KHR));
    });
}

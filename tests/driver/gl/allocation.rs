//! `cl_clutch_gl_allocation`: GL objects that live in Clutch's memory.

use std::num::NonZero;

use glow::HasContext;
use opencl3::error_codes::{CL_IMAGE_FORMAT_NOT_SUPPORTED, CL_INVALID_BUFFER_SIZE, CL_INVALID_IMAGE_SIZE};
use opencl3::memory::*;

use super::texture::*;
use super::*;

fn gl_name(memory: cl_mem) -> NonZero<u32> {
    let mut name = 0;
    assert_eq!(api().clGetGLObjectInfo(memory, ptr::null_mut(), &mut name), Some(0));
    NonZero::new(name).unwrap()
}

fn both_apis_use_them(gl: &Gl, cl: &Cl) {
    let context = cl.context.get() as usize;
    let new_buffer: extern "C" fn(usize, u64, usize, *mut i32) -> cl_mem = extension("clCreateGLBufferCLUTCH");
    let new_texture: extern "C" fn(usize, u64, &cl_image_format, &cl_image_desc, *mut i32) -> cl_mem =
        extension("clCreateGLTextureCLUTCH");
    let new_buffer = |size| created(|error| new_buffer(context, CL_MEM_READ_WRITE, size, error)).map(Buffer::<u8>::new);
    let new_texture = |order, image_width| {
        let format = cl_image_format { image_channel_order: order, image_channel_data_type: CL_UNORM_INT8 };
        let desc = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width,
            image_height: 5,
            ..unsafe { std::mem::zeroed() }
        };
        created(|error| new_texture(context, CL_MEM_READ_WRITE, &format, &desc, error)).map(Image::new)
    };
    assert!(cl.has_extension("cl_clutch_gl_allocation"));
    assert_eq!(new_buffer(0).err(), Some(CL_INVALID_BUFFER_SIZE));
    assert_eq!(new_texture(CL_LUMINANCE, 7).err(), Some(CL_IMAGE_FORMAT_NOT_SUPPORTED));
    assert_eq!(new_texture(CL_RGBA, 1 << 20).err(), Some(CL_INVALID_IMAGE_SIZE));

    let mut image = new_texture(CL_RGBA, 7).unwrap();
    let name = glow::NativeTexture(gl_name(image.get()));
    let texture = Texture { name, target: glow::TEXTURE_2D, level: 0, size: [7, 5, 1], format: RGBA8 };
    texture.clear(gl, [4; 4]);
    acquired(cl, &[image.get()], || {
        assert_eq!(read_image(cl, &image), [4; 140]);
        write_image(cl, &mut image, &pattern(1, 140));
    });
    assert_eq!(texture.read(gl), pattern(1, 140));

    // Such a buffer cannot be mapped, so GL reaches it by copies.
    let mut shared = new_buffer(100).unwrap();
    let ordinary = super::new_buffer(gl, &pattern(2, 100));
    unsafe {
        gl.bind_buffer(glow::COPY_WRITE_BUFFER, Some(glow::NativeBuffer(gl_name(shared.get()))));
        gl.copy_buffer_sub_data(glow::ARRAY_BUFFER, glow::COPY_WRITE_BUFFER, 0, 0, 100);
        acquired(cl, &[shared.get()], || {
            assert_eq!(cl.read(&shared), pattern(2, 100));
            cl.queue.enqueue_fill_buffer(&mut shared, &[6], 0, 100, &[]).unwrap();
        });
        gl.copy_buffer_sub_data(glow::COPY_WRITE_BUFFER, glow::ARRAY_BUFFER, 0, 0, 100);
    }
    assert_eq!(read_buffer(gl, ordinary, 100), [6; 100]);
}

#[test]
fn nothing_is_copied_where_memory_can_be_shared() {
    for system in [System::Glx, System::Egl] {
        let log = sharing(system, Profile::Core, &[], both_apis_use_them);
        assert_eq!(log.matches("route shared-allocation").count(), 2, "{log}");
    }
}

#[test]
fn elsewhere_the_host_keeps_them_equal() {
    let log = sharing(System::Egl, Profile::Core, &[("CLUTCH_GL_ROUTE", "host")], both_apis_use_them);
    assert!(!log.contains("shared-allocation"), "{log}");
}

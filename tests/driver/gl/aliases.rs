//! Several memory objects over the same GL memory.

use glow::HasContext;
use opencl3::memory::*;

use super::egl::{ACQUIRE_EGL, RELEASE_EGL, image_of_texture};
use super::texture::*;
use super::*;

/// Writes one row of an image that is 8 texels of 4 bytes wide.
fn write_row(cl: &Cl, image: &mut Image, row: usize, value: u8) {
    let (origin, region, mut bytes) = ([0, row, 0], [8, 1, 1], [value; 32]);
    let source = bytes.as_mut_ptr().cast();
    unsafe { cl.queue.enqueue_write_image(image, CL_BLOCKING, origin.as_ptr(), region.as_ptr(), 0, 0, source, &[]) }
        .unwrap();
}

fn rows(values: [u8; 3]) -> Vec<u8> {
    values.map(|value| [value; 32]).concat()
}

#[test]
fn two_objects_of_one_buffer_or_texture_are_the_same_memory() {
    on_every_path(|gl, cl| {
        let (buffer, texture) = (new_buffer(gl, &rows([1; 3])), Texture::plain(gl, RGBA8, [8, 3], &rows([1; 3])));
        let [mut a, mut b] = [(); 2].map(|()| try_share_buffer(cl, buffer.0.get()).unwrap());
        let [mut c, mut d] = [(); 2].map(|()| texture.share(cl, CL_MEM_READ_WRITE));
        acquired(cl, &[a.get(), c.get()], || {
            fill_buffer(cl, &mut a, 2, 0..32);
            write_row(cl, &mut c, 0, 2);
            acquired(cl, &[b.get(), d.get()], || {
                fill_buffer(cl, &mut b, 3, 32..64);
                write_row(cl, &mut d, 1, 3);
                assert_eq!([cl.read(&b), read_image(cl, &d)], [rows([2, 3, 1]), rows([2, 3, 1])]);
            });
            fill_buffer(cl, &mut a, 4, 64..96);
            write_row(cl, &mut c, 2, 4);
        });
        assert_eq!([read_buffer(gl, buffer, 96), texture.read(gl)], [rows([2, 3, 4]), rows([2, 3, 4])]);
    });
}

#[test]
fn a_buffer_texture_is_a_window_on_its_buffer() {
    on_every_path(|gl, cl| {
        let buffer = new_buffer(gl, &[1; 768]);
        let mut window = share_window(gl, cl, buffer, 256..512);
        let mut whole = try_share_buffer(cl, buffer.0.get()).unwrap();
        acquired(cl, &[window.get()], || {
            fill_image(cl, &mut window, [2; 4]);
            // The rest of the buffer is still GL's.
            write_buffer(gl, buffer, 0, &[3; 256]);
            acquired(cl, &[whole.get()], || {
                assert_eq!(cl.read(&whole), [[3; 256], [2; 256], [1; 256]].concat());
                fill_buffer(cl, &mut whole, 4, 384..768);
            });
            assert_eq!(read_image(cl, &window), [[2; 128], [4; 128]].concat());
            write_buffer(gl, buffer, 0, &[5; 256]);
        });
        assert_eq!(read_buffer(gl, buffer, 768), [&[5; 256][..], &[2; 128], &[4; 384]].concat());
    });
}

#[test]
fn a_texture_and_its_view_keep_each_others_writes() {
    on_every_path(|gl, cl| unsafe {
        let view_of: extern "C" fn(u32, u32, u32, u32, u32, u32, u32, u32) = function(gl.system, "glTextureView");
        let [texture, unrelated] = [(); 2].map(|()| {
            let texture = Texture::empty(gl, glow::TEXTURE_2D, RGBA8, [8, 3, 1]);
            gl.tex_storage_2d(glow::TEXTURE_2D, 1, glow::RGBA8, 8, 3);
            texture
        });
        let view = Texture { name: gl.create_texture().unwrap(), ..texture };
        view_of(view.id(), glow::TEXTURE_2D, texture.id(), glow::RGBA8UI, 0, 1, 0, 1);
        let mut images = [texture, view, unrelated].map(|texture| texture.share(cl, CL_MEM_READ_WRITE));
        for frame in [10, 20] {
            [texture, unrelated].iter().for_each(|texture| texture.write(gl, &rows([frame; 3])));
            acquired(cl, &images.each_ref().map(Image::get), || {
                (0..).zip(&mut images).for_each(|(row, image)| write_row(cl, image, row, frame + 1 + row as u8));
            });
            assert_eq!(texture.read_pixels(gl), rows([frame + 1, frame + 2, frame]));
            assert_eq!(unrelated.read_pixels(gl), rows([frame, frame, frame + 3]));
        }
    });
}

#[test]
fn so_do_a_packed_texture_and_its_view() {
    sharing(System::Egl, Profile::Core, &[], |gl, cl| unsafe {
        let view_of: extern "C" fn(u32, u32, u32, u32, u32, u32, u32, u32) = function(gl.system, "glTextureView");
        let texture = Texture::empty(gl, glow::TEXTURE_2D, RGBA8, [8, 3, 1]);
        gl.tex_storage_2d(glow::TEXTURE_2D, 1, glow::RGBA8, 8, 3);
        texture.write(gl, &rows([1; 3]));
        let view = Texture { name: gl.create_texture().unwrap(), ..texture };
        view_of(view.id(), glow::TEXTURE_2D, texture.id(), glow::RGB10_A2, 0, 1, 0, 1);
        let [mut plain, mut packed] = [texture, view].map(|texture| texture.share(cl, CL_MEM_READ_WRITE));
        acquired(cl, &[plain.get(), packed.get()], || {
            write_row(cl, &mut plain, 0, 2);
            let (white, origin, region) = ([1f32; 4], [0, 1, 0], [8, 1, 1]);
            cl.queue
                .enqueue_fill_image(&mut packed, white.as_ptr().cast(), origin.as_ptr(), region.as_ptr(), &[])
                .unwrap();
        });
        assert_eq!(texture.read_pixels(gl), rows([2, 255, 1]));
    });
}

#[test]
fn a_texture_and_its_egl_images_keep_each_others_writes() {
    sharing(System::Egl, Profile::Core, &[], |gl, cl| {
        let texture = Texture::plain(gl, RGBA8, [8, 3], &rows([1; 3]));
        let source = image_of_texture(gl, &texture);
        let [mut a, mut b] = [(); 2].map(|()| super::egl::share_image(cl, gl.display, source).unwrap());
        let mut own = texture.share(cl, CL_MEM_READ_WRITE);
        unsafe { gl.finish() };
        acquired(cl, &[own.get()], || {
            enqueue_with_event(ACQUIRE_EGL, cl, &[a.get(), b.get()], &[]);
            for (row, image) in [&mut a, &mut b, &mut own].into_iter().enumerate() {
                write_row(cl, image, row, 2 + row as u8);
            }
            [a.get(), b.get()].into_iter().for_each(|image| drop(enqueue_with_event(RELEASE_EGL, cl, &[image], &[])));
        });
        assert_eq!(texture.read_pixels(gl), rows([2, 3, 4]));
    });
}

#[test]
fn two_contexts_keep_each_others_writes() {
    on_every_path(|gl, first| {
        let second = gl.share();
        let (buffer, texture) = (new_buffer(gl, &rows([1; 3])), Texture::plain(gl, RGBA8, [8, 3], &rows([1; 3])));
        let [mut a, mut b] = [first, &second].map(|cl| try_share_buffer(cl, buffer.0.get()).unwrap());
        let [mut c, mut d] = [first, &second].map(|cl| texture.share(cl, CL_MEM_READ_WRITE));
        acquired(first, &[a.get(), c.get()], || {
            fill_buffer(first, &mut a, 2, 0..32);
            write_row(first, &mut c, 0, 2);
            acquired(&second, &[b.get(), d.get()], || {
                fill_buffer(&second, &mut b, 3, 32..64);
                write_row(&second, &mut d, 1, 3);
            });
        });
        assert_eq!([read_buffer(gl, buffer, 96), texture.read(gl)], [rows([2, 3, 1]), rows([2, 3, 1])]);
    });
}

//! Frames that are cancelled or fail, and objects that GL has changed under their memory objects.

use glow::HasContext;
use opencl3::error_codes::{CL_INVALID_GL_OBJECT, CL_INVALID_OPERATION, CL_OUT_OF_RESOURCES};
use opencl3::event::set_user_event_status;
use opencl3::memory::*;

use super::texture::*;
use super::*;

fn call(name: &str, cl: &Cl, object: cl_mem) -> i32 {
    enqueue(name, cl, &[object], &[], ptr::null_mut())
}

#[track_caller]
fn cancel(name: &str, cl: &Cl, object: cl_mem) {
    let gate = user_event(cl);
    let command = enqueue_with_event(name, cl, &[object], &[gate.get()]);
    set_user_event_status(gate.get(), -1).unwrap();
    assert!(command.wait().is_err());
}

#[test]
fn the_frame_after_a_cancelled_one_starts_from_what_gl_has() {
    on_every_path(|gl, cl| {
        let buffer = new_buffer(gl, &[1; 16]);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        assert_eq!(call(ACQUIRE, cl, shared.get()), 0);
        fill_buffer(cl, &mut shared, 2, 0..16);
        cancel(RELEASE, cl, shared.get());
        write_buffer(gl, buffer, 0, &[3; 16]);
        acquired(cl, &[shared.get()], || fill_buffer(cl, &mut shared, 4, 0..8));
        assert_eq!(read_buffer(gl, buffer, 16), [[4; 8], [3; 8]].concat());

        write_buffer(gl, buffer, 0, &[5; 16]);
        cancel(ACQUIRE, cl, shared.get());
        fill_buffer(cl, &mut shared, 6, 0..8);
        assert_eq!(call(RELEASE, cl, shared.get()), 0);
        assert_eq!(read_buffer(gl, buffer, 16), [[6; 8], [5; 8]].concat());
    });
}

#[test]
fn a_mapped_buffer_fails_the_call_which_can_be_repeated() {
    on_every_path(|gl, cl| unsafe {
        let buffer = new_buffer(gl, &[1; 16]);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        let object = shared.get();
        let repeat = |name| {
            gl.map_buffer_range(glow::ARRAY_BUFFER, 0, 4, glow::MAP_READ_BIT);
            assert_eq!(call(name, cl, object), CL_INVALID_OPERATION);
            gl.unmap_buffer(glow::ARRAY_BUFFER);
            assert_eq!(call(name, cl, object), 0);
        };
        repeat(ACQUIRE);
        fill_buffer(cl, &mut shared, 2, 0..8);
        repeat(RELEASE);
        assert_eq!(read_buffer(gl, buffer, 16), [[2; 8], [1; 8]].concat());
    });
}

/// Only some Mesas fail this kernel. Elsewhere GL gets its result.
#[test]
fn a_failed_kernel_fails_the_release() {
    on_every_path(|gl, cl| {
        let source =
            "kernel void k(global uint *a) { uint x = a[0]; for (uint i = 0; i < a[1]; i++) x = x * 3 + 1; a[0] = x; }";
        let words = |words: [u32; 2]| words.map(u32::to_ne_bytes).concat();
        let (kernel, buffer) = (cl.kernel(source, ""), new_buffer(gl, &words([1, 100_000])));
        let shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        assert_eq!(call(ACQUIRE, cl, shared.get()), 0);
        cl.run(&kernel, &[1], &[&shared]);
        let result = match call(RELEASE, cl, shared.get()) {
            0 => (0..100_000).fold(1u32, |x, _| x.wrapping_mul(3).wrapping_add(1)),
            CL_OUT_OF_RESOURCES => 1,
            other => panic!("error {other}"),
        };
        assert_eq!(read_buffer(gl, buffer, 8), words([result, 100_000]));

        write_buffer(gl, buffer, 0, &words([2, 1]));
        acquired(cl, &[shared.get()], || cl.run(&kernel, &[1], &[&shared]));
        assert_eq!(read_buffer(gl, buffer, 8), words([7, 1]));

        // A program that sees the failure may never release.
        write_buffer(gl, buffer, 0, &words([1, 100_000]));
        assert_eq!(call(ACQUIRE, cl, shared.get()), 0);
        if cl.run(&kernel, &[1], &[&shared]).wait().is_err() {
            write_buffer(gl, buffer, 0, &words([3, 1]));
            acquired(cl, &[shared.get()], || cl.run(&kernel, &[1], &[&shared]));
            assert_eq!(read_buffer(gl, buffer, 8), words([10, 1]));
        }
    });
}

#[test]
fn a_redefined_object_fails_the_call_and_can_be_shared_anew() {
    on_every_path(|gl, cl| unsafe {
        let texture = Texture::plain(gl, RGBA8, [4, 4], &[1; 64]);
        let wider = Texture { size: [8, 4, 1], ..texture };
        let integers = Format { internal: glow::RGBA8UI, layout: glow::RGBA_INTEGER, ..RGBA8 };
        for changed in [wider, Texture { format: integers, ..wider }, texture] {
            let mut old = texture.share(cl, CL_MEM_READ_WRITE);
            assert_eq!(call(ACQUIRE, cl, old.get()), 0);
            fill_image(cl, &mut old, [0; 4]);
            changed.define(gl, Some(&pattern(1, changed.len())));
            for name in [RELEASE, ACQUIRE] {
                assert_eq!(call(name, cl, old.get()), CL_INVALID_GL_OBJECT);
            }
            let new = texture.share(cl, CL_MEM_READ_WRITE);
            assert_eq!(acquired(cl, &[new.get()], || read_image(cl, &new)), pattern(1, changed.len()));
        }

        let buffer = new_buffer(gl, &[1; 16]);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        for len in [8, 32] {
            gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &vec![2; len], glow::STREAM_DRAW);
            assert_eq!(call(ACQUIRE, cl, shared.get()), CL_INVALID_GL_OBJECT);
            assert_eq!(cl.queue.enqueue_fill_buffer(&mut shared, &[3], 0, 8, &[]).unwrap_err().0, CL_INVALID_GL_OBJECT);
        }
        // New storage of the same size is how programs stream their data.
        gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &[4; 16], glow::STREAM_DRAW);
        assert_eq!(acquired(cl, &[shared.get()], || cl.read(&shared)), [4; 16]);

        let renderbuffer = gl.create_renderbuffer().unwrap();
        gl.bind_renderbuffer(glow::RENDERBUFFER, Some(renderbuffer));
        gl.renderbuffer_storage(glow::RENDERBUFFER, glow::RGBA8, 4, 4);
        let image = try_share_renderbuffer(cl, renderbuffer.0.get()).unwrap();
        for (samples, format, width) in [(0, glow::RGBA8, 8), (0, glow::R32F, 4), (4, glow::RGBA8, 4)] {
            gl.renderbuffer_storage_multisample(glow::RENDERBUFFER, samples, format, width, 4);
            assert_eq!(call(ACQUIRE, cl, image.get()), CL_INVALID_GL_OBJECT);
        }
    });
}

/// The compatibility profile lets the test give a deleted name to a new object, which any GL may do by itself.
#[test]
fn a_new_object_with_a_deleted_ones_name_is_left_alone() {
    for copy in ["copy-image", "compute"] {
        sharing(System::Egl, Profile::Compatibility, &[("CLUTCH_GL_COPY", copy)], |gl, cl| unsafe {
            let (texture, buffer) = (Texture::plain(gl, RGBA8, [4, 4], &[1; 64]), new_buffer(gl, &[1; 64]));
            let (mut image, mut shared) =
                (texture.share(cl, CL_MEM_READ_WRITE), try_share_buffer(cl, buffer.0.get()).unwrap());
            // A label that the program gives later does not make it another object.
            gl.object_label(glow::BUFFER, buffer.0.get(), Some("vertices"));
            let objects = [image.get(), shared.get()];
            acquired(cl, &objects, || {
                fill_image(cl, &mut image, [2; 4]);
                fill_buffer(cl, &mut shared, 2, 0..64);
                texture.delete(gl);
                gl.delete_buffer(buffer);
                texture.define(gl, Some(&[3; 64]));
                gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
                gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &[3; 64], glow::STATIC_DRAW);
            });
            assert_eq!([texture.read(gl), read_buffer(gl, buffer, 64)], [[3; 64]; 2]);

            let new = texture.share(cl, CL_MEM_READ_ONLY);
            assert_eq!(acquired(cl, &[new.get()], || read_image(cl, &new)), [3; 64]);
            assert_eq!(objects.map(|object| call(ACQUIRE, cl, object)), [CL_INVALID_GL_OBJECT; 2]);
        });
    }
}

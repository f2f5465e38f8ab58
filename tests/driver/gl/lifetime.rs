//! Objects and contexts that go away, in any order.

use std::fs;
use std::num::NonZero;

use glow::HasContext;
use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::harness::{eventually, open_descriptors};

fn resident_mib() -> usize {
    let pages: usize = fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    pages / 256
}

#[test]
fn a_thousand_resizes_leak_nothing() {
    for route in ["bridge", "host"] {
        // The validation layer's own tables grow.
        let settings = [("CLUTCH_GL_ROUTE", route), ("CLUTCH_LOG", "warn"), ("CLUTCH_VALIDATE", "0")];
        sharing(System::Egl, Profile::Core, &settings, |gl, cl| {
            let texture = Texture::empty(gl, glow::TEXTURE_2D, RGBA8, [1; 3]);
            let resize = |step: i32| {
                let texture = Texture { size: [256 + step % 50, 256 - step % 30, 1], ..texture };
                texture.define(gl, None);
                let mut image = texture.share(cl, CL_MEM_READ_WRITE);
                acquired(cl, &[image.get()], || fill_image(cl, &mut image, [step as u8; 4]));
                assert_eq!(texture.read(gl).last(), Some(&(step as u8)));
            };
            (0..100).for_each(resize);
            let before = (open_descriptors(), resident_mib());
            (100..1000).for_each(resize);
            // Keeping every image would take 900 descriptors and 230 MiB. The last ones go on the driver's threads.
            eventually(|| open_descriptors() <= before.0 + 4 && resident_mib() <= before.1 + 24);
        });
    }
}

#[test]
fn contexts_come_and_go_without_a_trace() {
    for system in [System::Glx, System::Egl] {
        sharing(system, Profile::Core, &[], |gl, _| {
            let threads = || fs::read_dir("/proc/self/task").unwrap().count();
            let once = |_| {
                let cl = gl.share();
                round_trip(gl, &cl, glow::TEXTURE_2D, RGBA8, false);
                cl.queue.finish().unwrap();
            };
            once(0);
            let before = (open_descriptors(), threads());
            (0..10).for_each(once);
            eventually(|| open_descriptors() <= before.0 + 4 && threads() <= before.1 + 4);
        });
    }
}

#[test]
fn a_deleted_object_can_be_released_but_not_acquired() {
    on_every_path(|gl, cl| {
        let (texture, buffer) = (Texture::plain(gl, RGBA8, [8, 8], &[1; 256]), new_buffer(gl, &[1; 256]));
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        let objects = [image.get(), shared.get()];
        acquired(cl, &objects, || {
            fill_image(cl, &mut image, [2; 4]);
            fill_buffer(cl, &mut shared, 2, 0..256);
            texture.delete(gl);
            unsafe { gl.delete_buffer(buffer) };
        });
        let acquire = |object| enqueue(ACQUIRE, cl, &[object], &[], ptr::null_mut());
        assert_eq!(objects.map(acquire), [opencl3::error_codes::CL_INVALID_GL_OBJECT; 2]);
        cl.queue.finish().unwrap();
    });
}

#[test]
fn the_gl_context_and_its_display_may_go_first() {
    for (system, close_display) in
        [(System::Glx, false), (System::Glx, true), (System::Egl, false), (System::Egl, true)]
    {
        process(system).run(|| {
            let gl = Gl::new(system, Profile::Core);
            let cl = gl.share();
            let mut image = Texture::plain(&gl, RGBA8, [8, 8], &[1; 256]).share(&cl, CL_MEM_READ_WRITE);
            acquired(&cl, &[image.get()], || fill_image(&cl, &mut image, [2; 4]));
            gl.destroy_context();
            if close_display {
                gl.close_display();
                assert!(try_share_buffer(&cl, 1).is_err());
            } else {
                assert_eq!(acquired(&cl, &[image.get()], || read_image(&cl, &image)), [2; 256]);
            }
            cl.queue.finish().unwrap();
            drop(image);
            assert_eq!(cl.read(&cl.buffer(&[1, 2, 3])), [1, 2, 3]);
        });
    }
}

#[test]
fn the_gl_context_outlives_the_compute_shaders_that_copied_in_it() {
    for system in [System::Glx, System::Egl] {
        // The C library then overwrites what is freed, so that GL cannot go on using Clutch's context unnoticed.
        let output = process(system).env("CLUTCH_GL_COPY", "compute").env("MALLOC_PERTURB_", "165").run(|| {
            let gl = Gl::new(system, Profile::Core);
            for _ in 0..2 {
                let (cl, texture) = (gl.share(), Texture::plain(&gl, RGBA8, [8, 8], &[1; 256]));
                let mut image = texture.share(&cl, CL_MEM_READ_WRITE);
                // So that the two contexts end on different shaders.
                round_trip(&gl, &cl, glow::TEXTURE_1D_ARRAY, RGBA8, false);
                acquired(&cl, &[image.get()], || fill_image(&cl, &mut image, [2; 4]));
                cl.queue.finish().unwrap();
                assert_eq!(texture.read(&gl), [2; 256]);
            }
            gl.destroy_context();
        });
        assert!(output.stderr.contains("copy compute"));
    }
}

#[test]
fn no_compute_shader_outlives_the_opencl_context() {
    let output = process(System::Egl).env("MALLOC_PERTURB_", "165").run(|| {
        let gl = Gl::new(System::Egl, Profile::Core);
        let programs =
            || (1..64).filter_map(NonZero::new).filter(|&name| unsafe { gl.is_program(glow::NativeProgram(name)) });
        for _ in 0..2 {
            let cl = gl.share();
            round_trip(&gl, &cl, glow::TEXTURE_1D_ARRAY, RGBA8, false);
            assert_ne!(programs().count(), 0);
            drop(cl);
            eventually(|| programs().count() == 0);
        }
        gl.destroy_context();
    });
    assert!(output.stderr.contains("copy compute"));
}

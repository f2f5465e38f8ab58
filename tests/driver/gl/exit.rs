//! Programs that exit with their shared objects alive.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::harness::eventually;

/// What a program has shared.
struct Scene {
    gl: Gl,
    cl: Cl,
    image: Image,
    buffer: Buffer<u8>,
}

impl Scene {
    fn frame(&mut self, shade: u8) {
        acquired(&self.cl, &[self.image.get(), self.buffer.get()], || {
            fill_image(&self.cl, &mut self.image, [shade; 4]);
            unsafe { self.cl.queue.enqueue_fill_buffer(&mut self.buffer, &[shade], 0, 256, &[]) }.unwrap();
        });
    }
}

/// Under both window systems, draws a frame, runs `last_steps` and exits with nothing released.
#[track_caller]
fn exits_after(last_steps: impl Fn(&mut Scene)) {
    for system in [System::Egl, System::Glx] {
        let output = process(system).run(|| {
            let gl = Gl::new(system, Profile::Core);
            let (cl, texture) = (gl.share(), Texture::plain(&gl, RGBA8, [8, 8], &[1; 256]));
            let name = new_buffer(&gl, &[1; 256]);
            let (image, buffer) = (texture.share(&cl, CL_MEM_READ_WRITE), try_share_buffer(&cl, name.0.get()).unwrap());
            let mut scene = Scene { gl, cl, image, buffer };
            scene.frame(2);
            assert_eq!([texture.read(&scene.gl), read_buffer(&scene.gl, name, 256)], [[2; 256]; 2]);
            last_steps(&mut scene);
            std::process::exit(0);
        });
        assert!(!output.stderr.contains("has not ended"), "{output}");
    }
}

#[test]
fn with_the_context_current() {
    exits_after(|_| ());
}

#[test]
fn with_no_context_current() {
    exits_after(|scene| scene.gl.unbind());
}

#[test]
fn with_the_display_closed() {
    exits_after(|scene| {
        scene.gl.destroy_context();
        scene.gl.close_display();
    });
}

#[test]
fn in_the_middle_of_a_frame() {
    exits_after(|scene| {
        scene.frame(3);
        assert_eq!(enqueue(ACQUIRE, &scene.cl, &[scene.image.get()], &[], ptr::null_mut()), 0);
        fill_image(&scene.cl, &mut scene.image, [4; 4]);
    });
}

#[test]
fn from_another_thread_while_frames_go_on() {
    static FRAMES: AtomicU32 = AtomicU32::new(0);
    exits_after(|scene| {
        thread::spawn(|| {
            eventually(|| FRAMES.load(SeqCst) > 5);
            std::process::exit(0);
        });
        loop {
            scene.frame(FRAMES.fetch_add(1, SeqCst) as u8);
        }
    });
}

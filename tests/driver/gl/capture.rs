//! Captures and timelines of programs that share with GL.

use opencl3::memory::ClMem;

use super::texture::*;
use super::*;
use crate::capture::{assert_repeats, capturing, timeline};

/// In each frame GL changes a texture and a buffer, and a kernel changes the buffer and a total of OpenCL's own.
fn five_frames() {
    let gl = Gl::new(System::Egl, Profile::Core);
    let cl = gl.share();
    let (texture, vertices) = (Texture::plain(&gl, RGBA8, [4, 4], &pattern(1, 64)), new_buffer(&gl, &pattern(2, 16)));
    let (image, buffer) = (texture.share(&cl, CL_MEM_READ_WRITE), try_share_buffer(&cl, vertices.0.get()).unwrap());
    let source = "kernel void k(read_only image2d_t a, global uchar *b, global uchar *total) {
        int i = get_global_id(0);
        b[i] += total[i] += (uchar)(255 * read_imagef(a, (int2)(i % 4, i / 4)).x);
    }";
    let (kernel, total) = (cl.kernel(source, ""), cl.zeros::<u8>(16));
    for frame in 1..=5 {
        texture.write(&gl, &pattern(frame, 64));
        unsafe { gl.buffer_sub_data_u8_slice(glow::ARRAY_BUFFER, frame as i32, &[7]) };
        acquired(&cl, &[image.get(), buffer.get()], || {
            cl.run(&kernel, &[16], &[&image, &buffer, &total]);
            // This ends no frame, since the program shares.
            cl.queue.finish().unwrap();
        });
    }
    cl.queue.finish().unwrap();
}

#[test]
fn shared_frames_are_repeated_without_gl() {
    capturing(Process::new(), "2..4").run(five_frames);
    assert_repeats(2..=4, 6);
}

#[test]
fn the_timeline_has_each_copy_with_its_route() {
    timeline::tracing(Process::new().env("CLUTCH_GL_ROUTE", "host")).run(five_frames);
    for start in ["copy from GL: ", "copy to GL: "] {
        let copies = timeline::events_whose_name(|name| name.starts_with(start));
        assert!(copies.len() == 5 && copies[0]["name"].to_string().contains("host"), "{start}{copies:?}");
    }
}

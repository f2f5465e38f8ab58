//! Frames in which GL and OpenCL work on the same objects. Only acquire and release order the two.

use anyhow::{Context, Result, ensure};
use gl_sharing::{Cl, Gl, RenderTarget};
use glow::HasContext;
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, ClMem};

use super::{CROSS, Job, MIB, check_all, check_sample, neighbour, random};
use crate::meter::{Meter, Refused};

pub const JOBS: &[Job] = &[
    Job::new("frame-glx-64", "Shared frame, GLX, 64 x 64", [64; 2], |m, side| texture(m, Gl::hidden_glx, [side; 2])),
    Job::new("frame-glx-1080p", "Shared frame, GLX, {}p", [1080, 270], |m, y| texture(m, Gl::hidden_glx, wide(y))),
    Job::new("frame-glx-4k", "Shared frame, GLX, {}p", [2160, 540], |m, y| texture(m, Gl::hidden_glx, wide(y))),
    Job::new("frame-egl-64", "Shared frame, EGL, 64 x 64", [64; 2], |m, side| texture(m, Gl::headless_egl, [side; 2])),
    Job::new("frame-egl-1080p", "Shared frame, EGL, {}p", [1080, 270], |m, y| texture(m, Gl::headless_egl, wide(y))),
    Job::new("frame-egl-4k", "Shared frame, EGL, {}p", [2160, 540], |m, y| texture(m, Gl::headless_egl, wide(y))),
    Job::new("frame-glx-vertices", "Frame that updates a {} MiB vertex buffer, GLX", [64, 4], vertices),
];

pub const SOURCE: &str = include_str!("../../kernels/frames.cl");

pub fn wide(height: usize) -> [usize; 2] {
    [height * 16 / 9, height]
}

fn open(make_gl: fn() -> Result<Gl>) -> Result<(Gl, Cl)> {
    let gl = make_gl().context(Refused)?;
    let cl = Cl::sharing(&gl).context(Refused)?;
    // A driver that does not list the extension may make the context, and then share nothing.
    if !vk_sharing::opencl::has_extension(&cl.device, "cl_khr_gl_sharing") {
        cl.share_texture(&RenderTarget::new(&gl, [1; 2])?, CL_MEM_READ_ONLY).context(Refused)?;
    }
    Ok((gl, cl))
}

/// GL clears a texture, a kernel filters it into a second one, and `glFinish` waits for it all.
fn texture(meter: &Meter, make_gl: fn() -> Result<Gl>, size: [usize; 2]) -> Result<()> {
    let (gl, cl) = open(make_gl)?;
    let new_target = || RenderTarget::new(&gl, size.map(|side| side as u32));
    let (source, target) = (new_target()?, new_target()?);
    // SAFETY: the context is current.
    let gl_finish = || unsafe { gl.finish() };
    gl_finish();
    let (input, output) = (cl.share_texture(&source, CL_MEM_READ_ONLY)?, cl.share_texture(&target, CL_MEM_WRITE_ONLY)?);
    let [kernel] = cl.kernels(SOURCE, ["soften_and_invert"])?;
    let filter =
        || cl.with_gl_objects(&[input.get(), output.get()], || cl.run(&kernel, size, None, &[&input, &output]));

    // Each frame has a colour of its own, so that a result from the frame before would show.
    let mut red = 0u8;
    source.bind(&gl);
    meter.time(|| {
        red = red.wrapping_add(37);
        // SAFETY: the context is current.
        unsafe {
            gl.clear_color(f32::from(red) / 255.0, 0.2, 0.6, 0.0);
            gl.clear(glow::COLOR_BUFFER_BIT);
        }
        filter()?;
        gl_finish();
        Ok(())
    })?;
    check_all(&target.read(&gl), std::iter::repeat([255 - red, 204, 102, 255]))?;

    // A flat colour cannot show texels in the wrong place.
    let noise = random(size[0] * size[1], |generator| generator.u32(..).to_le_bytes());
    let ([width, height], data) =
        (size.map(|side| side as i32), glow::PixelUnpackData::Slice(Some(noise.as_flattened())));
    // SAFETY: the context is current, and the data covers the texture.
    unsafe {
        gl.bind_texture(glow::TEXTURE_2D, Some(source.texture));
        gl.tex_sub_image_2d(glow::TEXTURE_2D, 0, 0, 0, width, height, glow::RGBA, glow::UNSIGNED_BYTE, data);
    }
    filter()?;
    check_softened(target.read(&gl).as_flattened(), &noise, size)
}

/// Checks what `soften_and_invert` has made of `noise`.
pub fn check_softened(result: &[u8], noise: &[[u8; 4]], size: [usize; 2]) -> Result<()> {
    let levels: Vec<f32> = result.iter().map(|&byte| f32::from(byte) / 255.0).collect();
    check_sample(&levels, 1.0 / 255.0, |index| {
        let around = CROSS.map(|offset| f64::from(noise[neighbour(index / 4, offset, size)][index % 4]));
        1.0 - around.iter().sum::<f64>() / 4.0 / 255.0
    })
}

/// A kernel moves every vertex of a GL buffer, and `glFinish` waits for it.
fn vertices(meter: &Meter, mebibytes: usize) -> Result<()> {
    let (gl, cl) = open(Gl::hidden_glx)?;
    let count = mebibytes * MIB / size_of::<f32>();
    let start = |index: usize| (index % 4093) as f32;
    let mut bytes: Vec<u8> = (0..count).flat_map(|index| start(index).to_ne_bytes()).collect();
    // SAFETY: the context is current.
    let buffer = unsafe {
        let buffer = gl.create_buffer().map_err(anyhow::Error::msg)?;
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
        gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &bytes, glow::DYNAMIC_DRAW);
        gl.finish();
        ensure!(gl.get_error() == glow::NO_ERROR, "GL cannot make the buffer");
        buffer
    };
    let shared: Buffer<f32> = cl.share_buffer(buffer, CL_MEM_READ_WRITE)?;
    let [kernel] = cl.kernels(SOURCE, ["advance"])?;

    let mut frames = 0.0;
    meter.time(|| {
        frames += 1.0;
        cl.with_gl_objects(&[shared.get()], || cl.run(&kernel, [count / 4], None, &[&shared]))?;
        // SAFETY: the context is current.
        unsafe { gl.finish() };
        Ok(())
    })?;
    // SAFETY: the context is current, and `bytes` is as long as the buffer.
    unsafe { gl.get_buffer_sub_data(glow::ARRAY_BUFFER, 0, &mut bytes) };
    let moved: Vec<f32> = bytes.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word)).collect();
    check_all(&moved, (0..count).map(|index| start(index) + frames))
}

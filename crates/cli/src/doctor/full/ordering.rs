//! Two APIs take turns on large objects with no wait on the host. Each turn builds on the last, so one that starts early
//! shows in the final values.

use anyhow::{Result, ensure};
use gl_sharing::{Cl, RenderTarget};
use glow::HasContext;
use opencl3::memory::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem};
use vk_sharing::{Gpu, Ordering, Recipe, Shape, Shared, Turns, vk};

const SOURCE: &str = "
    kernel void frame(global const uint *from, global uint *to, read_only image2d_t in, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        size_t index = at.y * get_global_size(0) + at.x;
        to[index] = from[index] + 1;
        write_imagef(out, at, read_imagef(in, at) + 1.0f / 255);
    }

    kernel void turn(global uint *halves) { halves[get_global_id(0)] = halves[get_global_id(0) + get_global_size(0)] + 1; }";

/// As many as a byte can count.
const TURNS: u8 = 250;

fn side() -> Result<usize> {
    Ok(if super::is_software()? { 64 } else { 2048 })
}

/// A kernel adds one to a buffer and to a texture, and GL copies the results to where the next frame reads them.
pub fn gl_ordering() -> Result<String> {
    let (gl, cl) = super::sharing()?;
    let (side, [frame]) = (side()?, cl.kernels(SOURCE, ["frame"])?);
    let [input, output] = [RenderTarget::new(&gl, [side as u32; 2])?, RenderTarget::new(&gl, [side as u32; 2])?];
    let mut bytes = vec![0; side * side * 4];
    // SAFETY: the context is current, and both buffers have the size of `bytes`.
    unsafe {
        let new_buffer = |target, flags| {
            let buffer = gl.create_buffer().map_err(anyhow::Error::msg)?;
            gl.bind_buffer(target, Some(buffer));
            gl.buffer_data_u8_slice(target, &bytes, glow::DYNAMIC_COPY);
            cl.share_buffer::<u32>(buffer, flags)
        };
        let (source, destination) = (glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER);
        let (from, to) = (new_buffer(destination, CL_MEM_READ_ONLY)?, new_buffer(source, CL_MEM_WRITE_ONLY)?);
        input.bind(&gl);
        gl.clear(glow::COLOR_BUFFER_BIT);
        let (read, written) =
            (cl.share_texture(&input, CL_MEM_READ_ONLY)?, cl.share_texture(&output, CL_MEM_WRITE_ONLY)?);
        for _ in 0..TURNS {
            let objects = [from.get(), to.get(), read.get(), written.get()];
            cl.with_gl_objects(&objects, || cl.run(&frame, [side; 2], None, &[&from, &to, &read, &written]))?;
            gl.copy_buffer_sub_data(source, destination, 0, 0, bytes.len() as i32);
            output.copy_to(&gl, Some(&input));
        }
        gl.get_buffer_sub_data(destination, 0, &mut bytes);
    }
    ensure!(bytes == u32::from(TURNS).to_ne_bytes().repeat(side * side), "a frame has seen a stale buffer");
    ensure!(input.read(&gl) == [[TURNS; 4]].repeat(side * side), "a frame has seen a stale texture");
    Ok(format!("{TURNS} frames with no glFinish or clFinish"))
}

/// A kernel makes the first half of an imported buffer from the second, and Vulkan copies that back.
pub fn vulkan_ordering() -> Result<String> {
    let cl = Cl::first()?;
    let (words, [turn], gpu) = (side()?.pow(2), cl.kernels(SOURCE, ["turn"])?, Gpu::matching(&cl.device)?);
    let half = words as u64 * 4;
    let shared = Shared::new(&gpu, Recipe::new(Shape::Buffer { bytes: 2 * half }))?;
    shared.write(&vec![0; 2 * half as usize])?;
    let (halves, ordering) = (shared.as_opencl_buffer::<u32>(&cl.context)?, Ordering::best_for(&cl.device));
    let mut turns = Turns::new(&gpu, &cl.context, ordering)?;
    for _ in 0..TURNS {
        turns.opencl(&cl.queue, &[halves.get()], || cl.run(&turn, [words], None, &[&halves]))?;
        turns.vulkan(&[&shared], Default::default(), |commands| {
            let copy = vk::BufferCopy::default().dst_offset(half).size(half);
            // SAFETY: the command buffer is recording, and the two halves lie in the buffer.
            unsafe { gpu.device.cmd_copy_buffer(commands, shared.buffer, shared.buffer, &[copy]) };
        })?;
    }
    gpu.finish()?;
    ensure!(shared.read()? == u32::from(TURNS).to_ne_bytes().repeat(2 * words), "a turn has seen a stale buffer");
    let by = match ordering {
        Ordering::Timeline | Ordering::BinarySemaphores => "shared semaphores",
        Ordering::SyncFiles => "sync files",
        Ordering::HostWaits => "the host's waits",
    };
    Ok(format!("{TURNS} turns on an imported buffer, ordered by {by}"))
}

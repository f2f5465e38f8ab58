//! Frames in which Vulkan and OpenCL work on the same images, and the cost of handing memory over.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use gl_sharing::Cl;
use opencl3::memory::ClMem;
use vk_sharing::{Extensions, Gpu, Lending, Ordering, Recipe, Shape, Shared, Turns, lent, opencl, vk};

use super::frames::{SOURCE, check_softened, wide};
use super::{Job, MIB, check_all, random};
use crate::meter::{Meter, Refused};

pub const JOBS: &[Job] = &[
    Job::new("frame-vulkan-64", "Shared frame, Vulkan, 64 x 64", [64; 2], |meter, side| {
        frame(meter, open()?, [side; 2])
    }),
    Job::new("frame-vulkan-1080p", "Shared frame, Vulkan, {}p", [1080, 270], |meter, y| frame(meter, open()?, wide(y))),
    Job::new("frame-vulkan-4k", "Shared frame, Vulkan, {}p", [2160, 540], |meter, y| frame(meter, open()?, wide(y))),
    Job::new("frame-lent-64", "Shared frame, one Vulkan device, 64 x 64", [64; 2], |meter, side| {
        lent_frame(meter, [side; 2])
    }),
    Job::new("frame-lent-1080p", "Shared frame, one Vulkan device, {}p", [1080, 270], |meter, y| {
        lent_frame(meter, wide(y))
    }),
    Job::new("frame-lent-4k", "Shared frame, one Vulkan device, {}p", [2160, 540], |meter, y| {
        lent_frame(meter, wide(y))
    }),
    Job::new("acquire-small", "Acquire and release {} MiB of Vulkan's memory", [1; 2], acquire_and_release),
    Job::new("acquire-large", "Acquire and release {} MiB of Vulkan's memory", [1024, 64], acquire_and_release),
];

fn open() -> Result<(Cl, Rc<Gpu>)> {
    let cl = Cl::first()?;
    if !opencl::has_extension(&cl.device, "cl_khr_external_memory_opaque_fd") {
        return Err(anyhow!("no cl_khr_external_memory_opaque_fd").context(Refused));
    }
    let gpu = Gpu::matching(&cl.device).context(Refused)?;
    Ok((cl, gpu))
}

/// The frame on the program's own device, where the driver can run there.
fn lent_frame(meter: &Meter, size: [usize; 2]) -> Result<()> {
    let device = Cl::first_device()?;
    if !opencl::has_extension(&device, lent::EXTENSION) {
        meter.note("ran on exported images, for lack of cl_clutch_vulkan_device");
        return frame(meter, open()?, size);
    }
    let gpu = Gpu::open(&device, Lending::ComputeQueue, &[], &[])?;
    frame(meter, (Cl::new(gpu.opencl_context()?)?, gpu.clone()), size)
}

/// A kernel filters one image into another. Vulkan takes both back and clears the first, and the host polls for that.
fn frame(meter: &Meter, (cl, gpu): (Cl, Rc<Gpu>), size: [usize; 2]) -> Result<()> {
    let shape = Shape::Image { size: [size[0] as u32, size[1] as u32, 1], tiling: vk::ImageTiling::OPTIMAL };
    let (source, target) = (Shared::new(&gpu, Recipe::new(shape))?, Shared::new(&gpu, Recipe::new(shape))?);
    let (input, output) = (source.as_opencl_image(&cl.context)?, target.as_opencl_image(&cl.context)?);
    let [kernel] = cl.kernels(SOURCE, ["soften_and_invert"])?;
    let ordering = if gpu.is_lent() { Ordering::Timeline } else { Ordering::best_for(&cl.device) };
    let mut turns = Turns::new(&gpu, &cl.context, ordering)?;
    let mut frame = |next_red: u8| {
        turns.opencl(&cl.queue, &[input.get(), output.get()], || cl.run(&kernel, size, None, &[&input, &output]))?;
        let colour = vk::ClearColorValue { float32: [f32::from(next_red) / 255.0, 0.2, 0.6, 0.0] };
        let (layout, whole) = (vk::ImageLayout::GENERAL, [Gpu::WHOLE_IMAGE]);
        // SAFETY: the command buffer is recording, and the image is acquired in this layout.
        let clear =
            |commands| unsafe { gpu.device.cmd_clear_color_image(commands, source.image, layout, &colour, &whole) };
        turns.vulkan(&[&source, &target], Default::default(), clear)?;
        gpu.wait_for_last()
    };

    // Each frame has a colour of its own, so that a result from the frame before would show.
    let mut red = 0u8;
    frame(red)?;
    meter.time(|| {
        red = red.wrapping_add(37);
        frame(red)
    })?;
    check_all(target.read()?.as_chunks().0, std::iter::repeat([255 - red.wrapping_sub(37), 204, 102, 255]))?;

    // A flat colour cannot show texels in the wrong place.
    let noise = random(size[0] * size[1], |generator| generator.u32(..).to_le_bytes());
    source.write(noise.as_flattened())?;
    frame(0)?;
    check_softened(&target.read()?, &noise, size)
}

/// A tiny kernel between an acquire and a release, then `clFinish`. Only a copy would make the size matter.
fn acquire_and_release(meter: &Meter, mebibytes: usize) -> Result<()> {
    let (cl, gpu) = open()?;
    let shared = Shared::new(&gpu, Recipe::new(Shape::Buffer { bytes: (mebibytes * MIB) as u64 }))?;
    shared.write(&vec![0; mebibytes * MIB])?;
    let (buffer, extensions) = (shared.as_opencl_buffer::<u32>(&cl.context)?, Extensions::of(&cl.device)?);
    let [kernel] = cl.kernels("kernel void count(global uint *n) { n[0] += 1; }", ["count"])?;

    let mut steps = 0u32;
    meter.time(|| {
        steps += 1;
        extensions.with_acquired(&cl.queue, &[buffer.get()], || cl.run(&kernel, [1], None, &[&buffer]))??;
        cl.finish()
    })?;
    check_all(&shared.read()?[..8], steps.to_ne_bytes().into_iter().chain([0; 4]))
}

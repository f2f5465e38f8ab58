//! A linear image within a dma-buf, as a plane of a video frame is.

use anyhow::{Context, Result, ensure};
use gl_sharing::Cl;
use opencl3::memory::ClMem;
use vk_sharing::opencl::{self, DRM_MODIFIER, DRM_PLANE_OFFSET, DRM_PLANE_PITCH, has_extension};
use vk_sharing::{Extensions, Gpu, Recipe, Shape, Shared, vk};

use super::NOT_TRIED;

const SOURCE: &str = "
    kernel void stamp(write_only image2d_t image) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(image, at, convert_float2(at).xyxy / 255);
    }";

const SIZE: [usize; 2] = [200, 60];
const OFFSET: usize = 4096;
const PITCH: usize = 1024;

pub fn dma_buf() -> Result<String> {
    let cl = Cl::first()?;
    if !has_extension(&cl.device, "cl_khr_external_memory_dma_buf") {
        return Ok(format!("{NOT_TRIED}, as the Vulkan driver imports none"));
    }
    let mut expected = vec![7; OFFSET + PITCH * 64];
    let plain = Recipe::new(Shape::Buffer { bytes: expected.len() as u64 });
    let recipe = Recipe { handle_type: vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT, ..plain };
    let shared = Shared::new(&Gpu::matching(&cl.device)?, recipe).and_then(|shared| shared.export().map(|_| shared));
    let Ok(shared) = shared else { return Ok(format!("{NOT_TRIED}, as the Vulkan driver exports none")) };
    shared.write(&expected)?;

    let described =
        Shape::Image { size: [SIZE[0] as u32, SIZE[1] as u32, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
    let layout = [DRM_MODIFIER, 0, DRM_PLANE_OFFSET, OFFSET as u64, DRM_PLANE_PITCH, PITCH as u64];
    let image = shared.lend(&layout, |properties| opencl::image(&cl.context, properties, 0, &described));
    let (image, [stamp]) = (image.context("OpenCL cannot import the image")?, cl.kernels(SOURCE, ["stamp"])?);
    Extensions::of(&cl.device)?
        .with_acquired(&cl.queue, &[image.get()], || cl.run(&stamp, SIZE, None, &[&image]))??;
    cl.finish()?;

    for (y, row) in (0..SIZE[1] as u8).zip(expected[OFFSET..].chunks_mut(PITCH)) {
        (0..SIZE[0] as u8).zip(row.as_chunks_mut().0).for_each(|(x, texel)| *texel = [x, y, x, y]);
    }
    ensure!(shared.read()? == expected, "the kernel's texels lie elsewhere in the dma-buf than its layout says");
    Ok("an image with an offset and a pitch, written by a kernel".into())
}

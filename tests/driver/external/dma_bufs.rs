//! dma-bufs, which no tested device has. These tests have never run.

use std::os::fd::AsRawFd;

use super::*;

const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;

fn offering() -> Process {
    Process::new().env("CLUTCH_UNPROVEN", "dma-buf")
}

#[test]
#[ignore = "needs a Vulkan device with dma-bufs"]
fn a_dma_buf_is_a_buffer_with_or_without_acquiring() {
    with_vulkan(offering(), |cl, gpu| {
        let data = noise(8192);
        let shared = vulkan_buffer(gpu, &data, |recipe| recipe.handle_type = DMA_BUF);
        stir(cl, &shared.lend(&[], |properties| buffer(&cl.context, properties, 0, data.len())).unwrap());

        let fd = shared.export().unwrap();
        let (properties, mut number) = ([CL_IMPORT_TYPE_ARM as u64, CL_IMPORT_TYPE_DMA_BUF_ARM as u64], fd.as_raw_fd());
        let borrowed = unsafe { extensions(cl).import_arm(&cl.context, 0, &properties, (&mut number, usize::MAX)) };
        cl.run(&cl.kernel(STIR, ""), &[data.len()], &[&borrowed.unwrap()]).wait().unwrap();
        assert!(is_open(number) && shared.read().unwrap() == stirred(&stirred(&data)));
    });
}

#[test]
#[ignore = "needs a Vulkan device with dma-bufs"]
fn a_dma_buf_is_an_image_with_its_drm_layout() {
    with_vulkan(offering(), |cl, gpu| {
        let (offset, pitch, mut expected) = (4096, 256, noise(8192));
        let shared = vulkan_buffer(gpu, &expected, |recipe| recipe.handle_type = DMA_BUF);
        let described = Shape::Image { size: [10, 16, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
        let import = |fourcc: &[u8; 4]| {
            let fourcc = u32::from_le_bytes(*fourcc).into();
            let layout = [DRM_FOURCC, fourcc, DRM_MODIFIER, 0, DRM_PLANE_OFFSET, offset, DRM_PLANE_PITCH, pitch];
            shared.lend(&layout, |properties| image(&cl.context, properties, 0, &described))
        };
        assert!(import(b"AR24").is_err());
        let imported = import(b"XB24").unwrap();
        let source =
            "kernel void k(write_only image2d_t a) { write_imagef(a, (int2)(get_global_id(0), get_global_id(1)), 1); }";
        acquired(cl, &[imported.get()], || cl.run(&cl.kernel(source, ""), &[10, 16], &[&imported]));
        expected[offset as usize..].chunks_mut(pitch as usize).for_each(|row| row[..40].fill(255));
        assert!(shared.read().unwrap() == expected);
    });
}

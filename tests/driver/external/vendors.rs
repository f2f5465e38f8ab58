//! dma-bufs and sync files on Mesa's drivers for AMD and Intel, on a stand-in for the kernel.

use super::*;
use crate::harness::shim::*;

#[test]
#[ignore = "needs scripts/test-vendors"]
fn dma_bufs_are_imported_and_each_release_leaves_a_fence() {
    for chip in CHIPS {
        let log = with_vulkan(chip.process("").env("CLUTCH_LOG", "info"), |cl, gpu| {
            let shared = vulkan_buffer(gpu, &[0; 1 << 16], |recipe| recipe.handle_type = DMA_BUF);
            stir(cl, &shared.lend(&[], |properties| buffer(&cl.context, properties, 0, 1 << 16)).unwrap());
            let described = Shape::Image { size: [60, 16, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
            let layout = [DRM_MODIFIER, 0, DRM_PLANE_PITCH, 256];
            let imported = shared.lend(&layout, |properties| image(&cl.context, properties, 0, &described)).unwrap();
            let kernel = cl.kernel("kernel void k(write_only image2d_t a) { write_imagef(a, (int2)1, 1); }", "");
            acquired(cl, &[imported.get()], || cl.run(&kernel, &[1], &[&imported]));
        });
        assert_eq!(log.matches("shim: a dma-buf gets the fence of a job").count(), 2, "{chip:?}: {log}");
        // Chips with no modifiers import rows as a buffer.
        assert_eq!(log.contains("work on a copy"), matches!(chip, PITCAIRN | POLARIS), "{chip:?}: {log}");
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn sync_files_pass_between_vulkan_and_opencl() {
    for chip in [POLARIS, NAVI_31, TIGER_LAKE] {
        with_vulkan(chip.process(""), |cl, gpu| {
            let mut turns = Turns::new(gpu, &cl.context, Ordering::SyncFiles).unwrap();
            for _ in 0..3 {
                turns.vulkan(&[], Default::default(), |_| {}).unwrap();
                turns.opencl(&cl.queue, &[], || Ok(())).unwrap();
            }
            cl.queue.finish().unwrap();
        });
    }
}

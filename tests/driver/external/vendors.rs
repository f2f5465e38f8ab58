//! dma-bufs and sync files on Mesa's drivers for AMD and Intel, on a stand-in for the kernel.

use super::*;
use crate::harness::shim::*;
use crate::harness::va::{self, Format};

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

#[test]
#[ignore = "needs scripts/test-vendors"]
fn radeonsis_video_surfaces_are_imported_with_the_layout_that_it_reports() {
    for chip in [POLARIS, RENOIR, NAVI_21, NAVI_31] {
        let output = chip.process("").env("CLUTCH_LOG", "info").env("RADV_DEBUG", "img").run(|| {
            let display = va::Display::open();
            let cl = display.cl(&[]);
            let kernel = cl.kernel(
                "kernel void k(read_write image2d_t a) { write_imagef(a, 1, read_imagef(a, 0)); }",
                "-cl-std=CL3.0",
            );
            for (format, size) in
                [(Format::Nv12, [1920, 1080]), (Format::Nv12, [350, 288]), (Format::P010, [3840, 2160])]
            {
                let surface = display.surface(format, size);
                for (index, [modifier, offset, pitch]) in (0..).zip(display.layouts(&surface)) {
                    let texel_bytes = (format.sample_bytes() << index) as u64;
                    eprintln!("reported: offset={offset} pitch={} modifier {modifier:#x}", pitch / texel_bytes);
                    let plane = [surface.share(&cl, 0, index).unwrap()];
                    assert_eq!([plane[0].width().unwrap(), plane[0].height().unwrap()], size.map(|side| side >> index));
                    assert_eq!(plane[0].row_pitch().unwrap() as u64, pitch);
                    va::acquire(&cl.queue, &plane, &[]).unwrap();
                    cl.run(&kernel, &[1], &[&plane[0]]);
                    va::release(&cl.queue, &plane, &[]).unwrap();
                }
            }
        });
        assert_eq!(output.stderr.contains("work on a copy"), chip == POLARIS, "{chip:?}: {output}");
        // RADV prints the layout of each image that it makes. Its swizzle mode 0 is linear.
        let planes: Vec<_> = output.stderr.split("reported: ").skip(1).collect();
        assert_eq!(planes.len(), 6);
        for plane in planes.into_iter().filter(|_| chip != POLARIS) {
            let (reported, made) = plane.split_once(" modifier 0x0\n").unwrap();
            let made: Vec<_> = made.split([' ', ',', '\n']).collect();
            assert!(reported.split(' ').chain(["swmode=0"]).all(|word| made.contains(&word)), "{chip:?}: {plane}");
        }
    }
}

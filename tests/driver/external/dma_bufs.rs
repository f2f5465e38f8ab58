//! dma-bufs from the kernel's heap, and their implicit fences.

use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use super::*;
use crate::harness::dma_buf::DmaBuf;
use crate::harness::with_cl;

fn import(cl: &Cl, dma_buf: &DmaBuf, len: usize) -> Buffer<u8> {
    buffer(&cl.context, &[MEMORY_DMA_BUF, dma_buf.lend()], 0, len).unwrap()
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn a_dma_buf_is_a_buffer_with_or_without_acquiring() {
    with_vulkan(Process::new(), |cl, gpu| {
        let (data, kernel) = (noise(8192), cl.kernel(STIR, ""));
        let stir = |buffer: &Buffer<u8>| cl.run(&kernel, &[data.len()], &[buffer]);
        let dma_buf = DmaBuf::new(&data);
        let imported = import(cl, &dma_buf, data.len());
        acquired(cl, &[imported.get()], || stir(&imported));

        let (properties, mut fd) =
            ([CL_IMPORT_TYPE_ARM as u64, CL_IMPORT_TYPE_DMA_BUF_ARM as u64], dma_buf.fd.as_raw_fd());
        let borrowed =
            unsafe { extensions(cl).import_arm(&cl.context, 0, &properties, (&mut fd, usize::MAX)) }.unwrap();
        cl.run(&kernel, &[data.len()], &[&borrowed]).wait().unwrap();
        assert!(is_open(fd) && dma_buf.read() == stirred(&stirred(&data)));

        let shared = vulkan_buffer(gpu, &data, |recipe| recipe.handle_type = DMA_BUF);
        let imported = shared.lend(&[], |properties| buffer(&cl.context, properties, 0, data.len())).unwrap();
        acquired(cl, &[imported.get()], || stir(&imported));
        assert!(shared.read().unwrap() == stirred(&data));

        let (before, too_small) = (open_descriptors(), dma_buf.fd.as_raw_fd());
        assert_eq!(code(buffer::<u8>(&cl.context, &[MEMORY_DMA_BUF, too_small as u64], 0, 9000)), CL_INVALID_VALUE);
        drop(import(cl, &dma_buf, 100));
        eventually(|| open_descriptors() == before);
    });
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn a_dma_buf_is_an_image_with_its_drm_layout() {
    with_cl(|cl| {
        let source = "kernel void k(read_write image2d_t a) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(a, at, 1 - read_imagef(a, at));
        }";
        let kernel = cl.kernel(source, "-cl-std=CL3.0");
        for (offset, pitch, height) in [(0, 40, 16), (4096, 256, 16), (100, 44, 15), (0, 64, 3)] {
            let mut expected = noise(8192);
            let dma_buf = DmaBuf::new(&expected);
            let described = Shape::Image { size: [10, height, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
            let import = |fourcc: &[u8; 4]| {
                let handle = [MEMORY_DMA_BUF, dma_buf.lend(), DRM_FOURCC, u32::from_le_bytes(*fourcc).into()];
                let layout = [DRM_MODIFIER, 0, DRM_PLANE_OFFSET, offset, DRM_PLANE_PITCH, pitch];
                image(&cl.context, &[&handle[..], &layout].concat(), 0, &described)
            };
            assert_eq!(code(import(b"AR24")), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
            let imported = import(b"XB24").unwrap();
            acquired(cl, &[imported.get()], || cl.run(&kernel, &[10, height as usize], &[&imported]));
            let rows = expected[offset as usize..].chunks_mut(pitch as usize).take(height as usize);
            rows.flat_map(|row| &mut row[..40]).for_each(|byte| *byte = !*byte);
            assert!(dma_buf.read() == expected, "offset {offset}, pitch {pitch}");
        }
    });
}

/// With no sync files, the host does the waiting.
#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn an_acquire_follows_other_drivers_jobs_and_theirs_follow_a_release() {
    for disabled in ["", "sync-files"] {
        let log = Process::new().env("CLUTCH_DISABLE", disabled).env("CLUTCH_LOG", "debug").with_cl(|cl| {
            let (data, dma_buf) = (noise(1 << 20), DmaBuf::new(&[0; 1 << 20]));
            let (mut imported, mut seen) = (import(cl, &dma_buf, data.len()), cl.zeros::<u8>(data.len()));
            for writes in [true, false] {
                let job = dma_buf.start_job(writes);
                let end_job = || {
                    thread::sleep(Duration::from_millis(1000));
                    match writes {
                        true => dma_buf.write(&data),
                        false => assert!(dma_buf.read() == data),
                    }
                    job.end();
                };
                thread::scope(|scope| {
                    scope.spawn(end_job);
                    let frame = extensions(cl).with_acquired(&cl.queue, &[imported.get()], || unsafe {
                        cl.queue.enqueue_copy_buffer(&imported, &mut seen, 0, 0, data.len(), &[]).unwrap();
                        for value in 0..=50 {
                            cl.queue.enqueue_fill_buffer(&mut imported, &[value], 0, data.len(), &[]).unwrap();
                        }
                    });
                    frame.unwrap();
                    assert!(dma_buf.read() == [50; 1 << 20]);
                });
                assert!(cl.read(&seen) == data);
                dma_buf.write(&data);
            }
        });
        assert_eq!(log.stderr.contains("the host waits"), !disabled.is_empty(), "{log}");
    }
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn commands_wait_for_the_kernels_sync_file() {
    with_cl(|cl| {
        let (dma_buf, mut value) = (DmaBuf::new(&[0; 4096]), cl.zeros(1));
        let job = dma_buf.start_job(true);
        let semaphore =
            extensions(cl).semaphore(&cl.context, &[SEMAPHORE_SYNC_FD, dma_buf.sync_file() as u64]).unwrap();
        assert_eq!(semaphore.payload().unwrap(), 0);
        semaphore.wait(&cl.queue, &[]).unwrap();
        let behind = fill(&cl.queue, &mut value, 7, &[]);
        cl.queue.flush().unwrap();
        thread::sleep(Duration::from_millis(1000));
        assert!(status(&behind) > CL_COMPLETE);
        job.end();
        assert_eq!(cl.read(&value), [7]);
    });
}

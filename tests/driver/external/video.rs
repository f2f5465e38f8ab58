//! VA-API's surfaces, on the driver of `tests/shim/va_driver.c`. Each of these tests starts a process in an emulated
//! machine, so there are few.

use std::{fs, ptr, slice};

use clutch_test_support::{Running, TIME_LIMIT, command};
use opencl3::context::Context;
use opencl3::memory::Image;

use super::*;
use crate::harness::va::{self, Display, Format, Surface};
use crate::harness::{isolated, scratch, slowness};

/// Mirrors a plane, and inverts its first channel.
const MIRROR: &str = "kernel void k(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 texel = read_imagef(from, at);
    write_imagef(to, (int2)(get_image_width(to) - 1 - at.x, at.y), (float4)(1 - texel.x, texel.yzw));
}";

fn mirrored(surface: &Surface, samples: &[u8]) -> Vec<u8> {
    let sample = surface.format.sample_bytes();
    let mirror = |(index, row): (usize, &[u8])| {
        let texels = row.rchunks(if index < surface.size[1] { sample } else { 2 * sample });
        let invert = |(at, &byte): (usize, &u8)| if at < sample { !byte } else { byte };
        texels.flat_map(|texel| texel.iter().enumerate().map(invert)).collect::<Vec<_>>()
    };
    samples.chunks(surface.size[0] * sample).enumerate().flat_map(mirror).collect()
}

/// Mirrors three frames in each format, with no waiting of its own.
fn mirror_frames(display: &Display, cl: &Cl) {
    let kernel = cl.kernel(MIRROR, "");
    for format in [Format::Nv12, Format::P010] {
        let [source, target] = [(); 2].map(|()| display.surface(format, [70, 38]));
        for frame in 0..3 {
            let mut samples = noise(source.bytes());
            samples.rotate_left(frame);
            display.write(&source, &samples);
            let (from, to) = (source.planes(cl, CL_MEM_READ_ONLY), target.planes(cl, CL_MEM_WRITE_ONLY));
            va::acquire(&cl.queue, &from, &[]).unwrap();
            va::acquire(&cl.queue, &to, &[]).unwrap();
            cl.run(&kernel, &[70, 38], &[&from[0], &to[0]]);
            cl.run(&kernel, &[35, 19], &[&from[1], &to[1]]);
            assert_eq!(status(&va::release(&cl.queue, &to, &[]).unwrap()), CL_COMPLETE);
            assert!(display.read(&target) == mirrored(&source, &samples), "{format:?}, frame {frame}");
            va::release(&cl.queue, &from, &[]).unwrap();
        }
    }
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn kernels_work_on_planes_in_place_between_the_calls_of_va_api() {
    let output = Process::new().env("CLUTCH_LOG", "info").run(|| {
        let display = Display::open();
        let mut cl = display.cl(&[]);
        cl.queue = queue_with(&cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        mirror_frames(&display, &cl);

        let (surface, before) = (display.surface(Format::Nv12, [64, 64]), open_descriptors());
        let planes = surface.planes(&cl, 0);
        va::acquire(&cl.queue, &planes, &[]).unwrap();
        // A release that the program holds up does not block. The call that lets it go does.
        let gate = user_event(&cl);
        let release = va::release(&cl.queue, &planes, &[gate.get()]).unwrap();
        set(&gate, CL_COMPLETE);
        assert_eq!(status(&release), CL_COMPLETE);
        drop(planes);
        eventually(|| open_descriptors() <= before);
    });
    assert!(!output.stderr.contains("work on a copy"), "{output}");
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn planes_describe_themselves_and_calls_out_of_turn_are_refused() {
    isolated(|| {
        let display = Display::open();
        let (cl, plain) = (display.cl(&[]), Cl::first());
        assert_eq!(va::devices_for(display.raw, va::ALL_DEVICES).unwrap(), [cl.device.id()]);
        assert_eq!(code(va::devices_for(display.raw, 0)), CL_INVALID_VALUE);
        let mut no_display = [0u64; 64];
        assert_eq!(code(va::devices_for(no_display.as_mut_ptr().cast(), va::ALL_DEVICES)), CL_DEVICE_NOT_FOUND);
        let properties = [va::CONTEXT_DISPLAY, no_display.as_ptr() as _, 0];
        assert_eq!(
            code(Context::from_devices(&[cl.device.id()], &properties, None, ptr::null_mut())),
            va::INVALID_ADAPTER
        );

        let surface = display.surface(Format::P010, [33, 17]);
        let planes = surface.planes(&cl, 0);
        for (plane, expected) in planes.iter().zip([(0u32, CL_R, 33, 17), (1, CL_RG, 17, 9)]) {
            let format = plane.format().unwrap()[0];
            let index =
                u32::from_ne_bytes(cl3::memory::get_image_data(plane.get(), 0x4099).unwrap().try_into().unwrap());
            assert_eq!((index, format.image_channel_order, plane.width().unwrap(), plane.height().unwrap()), expected);
            assert_eq!(format.image_channel_data_type, CL_UNORM_INT16);
            assert_eq!(plane.get_mem_data(0x4098).unwrap(), (&raw const surface.id).addr().to_ne_bytes());
        }
        let mut buffer = cl.zeros::<u8>(4);
        assert_eq!(code(buffer.get_mem_data(0x4098)), va::INVALID_SURFACE);
        assert_eq!(code(surface.share(&cl, 0, 2)), CL_INVALID_VALUE);
        assert_eq!(code(surface.share(&cl, CL_MEM_ALLOC_HOST_PTR, 0)), CL_INVALID_VALUE);
        assert_eq!(code(surface.share(&plain, 0, 0)), va::INVALID_SURFACE);
        assert_eq!(code(Surface { id: 99, ..surface }.share(&cl, 0, 0)), va::INVALID_SURFACE);
        assert_eq!(code(display.surface(Format::Yuy2, [8, 8]).share(&cl, 0, 0)), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);

        let mut copy = |plane: &Image| unsafe {
            cl.queue.enqueue_copy_image_to_buffer(plane, &mut buffer, [0; 3].as_ptr(), [1; 3].as_ptr(), 0, &[])
        };
        assert_eq!(code(va::release(&cl.queue, &planes, &[])), va::NOT_ACQUIRED);
        assert_eq!(code(va::acquire(&plain.queue, &planes, &[])), CL_INVALID_CONTEXT);
        assert_eq!(code(extensions(&cl).acquire(&cl.queue, &[planes[0].get()], &[])), CL_INVALID_MEM_OBJECT);
        va::acquire(&cl.queue, &[], &[]).unwrap();
        let failed = user_event(&cl);
        set(&failed, -1);
        assert_eq!(
            code(va::acquire(&cl.queue, &planes, &[failed.get()])),
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        );
        assert_eq!(va::acquire(&cl.queue, &planes[1..], &[]).unwrap().command_type().unwrap().0, 0x409A);
        assert_eq!(code(va::acquire(&cl.queue, &planes, &[])), va::ALREADY_ACQUIRED);
        assert_eq!(code(copy(&planes[0])), va::NOT_ACQUIRED);
        copy(&planes[1]).unwrap();
        va::release(&cl.queue, &planes[1..], &[]).unwrap();
        assert_eq!(code(copy(&planes[1])), va::NOT_ACQUIRED);

        display.begin_picture(&surface);
        assert_eq!(code(va::acquire(&cl.queue, &planes, &[])), va::INVALID_SURFACE);

        // A program that does its own waiting is not made to wait for a surface, whose write is then still to come.
        let (cl, surface) = (display.cl(&[CL_CONTEXT_INTEROP_USER_SYNC, 1]), display.surface(Format::Nv12, [2, 2]));
        display.write(&surface, &[7; 6]);
        let (plane, mut texel) = (surface.share(&cl, 0, 0).unwrap(), cl.buffer(&[9u8]));
        va::acquire(&cl.queue, slice::from_ref(&plane), &[]).unwrap();
        unsafe { cl.queue.enqueue_copy_image_to_buffer(&plane, &mut texel, [0; 3].as_ptr(), [1; 3].as_ptr(), 0, &[]) }
            .unwrap();
        assert_eq!(cl.read(&texel), [0]);
    });
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn ffmpeg_filters_frames_of_va_api_as_its_cpu_filter_does() {
    let through_opencl = "hwupload,hwmap=derive_device=opencl,transpose_opencl=dir=clock,\
        hwmap=derive_device=vaapi:reverse=1,format=vaapi,hwdownload";
    let mut ffmpeg = command("ffmpeg", &scratch());
    ffmpeg.current_dir(scratch()).args(["-init_hw_device", "vaapi=va:/dev/dri/renderD128", "-filter_hw_device", "va"]);
    for format in ["nv12", "p010"] {
        let graph = format!(
            "testsrc2=size=200x120:rate=5:duration=1,format={format},split[a][b];\
            [a]{through_opencl},format={format}[opencl-{format}];[b]transpose=dir=clock[cpu-{format}]"
        );
        ffmpeg.args(["-filter_complex", &graph]);
        for name in ["opencl", "cpu"].map(|side| format!("{side}-{format}")) {
            ffmpeg.args(["-map", &format!("[{name}]"), "-f", "rawvideo", &name]);
        }
    }
    Running::start(&mut ffmpeg).wait(TIME_LIMIT * slowness()).success();
    for (format, sample_bytes) in [("nv12", 1), ("p010", 2)] {
        let [opencl, cpu] = ["opencl", "cpu"].map(|side| fs::read(scratch().join(format!("{side}-{format}"))).unwrap());
        assert_eq!(cpu.len(), 5 * 200 * 120 * 3 / 2 * sample_bytes);
        assert!(opencl == cpu, "{format}");
    }
}

#[test]
fn the_extension_goes_with_dma_bufs_and_refuses_what_is_no_display() {
    crate::harness::with_cl(|cl| {
        let is_offered = cl.has_extension("cl_intel_va_api_media_sharing");
        assert_eq!(is_offered, cl.has_extension("cl_khr_external_memory_dma_buf"));
        assert_eq!(code(va::devices_for(ptr::null_mut(), va::PREFERRED_DEVICES)), CL_DEVICE_NOT_FOUND);
        assert_eq!(code(va::acquire(&cl.queue, &[], &[])), CL_INVALID_CONTEXT);
    });
}

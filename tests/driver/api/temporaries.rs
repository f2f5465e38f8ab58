//! Memory that the program no longer uses, or never asked for, stays within bounds.

use std::ptr::null_mut;

use opencl3::memory::{ClMem, Image};

use super::stress::process_status;
use super::*;
use crate::harness::{api, with_cl};

/// Two objects of this size are just over a sixteenth of the device's memory.
fn large_bytes(cl: &Cl) -> usize {
    (cl.device.global_mem_size().unwrap() as usize / 32 + 1).next_multiple_of(4096)
}

fn untouched(cl: &Cl, bytes: usize) -> Buffer<i32> {
    unsafe { Buffer::create(&cl.context, 0, bytes / 4, null_mut()) }.unwrap()
}

/// Each `step` allocates so many bytes, runs the kernel on them, and releases them. All lie behind a long kernel.
fn assert_steps_keep_pace(cl: &Cl, step: impl Fn(&opencl3::kernel::Kernel, usize) -> Event) {
    let long = "kernel void k(global uint *a) {
        uint x = get_global_id(0);
        for (int i = 0; i < 20000; i++) x = x * x + i;
        a[get_global_id(0)] = x;
    }";
    let (increment, mut events) = (cl.kernel(INCREMENT, ""), Vec::new());
    cl.run(&increment, &[1], &[&cl.zeros::<i32>(1)]);
    cl.run(&cl.kernel(long, ""), &[1 << 16], &[&cl.zeros::<u32>(1 << 16)]);
    for index in 0..7usize {
        events.push(step(&increment, large_bytes(cl)));
        if let Some(earlier) = index.checked_sub(4) {
            assert_eq!(status(&events[earlier]), CL_COMPLETE, "at step {index}");
        }
    }
    cl.queue.finish().unwrap();
}

#[test]
fn an_allocation_waits_for_released_buffers_behind_a_long_kernel() {
    with_cl(|cl| assert_steps_keep_pace(cl, |kernel, bytes| cl.run(kernel, &[1], &[&untouched(cl, bytes)])));
}

#[test]
fn an_allocation_waits_for_released_buffers_that_had_sub_buffers() {
    with_cl(|cl| {
        assert_steps_keep_pace(cl, |kernel, bytes| {
            let parent = untouched(cl, bytes);
            let part = unsafe { parent.create_sub_buffer(0, 0, 1) }.unwrap();
            drop(parent);
            cl.run(kernel, &[1], &[&part])
        })
    });
}

#[test]
fn an_allocation_waits_for_enqueued_frees() {
    with_cl(|cl| {
        assert_steps_keep_pace(cl, |kernel, bytes| unsafe {
            let pointer = api().clSVMAlloc(cl.context.get(), 0, bytes, 0).unwrap();
            kernel.set_arg_svm_pointer(0, pointer).unwrap();
            let event = cl.run(kernel, &[1], &[]);
            cl.queue.enqueue_svm_free(&[pointer.cast_const()], None, null_mut(), &[]).unwrap();
            event
        })
    });
}

#[test]
fn copies_between_images_of_two_shapes_do_not_pile_up_scratch_memory() {
    with_cl(|cl| {
        let image = |image_type, image_depth| unsafe {
            let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_FLOAT };
            let desc =
                cl_image_desc { image_type, image_width: 256, image_height: 256, image_depth, ..std::mem::zeroed() };
            Image::create(&cl.context, 0, &format, &desc, null_mut()).unwrap()
        };
        let (flat, mut deep) = (image(CL_MEM_OBJECT_IMAGE2D, 1), image(CL_MEM_OBJECT_IMAGE3D, 2));
        let mut copy_mib = |count: usize| {
            let (gate, origin, size) = (user_event(cl), [0; 3], [256, 256, 1]);
            for _ in 0..count {
                let (origin, size) = (origin.as_ptr(), size.as_ptr());
                unsafe { cl.queue.enqueue_copy_image(&flat, &mut deep, origin, origin, size, &[gate.get()]) }.unwrap();
            }
            set(&gate, CL_COMPLETE);
            cl.queue.finish().unwrap();
            process_status("VmPeak:") >> 10
        };
        let before = copy_mib(1);
        let grown_mib = copy_mib(1500) - before;
        assert!(grown_mib < 640, "the copies took {grown_mib} MiB");
    });
}

#[test]
fn only_the_objects_that_were_mapped_last_keep_pinned_memory() {
    let output = like_a_discrete_gpu().env("CLUTCH_LOG", "debug").with_cl(|cl| {
        let map = |buffer: &Buffer<i32>, after: &[cl_event]| {
            let (mut pointer, bytes) = (null_mut(), buffer.size().unwrap());
            unsafe { cl.queue.enqueue_map_buffer(buffer, CL_FALSE, CL_MAP_READ, 0, bytes, &mut pointer, after) }
                .unwrap();
            pointer
        };
        // The map is called off, so that no page is touched.
        let map_and_unmap = |buffer: &Buffer<i32>| {
            let gate = user_event(cl);
            unsafe { cl.queue.enqueue_unmap_mem_object(buffer.get(), map(buffer, &[gate.get()]), &[]) }.unwrap();
            set(&gate, -1);
            let _ = cl.queue.finish();
        };
        let (open, closing) = (cl.buffer(&[5]), cl.buffer(&[6]));
        let (pointer, closing_pointer) = (map(&open, &[]), map(&closing, &[]));
        cl.queue.finish().unwrap();
        let (gate, other_queue) = (user_event(cl), queue_with(cl, 0));
        unsafe { other_queue.enqueue_unmap_mem_object(closing.get(), closing_pointer, &[gate.get()]) }.unwrap();

        let buffers = [0, 1, 2].map(|index| untouched(cl, large_bytes(cl) + index * 4096));
        [0, 0, 1, 0, 1, 2, 1, 0].into_iter().for_each(|index| map_and_unmap(&buffers[index]));

        assert_eq!([map(&open, &[]), map(&closing, &[])], [pointer, closing_pointer]);
        set(&gate, CL_COMPLETE);
        cl.queue.finish().unwrap();
        assert_eq!([pointer, closing_pointer].map(|pointer| unsafe { *pointer.cast::<i32>() }), [5, 6]);
    });
    // Each buffer is pinned once, and the first large one again after two others.
    assert_eq!(output.stderr.matches("bytes for maps").count(), 6);
}

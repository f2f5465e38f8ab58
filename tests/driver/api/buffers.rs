//! Buffers and their commands.

use std::{ptr, slice};

use opencl3::memory::ClMem;

use super::*;
use crate::harness::{api, with_cl};

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

#[test]
fn transfers_larger_than_the_staging_memory_arrive_whole() {
    with_both_memory_paths(|cl| {
        let values = counting((21 << 20) + 3);
        let mut buffer = cl.zeros::<u8>(values.len() + 1);
        unsafe { cl.queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 1, &values, &[]) }.unwrap();
        let back = cl.read(&buffer);
        assert!(back[0] == 0 && back[1..] == values);
    });
}

#[test]
fn fills_take_any_pattern_and_touch_only_their_range() {
    with_both_memory_paths(|cl| {
        let total = (2 << 20) + 512;
        for (size, repeats) in [(1, 5), (2, 3), (4, 9), (16, 1), (128, 16_385), (1, 2 << 20)] {
            let (pattern, mut buffer) = (&counting(size + 1)[1..], cl.zeros::<u8>(total));
            unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, pattern, size, size * repeats, &[]) }.unwrap();
            let mut expected = [vec![0; size], pattern.repeat(repeats)].concat();
            expected.resize(total, 0);
            assert!(cl.read(&buffer) == expected, "{repeats} times {size} bytes");
        }
    });
}

#[test]
fn rectangles_move_between_different_pitches() {
    with_both_memory_paths(|cl| {
        let (source, mut target, mut host) = (cl.buffer(&counting(64)), cl.zeros::<u8>(24), [0u8; 10]);
        let (zero, region) = ([0; 3], [2, 2, 2]);
        let (zero, region) = (zero.as_ptr(), region.as_ptr());
        unsafe {
            let queue = &cl.queue;
            queue
                .enqueue_copy_buffer_rect(&source, &mut target, [1, 1, 1].as_ptr(), zero, region, 4, 16, 3, 12, &[])
                .unwrap();
            let host = host.as_mut_ptr().cast();
            queue
                .enqueue_read_buffer_rect(
                    &target,
                    CL_BLOCKING,
                    zero,
                    [1, 0, 0].as_ptr(),
                    region,
                    3,
                    12,
                    0,
                    0,
                    host,
                    &[],
                )
                .unwrap();
        }
        assert_eq!(host, [0, 21, 22, 25, 26, 37, 38, 41, 42, 0]);
        assert_eq!(cl.read(&target)[..6], [21, 22, 0, 25, 26, 0]);
    });
}

#[test]
fn sub_buffers_alias_their_parent() {
    with_both_memory_paths(|cl| {
        let words = cl.device.mem_base_addr_align().unwrap() as usize / 32;
        let parent = cl.zeros::<i32>(3 * words);
        let mut middle = unsafe { parent.create_sub_buffer(0, words, words) }.unwrap();
        let kernel = cl.kernel(INCREMENT, "");
        cl.run(&kernel, &[3 * words], &[&parent]);
        cl.run(&kernel, &[words], &[&middle]);
        assert_eq!(cl.read(&parent), [vec![1; words], vec![2; words], vec![1; words]].concat());

        assert_eq!(code(unsafe { parent.create_sub_buffer(0, 1, 1) }), CL_MISALIGNED_SUB_BUFFER_OFFSET);
        let overlapping = unsafe { cl.queue.enqueue_copy_buffer(&parent, &mut middle, 4 * words + 4, 0, 8, &[]) };
        assert_eq!(code(overlapping), CL_MEM_COPY_OVERLAP);
    });
}

#[test]
fn a_map_shows_results_and_an_unmap_publishes_changes() {
    with_both_memory_paths(|cl| {
        let kernel = cl.kernel("kernel void k(global uchar *a) { a[get_global_id(0)] *= 2; }", "");
        let mut memory = [9u8, 1, 2, 3, 4];
        let unaligned = memory[1..].as_mut_ptr();
        for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR] {
            let buffer = unsafe { Buffer::<u8>::create(&cl.context, flags, 4, unaligned.cast()) }.unwrap();
            cl.run(&kernel, &[4], &[&buffer]);
            let mut mapped = ptr::null_mut();
            unsafe {
                cl.queue
                    .enqueue_map_buffer(&buffer, CL_BLOCKING, CL_MAP_READ | CL_MAP_WRITE, 1, 2, &mut mapped, &[])
                    .unwrap();
                assert_eq!(mapped == unaligned.add(1).cast(), flags == CL_MEM_USE_HOST_PTR);
                assert_eq!(slice::from_raw_parts(mapped.cast::<u8>(), 2), [4, 6]);
                mapped.cast::<u8>().write(50);
                cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[]).unwrap();
                assert_eq!(code(cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[])), CL_INVALID_VALUE);
            }
            cl.run(&kernel, &[4], &[&buffer]);
            assert_eq!(cl.read(&buffer), [4, 100, 12, 16]);
        }
    });
}

#[test]
fn unmapping_a_map_that_failed_leaves_the_buffer_alone() {
    with_both_memory_paths(|cl| unsafe {
        let (gate, buffer, mut mapped) = (user_event(cl), cl.buffer(&[1, 2]), ptr::null_mut());
        cl.queue.enqueue_map_buffer(&buffer, CL_NON_BLOCKING, CL_MAP_WRITE, 0, 8, &mut mapped, &[gate.get()]).unwrap();
        set(&gate, -1);
        cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[]).unwrap();
        assert_eq!(cl.read(&buffer), [1, 2]);
    });
}

#[test]
fn bad_requests_get_the_specified_codes() {
    with_cl(|cl| unsafe {
        let create = |flags, len| Buffer::<u8>::create(&cl.context, flags, len, ptr::null_mut());
        assert_eq!(code(create(0, 0)), CL_INVALID_BUFFER_SIZE);
        assert_eq!(code(create(0, usize::MAX)), CL_INVALID_BUFFER_SIZE);
        assert_eq!(code(create(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4)), CL_INVALID_VALUE);
        assert_eq!(code(create(CL_MEM_USE_HOST_PTR, 4)), CL_INVALID_HOST_PTR);

        let read =
            |buffer: &Buffer<u8>, offset| cl.queue.enqueue_read_buffer(buffer, CL_BLOCKING, offset, &mut [0; 4], &[]);
        assert_eq!(code(read(&create(0, 4).unwrap(), 1)), CL_INVALID_VALUE);
        assert_eq!(code(read(&create(0, 4).unwrap(), usize::MAX - 1)), CL_INVALID_VALUE);
        assert_eq!(code(read(&create(CL_MEM_HOST_WRITE_ONLY, 4).unwrap(), 0)), CL_INVALID_OPERATION);
        assert_eq!(code(read(&Cl::first().zeros(4), 0)), CL_INVALID_CONTEXT);
    });
}

#[test]
fn an_empty_transfer_does_nothing_but_is_checked() {
    with_cl(|cl| unsafe {
        let (source, mut target, mut host) = (cl.buffer(&[1u8, 2]), cl.buffer(&[3u8, 4]), 5u8);
        let (queue, mem, none, no_event) = (cl.queue.get(), target.get(), ptr::null(), ptr::null_mut());
        for (host, expected) in [((&raw mut host).cast(), CL_SUCCESS), (ptr::null_mut(), CL_INVALID_VALUE)] {
            assert_eq!(api().clEnqueueReadBuffer(queue, mem, CL_TRUE, 2, 0, host, 0, none, no_event), Some(expected));
            assert_eq!(api().clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, 0, host, 0, none, no_event), Some(expected));
        }
        cl.queue.enqueue_copy_buffer(&source, &mut target, 0, 2, 0, &[]).unwrap();
        assert_eq!(code(cl.queue.enqueue_copy_buffer(&source, &mut target, 0, 3, 0, &[])), CL_INVALID_VALUE);
        assert_eq!((cl.read(&target), host), (vec![3, 4], 5));
    });
}

#[test]
fn more_small_buffers_than_vulkan_has_allocations() {
    with_cl(|cl| {
        let buffers: Vec<_> = (0..5000).map(|index| cl.buffer(&[index])).collect();
        assert_eq!([cl.read(&buffers[0]), cl.read(&buffers[4999])], [[0], [4999]]);
    });
}

#[test]
fn large_temporary_buffers_take_over_each_others_dedicated_memory() {
    like_a_discrete_gpu().with_cl(|cl| {
        let kernel = cl.kernel("kernel void k(global int *sum, global int *a, int last) { *sum += a[last]; }", "");
        let sum = cl.zeros::<i32>(1);
        for turn in 0..12_i32 {
            // These sizes differ by less than a driver may round them up.
            let len = (1 << 20) + turn % 3 * 32;
            cl.run(&kernel, &[1], &[&sum, &cl.buffer(&vec![turn; len as usize]), &(len - 1)]);
            assert_eq!(cl.read(&sum), [turn * (turn + 1) / 2]);
        }
    });
}

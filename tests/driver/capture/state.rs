//! Each way in which a program gets data to its kernels.

use std::{ptr, slice, thread};

use opencl_sys::*;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem, Image, Sampler};

use super::*;
use crate::api::like_a_discrete_gpu;
use crate::api::{fill, queue_with, set, user_event};
use crate::harness::{Local, Value};

#[test]
fn later_frames_start_from_what_the_earlier_ones_left() {
    capture("3..4", |cl| mix_frames(cl, 6, 100));
    assert_repeats(3..=4, 2);
}

#[test]
fn every_buffer_command_is_repeated() {
    capture("..", |cl| unsafe {
        let (kernel, numbers) = (cl.kernel(MIX, ""), Vec::from_iter(0..4096));
        let (mut first, mut second) = (cl.buffer(&numbers), cl.zeros::<i32>(4096));
        let part = first.create_sub_buffer(0, 1024, 1024).unwrap();
        let (origin, other, region) = ([8, 1, 1], [4, 2, 0], [16, 3, 2]);
        let (origin, other, region) = (origin.as_ptr(), other.as_ptr(), region.as_ptr());
        let (queue, mut host) = (&cl.queue, numbers.clone());
        fill(queue, &mut second, -5, &[]);
        cl.run(&kernel, &[1024], &[&part, &7]);
        queue.enqueue_write_buffer(&mut first, CL_FALSE, 40, &numbers[100..200], &[]).unwrap();
        queue.enqueue_copy_buffer(&first, &mut second, 4000, 12, 800, &[]).unwrap();
        queue.enqueue_copy_buffer_rect(&first, &mut second, origin, other, region, 32, 256, 64, 512, &[]).unwrap();
        let host = host.as_mut_ptr().cast();
        queue
            .enqueue_write_buffer_rect(&mut second, CL_FALSE, origin, other, region, 40, 400, 24, 240, host, &[])
            .unwrap();
        queue.enqueue_read_buffer_rect(&first, CL_TRUE, origin, other, region, 48, 480, 0, 0, host, &[]).unwrap();
        assert_ne!(cl.read(&first), cl.read(&second));
    });
    assert_repeats(1..=3, 3);
}

#[test]
fn writes_through_maps_and_host_pointers_are_repeated() {
    // The device has a copy of the program's memory, which changes only by commands.
    capturing(like_a_discrete_gpu(), "..").with_cl(|cl| unsafe {
        let (kernel, mut own) = (cl.kernel(MIX, ""), [9; 65]);
        let over_host = Buffer::<i32>::create(&cl.context, CL_MEM_USE_HOST_PTR, 64, own[1..].as_mut_ptr().cast());
        for buffer in [cl.zeros(64), over_host.unwrap()] {
            let mut mapped = ptr::null_mut();
            cl.queue.enqueue_map_buffer(&buffer, CL_TRUE, CL_MAP_WRITE, 16, 32, &mut mapped, &[]).unwrap();
            slice::from_raw_parts_mut(mapped.cast::<i32>(), 8).fill(100);
            cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[]).unwrap();
            cl.run(&kernel, &[64], &[&buffer, &0]);
            cl.queue.enqueue_map_buffer(&buffer, CL_TRUE, CL_MAP_READ, 0, 256, &mut mapped, &[]).unwrap();
            assert_eq!(*mapped.cast::<i32>().add(4), 304);
            cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[]).unwrap();
        }
    });
    // A map for writing shows the program the contents too, but for its own memory, which no command has changed yet.
    assert_repeats(1..=2, 3);
}

#[test]
fn images_samplers_and_local_memory_are_repeated() {
    capture("2..", |cl| unsafe {
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
        let shape =
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: 8, image_height: 4, ..std::mem::zeroed() };
        let mut texels = Vec::from_iter(0..128u8);
        let host = texels.as_mut_ptr().cast();
        let [mut source, mut target] =
            [(); 2].map(|()| Image::create(&cl.context, CL_MEM_COPY_HOST_PTR, &format, &shape, host).unwrap());
        let sampler = Sampler::create(&cl.context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR).unwrap();
        let kernel = cl.kernel(
            "kernel void k(read_only image2d_t a, sampler_t s, write_only image2d_t b, local float4 *row) {
                int2 at = (int2)(get_global_id(0), get_global_id(1));
                row[at.x] = read_imagef(a, s, convert_float2(at) * 0.3f);
                barrier(CLK_LOCAL_MEM_FENCE);
                write_imagef(b, at, row[7 - at.x]);
            }",
            "",
        );
        let (zero, origin, region, whole) = ([0; 3], [3, 1, 0], [2, 2, 1], [8, 4, 1]);
        let [zero, origin, region, whole] = [&zero, &origin, &region, &whole].map(|sizes| sizes.as_ptr());
        let (queue, mut bytes) = (&cl.queue, cl.zeros::<u8>(64));
        for frame in 0..2u8 {
            let colour = [0.25, 0.5, f32::from(frame), 1.0];
            queue.enqueue_fill_image(&mut source, colour.as_ptr().cast(), origin, region, &[]).unwrap();
            cl.run_in_groups(&kernel, &[8, 4], &[8, 1], &[&source, &sampler, &target, &Local(128)]);
            queue.enqueue_copy_image(&target, &mut source, origin, zero, region, &[]).unwrap();
            queue.enqueue_copy_image_to_buffer(&source, &mut bytes, zero, region, 8, &[]).unwrap();
            queue.enqueue_copy_buffer_to_image(&bytes, &mut target, 4, origin, region, &[]).unwrap();
            queue.enqueue_write_image(&mut target, CL_FALSE, zero, region, 12, 0, host, &[]).unwrap();
            queue.enqueue_read_image(&target, CL_TRUE, zero, whole, 0, 0, host, &[]).unwrap();
        }
    });
    assert_repeats([2], 1);
}

#[test]
fn commands_are_repeated_in_the_order_in_which_they_ran() {
    capture("..", |cl| {
        let (kernel, mut values, gate) = (cl.kernel(MIX, ""), cl.zeros(4), user_event(cl));
        let late = fill(&queue_with(cl, 0), &mut values, 1, &[&gate]);
        cl.run(&kernel, &[4], &[&values, &5]).wait().unwrap();
        thread::scope(|scope| scope.spawn(|| set(&gate, CL_COMPLETE)).join().unwrap());
        late.wait().unwrap();
        let failed = user_event(cl);
        let never = fill(&queue_with(cl, 0), &mut values, 2, &[&failed]);
        set(&failed, -1);
        never.wait().unwrap_err();
        cl.run(&kernel, &[4], &[&values, &10]);
        assert_eq!(cl.read(&values), [13, 14, 15, 16]);
    });
    assert_repeats([1], 1);
}

#[test]
fn a_race_between_threads_is_repeated_as_it_went() {
    capture("..", |cl| {
        let (program, values) = (cl.build(MIX, ""), cl.zeros::<i32>(16));
        thread::scope(|scope| {
            for term in 0..4 {
                let (kernel, queue, values) = (Kernel::create(&program, "k").unwrap(), queue_with(cl, 0), &values);
                scope.spawn(move || unsafe {
                    kernel.set_arg(0, &values.get()).and(kernel.set_arg(1, &term)).unwrap();
                    let launch = || queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &16, ptr::null(), &[]);
                    (0..50).for_each(|_| launch().unwrap().wait().unwrap());
                });
            }
        });
        cl.read(&values);
    });
    assert_repeats([1], 1);
}

#[test]
fn pointers_in_shared_virtual_memory_follow_their_buffers() {
    capture("2..", |cl| unsafe {
        let kernel = cl.kernel("kernel void k(global ulong *a) { *(global ulong *)a[0] += ++a[1]; }", "");
        let [head, tail] = [(); 2].map(|()| cl3::memory::svm_alloc(cl.context.get(), 0, 16, 0).unwrap().cast::<u64>());
        let mapped = |words: *mut u64, flags, access: &dyn Fn(&mut [u64])| {
            let words = slice::from_raw_parts_mut(words, 2);
            cl.queue.enqueue_svm_map(CL_BLOCKING, flags, words, &[]).unwrap();
            access(words);
            cl.queue.enqueue_svm_unmap(words, &[]).unwrap();
        };
        mapped(head, CL_MAP_WRITE, &|words| words.copy_from_slice(&[tail.add(1) as u64, 0]));
        mapped(tail, CL_MAP_WRITE, &|words| words.fill(100));
        kernel.set_arg_svm_pointer(0, head.cast()).unwrap();
        kernel.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &tail).unwrap();
        for sum in [101, 103, 106] {
            cl.run(&kernel, &[1], &[]);
            mapped(tail, CL_MAP_READ, &|words| assert_eq!(words, [100, sum]));
        }
    });
    assert_repeats(2..=3, 2);
}

#[test]
fn a_filled_in_pointer_follows_its_buffer_and_outlives_it() {
    capture("..", |cl| unsafe {
        let kernel = cl.kernel("kernel void k(global ulong *a) { a[0] = *(global ulong *)a[1] = 5; }", "");
        let [head, tail] = [(); 2].map(|()| cl3::memory::svm_alloc(cl.context.get(), 0, 16, 0).unwrap());
        cl.queue.enqueue_svm_mem_fill(head, &[tail], 16, &[]).unwrap();
        kernel.set_arg_svm_pointer(0, head).and(kernel.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &tail)).unwrap();
        cl.run(&kernel, &[1], &[]).wait().unwrap();
        cl3::memory::svm_free(cl.context.get(), tail).unwrap();
        // A new object has the capture look for those that are gone.
        cl.read(&cl.zeros::<u8>(1));
        let words = slice::from_raw_parts_mut(head.cast::<u64>(), 2);
        cl.queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_READ, words, &[]).unwrap();
        assert_eq!(words, [5, tail as u64]);
    });
    assert_repeats(1..=2, 2);
}

#[test]
fn a_write_from_another_queue_does_not_overtake_a_launch() {
    capture("..", |cl| {
        let (kernel, mut values, other) = (cl.kernel(MIX, ""), cl.zeros::<i32>(1), queue_with(cl, 0));
        cl.run(&kernel, &[1], &[&values, &1]);
        unsafe { other.enqueue_write_buffer(&mut values, CL_BLOCKING, 0, &[100], &[]) }.unwrap();
        assert_eq!(cl.read(&values), [100]);
    });
    assert_repeats([1], 1);
}

#[test]
fn globals_and_pipes_have_their_state_of_the_first_frame() {
    capture("3", |cl| unsafe {
        let source = "global int count = 10;
            kernel void put(write_only pipe int out) { count += 1; write_pipe(out, &count); write_pipe(out, &count); }
            kernel void take(read_only pipe int in, global int *out) { read_pipe(in, out); out[1] = count; }";
        let (program, out) = (cl.build(source, "-cl-std=CL3.0"), cl.zeros::<i32>(2));
        let [put, take] = ["put", "take"].map(|name| Kernel::create(&program, name).unwrap());
        let pipe = Value(cl3::memory::create_pipe(cl.context.get(), CL_MEM_READ_WRITE, 4, 8).unwrap());
        for expected in [[11, 11], [11, 12], [12, 13]] {
            cl.run(&put, &[1], &[&pipe]);
            cl.run(&take, &[1], &[&pipe, &out]);
            assert_eq!(cl.read(&out), expected);
        }
    });
    assert_repeats([3], 1);
}

#[test]
fn mipmaps_repeat_with_their_samplers() {
    capture("..", |cl| {
        crate::api::mipmaps::sample_between_levels(cl);
        crate::api::mipmaps::write_each_level(cl);
    });
    assert_repeats(1..=11, 11);
}

//! ND-ranges and kernel arguments.

use std::ptr;

use opencl3::kernel::Kernel;

use super::*;
use crate::harness::{Arg, Local, with_cl};

pub fn launch(cl: &Cl, kernel: &Kernel, offset: &[usize], global: &[usize], local: &[usize]) -> opencl3::Result<Event> {
    let or_null = |values: &[usize]| if values.is_empty() { ptr::null() } else { values.as_ptr() };
    unsafe {
        cl.queue.enqueue_nd_range_kernel(
            kernel.get(),
            global.len() as u32,
            or_null(offset),
            global.as_ptr(),
            or_null(local),
            &[],
        )
    }
}

#[test]
fn a_prime_range_runs_each_item_once() {
    with_cl(|cl| {
        let source = "kernel void k(global int *a) { a[get_global_id(0)] += get_global_size(0); }";
        let buffer = cl.zeros::<i32>(10_240);
        cl.run(&cl.kernel(source, ""), &[10_007], &[&buffer]);
        assert_eq!(cl.read(&buffer), [vec![10_007; 10_007], vec![0; 233]].concat());
    });
}

#[test]
fn more_groups_than_vulkan_dispatches_at_once() {
    with_cl(|cl| {
        let source = "kernel void k(global uint *a) { a[get_global_id(1) - 5] = get_group_id(1) + get_num_groups(1); }";
        let (kernel, buffer) = (cl.kernel(source, ""), cl.zeros::<u32>(70_000));
        buffer.set(&kernel, 0).unwrap();
        launch(cl, &kernel, &[0, 5], &[1, 70_000], &[1, 1]).unwrap();
        assert!(cl.read(&buffer).into_iter().eq(70_000..140_000));
    });
}

#[test]
fn trailing_groups_are_smaller_in_opencl_c_3() {
    with_cl(|cl| {
        let source = "kernel void k(global int *a) { a[get_global_id(0)] = get_local_size(0) * 10 + get_group_id(0); }";
        let buffer = cl.zeros::<i32>(7);
        cl.run_in_groups(&cl.kernel(source, "-cl-std=CL3.0"), &[7], &[3], &[&buffer]);
        assert_eq!(cl.read(&buffer), [30, 30, 30, 31, 31, 31, 12]);

        let uniform = cl.kernel(source, "-cl-std=CL1.2");
        buffer.set(&uniform, 0).unwrap();
        assert_eq!(code(launch(cl, &uniform, &[], &[7], &[3])), CL_INVALID_WORK_GROUP_SIZE);
    });
}

#[test]
fn a_launch_keeps_the_arguments_that_it_was_enqueued_with() {
    with_cl(|cl| {
        let kernel = cl.kernel("kernel void k(global int *a, int at, int value) { a[at] = value; }", "");
        let (gate, buffer) = (user_event(cl), cl.zeros::<i32>(3));
        unsafe { cl.queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
        cl.run(&kernel, &[1], &[&buffer, &0, &10]);
        let clone = Kernel::new(cl3::kernel::clone_kernel(kernel.get()).unwrap());
        cl.run(&kernel, &[1], &[&buffer, &1, &20]);
        2.set(&clone, 1).unwrap();
        launch(cl, &clone, &[], &[1], &[]).unwrap();
        drop((kernel, clone));
        set(&gate, CL_COMPLETE);
        assert_eq!(cl.read(&buffer), [10, 20, 10]);
    });
}

#[test]
fn each_launch_of_a_kernel_has_its_own_range_and_local_memory() {
    with_cl(|cl| {
        let source = "kernel void k(global int *out, local int *first, local int *second, int count) {
            if (get_global_id(0) != get_global_offset(0) + get_global_size(0) - 1) return;
            for (int i = 0; i < count; i++) first[i] = i;
            for (int i = 0; i < count; i++) second[i] = 0;
            int sum = 0;
            for (int i = 0; i < count; i++) sum += first[i] + second[i];
            vstore4((int4)(get_global_id(0), get_local_size(0), get_work_dim(), sum), 0, out);
        }";
        let (kernel, out) = (cl.kernel(source, ""), cl.zeros::<i32>(4));
        let check = |offset: &[usize], global: &[usize], local: &[usize], count: i32, expected: [i32; 4]| {
            let args: [&dyn Arg; 4] = [&out, &Local(4 * count as usize), &Local(4 * count as usize), &count];
            args.iter().zip(0..).for_each(|(arg, index)| arg.set(&kernel, index).unwrap());
            launch(cl, &kernel, offset, global, local).unwrap();
            assert_eq!(cl.read(&out), expected);
        };
        check(&[], &[8], &[4], 2, [7, 4, 1, 1]);
        check(&[], &[16], &[4], 2, [15, 4, 1, 1]);
        check(&[], &[16], &[8], 2, [15, 8, 1, 1]);
        check(&[100], &[16], &[8], 2, [115, 8, 1, 1]);
        check(&[100, 0], &[16, 1], &[8, 1], 2, [115, 8, 2, 1]);
        check(&[100, 0], &[16, 1], &[8, 1], 100, [115, 8, 2, 4950]);

        Local(1 << 30).set(&kernel, 1).unwrap();
        assert_eq!(code(launch(cl, &kernel, &[100, 0], &[16, 1], &[8, 1])), CL_OUT_OF_RESOURCES);
    });
}

#[test]
fn a_sampler_argument_needs_a_sampler() {
    with_cl(|cl| {
        let kernel = cl.kernel("kernel void k(sampler_t sampler) {}", "");
        assert_eq!(unsafe { cl3::kernel::set_kernel_arg(kernel.get(), 0, 8, ptr::null()) }, Err(CL_INVALID_SAMPLER));
        assert_eq!(code(cl.zeros::<i32>(1).set(&kernel, 0)), CL_INVALID_SAMPLER);
    });
}

/// Each size of work-group takes a new pipeline, and each context's are destroyed while other threads make theirs.
#[test]
fn the_first_launch_of_a_pipeline_runs_its_own_code_on_every_thread() {
    let source = "kernel void k(global uint *out) { barrier(0); *out = get_local_size(0) * 100 + THREAD; }";
    let work = |thread: usize| {
        for round in 0..if Cl::first().is_cpu() { 2 } else { 32 } {
            let cl = Cl::first();
            let (kernel, out) = (cl.kernel(source, &format!("-DTHREAD={thread}")), cl.zeros::<u32>(1));
            for size in 4 * round + 1..4 * round + 5 {
                cl.run_in_groups(&kernel, &[size], &[size], &[&out]);
                assert_eq!(cl.read(&out), [(size * 100 + thread) as u32]);
            }
        }
    };
    like_a_discrete_gpu().run(|| on_threads(0..8, work));
}

#[test]
fn bad_launches_get_the_specified_codes() {
    with_cl(|cl| {
        let kernel = cl.kernel("kernel void k(global int *a, local int *b) { *b = 1; *a = *b; }", "");
        let buffer = cl.zeros::<i32>(1);
        assert_eq!(code(launch(cl, &kernel, &[], &[1], &[])), CL_INVALID_KERNEL_ARGS);
        assert_eq!(code(buffer.set(&kernel, 2)), CL_INVALID_ARG_INDEX);
        assert_eq!(code(1u32.set(&kernel, 0)), CL_INVALID_ARG_SIZE);
        assert_eq!(code(8u64.set(&kernel, 0)), CL_INVALID_MEM_OBJECT);
        assert_eq!(code(buffer.set(&kernel, 1)), CL_INVALID_ARG_VALUE);

        buffer.set(&kernel, 0).unwrap();
        Local(1 << 30).set(&kernel, 1).unwrap();
        assert_eq!(code(launch(cl, &kernel, &[], &[1], &[])), CL_OUT_OF_RESOURCES);
        Local(4).set(&kernel, 1).unwrap();
        assert_eq!(code(launch(cl, &kernel, &[], &[1; 4], &[])), CL_INVALID_WORK_DIMENSION);
        assert_eq!(code(launch(cl, &kernel, &[usize::MAX], &[2], &[])), CL_INVALID_GLOBAL_OFFSET);
        assert_eq!(code(launch(cl, &kernel, &[], &[128, 128], &[128, 128])), CL_INVALID_WORK_GROUP_SIZE);
        assert_eq!(code(launch(cl, &kernel, &[], &[1 << 62], &[1])), CL_INVALID_GLOBAL_WORK_SIZE);

        launch(cl, &kernel, &[], &[0], &[]).unwrap();
        assert_eq!(cl.read(&buffer), [0]);
    });
}

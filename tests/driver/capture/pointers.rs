//! Captures of programs with many pointers, or with pointers in odd places.

use std::ffi::c_void;

use opencl_sys::*;
use opencl3::memory::Buffer;

use super::*;

fn svm_alloc(cl: &Cl, bytes: usize) -> *mut c_void {
    unsafe { cl3::memory::svm_alloc(cl.context.get(), 0, bytes, 0) }.unwrap()
}

#[test]
fn a_launch_names_few_allocations_however_many_the_program_had() {
    const NODES: u64 = 300;
    capture("..", |cl| unsafe {
        let link =
            "kernel void k(global ulong *node, global ulong *next, ulong n) { node[0] = (ulong)next; node[1] = n; }";
        let walk = "kernel void k(global ulong *sum, global ulong *node) {
            for (; node; node = (global ulong *)node[0]) *sum += node[1];
        }";
        let (link, walk, sum) = (cl.kernel(link, ""), cl.kernel(walk, ""), cl.zeros::<u64>(1));
        let mut nodes = vec![std::ptr::null_mut()];
        for number in 1..=NODES {
            let (node, scrap) = (svm_alloc(cl, 16 << (number % 3 * 5)), svm_alloc(cl, 16));
            for target in [scrap, node] {
                link.set_arg_svm_pointer(0, target).and(link.set_arg_svm_pointer(1, nodes[nodes.len() - 1])).unwrap();
                link.set_arg(2, &number).unwrap();
                cl.run(&link, &[1], &[]).wait().unwrap();
            }
            cl3::memory::svm_free(cl.context.get(), scrap).unwrap();
            nodes.push(node);
        }
        walk.set_arg_svm_pointer(1, nodes[NODES as usize]).unwrap();
        let (bytes, list) = (size_of_val(&nodes[1..]), nodes[1..].as_ptr().cast());
        cl3::kernel::set_kernel_exec_info(walk.get(), CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list).unwrap();
        cl.run(&walk, &[1], &[&sum]);
        assert_eq!(cl.read(&sum), [NODES * (NODES + 1) / 2]);
    });
    assert_repeats([1], 1);

    // The log of a replay has the size of each list of pointers.
    let log = Process::new().env("CLUTCH_LOG", "trace").run(|| drop(Replay::with(&Options::default()))).stderr;
    let size =
        |line: &str| line.split_once("clSetKernelExecInfo")?.1.split_once("size: ")?.1.split(',').next()?.parse().ok();
    let longest: usize = log.lines().filter_map(size).max().unwrap();
    assert!(longest / 8 < 70, "{longest}");
}

#[test]
fn a_pointer_in_a_rectangle_follows_its_buffer() {
    capture("..", |cl| unsafe {
        let kernel = cl.kernel("kernel void k(global ulong *a) { a[0] = *(global ulong *)a[5] = 7; }", "");
        let (target, mut table): (_, Buffer<u64>) = (svm_alloc(cl, 8), cl.zeros(8));
        // Two rows of 12 bytes at a pitch of 28. The pointer starts 4 bytes into the second, at byte 40.
        let mut rows = [[0; 16], target.addr().to_ne_bytes().repeat(2).try_into().unwrap()].concat();
        let (origin, zero, region) = ([8, 0, 0], [0; 3], [12, 2, 1]);
        let (origin, zero, region, host) = (origin.as_ptr(), zero.as_ptr(), region.as_ptr(), rows.as_mut_ptr().cast());
        cl.queue.enqueue_write_buffer_rect(&mut table, CL_TRUE, origin, zero, region, 28, 0, 0, 0, host, &[]).unwrap();
        kernel.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &target).unwrap();
        cl.run(&kernel, &[1], &[&table]);
        assert_eq!(cl.read(&table), [7, 0, 0, 0, 0, target as u64, 0, 0]);
    });
    assert_repeats([1], 1);
}

#[test]
fn unified_shared_memory_repeats_with_what_the_host_wrote_in_place() {
    capture("..", crate::api::usm::sum_along_a_list);
    // In each of two rounds, every node is read: by a copy, or because the kernel has changed it.
    let nodes = Process::new().with_cl(|cl| print!("{}", 2 * crate::harness::usm::kinds(cl).len())).stdout;
    assert_repeats([1], 2 * nodes.parse::<usize>().unwrap());
}

#[test]
fn a_replay_stops_at_a_pointer_that_lies_before_its_allocation() {
    capture("..", |cl| unsafe {
        let kernel = cl.kernel("kernel void k(global char *a, long distance) { a[distance] = 7; }", "");
        let (target, distance) = (svm_alloc(cl, 8), 1i64 << 36);
        kernel.set_arg_svm_pointer(0, target.wrapping_byte_sub(distance as usize)).unwrap();
        kernel.set_arg(1, &distance).and(kernel.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &target)).unwrap();
        cl.run(&kernel, &[1], &[]).wait().unwrap();
    });
    isolated(|| {
        let fault = Replay::with(&Options::default()).fault.unwrap();
        assert!(fault.contains("argument 0 of k points outside"), "{fault}");
    });
}

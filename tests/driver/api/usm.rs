//! Unified shared memory.

use std::ptr;

use opencl3::memory::ClMem;

use super::devices::{on_both, two_devices};
use super::*;
use crate::harness::usm::{self, DEVICE, HOST, SHARED, allocate, copy, free, info, kinds, read, try_allocate};
use crate::harness::{Arg, Value, api, with_cl};

#[derive(Clone, Copy)]
#[repr(C)]
struct Node {
    next: *mut Node,
    value: i64,
}

/// Links nodes of every kind, has a kernel sum them up, and checks the sums. The host uses those that it can in place.
pub fn sum_along_a_list(cl: &Cl) {
    let kernel = cl.kernel(
        "typedef struct Node { global struct Node *next; long value; } Node;
         kernel void k(Node head) {
             for (global Node *node = head.next; node; node = node->next)
                 node->value = head.value += node->value;
         }",
        "-cl-std=CL3.0",
    );
    let nodes: Vec<(_, *mut Node)> =
        kinds(cl).repeat(2).into_iter().map(|kind| (kind, allocate(cl, kind, 1))).collect();
    unsafe { kernel.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &CL_TRUE) }.unwrap();
    unsafe { kernel.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, &CL_TRUE) }.unwrap();
    unsafe { kernel.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, &CL_TRUE) }.unwrap();
    for round in 1..=2 {
        for (index, &(kind, pointer)) in nodes.iter().enumerate() {
            let node =
                Node { next: nodes.get(index + 1).map_or(ptr::null_mut(), |next| next.1), value: round << index };
            match kind {
                DEVICE => copy(&cl.queue, &node, pointer, 1).unwrap().wait().unwrap(),
                _ => unsafe { pointer.write(node) },
            }
        }
        cl.run(&kernel, &[1], &[&Value(Node { next: nodes[0].1, value: 100 })]).wait().unwrap();
        for (index, &(kind, pointer)) in nodes.iter().enumerate() {
            let value = pointer.cast::<i64>().wrapping_add(1);
            let sum = if kind == DEVICE { read(&cl.queue, value, 1)[0] } else { unsafe { value.read() } };
            assert_eq!(sum, 100 + round * ((2 << index) - 1));
        }
    }
    nodes.into_iter().for_each(|(_, pointer)| free(cl, pointer).unwrap());
}

#[test]
fn a_kernel_follows_pointers_through_every_kind() {
    with_both_memory_paths(|cl| {
        println!("kinds: {:x?}", kinds(cl));
        assert!(!cl.is_cpu() || kinds(cl) == [DEVICE, HOST, SHARED]);
        sum_along_a_list(cl);
    });
}

#[test]
fn data_passes_between_all_kinds_in_order() {
    with_both_memory_paths(|cl| {
        let kernel = cl.kernel(INCREMENT, "");
        for len in [3, 5000, 1 << 20] {
            let start: Vec<i32> = (0..len as i32).collect();
            let stations: Vec<*mut i32> =
                kinds(cl).repeat(2).into_iter().map(|kind| allocate(cl, kind, len + 1)).collect();
            let mut from = start.as_ptr();
            for &station in &stations {
                usm::fill(&cl.queue, station, -1, len + 1).unwrap();
                copy(&cl.queue, from, station.wrapping_add(1), len).unwrap();
                cl.run(&kernel, &[len], &[&station.wrapping_add(1)]);
                from = station.wrapping_add(1);
            }
            let expected: Vec<_> = [-1].into_iter().chain(start.iter().map(|n| n + stations.len() as i32)).collect();
            assert!(read(&cl.queue, from.wrapping_sub(1), len + 1) == expected);
            stations.into_iter().for_each(|station| free(cl, station).unwrap());
        }
    });
}

#[test]
fn many_small_allocations_keep_apart() {
    with_cl(|cl| {
        for kind in kinds(cl) {
            let mut live: Vec<(*mut u8, usize)> = Vec::new();
            let mut random = fastrand::Rng::with_seed(2);
            for _ in 0..20_000 {
                let bytes = random.usize(1..=600);
                live.push((allocate(cl, kind, bytes), bytes));
                if random.u8(..4) == 0 {
                    free(cl, live.swap_remove(random.usize(..live.len())).0).unwrap();
                }
            }
            live.sort();
            assert!(live.windows(2).all(|pair| pair[0].0.addr() + pair[0].1 <= pair[1].0.addr()));
            assert!(live.iter().all(|(pointer, _)| pointer.addr().is_multiple_of(128)));
            live.into_iter().for_each(|(pointer, _)| free(cl, pointer).unwrap());
        }
    });
}

#[test]
fn queries_describe_any_byte_of_an_allocation() {
    with_cl(|cl| {
        let describe = |pointer: *const u8| {
            let flags = CL_MEM_ALLOC_FLAGS_INTEL as cl_uint;
            [
                CL_MEM_ALLOC_TYPE_INTEL,
                CL_MEM_ALLOC_BASE_PTR_INTEL,
                CL_MEM_ALLOC_SIZE_INTEL,
                CL_MEM_ALLOC_DEVICE_INTEL,
                flags,
            ]
            .map(|name| info(cl, pointer, name))
        };
        let unknown = [CL_MEM_TYPE_UNKNOWN_INTEL.into(), 0, 0, 0, 0];
        for kind in kinds(cl) {
            let properties = [CL_MEM_ALLOC_FLAGS_INTEL, CL_MEM_ALLOC_WRITE_COMBINED_INTEL, 0];
            let pointer = try_allocate((cl, cl.device.id()), kind, &properties, 100, 4096).unwrap();
            assert!(pointer.addr().is_multiple_of(4096));
            let device = if kind == HOST { 0 } else { cl.device.id() as u64 };
            assert_eq!(describe(pointer.wrapping_add(99)), [kind.into(), pointer as u64, 100, device, 1]);
            assert_eq!(describe(pointer.wrapping_add(100)), unknown);
            free(cl, pointer).unwrap();
            assert_eq!(describe(pointer), unknown);
        }
    });
}

#[test]
fn bad_requests_get_the_extensions_codes() {
    with_cl(|cl| {
        let attempt = |properties: &[u64], bytes, alignment| {
            code(try_allocate((cl, cl.device.id()), DEVICE, properties, bytes, alignment))
        };
        assert_eq!([attempt(&[], 0, 0), attempt(&[], usize::MAX, 0)], [CL_INVALID_BUFFER_SIZE; 2]);
        assert_eq!([attempt(&[], 8, 3), attempt(&[], 8, 1 << 20)], [CL_INVALID_VALUE; 2]);
        let placed = [CL_MEM_ALLOC_FLAGS_INTEL, CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL, 0];
        assert_eq!([attempt(&placed, 8, 0), attempt(&[1, 1, 0], 8, 0)], [CL_INVALID_PROPERTY; 2]);
        assert_eq!(code(try_allocate((cl, ptr::null_mut()), DEVICE, &[], 8, 0)), CL_INVALID_DEVICE);

        let (four, mut host): (*mut i32, _) = (allocate(cl, DEVICE, 4), [0; 5]);
        assert_eq!(code(copy(&cl.queue, four, host.as_mut_ptr(), 5)), CL_INVALID_VALUE);
        assert_eq!(code(copy(&cl.queue, four, four.wrapping_add(1), 2)), CL_MEM_COPY_OVERLAP);
        assert_eq!(code(usm::fill(&cl.queue, host.as_mut_ptr(), 1, 1)), CL_INVALID_VALUE);
        assert_eq!(code(usm::fill(&cl.queue, four.wrapping_byte_add(2), 1, 1)), CL_INVALID_VALUE);
        assert_eq!(code(four.set(&cl.kernel("kernel void k(long a) {}", ""), 0)), CL_INVALID_ARG_VALUE);
        assert_eq!(code(free(cl, four.wrapping_add(1))), CL_INVALID_VALUE);
        free(cl, four).and(free(cl, ptr::null_mut::<u8>())).unwrap();
        assert_eq!(code(free(cl, four)), CL_INVALID_VALUE);
    });
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_the_memory_and_for_no_others() {
    with_both_memory_paths(|cl| {
        let [used, unused]: [*mut i32; 2] = [(); 2].map(|()| allocate(cl, DEVICE, 1));
        let (gate, mut result) = (user_event(cl), 0);
        usm::fill(&cl.queue, used, 41, 1).unwrap();
        unsafe { cl.queue.enqueue_barrier_with_wait_list(&[gate.get()]) }.unwrap();
        cl.run(&cl.kernel(INCREMENT, ""), &[1], &[&used]);
        let last = copy(&cl.queue, used, &raw mut result, 1).unwrap();
        free(cl, unused).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                set(&gate, CL_COMPLETE);
            });
            free(cl, used).unwrap();
            assert_eq!((status(&last), unsafe { (&raw const result).read_volatile() }), (CL_COMPLETE, 42));
        });
    });
}

#[test]
fn a_blocking_free_waits_for_a_kernel_whose_pointer_lies_outside_the_allocation() {
    with_cl(|cl| {
        let (used, gate): (*mut i32, _) = (allocate(cl, DEVICE, 1), user_event(cl));
        let kernel = cl.kernel("kernel void k(global int *a) { a[2] = 7; }", "");
        unsafe { kernel.set_exec_info(CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, &used) }.unwrap();
        unsafe { cl.queue.enqueue_barrier_with_wait_list(&[gate.get()]) }.unwrap();
        let launch = cl.run(&kernel, &[1], &[&used.wrapping_sub(2)]);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                set(&gate, CL_COMPLETE);
            });
            free(cl, used).unwrap();
            assert_eq!(status(&launch), CL_COMPLETE);
        });
    });
}

#[test]
fn a_device_allocation_is_never_taken_for_the_hosts_memory() {
    with_both_memory_paths(|cl| unsafe {
        let (pointer, from, to): (*mut i32, _, _) = (allocate(cl, DEVICE, 2), cl.buffer(&[3, 4]), cl.zeros::<i32>(2));
        let (queue, host, no_event) = (cl.queue.get(), pointer.cast(), ptr::null_mut());
        let read = api().clEnqueueReadBuffer(queue, from.get(), CL_FALSE, 0, 8, host, 0, ptr::null(), no_event);
        let written = api().clEnqueueWriteBuffer(queue, to.get(), CL_FALSE, 0, 8, host, 0, ptr::null(), no_event);
        assert_eq!(([read, written], cl.read(&to)), ([Some(CL_SUCCESS); 2], vec![3, 4]));
        let (zero, second, word) = ([0; 3], [0, 1, 0], [4, 1, 1]);
        let (zero, second, word) = (zero.as_ptr(), second.as_ptr(), word.as_ptr());
        cl.queue.enqueue_read_buffer_rect(&from, CL_FALSE, zero, second, word, 0, 0, 4, 0, host, &[]).unwrap();
        assert_eq!(usm::read(&cl.queue, pointer, 2), [3, 3]);
        assert_eq!(code(Buffer::<i32>::create(&cl.context, CL_MEM_COPY_HOST_PTR, 2, host)), CL_INVALID_HOST_PTR);
    });
}

#[test]
fn two_devices_share_host_allocations_and_copy_each_others() {
    two_devices().run(|| {
        let (cl, second) = on_both();
        let by_pointer = cl.kernel("kernel void k(ulong a) { ((global int *)a)[get_global_id(0)] += 1; }", "");
        let increment = |queue: &CommandQueue, pointer: *mut i32| unsafe {
            (pointer as u64).set(&by_pointer, 0).unwrap();
            by_pointer.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &CL_TRUE).unwrap();
            by_pointer.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, &CL_TRUE).unwrap();
            let launch = queue.enqueue_nd_range_kernel(by_pointer.get(), 1, ptr::null(), &2, ptr::null(), &[]);
            launch.unwrap().wait().unwrap();
        };
        let on_first: *mut i32 = allocate(&cl, DEVICE, 2);
        let on_second: *mut i32 = try_allocate((&cl, second.device().unwrap()), DEVICE, &[], 8, 0).unwrap().cast();
        usm::fill(&second, on_second, 0, 2).unwrap();
        for _ in 0..2 {
            copy(&second, on_second, on_first, 2).unwrap().wait().unwrap();
            increment(&cl.queue, on_first);
            copy(&cl.queue, on_first, on_second, 2).unwrap().wait().unwrap();
            increment(&second, on_second);
        }
        assert_eq!([read(&second, on_first, 2), read(&cl.queue, on_second, 2)], [[3; 2], [4; 2]]);

        if kinds(&cl).contains(&HOST) {
            let on_host: *mut i32 = allocate(&cl, HOST, 2);
            unsafe { on_host.cast::<[i32; 2]>().write([10, 20]) };
            [&cl.queue, &second].into_iter().for_each(|queue| increment(queue, on_host));
            assert_eq!(unsafe { on_host.cast::<[i32; 2]>().read() }, [12, 22]);
        }
    });
}

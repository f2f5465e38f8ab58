//! Shared virtual memory, and the device addresses of buffers.

use std::{ptr, slice};

use opencl3::memory::{ClMem, Image};

use super::*;
use crate::harness::{Arg, api, extension, with_cl};

#[test]
fn a_kernel_follows_a_list_that_the_host_linked() {
    #[repr(C)]
    struct Node {
        next: *mut Node,
        value: i64,
    }
    with_both_memory_paths(|cl| unsafe {
        assert_ne!(cl.device.svm_mem_capability() & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 0);
        let kernel = cl.kernel(
            "typedef struct Node { global struct Node *next; long value; } Node;
             kernel void k(global Node *node) { for (long sum = 0; node; node = node->next) node->value = sum += node->value; }",
            "",
        );
        let nodes =
            [(); 3].map(|()| cl3::memory::svm_alloc(cl.context.get(), 0, size_of::<Node>(), 0).unwrap().cast::<Node>());
        let mapped = |node: *mut Node, flags, access: &mut dyn FnMut(&mut Node)| {
            cl.queue.enqueue_svm_map(CL_BLOCKING, flags, slice::from_raw_parts_mut(node, 1), &[]).unwrap();
            access(&mut *node);
            cl.queue.enqueue_svm_unmap(slice::from_raw_parts(node, 1), &[]).unwrap();
        };
        for (index, &node) in nodes.iter().enumerate() {
            let next = nodes.get(index + 1).copied().unwrap_or_default();
            mapped(node, CL_MAP_WRITE, &mut |node| *node = Node { next, value: 1 << index });
        }

        kernel.set_arg_svm_pointer(0, nodes[0].cast()).unwrap();
        let listed = api().clSetKernelExecInfo(
            kernel.get(),
            CL_KERNEL_EXEC_INFO_SVM_PTRS,
            size_of_val(&nodes),
            nodes.as_ptr().cast(),
        );
        assert_eq!(listed, Some(CL_SUCCESS));
        cl.run(&kernel, &[1], &[]);
        for (node, sum) in nodes.into_iter().zip([1, 3, 7]) {
            mapped(node, CL_MAP_READ, &mut |node| assert_eq!(node.value, sum));
            cl3::memory::svm_free(cl.context.get(), node.cast()).unwrap();
        }
    });
}

#[test]
fn fine_grained_memory_needs_no_map_and_is_refused_where_it_is_not_offered() {
    with_both_memory_paths(|cl| unsafe {
        let is_offered = cl.device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
        assert_eq!(is_offered, cl.is_cpu() && cl.device.host_unified_memory().unwrap());
        let allocate = |flags| cl3::memory::svm_alloc(cl.context.get(), CL_MEM_SVM_FINE_GRAIN_BUFFER | flags, 4, 0);
        assert!(allocate(CL_MEM_SVM_ATOMICS).is_err());
        assert_eq!(allocate(0).is_ok(), is_offered);
        let Ok(value) = allocate(CL_MEM_READ_WRITE) else { return };

        let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
        let desc = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE1D, image_width: 1, ..std::mem::zeroed() };
        let mut image = Image::create(&cl.context, 0, &format, &desc, ptr::null_mut()).unwrap();
        let (kernel, mut texel) = (cl.kernel(INCREMENT, ""), 0);
        let (origin, region, to) = ([0; 3].as_ptr(), [1; 3].as_ptr(), (&raw mut texel).cast());
        value.cast::<i32>().write(41);
        kernel.set_arg_svm_pointer(0, value).unwrap();
        cl.run(&kernel, &[1], &[]);
        cl.queue.enqueue_write_image(&mut image, CL_NON_BLOCKING, origin, region, 0, 0, value, &[]).unwrap();
        cl.queue.enqueue_read_image(&image, CL_BLOCKING, origin, region, 0, 0, to, &[]).unwrap();
        assert_eq!([value.cast::<i32>().read(), texel], [42; 2]);
    });
}

#[test]
fn a_buffer_is_reached_by_its_device_address() {
    with_cl(|cl| unsafe {
        let properties = [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into(), 0];
        let mut buffer =
            Buffer::<i32>::create_with_properties(&cl.context, properties.as_ptr(), 0, 4, ptr::null_mut()).unwrap();
        let address = |buffer: &Buffer<i32>| {
            let bytes = cl3::memory::get_mem_object_data(buffer.get(), CL_MEM_DEVICE_ADDRESS_EXT)?;
            Ok(u64::from_ne_bytes(bytes.try_into().unwrap()))
        };
        assert_eq!(address(&cl.zeros(1)), Err(CL_INVALID_OPERATION));

        let set_pointer: extern "C" fn(cl_kernel, cl_uint, u64) -> cl_int = extension("clSetKernelArgDevicePointerEXT");
        let kernel = cl.kernel("kernel void k(global int *a, ulong b) { *a += 1; *(global int *)b += 2; }", "");
        assert_eq!(set_pointer(kernel.get(), 0, address(&buffer).unwrap() + 4), CL_SUCCESS);
        (address(&buffer).unwrap() + 12).set(&kernel, 1).unwrap();
        fill(&cl.queue, &mut buffer, 10, &[]);
        cl.run(&kernel, &[1], &[]);
        assert_eq!(cl.read(&buffer), [10, 11, 10, 12]);
    });
}

#[test]
fn a_pointer_to_the_end_of_an_allocation_orders_its_kernel() {
    const LEN: usize = 1 << 16;
    with_both_memory_paths(|cl| unsafe {
        // One allocation's end may be the next one's start.
        let blocks = [(); 3].map(|()| cl3::memory::svm_alloc(cl.context.get(), 0, LEN * 4, 0).unwrap().cast::<i32>());
        let kernel = cl.kernel("kernel void k(global int *end) { end[-1 - (int)get_global_id(0)] += 1; }", "");
        for block in blocks {
            let values = slice::from_raw_parts_mut(block, LEN);
            cl.queue.enqueue_svm_mem_fill(block.cast(), &[5], LEN * 4, &[]).unwrap();
            kernel.set_arg_svm_pointer(0, block.add(LEN).cast()).unwrap();
            (0..20).for_each(|_| drop(cl.run(&kernel, &[LEN], &[])));
            cl.queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_READ, values, &[]).unwrap();
            assert!(values.iter().all(|&value| value == 25));
        }
    });
}

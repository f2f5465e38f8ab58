//! `cl_ext_immutable_memory_objects`.

use std::ptr;

use opencl3::memory::{ClMem, Image};

use super::*;
use crate::harness::{Arg, with_cl};

const IMMUTABLE: cl_mem_flags = CL_MEM_IMMUTABLE_EXT | CL_MEM_COPY_HOST_PTR;

#[test]
fn no_command_changes_an_immutable_buffer_or_its_parts() {
    with_cl(|cl| unsafe {
        let mut values = [5; 4];
        let mut create = |flags| Buffer::<i32>::create(&cl.context, flags, 4, values.as_mut_ptr().cast());
        for writing in [CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_HOST_WRITE_ONLY] {
            assert_eq!(code(create(IMMUTABLE | writing)), CL_INVALID_VALUE);
        }
        let empty = Buffer::<i32>::create(&cl.context, CL_MEM_IMMUTABLE_EXT, 4, ptr::null_mut());
        assert_eq!(code(empty), CL_INVALID_VALUE);

        let (whole, other) = (create(IMMUTABLE).unwrap(), cl.zeros::<i32>(2));
        assert_eq!(code(whole.create_sub_buffer(CL_MEM_READ_WRITE, 0, 2)), CL_INVALID_VALUE);
        for mut buffer in [whole.create_sub_buffer(0, 0, 2).unwrap(), whole] {
            let codes = [
                code(cl.queue.enqueue_write_buffer(&mut buffer, CL_TRUE, 0, &[1], &[])),
                code(cl.queue.enqueue_fill_buffer(&mut buffer, &[1], 0, 4, &[])),
                code(cl.queue.enqueue_copy_buffer(&other, &mut buffer, 0, 0, 4, &[])),
                code(cl.queue.enqueue_map_buffer(&buffer, CL_TRUE, CL_MAP_WRITE, 0, 4, &mut ptr::null_mut(), &[])),
            ];
            assert_eq!(codes, [CL_INVALID_OPERATION; 4]);
            let copy = cl.kernel("kernel void k(global const int *a, global int *b) { b[1] = a[1]; }", "");
            assert_eq!(code(buffer.set(&copy, 1)), CL_INVALID_ARG_VALUE);
            cl.run(&copy, &[1], &[&buffer, &other]);
            assert_eq!((cl.read(&other), cl.read(&buffer)[0]), (vec![0, 5], 5));
        }
    });
}

#[test]
fn kernels_only_read_an_immutable_image() {
    with_cl(|cl| unsafe {
        let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
        let desc = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE1D, image_width: 1, ..std::mem::zeroed() };
        let mut texel = 42;
        let mut image = Image::create(&cl.context, IMMUTABLE, &format, &desc, (&raw mut texel).cast()).unwrap();
        assert_eq!(image.flags().unwrap(), IMMUTABLE);
        let (origin, region) = ([0; 3], [1; 3]);
        let filled =
            cl.queue.enqueue_fill_image(&mut image, [0; 4].as_ptr().cast(), origin.as_ptr(), region.as_ptr(), &[]);
        assert_eq!(code(filled), CL_INVALID_OPERATION);
        let writer = cl.kernel("kernel void k(write_only image1d_t a) {}", "");
        assert_eq!(code(image.set(&writer, 0)), CL_INVALID_ARG_VALUE);

        let (source, out) =
            ("kernel void k(image1d_t a, global int *b) { *b = read_imagei(a, 0).x; }", cl.zeros::<i32>(1));
        cl.run(&cl.kernel(source, ""), &[1], &[&image, &out]);
        assert_eq!(cl.read(&out), [42]);
    });
}

//! The edges of a device that has only what Vulkan guarantees.

use super::images::{create, desc, format, read};
use super::*;
use crate::harness::Arg;

fn with_minimal_device(body: impl FnOnce(&Cl)) {
    Process::new().env("CLUTCH_MINIMAL", "1").with_cl(body);
}

#[test]
fn it_reports_the_least_limits_and_no_optional_feature() {
    with_minimal_device(|cl| {
        assert_eq!(cl.device.max_work_item_sizes().unwrap(), [128, 128, 64]);
        assert_eq!((cl.device.local_mem_size().unwrap(), cl.device.image2d_max_width().unwrap()), (16384, 4096));
        assert_eq!(
            cl.device.single_fp_config().unwrap(),
            CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
        );
        for extension in ["cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_subgroup_ballot"] {
            assert!(!cl.has_extension(extension), "{extension}");
        }
    });
}

#[test]
fn arguments_arrive_on_both_sides_of_128_bytes() {
    with_minimal_device(|cl| {
        for count in 13..=16 {
            let list = |item: fn(i64) -> String| (0..count).map(item).collect::<String>();
            let (parameters, stores) = (list(|i| format!(", long a{i}")), list(|i| format!("out[{i}] = a{i};")));
            let kernel = cl.kernel(&format!("kernel void k(global long *out{parameters}) {{ {stores} }}"), "");
            let (values, out) = (Vec::from_iter((1..=count).map(|i| -i << 33)), cl.zeros::<i64>(count as usize));
            let args = [&out as &dyn Arg].into_iter().chain(values.iter().map(|value| value as &dyn Arg));
            cl.run(&kernel, &[1], &args.collect::<Vec<_>>());
            assert_eq!(cl.read(&out), values);
        }
    });
}

#[test]
fn a_kernel_may_write_as_many_images_as_reported_and_no_more() {
    with_minimal_device(|cl| {
        let launch = |count: u32| {
            let parameters: Vec<_> = (0..count).map(|i| format!("write_only image1d_t a{i}")).collect();
            let writes: String = (0..count).map(|i| format!("write_imageui(a{i}, 0, {i} + 7);")).collect();
            let kernel = cl.kernel(&format!("kernel void k({}) {{ {writes} }}", parameters.join(", ")), "");
            let image = |_| create(cl, format(CL_R, CL_UNSIGNED_INT32), desc(CL_MEM_OBJECT_IMAGE1D, [1; 3])).unwrap();
            let images: Vec<_> = (0..count).map(image).collect();
            (0..).zip(&images).for_each(|(index, image)| image.set(&kernel, index).unwrap());
            let launched = super::launches::launch(cl, &kernel, &[], &[1], &[]);
            launched.map(|_| images.iter().flat_map(|image| read::<u32>(cl, image, [0; 3], [1; 3])).collect::<Vec<_>>())
        };
        let most = cl.device.max_write_image_args().unwrap();
        assert_eq!(launch(most).unwrap(), [7, 8, 9, 10]);
        assert_eq!(code(launch(most + 1)), CL_OUT_OF_RESOURCES);
    });
}

#[test]
fn every_format_that_is_listed_for_reading_and_writing_can_be() {
    with_minimal_device(|cl| {
        let source = "kernel void k(read_write image2d_t image, global float *out) {
            write_imagef(image, (int2)0, 1);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
            *out = read_imagef(image, (int2)0).x;
        }";
        let kernel = cl.kernel(source, "-cl-std=CL3.0");
        let mut listed =
            cl.context.get_supported_image_formats(CL_MEM_KERNEL_READ_AND_WRITE, CL_MEM_OBJECT_IMAGE2D).unwrap();
        let integers = CL_SIGNED_INT8..=CL_UNSIGNED_INT32;
        listed.retain(|format| {
            !integers.contains(&format.image_channel_data_type) && format.image_channel_order != CL_DEPTH
        });
        assert!(listed.len() >= 6);
        for format in listed {
            let (image, out) = (create(cl, format, desc(CL_MEM_OBJECT_IMAGE2D, [1; 3])).unwrap(), cl.zeros::<f32>(1));
            cl.run(&kernel, &[1], &[&image, &out]);
            assert_eq!(cl.read(&out), [1.0], "{format:x?}");
        }
    });
}

#[test]
fn floats_are_filtered_though_the_device_cannot() {
    with_minimal_device(|cl| {
        let source = "kernel void fill(write_only image1d_t image) {
            write_imagef(image, (int)get_global_id(0), 8.0f * get_global_id(0));
        }
        kernel void look(read_only image1d_t image, global float *out) {
            const sampler_t linear = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_NORMALIZED_COORDS_FALSE;
            *out = read_imagef(image, linear, 0.75f).x;
        }";
        let program = cl.build(source, "");
        let [fill, look] = ["fill", "look"].map(|name| opencl3::kernel::Kernel::create(&program, name).unwrap());
        let image = create(cl, format(CL_RGBA, CL_FLOAT), desc(CL_MEM_OBJECT_IMAGE1D, [2, 1, 1])).unwrap();
        let out = cl.zeros::<f32>(1);
        cl.run(&fill, &[2], &[&image]);
        cl.run(&look, &[1], &[&image, &out]);
        assert_eq!(cl.read(&out), [2.0]);
    });
}

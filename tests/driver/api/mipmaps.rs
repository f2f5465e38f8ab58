//! Mipmapped images.

use std::ptr;

use opencl3::kernel::Kernel;
use opencl3::memory::{Image, Sampler};
use opencl3::program::Program;

use super::*;
use crate::harness::with_cl;

fn create(cl: &Cl, image_type: cl_mem_object_type, size: [usize; 3], levels: u32) -> opencl3::Result<Image> {
    let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
    let desc = cl_image_desc {
        image_type,
        image_width: size[0],
        image_height: size[1],
        image_depth: size[2],
        image_array_size: size[2],
        num_mip_levels: levels,
        ..unsafe { std::mem::zeroed() }
    };
    unsafe { Image::create(&cl.context, CL_MEM_READ_WRITE, &format, &desc, ptr::null_mut()) }
}

fn read(cl: &Cl, image: &Image, origin: [usize; 4], region: [usize; 3]) -> opencl3::Result<Vec<f32>> {
    let mut texels = vec![0.0; region.iter().product()];
    let (origin, region, host) = (origin.as_ptr(), region.as_ptr(), texels.as_mut_ptr().cast());
    unsafe { cl.queue.enqueue_read_image(image, CL_TRUE, origin, region, 0, 0, host, &[]) }.map(|_| texels)
}

/// An image of 16 x 4 texels whose four levels hold ten times their number.
fn numbered(cl: &Cl) -> Image {
    let mut image = create(cl, CL_MEM_OBJECT_IMAGE2D, [16, 4, 1], 4).unwrap();
    for level in 0..4 {
        let (colour, origin, region) = ([10.0 * level as f32; 4], [0, 0, level], [16 >> level, (4 >> level).max(1), 1]);
        let colour = colour.as_ptr().cast();
        unsafe { cl.queue.enqueue_fill_image(&mut image, colour, origin.as_ptr(), region.as_ptr(), &[]) }.unwrap();
    }
    image
}

/// Samples an image in four ways, with five reads in all.
pub fn sample_between_levels(cl: &Cl) {
    let image = numbered(cl);
    assert_eq!(read(cl, &image, [0, 0, 3, 0], [2, 1, 1]).unwrap(), [30.0; 2]);
    let source = "kernel void k(image2d_t image, sampler_t sampler, global const float *details, global float *out) {
        int id = get_global_id(0);
        float2 at = 0.5f;
        out[id] = id < 4    ? read_imagef(image, sampler, at, details[id]).x
                  : id == 4 ? read_imagef(image, sampler, at, (float2)(0.125f, 0), (float2)(0, 1)).x
                            : read_imagef(image, sampler, at).x + get_image_num_mip_levels(image);
    }";
    let (kernel, details, out) =
        (cl.kernel(source, "-cl-std=CL3.0"), cl.buffer(&[-1f32, 0.25, 1.75, 9.0]), cl.zeros::<f32>(6));
    let (blend, bits) =
        ([CL_SAMPLER_MIP_FILTER_MODE_KHR, CL_FILTER_LINEAR.into()], |value: f32| value.to_bits().into());
    let range = [CL_SAMPLER_LOD_MIN_KHR, bits(0.75), CL_SAMPLER_LOD_MAX_KHR, bits(1.25)];
    let cases: [(Vec<u64>, _); 4] = [
        (Vec::new(), [0.0, 0.0, 20.0, 30.0, 20.0, 4.0]),
        (blend.into(), [0.0, 2.5, 17.5, 30.0, 20.0, 4.0]),
        (range.into(), [10.0, 10.0, 10.0, 10.0, 10.0, 4.0]),
        ([&blend[..], &range].concat(), [7.5, 7.5, 12.5, 12.5, 12.5, 4.0]),
    ];
    for (mut properties, expected) in cases {
        properties.push(0);
        let sampler = Sampler::create_with_properties(&cl.context, properties.as_ptr()).unwrap();
        cl.run(&kernel, &[6], &[&image, &sampler, &details, &out]);
        let seen = cl.read(&out);
        assert!(seen.iter().zip(expected).all(|(seen, expected)| (seen - expected).abs() < 1e-3), "{seen:?}");
    }
}

/// Has one launch write every level of a volume and of an array, and reads each: six reads in all.
pub fn write_each_level(cl: &Cl) {
    let source = "kernel void k(write_only IMAGE image) {
        int4 at = (int4)(get_global_id(0) % 5, get_global_id(0) / 5, get_global_id(1), 0);
        int level = get_global_id(2);
        if (at.x < 5 >> level && at.y < max(2 >> level, 1) && at.z < 4 >> level * SHRINKS)
            write_imagef(image, at, level, (float4)(1000 * level + 100 * at.z + 10 * at.y + at.x));
    }";
    for (image_type, name, shrinks) in [(CL_MEM_OBJECT_IMAGE3D, "3d", 1), (CL_MEM_OBJECT_IMAGE2D_ARRAY, "2d_array", 0)]
    {
        let image = create(cl, image_type, [5, 2, 4], 3).unwrap();
        let options = format!("-cl-std=CL3.0 -DIMAGE=image{name}_t -DSHRINKS={shrinks}");
        cl.run(&cl.kernel(source, &options), &[10, 4, 3], &[&image]);
        for level in 0..3 {
            let region @ [width, height, _] = [5 >> level, (2 >> level).max(1), 4 >> (level * shrinks)];
            let value = |n| 1000 * level + 100 * (n / width / height) + 10 * (n / width % height) + n % width;
            let expected: Vec<_> = (0..region.iter().product()).map(|index| value(index) as f32).collect();
            assert_eq!(read(cl, &image, [0, 0, 0, level], region).unwrap(), expected, "{name}");
        }
    }
}

#[test]
fn a_sampler_chooses_and_blends_levels() {
    with_cl(sample_between_levels);
}

#[test]
fn a_kernel_writes_each_level() {
    with_cl(write_each_level);
}

#[test]
fn only_levels_that_exist_can_be_named() {
    with_cl(|cl| {
        assert_eq!(code(create(cl, CL_MEM_OBJECT_IMAGE1D, [15, 1, 1], 33)), CL_INVALID_IMAGE_DESCRIPTOR);
        let image = create(cl, CL_MEM_OBJECT_IMAGE1D, [15, 1, 1], 4).unwrap();
        assert_eq!(image.num_mip_levels().unwrap(), 4);
        assert_eq!(code(read(cl, &image, [0, 4, 0, 0], [1; 3])), CL_INVALID_MIP_LEVEL);
        assert_eq!(code(read(cl, &image, [7, 1, 0, 0], [1; 3])), CL_INVALID_VALUE);
    });
}

#[test]
fn spirv_names_levels_updates_floats_and_counts_its_sub_groups() {
    const MODULE: &[u8] = include_bytes!("../../../crates/front/tests/samples/levels.spv");
    with_cl(|cl| {
        let mut program = Program::create_from_il(&cl.context, MODULE).unwrap();
        program.build(&[cl.device.id()], "").unwrap();
        let kernel = Kernel::create(&program, "levels").unwrap();
        let (cells, from, to) = (cl.zeros::<f32>(2), numbered(cl), numbered(cl));
        let items = 2 * cl.device.preferred_work_group_size_multiple().unwrap();
        cl.run(&kernel, &[items], &[&cells, &from, &to]);
        assert_eq!(cl.read(&cells), [10.0 * items as f32, 4.0]);
        assert_eq!(read(cl, &to, [0, 0, 1, 0], [2, 1, 1]).unwrap(), [30.0, 10.0]);
        if cl.device.max_num_sub_groups().unwrap() > 0 {
            let launch = unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &1, &1, &[]) };
            assert_eq!(code(launch), CL_INVALID_WORK_GROUP_SIZE);
        }
    });
}

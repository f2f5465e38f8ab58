//! Images and their commands.

use std::ptr;

use opencl3::memory::{ClMem, Image};

use super::*;
use crate::harness::{Arg, with_cl};

pub fn format(image_channel_order: u32, image_channel_data_type: u32) -> cl_image_format {
    cl_image_format { image_channel_order, image_channel_data_type }
}

pub fn desc(image_type: cl_mem_object_type, [width, height, depth]: [usize; 3]) -> cl_image_desc {
    let image_array_size = if image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth };
    let sizes =
        cl_image_desc { image_width: width, image_height: height, image_depth: depth, ..unsafe { std::mem::zeroed() } };
    cl_image_desc { image_type, image_array_size, ..sizes }
}

pub fn create(cl: &Cl, format: cl_image_format, desc: cl_image_desc) -> opencl3::Result<Image> {
    unsafe { Image::create(&cl.context, CL_MEM_READ_WRITE, &format, &desc, ptr::null_mut()) }
}

pub fn read<T: Copy + Default>(cl: &Cl, image: &Image, origin: [usize; 3], region: [usize; 3]) -> Vec<T> {
    let mut texels = vec![T::default(); region.iter().product()];
    let target = texels.as_mut_ptr().cast();
    unsafe { cl.queue.enqueue_read_image(image, CL_BLOCKING, origin.as_ptr(), region.as_ptr(), 0, 0, target, &[]) }
        .unwrap();
    texels
}

/// An image of 32-bit texels, each of which holds its own index.
fn numbered(cl: &Cl, image_type: cl_mem_object_type, size: [usize; 3]) -> Image {
    let mut image = create(cl, format(CL_R, CL_UNSIGNED_INT32), desc(image_type, size)).unwrap();
    let mut texels: Vec<_> = (0..size.iter().product::<usize>() as u32).collect();
    let source = texels.as_mut_ptr().cast();
    unsafe { cl.queue.enqueue_write_image(&mut image, CL_BLOCKING, [0; 3].as_ptr(), size.as_ptr(), 0, 0, source, &[]) }
        .unwrap();
    image
}

#[test]
fn every_type_addresses_its_texels_as_the_specification_says() {
    with_cl(|cl| {
        assert_eq!(read::<u32>(cl, &numbered(cl, CL_MEM_OBJECT_IMAGE1D, [5, 1, 1]), [2, 0, 0], [2, 1, 1]), [2, 3]);
        for flat in [CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D] {
            assert_eq!(read::<u32>(cl, &numbered(cl, flat, [5, 3, 1]), [1, 1, 0], [2, 2, 1]), [6, 7, 11, 12]);
        }
        for deep in [CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D] {
            assert_eq!(read::<u32>(cl, &numbered(cl, deep, [5, 3, 4]), [4, 1, 2], [1, 2, 2]), [39, 44, 54, 59]);
        }
    });
}

/// Views are made while other threads submit to other queues. If two submit at once, NVIDIA loses one image in some hundreds.
#[test]
fn threads_each_get_what_their_kernels_write_to_new_images() {
    let source = "kernel void k(global uint4 *a, write_only image1d_t image) {
        write_imageui(image, (int)get_global_id(0), a[get_global_id(0)]);
    }";
    let work = |thread: u32| {
        let cl = Cl::first();
        let (kernel, mut numbers) = (cl.kernel(source, ""), thread << 24..);
        for width in (1..=12).cycle().take(if cl.is_cpu() { 100 } else { 3000 }) {
            let texels = Vec::from_iter(numbers.by_ref().take(width).map(|number| [number; 4]));
            let size = [width, 1, 1];
            let image = create(&cl, format(CL_RGBA, CL_UNSIGNED_INT32), desc(CL_MEM_OBJECT_IMAGE1D, size)).unwrap();
            cl.run(&kernel, &[width], &[&cl.buffer(&texels), &image]);
            assert_eq!(read::<[u32; 4]>(&cl, &image, [0; 3], size), texels);
        }
    };
    like_a_discrete_gpu().run(|| on_threads(0..8, work));
}

#[test]
fn copies_cross_types_and_reach_unaligned_buffer_offsets() {
    with_cl(|cl| unsafe {
        let (volume, mut rows) =
            (numbered(cl, CL_MEM_OBJECT_IMAGE3D, [4, 4, 4]), numbered(cl, CL_MEM_OBJECT_IMAGE1D_ARRAY, [2, 3, 1]));
        let region = [2, 2, 1];
        cl.queue
            .enqueue_copy_image(&volume, &mut rows, [1, 1, 3].as_ptr(), [0, 1, 0].as_ptr(), region.as_ptr(), &[])
            .unwrap();
        assert_eq!(read::<u32>(cl, &rows, [0; 3], [2, 3, 1]), [0, 1, 53, 54, 57, 58]);

        let mut buffer = cl.zeros::<u8>(10);
        cl.queue
            .enqueue_copy_image_to_buffer(&volume, &mut buffer, [2, 0, 0].as_ptr(), [2, 1, 1].as_ptr(), 1, &[])
            .unwrap();
        assert_eq!(cl.read(&buffer), [0, 2, 0, 0, 0, 3, 0, 0, 0, 0]);
    });
}

#[test]
fn a_copy_between_arrays_moves_each_layer_to_its_place() {
    with_cl(|cl| {
        let size = [40, 30, 20];
        let (source, mut target) =
            (numbered(cl, CL_MEM_OBJECT_IMAGE2D_ARRAY, size), numbered(cl, CL_MEM_OBJECT_IMAGE2D_ARRAY, size));
        let (from, to, region) = ([3, 5, 7], [11, 2, 1], [20, 9, 12]);
        unsafe { cl.queue.enqueue_copy_image(&source, &mut target, from.as_ptr(), to.as_ptr(), region.as_ptr(), &[]) }
            .unwrap();
        let expected = (0..24_000).map(|index| {
            let at = [index % 40, index / 40 % 30, index / 1200];
            let copied = (0..3).all(|axis| (to[axis]..to[axis] + region[axis]).contains(&at[axis]));
            (if copied { index + 6 * 1200 + 3 * 40 - 8 } else { index }) as u32
        });
        assert!(read::<u32>(cl, &target, [0; 3], size).into_iter().eq(expected));
    });
}

#[test]
fn a_fill_encodes_its_colour() {
    with_cl(|cl| {
        let color = [1.0f32, 0.5, -3.0, 0.2];
        for (format, expected) in [
            (format(CL_RGBA, CL_UNORM_INT8), [255, 128, 0, 51]),
            (format(CL_BGRA, CL_UNORM_INT8), [0, 128, 255, 51]),
            (format(CL_ARGB, CL_UNORM_INT8), [51, 255, 128, 0]),
            (format(CL_ABGR, CL_UNORM_INT8), [51, 0, 128, 255]),
            (format(CL_sRGBA, CL_UNORM_INT8), [255, 188, 0, 51]),
            (format(CL_RGBA, CL_SNORM_INT8), [127, 64, 128, 25]),
            (format(CL_RG, CL_HALF_FLOAT), [0, 0x3C, 0, 0x38]),
        ] {
            let mut image = create(cl, format, desc(CL_MEM_OBJECT_IMAGE2D, [700, 500, 1])).unwrap();
            let (origin, region) = ([0; 3], [700, 500, 1]);
            unsafe {
                cl.queue.enqueue_fill_image(&mut image, color.as_ptr().cast(), origin.as_ptr(), region.as_ptr(), &[])
            }
            .unwrap();
            assert!(read::<[u8; 4]>(cl, &image, origin, region).iter().all(|texel| *texel == expected), "{format:?}");
        }
    });
}

#[test]
fn kernels_find_and_leave_each_channel_in_its_orders_place() {
    let source = "kernel void k(read_only image2d_t from, write_only image2d_t to, global int4 *seen) {
        const sampler_t sampler = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        seen[0] = convert_int4_rte(READ(from, (int2)0) * SCALE);
        seen[1] = convert_int4_rte(READ(from, sampler, (float2)0.5f) * SCALE);
        WRITE(to, (int2)0, (TEXEL)(1, 2, 3, 4) / SCALE);
    }";
    with_cl(|cl| {
        for (channel_type, suffix, texel, scale) in [
            (CL_UNORM_INT8, "f", "float4", 255),
            (CL_SNORM_INT8, "f", "float4", 127),
            (CL_SIGNED_INT8, "i", "int4", 1),
            (CL_UNSIGNED_INT8, "ui", "uint4", 1),
        ] {
            let names =
                format!("-DREAD=read_image{suffix} -DWRITE=write_image{suffix} -DTEXEL={texel} -DSCALE={scale}");
            let kernel = cl.kernel(source, &names);
            for (order, bytes) in [(CL_RGBA, [1u8, 2, 3, 4]), (CL_ARGB, [4, 1, 2, 3]), (CL_ABGR, [4, 3, 2, 1])] {
                let new = || create(cl, format(order, channel_type), desc(CL_MEM_OBJECT_IMAGE2D, [1; 3])).unwrap();
                let (mut from, to, seen) = (new(), new(), cl.zeros::<[i32; 4]>(2));
                let (source, origin, region) = (cl.buffer(&bytes), [0; 3], [1; 3]);
                unsafe {
                    cl.queue.enqueue_copy_buffer_to_image(&source, &mut from, 0, origin.as_ptr(), region.as_ptr(), &[])
                }
                .unwrap();
                cl.run(&kernel, &[1], &[&from, &to, &seen]);
                assert_eq!(cl.read(&seen), [[1, 2, 3, 4]; 2], "{order:#x} {names}");
                assert_eq!(read::<[u8; 4]>(cl, &to, origin, region), [bytes], "{order:#x} {names}");
            }
        }
    });
}

#[test]
fn an_image_over_a_buffer_shares_its_bytes_both_ways() {
    with_both_memory_paths(|cl| {
        let kernel = cl.kernel(
            "kernel void k(read_only image2d_t from, write_only image2d_t to) {
                 int2 at = (int2)(get_global_id(0), get_global_id(1));
                 write_imagei(to, at, read_imagei(from, at) * 10);
             }",
            "",
        );
        let (source, target) = (cl.buffer(&[1, 2, 3, 4, 5, 6]), cl.buffer(&[-1; 6]));
        let [from, to] = [&source, &target].map(|buffer| {
            let over =
                cl_image_desc { image_row_pitch: 12, buffer: buffer.get(), ..desc(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1]) };
            create(cl, format(CL_R, CL_SIGNED_INT32), over).unwrap()
        });
        cl.run(&cl.kernel(INCREMENT, ""), &[6], &[&source]);
        cl.run(&kernel, &[2, 2], &[&from, &to]);
        assert_eq!(cl.read(&target), [20, 30, -1, 50, 60, -1]);
        assert_eq!(read::<i32>(cl, &to, [1, 0, 0], [1, 2, 1]), [30, 60]);
    });
}

#[test]
fn a_mapped_image_has_the_pitches_that_the_map_reports() {
    with_cl(|cl| unsafe {
        let image = numbered(cl, CL_MEM_OBJECT_IMAGE3D, [4, 4, 4]);
        let (mut row, mut slice, mut mapped) = (0, 0, ptr::null_mut());
        let (origin, region, flags) = ([1, 1, 1], [2, 2, 2], CL_MAP_READ | CL_MAP_WRITE);
        cl.queue
            .enqueue_map_image(
                &image,
                CL_BLOCKING,
                flags,
                origin.as_ptr(),
                region.as_ptr(),
                &mut row,
                &mut slice,
                &mut mapped,
                &[],
            )
            .unwrap();
        assert_eq!(mapped.byte_add(slice + row + 4).cast::<u32>().replace(1000), 42);
        cl.queue.enqueue_unmap_mem_object(image.get(), mapped, &[]).unwrap();
        assert_eq!(read::<u32>(cl, &image, [1, 2, 2], [3, 1, 1]), [41, 1000, 43]);
    });
}

#[test]
fn an_image_argument_needs_an_image_of_its_type() {
    with_cl(|cl| {
        let image = create(cl, format(CL_RGBA, CL_FLOAT), desc(CL_MEM_OBJECT_IMAGE2D, [1; 3])).unwrap();
        let source = "#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
            kernel void k(image2d_t flat, image3d_t deep, image2d_depth_t depth, image2d_msaa_t samples, global int *buffer) {}";
        let kernel = cl.kernel(source, "");
        image.set(&kernel, 0).unwrap();
        (1..5).for_each(|index| assert_eq!(code(image.set(&kernel, index)), CL_INVALID_MEM_OBJECT));
    });
}

#[test]
fn bad_images_get_the_specified_codes() {
    with_cl(|cl| {
        let (good, flat) = (format(CL_RGBA, CL_FLOAT), |size| desc(CL_MEM_OBJECT_IMAGE2D, size));
        assert_eq!(code(create(cl, format(CL_RGB, CL_FLOAT), flat([1; 3]))), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        assert_eq!(code(create(cl, format(CL_RGx, CL_FLOAT), flat([1; 3]))), CL_IMAGE_FORMAT_NOT_SUPPORTED);
        let short = cl.zeros::<u8>(48);
        let padded = cl_image_desc { image_row_pitch: 32, buffer: short.get(), ..flat([1, 2, 1]) };
        assert_eq!(code(create(cl, good, padded)), CL_INVALID_IMAGE_DESCRIPTOR);
        assert_eq!(code(create(cl, good, flat([0, 1, 1]))), CL_INVALID_IMAGE_DESCRIPTOR);
        assert_eq!(code(create(cl, good, flat([1 << 40, 1, 1]))), CL_INVALID_IMAGE_SIZE);
        assert_eq!(code(create(cl, good, desc(CL_MEM_OBJECT_IMAGE1D_BUFFER, [1; 3]))), CL_INVALID_IMAGE_DESCRIPTOR);
    });
}

#[test]
fn a_kernel_may_write_to_the_same_memory_through_a_buffer_and_two_images() {
    with_both_memory_paths(|cl| {
        let source = "kernel void k(write_only image2d_t a, write_only image2d_t b, global uchar *c) {
            write_imageui(a, (int2)(1, 0), 11);
            write_imageui(b, (int2)(0, 1), (uint4)(12, 13, 0, 0));
            c[2] = 14;
        }";
        let buffer = cl.buffer(&[1u8, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
        let [a, b] = [(CL_R, 3), (CL_RG, 2)].map(|(order, width)| {
            let over = cl_image_desc {
                image_row_pitch: 4,
                buffer: buffer.get(),
                ..desc(CL_MEM_OBJECT_IMAGE2D, [width, 2, 1])
            };
            create(cl, format(order, CL_UNSIGNED_INT8), over).unwrap()
        });
        cl.run(&cl.kernel(source, ""), &[1], &[&a, &b, &buffer]);
        assert_eq!(cl.read(&buffer), [1, 11, 14, 4, 12, 13, 7, 8, 9, 10]);
    });
}

#[test]
fn a_kernel_may_write_to_an_image_and_to_another_that_is_made_from_it() {
    with_cl(|cl| {
        let source = "kernel void k(write_only image2d_t a, write_only image2d_depth_t b) {
            write_imagef(a, (int2)(0, 0), 1.0f);
            write_imagef(b, (int2)(1, 0), 0.5f);
        }";
        let shape = desc(CL_MEM_OBJECT_IMAGE2D, [2, 1, 1]);
        let plain = create(cl, format(CL_R, CL_FLOAT), shape).unwrap();
        let depth = create(cl, format(CL_DEPTH, CL_FLOAT), cl_image_desc { buffer: plain.get(), ..shape }).unwrap();
        cl.run(&cl.kernel(source, "-cl-std=CL3.0"), &[1], &[&plain, &depth]);
        assert_eq!(read::<f32>(cl, &plain, [0; 3], [2, 1, 1]), [1.0, 0.5]);
    });
}

//! Image reads with every sampler, writes and queries, against the specification's formulas.

use std::ptr;

use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_TRUE, cl_image_desc, cl_image_format};

use super::scalars::assert_no_faults;
use crate::harness::{Cl, with_cl};

struct Shape {
    name: &'static str,
    kind: u32,
    /// The swizzle that picks its coordinates.
    lanes: &'static str,
    axes: usize,
    /// The extent along each coordinate, the layer among them.
    extent: [usize; 3],
}

const PLANE: Shape = Shape { name: "image2d_t", kind: CL_MEM_OBJECT_IMAGE2D, lanes: "xy", axes: 2, extent: [4, 2, 1] };

const SHAPES: [Shape; 5] = [
    Shape { name: "image1d_t", kind: CL_MEM_OBJECT_IMAGE1D, lanes: "x", axes: 1, extent: [4, 1, 1] },
    Shape { name: "image1d_array_t", kind: CL_MEM_OBJECT_IMAGE1D_ARRAY, lanes: "xy", axes: 1, extent: [4, 3, 1] },
    PLANE,
    Shape { name: "image2d_array_t", kind: CL_MEM_OBJECT_IMAGE2D_ARRAY, lanes: "xyzw", axes: 2, extent: [4, 2, 3] },
    Shape { name: "image3d_t", kind: CL_MEM_OBJECT_IMAGE3D, lanes: "xyzw", axes: 3, extent: [4, 2, 8] },
];

impl Shape {
    fn image<T>(&self, cl: &Cl, flags: u64, order: u32, channel_type: u32, texels: &[T]) -> Image {
        let format = cl_image_format { image_channel_order: order, image_channel_data_type: channel_type };
        let description = cl_image_desc {
            image_type: self.kind,
            image_width: self.extent[0],
            image_height: self.extent[1],
            image_depth: self.extent[2],
            image_array_size: *self.extent.get(self.axes).unwrap_or(&1),
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: ptr::null_mut(),
        };
        let texels = texels.as_ptr().cast_mut().cast();
        unsafe { Image::create(&cl.context, flags | CL_MEM_COPY_HOST_PTR, &format, &description, texels) }.unwrap()
    }

    /// The red channel at `point` of an image whose texels count up from 1.
    fn sample(&self, (addressing, is_linear): (&str, bool), point: [f32; 4]) -> f32 {
        // For each coordinate, the indices that take part and their weights. A border has no index.
        let taps = [0, 1, 2].map(|at| {
            let (u, size) = (point[at], self.extent[at] as i32);
            let address = |index: i32| match addressing {
                "CLAMP" => (0..size).contains(&index).then_some(index),
                "REPEAT" => Some(index.rem_euclid(size)),
                "MIRRORED_REPEAT" => Some(index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size))),
                _ => Some(index.clamp(0, size - 1)),
            };
            let (first, weight) = ((u - 0.5).floor() as i32, (u - 0.5).rem_euclid(1.0));
            match (at < self.axes, is_linear) {
                (false, _) => vec![(Some((u.round_ties_even() as i32).clamp(0, size - 1)), 1.0)],
                (true, false) => vec![(address(u.floor() as i32), 1.0)],
                (true, true) => vec![(address(first), 1.0 - weight), (address(first + 1), weight)],
            }
        });
        let mut texels = vec![(Some(0), 1.0)];
        for (taps, size) in taps.iter().zip(self.extent).rev() {
            let extend = |&(outer, share): &(Option<i32>, f32)| {
                taps.iter()
                    .map(move |&(inner, weight)| (outer.zip(inner).map(|(a, b)| a * size as i32 + b), share * weight))
            };
            texels = texels.iter().flat_map(extend).collect();
        }
        texels.iter().map(|(index, weight)| index.map_or(0.0, |index| (index + 1) as f32) * weight).sum()
    }
}

fn sampling_faults(cl: &Cl, shape: &Shape) -> Vec<String> {
    // Each read is its sampler's flags and its coordinates, and then what the reference needs to know.
    let mut reads = Vec::new();
    for addressing in ["CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"] {
        for (filter, is_linear) in [("NEAREST", false), ("LINEAR", true)] {
            let mut add = |normalized: &str, coordinates: &'static str| {
                let flags =
                    format!("CLK_NORMALIZED_COORDS_{normalized} | CLK_ADDRESS_{addressing} | CLK_FILTER_{filter}");
                reads.push((flags, coordinates, (addressing, is_linear)));
            };
            add("TRUE", "(p / scale)");
            if addressing.starts_with("CLAMP") {
                add("FALSE", "p");
                if !is_linear {
                    add("FALSE", "whole");
                }
            }
        }
    }
    let mut source = format!(
        "kernel void k(read_only {} image, global const float4 *points, global float4 *out, float4 scale, int4 is_axis) {{
            float4 p = points[get_global_id(0)];
            int4 whole = is_axis ? convert_int4_rtn(p) : convert_int4_rte(p);\n",
        shape.name
    );
    for (index, (flags, coordinates, _)) in reads.iter().enumerate() {
        source += &format!("const sampler_t s{index} = {flags};\n");
        let read = format!("read_imagef(image, s{index}, {coordinates}.{})", shape.lanes);
        source += &format!("out[{index} * get_global_size(0) + get_global_id(0)] = 255 * {read};\n");
    }

    // The fractions are clear of every edge, and exact in the few bits that filters have.
    let mut random = fastrand::Rng::with_seed(1);
    let points: Vec<_> =
        (0..300).map(|_| [4, 3, 8, 1].map(|n| random.i32(-2 * n..4 * n) as f32 / 2.0 + 0.25)).collect();
    let texels: Vec<_> = (1..=shape.extent.iter().product()).map(|value: usize| value as u8).collect();
    let image = shape.image(cl, CL_MEM_READ_ONLY, CL_R, CL_UNORM_INT8, &texels);
    let scale = [0, 1, 2, 3].map(|at| if at < shape.axes { shape.extent[at] as f32 } else { 1.0 });
    let is_axis = [0, 1, 2, 3].map(|at| -i32::from(at < shape.axes));
    let out = cl.zeros::<[f32; 4]>(points.len() * reads.len());
    cl.run(&cl.kernel(&(source + "}"), ""), &[points.len()], &[&image, &cl.buffer(&points), &out, &scale, &is_axis]);

    let out = cl.read(&out);
    let faults = reads.iter().zip(out.chunks(points.len())).filter_map(|((flags, coordinates, sampler), results)| {
        points.iter().zip(results).find_map(|(&point, got)| {
            let exact = [shape.sample(*sampler, point), 0.0, 0.0, 255.0];
            // Some hardware rounds the product of three weights to eight bits.
            let tolerance = if sampler.1 { 0.1 } else { 1e-3 };
            let is_right = got.iter().zip(exact).all(|(got, exact)| (got - exact).abs() <= tolerance);
            (!is_right).then(|| format!("{} {flags}, {coordinates} at {point:?}: {got:?}, not {exact:?}", shape.name))
        })
    });
    faults.collect()
}

#[test]
fn every_shape_is_sampled_in_every_mode() {
    with_cl(|cl| assert_no_faults(SHAPES.iter().flat_map(|shape| sampling_faults(cl, shape))));
}

fn read_plane<T: Copy + Default>(cl: &Cl, image: &Image) -> [T; 8] {
    let mut texels = [T::default(); 8];
    let (origin, region, to) = ([0; 3], PLANE.extent, texels.as_mut_ptr().cast());
    unsafe { cl.queue.enqueue_read_image(image, CL_BLOCKING, origin.as_ptr(), region.as_ptr(), 0, 0, to, &[]) }
        .unwrap();
    texels
}

#[test]
fn the_alpha_of_an_srgb_write_goes_to_the_nearest_byte() {
    with_cl(|cl| {
        let source = "kernel void k(write_only image2d_t image, global const float *alphas) {
            int2 p = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(image, p, (float4)(0, 0, 0, alphas[p.x + 4 * p.y]));
        }";
        let alphas = cl.buffer(&[164.501, 51.536, 51.499, 0.501, 254.499, 300.0, -7.0, f32::NAN].map(|it| it / 255.0));
        let image = PLANE.image(cl, CL_MEM_WRITE_ONLY, CL_sRGBA, CL_UNORM_INT8, &[9u32; 8]);
        cl.run(&cl.kernel(source, ""), &[4, 2], &[&image, &alphas]);
        assert_eq!(read_plane::<[u8; 4]>(cl, &image).map(|texel| texel[3]), [165, 52, 51, 1, 254, 255, 0, 0]);
    });
}

#[test]
fn a_nan_is_written_to_a_normalized_channel_as_zero() {
    with_cl(|cl| {
        let source = "kernel void k(write_only image2d_t image, float value) {
            write_imagef(image, (int2)(get_global_id(0), get_global_id(1)), (float4)(value));
        }";
        let kernel = cl.kernel(source, "");
        for (order, kind) in [(CL_RGBA, CL_UNORM_INT8), (CL_RGBA, CL_SNORM_INT8), (CL_RG, CL_UNORM_INT16)] {
            let image = PLANE.image(cl, CL_MEM_WRITE_ONLY, order, kind, &[9u32; 8]);
            cl.run(&kernel, &[4, 2], &[&image, &f32::NAN]);
            assert_eq!(read_plane::<u32>(cl, &image), [0; 8], "{kind:#x}");
        }
    });
}

#[test]
fn integer_writes_saturate() {
    with_cl(|cl| {
        let source = "kernel void k(write_only image2d_t signed_bytes, write_only image2d_t unsigned_bytes) {
            int2 p = (int2)(get_global_id(0), get_global_id(1));
            write_imagei(signed_bytes, p, (int4)(100 * (p.x + 4 * p.y) - 300));
            write_imageui(unsigned_bytes, p, (uint4)(100 * (p.x + 4 * p.y)));
        }";
        let images =
            [CL_SIGNED_INT8, CL_UNSIGNED_INT8].map(|kind| PLANE.image(cl, CL_MEM_WRITE_ONLY, CL_R, kind, &[0u8; 8]));
        cl.run(&cl.kernel(source, ""), &[4, 2], &[&images[0], &images[1]]);
        let [signed, unsigned] = images.map(|image| read_plane::<u8>(cl, &image));
        assert_eq!(signed.map(|byte| byte as i8), [-128, -128, -100, 0, 100, 127, 127, 127]);
        assert_eq!(unsigned, [0, 100, 200, 255, 255, 255, 255, 255]);
    });
}

#[test]
fn a_work_item_reads_what_it_wrote_and_the_image_describes_itself() {
    with_cl(|cl| {
        let source = "kernel void k(read_write image2d_array_t image, global int4 *out) {
            int4 last = (int4)(get_image_dim(image) - 1, get_image_array_size(image) - 1, 0);
            write_imagei(image, last, 2 * read_imagei(image, last));
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
            out[0] = read_imagei(image, last);
            out[1] = (int4)(get_image_width(image), get_image_height(image), get_image_channel_order(image),
                            get_image_channel_data_type(image));
        }";
        let image = SHAPES[3].image(cl, CL_MEM_READ_WRITE, CL_RGBA, CL_SIGNED_INT16, &Vec::from_iter(0..96i16));
        let out = cl.zeros::<u32>(8);
        cl.run(&cl.kernel(source, "-cl-std=CL3.0"), &[1], &[&image, &out]);
        assert_eq!(cl.read(&out), [184, 186, 188, 190, 4, 2, CL_RGBA, CL_SIGNED_INT16]);
    });
}

#[test]
fn each_launch_of_a_kernel_has_its_own_sampler_and_image_format() {
    with_cl(|cl| {
        let source = "kernel void k(read_only image2d_t image, sampler_t sampler, global float *out) {
            out[0] = read_imagef(image, sampler, (float2)(1.125f, 0.25f)).x;
            out[1] = get_image_channel_data_type(image);
        }";
        let (kernel, out) = (cl.kernel(source, ""), cl.zeros::<f32>(2));
        let floats = PLANE.image(cl, CL_MEM_READ_ONLY, CL_R, CL_FLOAT, &[1f32, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0]);
        let bytes = PLANE.image(cl, CL_MEM_READ_ONLY, CL_R, CL_UNORM_INT8, &[255u8, 0, 0, 0, 0, 0, 0, 0]);
        let read = |image: &Image, addressing| {
            let sampler = Sampler::create(&cl.context, CL_TRUE, addressing, CL_FILTER_NEAREST).unwrap();
            cl.run(&kernel, &[1], &[image, &sampler, &out]);
            cl.read(&out)
        };
        assert_eq!(read(&floats, CL_ADDRESS_CLAMP_TO_EDGE), [4.0, CL_FLOAT as f32]);
        assert_eq!(read(&floats, CL_ADDRESS_REPEAT), [1.0, CL_FLOAT as f32]);
        assert_eq!(read(&bytes, CL_ADDRESS_REPEAT), [1.0, CL_UNORM_INT8 as f32]);
    });
}

#[test]
fn depth_images_read_as_scalars() {
    with_cl(|cl| {
        let source = "kernel void k(read_only image2d_depth_t image, global float *out) {
            const sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
            out[0] = read_imagef(image, (int2)(1, 1));
            out[1] = read_imagef(image, linear, (float2)(1, 0.5f));
        }";
        let image = PLANE.image(cl, CL_MEM_READ_ONLY, CL_DEPTH, CL_FLOAT, &[0f32, 0.5, 0.0, 0.0, 0.0, 0.75, 0.0, 0.0]);
        let out = cl.zeros::<f32>(2);
        cl.run(&cl.kernel(source, "-cl-std=CL3.0"), &[1], &[&image, &out]);
        assert_eq!(cl.read(&out), [0.75, 0.25]);
    });
}

#[test]
fn packed_channels_are_read_and_filtered_exactly() {
    with_cl(|cl| {
        let source = "kernel void k(read_only image2d_t image, global float4 *out) {
            const sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
            out[0] = read_imagef(image, (int2)(0, 0));
            out[1] = read_imagef(image, linear, (float2)(0.75f, 0.5f));
        }";
        let texels = [5 << 11 | 25 << 5 | 2, u16::MAX, 0, 0, 0, 0, 0, 0];
        let image = PLANE.image(cl, CL_MEM_READ_ONLY, CL_RGB, CL_UNORM_SHORT_565, &texels);
        let out = cl.zeros::<f32>(8);
        cl.run(&cl.kernel(source, ""), &[1], &[&image, &out]);
        let first = [5.0 / 31.0, 25.0 / 63.0, 2.0 / 31.0, 1.0];
        for (got, exact) in cl.read(&out).into_iter().zip([first, first.map(|value| 0.75 * value + 0.25)].concat()) {
            assert!((got - exact).abs() < 1e-6, "{got}, not {exact}");
        }
    });
}

#[test]
fn on_a_cpu_a_coordinate_just_below_zero_repeats_to_the_first_texel() {
    with_cl(|cl| {
        let source = "kernel void k(read_only image1d_t image, float x, global int *out) {
            const sampler_t repeat = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
            *out = read_imagei(image, repeat, x).x;
        }";
        let (image, out) =
            (SHAPES[0].image(cl, CL_MEM_READ_ONLY, CL_R, CL_SIGNED_INT32, &[1, 2, 3, 4]), cl.zeros::<i32>(1));
        cl.run(&cl.kernel(source, ""), &[1], &[&image, &-1e-10_f32, &out]);
        let is_cpu = cl.is_cpu();
        assert!(cl.read(&out) == [1] || (!is_cpu && cl.read(&out) == [4]));
    });
}

#[test]
fn on_a_cpu_the_centre_of_a_texel_is_filtered_to_that_texel() {
    with_cl(|cl| {
        // In floats, 6.5 / 11 * 11 is not 6.5.
        let texels: Vec<f32> = (0..22).map(|index| if index % 11 == 6 { 1.0 } else { 1e9 }).collect();
        let is_cpu = cl.is_cpu();
        for (shape, extent) in [(&SHAPES[1], [11, 2, 1]), (&SHAPES[3], [11, 1, 2]), (&SHAPES[4], [11, 1, 2])] {
            let Shape { name, lanes, .. } = shape;
            let source = format!(
                "kernel void k(read_only {name} image, float4 p, global float *out) {{
                    *out = read_imagef(image, CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR, p.{lanes}).x;
                }}"
            );
            let image = Shape { extent, ..*shape }.image(cl, CL_MEM_READ_ONLY, CL_R, CL_FLOAT, &texels);
            let out = cl.zeros::<f32>(1);
            cl.run(&cl.kernel(&source, ""), &[1], &[&image, &[6.5_f32, 0.5, 0.5, 0.0], &out]);
            let found = cl.read(&out)[0];
            assert!((found - 1.0).abs() <= if is_cpu { 0.0 } else { 1e9 / 256.0 }, "{name}: {found}");
        }
    });
}

//! Images that Vulkan or Clutch exports.

use std::ptr;

use opencl3::memory::Image;

use super::*;

const OPTIMAL: vk::ImageTiling = vk::ImageTiling::OPTIMAL;
const LINEAR: vk::ImageTiling = vk::ImageTiling::LINEAR;
/// What the log says of an image that kernels cannot use in place.
const COPIED: &str = "work on a copy";

fn vulkan_image(gpu: &Rc<Gpu>, recipe: Recipe) -> (Shared, Vec<u8>) {
    let Shape::Image { size, .. } = recipe.shape else { unreachable!() };
    let (shared, data) = (Shared::new(gpu, recipe).unwrap(), noise(size.iter().product::<u32>() as usize * 4));
    shared.write(&data).unwrap();
    (shared, data)
}

/// Has one kernel read the image, and another write what that saw with the channels reversed.
fn reverse_channels(cl: &Cl, image: &Image, size: [u32; 3]) {
    let (kind, at) = match size[2] {
        1 => ("image2d_t", "(int2)(get_global_id(0), get_global_id(1))"),
        _ => ("image3d_t", "(int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)"),
    };
    let kernel = |access: &str, body: String| {
        let source = format!("kernel void k({access} {kind} image, global float4 *seen) {{ {body}; }}");
        cl.kernel(&source, "-cl-std=CL3.0")
    };
    let read = kernel("read_only", format!("seen[get_global_linear_id()] = read_imagef(image, {at})"));
    let write = kernel("write_only", format!("write_imagef(image, {at}, seen[get_global_linear_id()].wzyx)"));
    let size = size.map(|side| side as usize);
    let seen = cl.zeros::<[f32; 4]>(size.iter().product());
    acquired(cl, &[image.get()], || [&read, &write].map(|kernel| cl.run(kernel, &size, &[image, &seen])));
}

fn reversed(texels: &[u8]) -> Vec<u8> {
    texels.chunks(4).flat_map(|texel| texel.iter().rev().copied()).collect()
}

#[test]
fn optimal_images_make_the_round_trip() {
    with_vulkan(Process::new(), |cl, gpu| {
        for (size, dedicated, offset) in [([37, 21, 1], true, 0), ([37, 21, 1], false, 1 << 17), ([9, 6, 5], false, 0)]
        {
            let recipe = Recipe { dedicated, offset, ..Recipe::new(Shape::Image { size, tiling: OPTIMAL }) };
            let (shared, data) = vulkan_image(gpu, recipe);
            reverse_channels(cl, &shared.as_opencl_image(&cl.context).unwrap(), size);
            assert!(shared.read().unwrap() == reversed(&data), "{recipe:?}");
        }
    });
}

/// Reversing channels in place would hide a wrong layout, so this compares what each side sees at each place.
#[test]
fn an_image_with_no_pitch_and_nothing_stated_is_optimal() {
    let log = with_vulkan(Process::new().env("CLUTCH_LOG", "debug"), |cl, gpu| {
        let drawn_to = vk::ImageUsageFlags::COLOR_ATTACHMENT.as_raw();
        for size in [[37, 21, 1], [512, 300, 1], [9, 6, 5]] {
            for (dedicated, more_usage) in [(false, 0), (true, 0), (true, drawn_to)] {
                let plain = Recipe::new(Shape::Image { size, tiling: OPTIMAL });
                let recipe = Recipe { dedicated, usage: plain.usage | more_usage, ..plain };
                let (shared, data) = vulkan_image(gpu, recipe);
                let import = |properties: &[u64]| image(&cl.context, properties, 0, &recipe.shape.for_opencl());
                let (mut imported, mut seen) = (shared.lend(&[], import).unwrap(), vec![0u8; data.len()]);
                let (mut answer, region) = (reversed(&data), size.map(|side| side as usize));
                acquired(cl, &[imported.get()], || unsafe {
                    let (zero, region) = ([0; 3].as_ptr(), region.as_ptr());
                    let (seen, answer) = (seen.as_mut_ptr().cast(), answer.as_mut_ptr().cast());
                    cl.queue.enqueue_read_image(&imported, CL_TRUE, zero, region, 0, 0, seen, &[]).unwrap();
                    cl.queue.enqueue_write_image(&mut imported, CL_TRUE, zero, region, 0, 0, answer, &[]).unwrap();
                });
                assert!(seen == data && shared.read().unwrap() == answer, "{recipe:?}");
            }
        }
    });
    for guess in ["tiling is optimal, since it has no pitch", "image was made for", "the memory of descriptor"] {
        assert_eq!(log.matches(guess).count(), 9, "{log}");
    }
}

#[test]
fn linear_images_make_the_round_trip_with_no_copy() {
    let log = with_vulkan(Process::new().env("CLUTCH_LOG", "info"), |cl, gpu| {
        let shape = Shape::Image { size: [37, 21, 1], tiling: LINEAR };
        let (shared, data) = vulkan_image(gpu, Recipe::new(shape));
        let (format, desc) = shape.for_opencl();
        // With the tiling stated, a pitch of 0 means the one that Vulkan chooses.
        for (image_row_pitch, stated) in [(shared.layout().row_pitch as usize, &[][..]), (0, &[TILING, 1])] {
            shared.write(&data).unwrap();
            let described = (format, cl_image_desc { image_row_pitch, ..desc });
            let imported = shared.lend(stated, |properties| image(&cl.context, properties, 0, &described)).unwrap();
            reverse_channels(cl, &imported, [37, 21, 1]);
            assert!(shared.read().unwrap() == reversed(&data));
        }
    });
    assert!(!log.contains(COPIED), "{log}");
    assert_eq!(log.matches("tiling is linear, since it has a pitch").count(), 1, "{log}");
}

#[test]
fn a_linear_image_may_have_any_pitches() {
    let log = with_vulkan(Process::new().env("CLUTCH_LOG", "info"), |cl, gpu| {
        let (row_pitch, slice_pitch) = (7 * 4, 7 * 4 * 5);
        for (size @ [width, height, depth], offset) in [([5, 3, 1], 0), ([5, 3, 4], 0), ([5, 3, 1], 20)] {
            let rows =
                (0..depth as usize).flat_map(|z| (0..height as usize).map(move |y| z * slice_pitch + y * row_pitch));
            let rows: Vec<_> = rows.map(|start| offset + start..offset + start + width as usize * 4).collect();
            // The memory ends with the last texel.
            let mut expected = noise(rows.last().unwrap().end);
            let shared = vulkan_buffer(gpu, &expected, |_| {});
            let (format, desc) = Shape::Image { size, tiling: LINEAR }.for_opencl();
            let described =
                (format, cl_image_desc { image_row_pitch: row_pitch, image_slice_pitch: slice_pitch, ..desc });
            let import = |properties: &[u64]| image(&cl.context, properties, 0, &described);
            let imported = shared.lend(&[ALLOCATION_OFFSET, offset as u64], import).unwrap();
            assert_eq!(imported.row_pitch().unwrap(), row_pitch);
            reverse_channels(cl, &imported, size);
            rows.into_iter().for_each(|row| expected[row].chunks_mut(4).for_each(<[u8]>::reverse));
            assert_eq!(shared.read().unwrap(), expected);
        }
    });
    assert!(log.contains(COPIED), "{log}");
}

#[test]
fn the_host_reads_and_writes_both_tilings() {
    with_vulkan(Process::new(), |cl, gpu| {
        for tiling in [LINEAR, OPTIMAL] {
            let (shared, mut data) = vulkan_image(gpu, Recipe::new(Shape::Image { size: [5, 3, 1], tiling }));
            let mut imported = shared.as_opencl_image(&cl.context).unwrap();
            let (mut texel, origin, one) = ([0u8; 4], [2, 1, 0], [1; 3]);
            acquired(cl, &[imported.get()], || unsafe {
                let (origin, one, host) = (origin.as_ptr(), one.as_ptr(), texel.as_mut_ptr().cast());
                cl.queue.enqueue_read_image(&imported, CL_TRUE, origin, one, 0, 0, host, &[]).unwrap();
                cl.queue.enqueue_write_image(&mut imported, CL_TRUE, [0; 3].as_ptr(), one, 0, 0, host, &[]).unwrap();
            });
            data.copy_within(28..32, 0);
            assert_eq!(shared.read().unwrap(), data);
        }
    });
}

#[test]
fn vulkan_imports_an_image_that_clutch_exports() {
    with_vulkan(Process::new(), |cl, gpu| {
        let (shape, data) = (Shape::Image { size: [33, 17, 1], tiling: OPTIMAL }, noise(33 * 17 * 4));
        let own = image(&cl.context, &[EXPORTABLE, MEMORY_OPAQUE_FD], 0, &shape.for_opencl()).unwrap();
        let (fd, values) = extensions(cl).export(own.get()).unwrap();
        let shared = Shared::import(gpu, Recipe::exported(shape, values), fd).unwrap();
        shared.write(&data).unwrap();
        reverse_channels(cl, &own, [33, 17, 1]);
        assert!(shared.read().unwrap() == reversed(&data));

        // The parameters serve Clutch itself as they are.
        let fd = std::os::fd::IntoRawFd::into_raw_fd(extensions(cl).export(own.get()).unwrap().0);
        let mut properties = vec![MEMORY_OPAQUE_FD, fd as u64];
        properties.extend(PARAMETERS.into_iter().zip(values).flat_map(<[u64; 2]>::from));
        reverse_channels(cl, &image(&cl.context, &properties, 0, &shape.for_opencl()).unwrap(), [33, 17, 1]);
        assert!(shared.read().unwrap() == data);
    });
}

#[test]
fn kernels_only_read_an_image_without_storage_usage() {
    with_vulkan(Process::new(), |cl, gpu| {
        let mut recipe = Recipe::new(Shape::Image { size: [1; 3], tiling: OPTIMAL });
        recipe.usage &= !vk::ImageUsageFlags::STORAGE.as_raw();
        let (shared, data) = vulkan_image(gpu, recipe);
        let (imported, seen) = (shared.as_opencl_image(&cl.context).unwrap(), cl.zeros::<u8>(4));
        let read =
            "kernel void k(image2d_t a, global uchar4 *b) { *b = convert_uchar4_rte(read_imagef(a, (int2)0) * 255); }";
        let write = cl.kernel("kernel void k(write_only image2d_t a) { write_imagef(a, (int2)0, 0); }", "");
        acquired(cl, &[imported.get()], || unsafe {
            cl.run(&cl.kernel(read, ""), &[1], &[&imported, &seen]);
            write.set_arg(0, &imported.get()).unwrap();
            let launch = cl.queue.enqueue_nd_range_kernel(write.get(), 1, ptr::null(), &1, ptr::null(), &[]);
            assert_eq!(code(launch), CL_INVALID_OPERATION);
        });
        assert_eq!(cl.read(&seen), data);
    });
}

/// Writing needs flags that the exporter of an sRGB image seldom has, so they are not guessed.
#[test]
fn kernels_write_an_srgb_import_only_if_its_parameters_allow() {
    with_vulkan(Process::new(), |cl, _| {
        let (format, desc) = Shape::Image { size: [1; 3], tiling: OPTIMAL }.for_opencl();
        let described = (cl_image_format { image_channel_order: CL_sRGBA, ..format }, desc);
        let own = image(&cl.context, &[EXPORTABLE, MEMORY_OPAQUE_FD], 0, &described).unwrap();
        let import = |stated: usize| {
            let (fd, values) = extensions(cl).export(own.get()).unwrap();
            let mut properties = vec![MEMORY_OPAQUE_FD, std::os::fd::IntoRawFd::into_raw_fd(fd) as u64];
            properties.extend(PARAMETERS.into_iter().zip(values).take(stated).flat_map(<[u64; 2]>::from));
            image(&cl.context, &properties, 0, &described).unwrap()
        };
        let write = cl.kernel("kernel void k(write_only image2d_t a) { write_imagef(a, (int2)0, 0.5f); }", "");
        let (whole, without_usage, mut texel) = (import(7), import(5), [0u8; 4]);
        acquired(cl, &[whole.get(), without_usage.get()], || unsafe {
            cl.run(&write, &[1], &[&whole]);
            write.set_arg(0, &without_usage.get()).unwrap();
            let launch = cl.queue.enqueue_nd_range_kernel(write.get(), 1, ptr::null(), &1, ptr::null(), &[]);
            assert_eq!(code(launch), CL_INVALID_OPERATION);
        });
        acquired(cl, &[own.get()], || unsafe {
            let (origin, one, host) = ([0; 3].as_ptr(), [1; 3].as_ptr(), texel.as_mut_ptr().cast());
            cl.queue.enqueue_read_image(&own, CL_TRUE, origin, one, 0, 0, host, &[]).unwrap();
        });
        assert_eq!(texel[..3], [188; 3]);
    });
}

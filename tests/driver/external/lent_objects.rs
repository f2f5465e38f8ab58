//! `cl_clutch_vulkan_device`: the program's own buffers, images and semaphores as OpenCL's.

use vk::{BufferUsageFlags as BufferUsage, Format, ImageLayout as Layout, ImageUsageFlags as Usage};
use vk_sharing::lent::{LentBuffer, LentImage, SEMAPHORE_VULKAN_HANDLE};

use super::own_image::{ALL_USAGE, OwnImage, Part, image_info};
use super::*;

#[test]
fn a_buffer_and_its_sub_buffers_are_vulkans_own() {
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| {
        let data = noise(1001);
        let shared = vulkan_buffer(gpu, &data, |recipe| recipe.offset = 4096);
        let buffer = shared.as_opencl_buffer::<u8>(&cl.context).unwrap();
        assert_eq!(acquired(cl, &[buffer.get()], || cl.read(&buffer)), data);
        stir(cl, &unsafe { buffer.create_sub_buffer(0, 512, 100) }.unwrap());
        assert_eq!(shared.read().unwrap(), [&data[..512], &stirred(&data[512..612]), &data[612..]].concat());
    });
}

/// The validation layer follows each level's layout, and the transfers between queue families.
#[test]
fn one_level_of_an_image_comes_and_goes_in_the_programs_layout() {
    const SOURCE: &str = "kernel void k(read_only image2d_array_t source, write_only image2d_array_t target) {
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
        write_imageui(target, at, read_imageui(source, at) + (uint4)(at.x, at.y, at.z, 9));
    }";
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| {
        let info = image_info(Format::R8G8B8A8_UINT, [75, 42]).mip_levels(3).array_layers(2);
        let source = OwnImage::new(gpu, info.usage(ALL_USAGE & !Usage::STORAGE), Layout::SHADER_READ_ONLY_OPTIMAL);
        let target =
            OwnImage::new(gpu, info.usage(ALL_USAGE | Usage::COLOR_ATTACHMENT), Layout::COLOR_ATTACHMENT_OPTIMAL);
        let (part, data) =
            (Part { aspect: vk::ImageAspectFlags::COLOR, level: 1, size: [37, 21] }, noise(37 * 21 * 2 * 4));
        source.write(&[(part, &data)]);
        target.write(&[(part, &vec![0; data.len()])]);

        let input = extensions(cl).lent_image(&cl.context, CL_MEM_READ_ONLY, &source.lent(1, 0)).unwrap();
        let output = extensions(cl).lent_image(&cl.context, 0, &target.lent(1, 0)).unwrap();
        assert_eq!((output.width().unwrap(), output.height().unwrap(), output.array_size().unwrap()), (37, 21, 2));
        let (kernel, mut seen) = (cl.kernel(SOURCE, ""), vec![0u8; data.len()]);
        acquired(cl, &[input.get(), output.get(), output.get()], || unsafe {
            cl.run(&kernel, &[37, 21, 2], &[&input, &output]);
            let (origin, region) = ([0; 3].as_ptr(), [37, 21, 2].as_ptr());
            cl.queue.enqueue_read_image(&input, CL_TRUE, origin, region, 0, 0, seen.as_mut_ptr().cast(), &[]).unwrap();
        });
        assert!(seen == data);
        let term = |i: usize| [i / 4 % 37, i / 4 / 37 % 21, i / 4 / 37 / 21, 9][i % 4] as u8;
        let expected = Vec::from_iter(data.iter().enumerate().map(|(i, byte)| byte.saturating_add(term(i))));
        assert!(target.read(&[(part, data.len())]) == [expected]);
    });
}

#[test]
fn two_objects_of_one_image_change_hands_once() {
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| {
        let own = OwnImage::new(gpu, image_info(Format::R8_UINT, [2, 1]), Layout::SHADER_READ_ONLY_OPTIMAL);
        let part = Part { aspect: vk::ImageAspectFlags::COLOR, level: 0, size: [2, 1] };
        own.write(&[(part, &[0; 2])]);
        let [a, b] = [(); 2].map(|()| extensions(cl).lent_image(&cl.context, 0, &own.lent(0, 0)).unwrap());
        let kernel =
            cl.kernel("kernel void k(write_only image2d_t a, int x) { write_imageui(a, (int2)(x, 0), x + 5); }", "");
        acquired(cl, &[a.get()], || {
            acquired(cl, &[b.get()], || cl.run(&kernel, &[1], &[&b, &0]));
            cl.run(&kernel, &[1], &[&a, &1]);
        });
        assert_eq!(own.read(&[(part, 2)]), [[5, 6]]);
    });
}

#[test]
fn a_wait_for_a_binary_semaphore_follows_its_signal_past_a_wait_that_has_failed() {
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| {
        let vulkan = vk_sharing::Semaphore::shared(gpu, vk::SemaphoreType::BINARY).unwrap();
        let (semaphore, gates) = (vulkan.for_opencl(&cl.context, &[]).unwrap(), [(); 2].map(|()| user_event(cl)));
        let queues = [(); 2].map(|()| queue_with(cl, 0));
        semaphore.signal(&queues[0], &[gates[0].get()]).unwrap();
        semaphore.wait(&queues[1], &[gates[1].get()]).unwrap();
        set(&gates[1], -5);
        let wait = semaphore.wait(&cl.queue, &[]).unwrap();
        assert_eq!(status(&wait), CL_QUEUED);
        set(&gates[0], CL_COMPLETE);
        wait.wait().unwrap();
    });
}

#[test]
fn what_an_object_lacks_is_named() {
    let log = with_lent(Process::new().env("CLUTCH_LOG", "info"), Lending::SameQueue, |cl, gpu| {
        let shared = vulkan_buffer(gpu, &[0; 16], |_| {});
        let lent = LentBuffer { buffer: shared.buffer, create_info: &shared.buffer_info(), queue_family: gpu.family };
        let buffer = |flags, lent| code(extensions(cl).lent_buffer::<u8>(&cl.context, flags, &lent));
        let (unaddressed, elsewhere) =
            (lent.create_info.usage(BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST), [7, 8]);
        let concurrent = lent.create_info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&elsewhere);
        assert_eq!(buffer(0, LentBuffer { create_info: &unaddressed, ..lent }), CL_INVALID_VALUE);
        assert_eq!(buffer(0, LentBuffer { create_info: &concurrent, ..lent }), CL_INVALID_VALUE);
        assert_eq!(buffer(0, LentBuffer { queue_family: 77, ..lent }), CL_INVALID_VALUE);
        assert_eq!(buffer(CL_MEM_USE_HOST_PTR, lent), CL_INVALID_VALUE);
        let plain = Cl::first();
        assert_eq!(code(extensions(cl).lent_buffer::<u8>(&plain.context, 0, &lent)), CL_INVALID_CONTEXT);
        assert_eq!(code(extensions(cl).semaphore(&plain.context, &[SEMAPHORE_VULKAN_HANDLE, 1])), CL_INVALID_VALUE);

        let own = OwnImage::new(gpu, image_info(Format::R8_UNORM, [8, 8]), Layout::GENERAL);
        let (lent, info) = (own.lent(0, 0), own.info);
        let image = |lent: LentImage<'_>| code(extensions(cl).lent_image(&cl.context, 0, &lent));
        assert_eq!(
            image(LentImage { create_info: &info.usage(ALL_USAGE & !Usage::STORAGE), ..lent }),
            CL_INVALID_VALUE
        );
        assert_eq!(
            image(LentImage { create_info: &info.samples(vk::SampleCountFlags::TYPE_4), ..lent }),
            CL_INVALID_VALUE
        );
        assert_eq!(
            image(LentImage { create_info: &info.format(Format::BC7_UNORM_BLOCK), ..lent }),
            CL_IMAGE_FORMAT_NOT_SUPPORTED
        );
        assert_eq!(image(LentImage { layout: Layout::UNDEFINED, ..lent }), CL_INVALID_VALUE);
        assert_eq!([own.lent(1, 0), own.lent(0, 1)].map(image), [CL_INVALID_VALUE; 2]);
    });
    let causes = [
        "lacks SHADER_DEVICE_ADDRESS",
        "pQueueFamilyIndices",
        "family 77",
        "lacks STORAGE",
        "BC7_UNORM_BLOCK",
        "no level 1",
        "no plane 1",
    ];
    causes.iter().for_each(|cause| assert!(log.contains(cause), "{cause}\n{log}"));
}

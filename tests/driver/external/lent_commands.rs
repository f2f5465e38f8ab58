//! `cl_clutch_vulkan_device`: OpenCL's command buffers within the program's Vulkan ones.

use super::own_image::{OwnImage, Part, image_info};
use super::*;
use crate::api::command_buffers::Commands;
use crate::api::like_a_discrete_gpu;
use crate::harness::usm;

/// In each frame, one submission sets a term, has kernels add it to OpenCL's own state, and keeps their result.
fn run_frames(cl: &Cl, gpu: &Rc<Gpu>) {
    let shared = vulkan_buffer(gpu, &[0; 8 + 4 * 6], |_| {});
    let (buffer, mut state) = (shared.as_opencl_buffer::<i32>(&cl.context).unwrap(), cl.buffer(&[1, 2]));
    let step =
        cl.kernel("kernel void k(global int *a, global int *state) { state[0] = state[0] * state[1] + a[0]; }", "");
    let publish = cl.kernel("kernel void k(global int *a, global int *state) { a[1] = state[0]; }", "");
    let commands = Commands::new(cl, 0);
    [&step, &publish].iter().for_each(|kernel| _ = commands.launch(kernel, 1, &[&buffer, &state]));
    assert_eq!(commands.finalize(), CL_SUCCESS);

    let (mut model, mut factor, mut expected) = (1i32, 2, Vec::new());
    for frame in 0..6 {
        if frame == 3 {
            gpu.finish().unwrap();
            assert_eq!(cl.read(&state), [model, factor]);
            factor = 5;
            unsafe { cl.queue.enqueue_write_buffer(&mut state, CL_TRUE, 4, &[factor], &[]) }.unwrap();
        }
        let record = |target| unsafe {
            gpu.device.cmd_fill_buffer(target, shared.buffer, 0, 4, frame as u32);
            extensions(cl).record_vulkan_commands(commands.0, target).unwrap();
            let result = vk::BufferCopy { src_offset: 4, dst_offset: 8 + 4 * frame as u64, size: 4 };
            gpu.device.cmd_copy_buffer(target, shared.buffer, shared.buffer, &[result]);
        };
        gpu.submit(&[], &[], record).unwrap();
        model = model * factor + frame;
        expected.extend(model.to_ne_bytes());
    }
    assert_eq!(shared.read().unwrap()[8..], expected);
    assert_eq!(cl.read(&state), [model, factor]);
}

#[test]
fn kernels_run_between_the_programs_own_commands() {
    with_lent(Process::new(), Lending::SameQueue, run_frames);
    with_lent(like_a_discrete_gpu(), Lending::SameQueue, run_frames);
}

#[test]
fn they_follow_pointers_to_memory_that_is_newer_than_their_recording() {
    with_lent(like_a_discrete_gpu(), Lending::SameQueue, |cl, gpu| unsafe {
        let source =
            "kernel void k(global ulong *list) { if (list[0]) ++*(global int *)list[0], ++*(global int *)list[1]; }";
        let (kernel, mut list) = (cl.kernel(source, ""), cl.buffer(&[0u64; 2]));
        kernel.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &CL_TRUE).unwrap();
        let commands = Commands::new(cl, 0);
        commands.launch(&kernel, 1, &[&list]);
        assert_eq!(commands.finalize(), CL_SUCCESS);
        let record = |target| extensions(cl).record_vulkan_commands(commands.0, target).unwrap();
        let run = || gpu.submit(&[], &[], record).and_then(|()| gpu.finish()).unwrap();
        run();

        let allocation = usm::allocate::<i32>(cl, usm::DEVICE, 1);
        usm::copy(&cl.queue, &41, allocation, 1).unwrap().wait().unwrap();
        let (properties, mut first) = ([CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into(), 0], 6);
        let (properties, contents) = (properties.as_ptr(), (&raw mut first).cast());
        let buffer =
            Buffer::<i32>::create_with_properties(&cl.context, properties, CL_MEM_COPY_HOST_PTR, 1, contents).unwrap();
        let address = cl3::memory::get_mem_object_data(buffer.get(), CL_MEM_DEVICE_ADDRESS_EXT).unwrap();
        let addresses = [allocation as u64, u64::from_ne_bytes(address.try_into().unwrap())];
        cl.queue.enqueue_write_buffer(&mut list, CL_TRUE, 0, &addresses, &[]).unwrap();
        run();
        assert_eq!([usm::read(&cl.queue, allocation, 1), cl.read(&buffer)], [[42], [7]]);
        usm::free(cl, allocation).unwrap();
    });
}

#[test]
fn a_capture_has_what_they_leave_in_memory() {
    with_lent(capturing(Process::new(), "1..1"), Lending::SameQueue, run_frames);
    assert_repeats(1..=1, 2);
}

#[test]
fn they_find_and_leave_an_image_in_the_programs_layout() {
    with_lent(Process::new(), Lending::SameQueue, |cl, gpu| {
        let own =
            OwnImage::new(gpu, image_info(vk::Format::R8_UINT, [5, 1]), vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL);
        let part = Part { aspect: vk::ImageAspectFlags::COLOR, level: 0, size: [5, 1] };
        own.write(&[(part, &[9; 5])]);
        let image = extensions(cl).lent_image(&cl.context, 0, &own.lent(0, 0)).unwrap();
        let source = "kernel void k(write_only image2d_t a) { int x = get_global_id(0); write_imageui(a, (int2)(x, 0), x * x); }";
        let commands = Commands::new(cl, 0);
        commands.launch(&cl.kernel(source, ""), 3, &[&image]);
        assert_eq!(commands.finalize(), CL_SUCCESS);
        gpu.submit(&[], &[], |target| extensions(cl).record_vulkan_commands(commands.0, target).unwrap()).unwrap();
        assert_eq!(own.read(&[(part, 5)]), [[0, 1, 4, 9, 9]]);
    });
}

#[test]
fn a_kernel_that_needs_the_host_is_refused() {
    let log = with_lent(Process::new().env("CLUTCH_LOG", "info"), Lending::SameQueue, |cl, gpu| {
        let commands = Commands::new(cl, 0);
        commands.launch(&cl.kernel(r#"kernel void chatter(int n) { printf("%d", n); }"#, ""), 1, &[&1]);
        let record = |target| code(extensions(cl).record_vulkan_commands(commands.0, target));
        let refuse = || gpu.submit(&[], &[], |target| assert_eq!(record(target), CL_INVALID_OPERATION)).unwrap();
        refuse();
        assert_eq!(commands.finalize(), CL_SUCCESS);
        refuse();
        assert_eq!(record(vk::CommandBuffer::null()), CL_INVALID_VALUE);
    });
    assert!(log.contains("not finalized") && log.contains("chatter prints"), "{log}");
}

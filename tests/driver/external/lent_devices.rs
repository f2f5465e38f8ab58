//! `cl_clutch_vulkan_device`: making a device for Clutch, lending it, and getting it back.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use opencl3::context::Context;
use vk_sharing::lent::{LentDevice, SEMAPHORE_VULKAN_HANDLE};

use super::*;

/// A device whose one queue is of family 0. `ask` has the last word on what it is made with.
fn with_device<T>(
    gpu: &Gpu,
    start: vk::DeviceCreateInfo<'_>,
    ask: impl FnOnce(&mut vk::DeviceCreateInfo<'_>) -> Vec<u8>,
    body: impl FnOnce(LentDevice<'_>) -> T,
) -> T {
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let mut info = start.queue_create_infos(&queues);
    let _room = ask(&mut info);
    let device = unsafe { gpu.instance.create_device(gpu.physical, &info, None) }.unwrap();
    let result = body(LentDevice {
        instance: gpu.instance.handle(),
        physical_device: gpu.physical,
        device: device.handle(),
        create_info: &info,
        queue_family: 0,
        queue_count: 1,
        queue_indices: &0,
    });
    unsafe { device.destroy_device(None) };
    result
}

fn context(lent: LentDevice<'_>) -> opencl3::Result<Context> {
    Context::from_devices(&[devices()[0].id()], &lent.properties(), None, std::ptr::null_mut())
}

fn add_requirements(info: &mut vk::DeviceCreateInfo<'_>) -> Vec<u8> {
    Extensions::of(&devices()[0]).unwrap().add_requirements(&devices()[0], info).unwrap()
}

/// Runs a kernel that needs several of the features, and leaves another one running.
fn compute(cl: &Cl) {
    let source =
        "kernel void k(global char *a) { local long n; n = a[1]; barrier(CLK_LOCAL_MEM_FENCE); a[0] += n * n; }";
    let (kernel, values) = (cl.kernel(source, ""), cl.buffer(&[1i8, 5]));
    cl.run(&kernel, &[1], &[&values]);
    assert_eq!(cl.read(&values), [26, 5]);
    cl.run(&kernel, &[1], &[&values]);
}

#[test]
fn the_requirements_join_whatever_the_program_asks_for() {
    with_vulkan(validating(Process::new()), |_, gpu| {
        let run = |lent: LentDevice<'_>| compute(&Cl::new(context(lent).unwrap()));
        with_device(gpu, Default::default(), add_requirements, run);

        let (core, names) =
            (vk::PhysicalDeviceFeatures::default().robust_buffer_access(true), [c"VK_KHR_external_memory_fd".as_ptr()]);
        let start = vk::DeviceCreateInfo::default().enabled_features(&core).enabled_extension_names(&names);
        with_device(gpu, start, add_requirements, |lent| unsafe {
            let info = lent.create_info;
            let listed =
                std::slice::from_raw_parts(info.pp_enabled_extension_names, info.enabled_extension_count as usize);
            assert_eq!(listed.iter().filter(|&&name| CStr::from_ptr(name) == CStr::from_ptr(names[0])).count(), 1);
            let mut chain =
                std::iter::successors(info.p_next.cast::<vk::PhysicalDeviceFeatures2<'_>>().as_ref(), |it| {
                    it.p_next.cast::<vk::PhysicalDeviceFeatures2<'_>>().as_ref()
                });
            let asked = chain.find(|it| it.s_type == vk::StructureType::PHYSICAL_DEVICE_FEATURES_2).unwrap().features;
            assert_eq!((asked.robust_buffer_access, asked.shader_int64, core.shader_int64), (1, 1, 0));
            run(lent);
        });

        // Vulkan wants the features of these in the structures that Clutch adds.
        let names = [
            vk::KHR_SHADER_DRAW_PARAMETERS_NAME,
            vk::KHR_DRAW_INDIRECT_COUNT_NAME,
            vk::KHR_SAMPLER_MIRROR_CLAMP_TO_EDGE_NAME,
        ];
        let names = names.map(CStr::as_ptr);
        with_device(gpu, vk::DeviceCreateInfo::default().enabled_extension_names(&names), add_requirements, run);

        let (mut all, mut v12) = (
            vk::PhysicalDeviceFeatures2::default(),
            vk::PhysicalDeviceVulkan12Features::default().imageless_framebuffer(true),
        );
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let start = vk::DeviceCreateInfo::default().push_next(&mut all).push_next(&mut v12).push_next(&mut v13);
        with_device(gpu, start, add_requirements, run);
        assert_eq!((all.features.shader_int64, v12.timeline_semaphore, v12.imageless_framebuffer), (1, 1, 1));
    });
}

#[test]
fn what_a_device_lacks_is_named() {
    let log = with_vulkan(validating(Process::new().env("CLUTCH_LOG", "info")), |cl, gpu| {
        with_device(gpu, Default::default(), |_| Vec::new(), |lent| assert_eq!(code(context(lent)), CL_INVALID_VALUE));
        with_device(gpu, Default::default(), add_requirements, |lent| {
            let refuse = |lent| assert_eq!(code(context(lent)), CL_INVALID_VALUE);
            refuse(LentDevice { queue_indices: &1, ..lent });
            refuse(LentDevice { queue_count: 2, queue_indices: [0, 0].as_ptr(), ..lent });
            refuse(LentDevice { queue_count: 0, ..lent });
            refuse(LentDevice { queue_family: 99, ..lent });
            refuse(LentDevice { device: vk::Device::null(), ..lent });
        });
        let mut old = vk::PhysicalDeviceTimelineSemaphoreFeatures::default();
        let mut info = vk::DeviceCreateInfo::default().push_next(&mut old);
        assert_eq!(code(extensions(cl).add_requirements(&cl.device, &mut info)), CL_INVALID_VALUE);
    });
    let causes = [
        "shaderInt64",
        "bufferDeviceAddress",
        "VK_KHR_external_memory_fd",
        "queue 1 of family 0",
        "lent twice",
        "no queue",
        "VK_QUEUE_COMPUTE_BIT",
        "TIMELINE_SEMAPHORE_FEATURES",
    ];
    causes.iter().for_each(|cause| assert!(log.contains(cause), "{cause}\n{log}"));
}

static HAS_ENDED: AtomicBool = AtomicBool::new(false);
unsafe extern "C" fn note_end(_: cl_context, _: *mut c_void) {
    HAS_ENDED.store(true, SeqCst);
}

#[test]
fn the_device_is_the_programs_again_once_the_context_and_its_objects_are_released() {
    with_vulkan(validating(Process::new()), |_, gpu| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let mut counts = Vec::new();
        for is_context_last in [true, false, true] {
            with_device(gpu, Default::default(), add_requirements, |lent| {
                let cl = Cl::new(context(lent).unwrap());
                cl.context.set_destructor_callback(Some(note_end), std::ptr::null_mut()).unwrap();
                compute(&cl);
                let Cl { context, queue, .. } = cl;
                if is_context_last {
                    drop((queue, context))
                } else {
                    drop((context, queue))
                };
                // A queue's release runs no destructor callback itself.
                assert!(HAS_ENDED.load(SeqCst) || !is_context_last);
                eventually(|| HAS_ENDED.swap(false, SeqCst));
            });
            counts.push(threads());
        }
        eventually(|| threads() <= counts[1]);
    });
}

/// Debian 12's validation layer stalls when the host signals what another thread waits for, so it stays off.
#[test]
fn the_last_release_waits_for_commands_behind_a_timeline_or_fails_them() {
    with_vulkan(Process::new(), |_, gpu| {
        for is_signalled in [true, false] {
            with_device(gpu, Default::default(), add_requirements, |lent| unsafe {
                let device = vk_sharing::ash::Device::load(gpu.instance.fp_v1_0(), lent.device);
                let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
                let raw =
                    device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None).unwrap();
                let cl = Cl::new(context(lent).unwrap());
                cl.context.set_destructor_callback(Some(note_end), std::ptr::null_mut()).unwrap();
                let properties = [SEMAPHORE_VULKAN_HANDLE, vk::Handle::as_raw(raw)];
                extensions(&cl).timeline_semaphore(&cl.context, &properties).unwrap().wait_for(&cl.queue, 1).unwrap();
                let (buffer, mut seen) = (cl.buffer(&[7]), [0]);
                cl.queue.enqueue_read_buffer(&buffer, CL_FALSE, 0, &mut seen, &[]).unwrap();
                std::thread::scope(|scope| {
                    scope.spawn(|| {
                        std::thread::sleep(Duration::from_millis(600));
                        let signal = vk::SemaphoreSignalInfo::default().semaphore(raw).value(1);
                        is_signalled.then(|| device.signal_semaphore(&signal).unwrap());
                    });
                    let Cl { context, queue, .. } = cl;
                    drop((buffer, queue, context));
                    assert!(HAS_ENDED.swap(false, SeqCst));
                });
                assert_eq!(std::ptr::read_volatile(&seen), [if is_signalled { 7 } else { 0 }]);
                device.destroy_semaphore(raw, None);
            });
        }
    });
}

#[test]
fn vulkan_and_kernels_take_turns_in_every_way() {
    for lending in [Lending::SameQueue, Lending::ComputeQueue] {
        with_lent(Process::new(), lending, |cl, gpu| {
            for ordering in [Ordering::Timeline, Ordering::BinarySemaphores, Ordering::HostWaits] {
                take_turns(cl, gpu, ordering);
            }
        });
    }
}

#[test]
fn turns_are_captured_and_repeated_without_the_device() {
    with_lent(capturing(Process::new(), "50..52"), Lending::ComputeQueue, |cl, gpu| {
        take_turns(cl, gpu, Ordering::Timeline)
    });
    assert_repeats(50..=52, 3);
}

/// The validation layer reports two threads that use a queue at once.
#[test]
fn the_lock_keeps_opencl_off_a_queue_that_the_program_uses() {
    let body = |cl: &Cl, gpu: &Rc<Gpu>| {
        let (kernel, count) = (cl.kernel("kernel void k(global int *a) { *a += 1; }", ""), cl.buffer(&[0]));
        let other = cl.with_new_queue();
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                (0..300).for_each(|_| other.run(&kernel, &[1], &[&count]).wait().unwrap());
                other.read(&count)
            });
            while !worker.is_finished() {
                gpu.submit(&[], &[], |_| {}).and_then(|()| gpu.finish()).unwrap();
            }
            assert_eq!(worker.join().unwrap(), [300]);
        });

        let (context, queue) = (&cl.context, gpu.with_queue(|queue| queue).unwrap());
        assert_eq!(code(extensions(cl).unlock_queue(context, queue)), CL_INVALID_OPERATION);
        assert_eq!(
            gpu.with_queue(|queue| code(extensions(cl).lock_queue(context, queue))).unwrap(),
            CL_INVALID_OPERATION
        );
        assert_eq!(code(extensions(cl).lock_queue(context, vk::Queue::null())), CL_INVALID_VALUE);
    };
    with_lent(Process::new(), Lending::SameQueue, body);
    with_lent(capturing(Process::new(), "1..400"), Lending::SameQueue, body);
}

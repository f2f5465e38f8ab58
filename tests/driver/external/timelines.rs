//! `cl_clutch_timeline_semaphore`: within OpenCL, with a lent semaphore, and with an exported one.

use vk_sharing::Semaphore as VulkanSemaphore;

use super::*;
use crate::harness::with_cl;

const FRAMES: u64 = 1000;
const APPEND_DIGIT: &str = "kernel void k(global int *a, int n) { *a = *a * 10 + n; }";

/// Debian 12's validation layer stalls, and reports a fault of its own, when the host waits for a value that is skipped.
fn skipping_values(process: Process) -> Process {
    process.env("CLUTCH_VALIDATE", "0")
}

/// All of OpenCL's frames are enqueued before Vulkan has submitted any. Vulkan signals the odd values, and keeps the
/// result of each frame. If it `waits_early`, its own waits come before their signals too.
fn run_frames(cl: &Cl, gpu: &Rc<Gpu>, waits_early: bool) {
    let (shared, results) =
        (vulkan_buffer(gpu, &[0; 8], |_| {}), vulkan_buffer(gpu, &[0; 4 * FRAMES as usize], |_| {}));
    let vulkan = VulkanSemaphore::shared(gpu, vk::SemaphoreType::TIMELINE).unwrap();
    let (buffer, semaphore) =
        (shared.as_opencl_buffer::<u32>(&cl.context).unwrap(), vulkan.for_opencl(&cl.context, &[]).unwrap());
    let kernel = cl.kernel("kernel void k(global uint *a) { a[0] = a[0] * 3 + a[1]; }", "");
    for frame in 0..FRAMES {
        semaphore.wait_for(&cl.queue, 2 * frame + 1).unwrap();
        extensions(cl).with_acquired(&cl.queue, &[buffer.get()], || cl.run(&kernel, &[1], &[&buffer])).unwrap();
        semaphore.signal_value(&cl.queue, 2 * frame + 2).unwrap();
    }
    cl.queue.flush().unwrap();

    let (beside, number) = (cl.with_new_queue(), cl.buffer(&[4]));
    beside.run(&cl.kernel(APPEND_DIGIT, ""), &[1], &[&number, &2]);
    assert_eq!((beside.read(&number), semaphore.payload().unwrap()), (vec![42], 0), "the waits hold up nothing else");

    for frame in 0..=FRAMES {
        if !waits_early {
            vulkan.wait_for(2 * frame).unwrap();
        }
        let record = |commands| unsafe {
            [&shared, &results].iter().for_each(|object| object.acquire(commands));
            if frame > 0 {
                let last = vk::BufferCopy { src_offset: 0, dst_offset: 4 * (frame - 1), size: 4 };
                gpu.device.cmd_copy_buffer(commands, shared.buffer, results.buffer, &[last]);
            }
            gpu.device.cmd_fill_buffer(commands, shared.buffer, 4, 4, frame as u32 + 1);
            [&shared, &results].iter().for_each(|object| object.release(commands));
        };
        gpu.submit(&[(vulkan.raw, 2 * frame)], &[(vulkan.raw, 2 * frame + 1)], record).unwrap();
    }
    let expected = (1..=FRAMES as u32).scan(0u32, |value, term| {
        *value = value.wrapping_mul(3).wrapping_add(term);
        Some(value.to_ne_bytes())
    });
    assert!(results.read().unwrap() == Vec::from_iter(expected.flatten()));
    cl.queue.finish().unwrap();
    assert_eq!(semaphore.payload().unwrap(), 2 * FRAMES + 1);
}

#[test]
fn a_thousand_frames_wait_for_a_lent_semaphore_before_it_is_signalled() {
    // Vulkan's early wait would hold up OpenCL's signal, if both had the one queue.
    with_lent(Process::new(), Lending::ComputeQueue, |cl, gpu| run_frames(cl, gpu, gpu.opencl_family != gpu.family));
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn a_thousand_frames_wait_for_an_imported_semaphore_before_it_is_signalled() {
    with_vulkan(Process::new(), |cl, gpu| run_frames(cl, gpu, true));
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn vulkan_and_kernels_take_turns_by_an_imported_semaphore_whose_signals_come_first() {
    with_vulkan(Process::new(), |cl, gpu| take_turns(cl, gpu, Ordering::Timeline));
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn an_exported_semaphore_carries_values_to_another_context() {
    with_cl(|cl| {
        let own = timeline(cl, &[SEMAPHORE_INITIAL_VALUE, 5, SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, 0]);
        let (other, fd) = (Cl::first(), own.export(&cl.device, SEMAPHORE_OPAQUE_FD).unwrap());
        let imported = timeline(&other, &[SEMAPHORE_OPAQUE_FD, fd as u64]);
        assert_eq!((is_open(fd), imported.payload().unwrap()), (false, 5));
        let wait = imported.wait_for(&other.queue, 7).unwrap();
        assert_eq!(status(&wait), CL_QUEUED);
        own.signal_value(&cl.queue, 9).unwrap();
        wait.wait().unwrap();
        assert_eq!(imported.payload().unwrap(), 9);
    });
}

/// Vulkan may wait for a binary semaphore only once its signal is submitted. The device has no validation, which
/// stalls in the same way when the host signals.
#[test]
fn a_binary_signal_behind_an_early_wait_is_submitted_by_its_call_or_fails() {
    Process::new().run(|| {
        let gpu = &Gpu::open(&devices()[0], Lending::ComputeQueue, &[], &[]).unwrap();
        let cl = Cl::new(gpu.opencl_context().unwrap());
        let vulkan = [vk::SemaphoreType::TIMELINE, vk::SemaphoreType::BINARY]
            .map(|kind| VulkanSemaphore::shared(gpu, kind).unwrap());
        let [timeline, binary] = vulkan.each_ref().map(|semaphore| semaphore.for_opencl(&cl.context, &[]).unwrap());
        let (device, signal) = (&gpu.device, vk::SemaphoreSignalInfo::default().semaphore(vulkan[0].raw));
        timeline.wait_for(&cl.queue, 1).unwrap();
        assert_eq!(code(binary.signal(&cl.queue, &[])), CL_INVALID_OPERATION);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(200));
                unsafe { device.signal_semaphore(&signal.value(1)) }.unwrap();
            });
            assert!((CL_COMPLETE..CL_QUEUED).contains(&status(&binary.signal(&cl.queue, &[]).unwrap())));
            gpu.submit(&[(vulkan[1].raw, 0)], &[], |_| {}).and_then(|()| gpu.finish()).unwrap();
        });
        cl.queue.finish().unwrap();
    });
}

#[test]
fn a_wait_ends_with_the_first_signal_that_reaches_its_value() {
    skipping_values(crate::api::like_a_discrete_gpu()).with_cl(|cl| {
        let (semaphore, kernel) = (timeline(cl, &[SEMAPHORE_INITIAL_VALUE, 10]), cl.kernel(APPEND_DIGIT, ""));
        let (number, queues) = (cl.buffer(&[0]), [(); 3].map(|()| cl.with_new_queue()));
        // The steps are enqueued last first. The second waits for a value that nothing signals, though 40 is enqueued.
        for (queue, (wait, digit, signal)) in queues.iter().zip([(30, 3, 40), (15, 2, 30), (7, 1, 20)]) {
            semaphore.wait_for(&queue.queue, wait).unwrap();
            queue.run(&kernel, &[1], &[&number, &digit]);
            semaphore.signal_value(&queue.queue, signal).unwrap();
        }
        semaphore.wait_for(&cl.queue, 40).unwrap();
        assert_eq!((cl.read(&number), semaphore.payload().unwrap()), (vec![123], 40));
    });
}

#[test]
fn a_wait_fails_when_its_signal_cannot_come() {
    skipping_values(Process::new()).with_cl(|cl| {
        let (semaphore, gates) = (timeline(cl, &[]), [(); 2].map(|()| user_event(cl)));
        let queues = [(); 4].map(|()| queue_with(cl, 0));
        let [behind_a_failure, covered, given_up] =
            [1, 2, 4].map(|value| semaphore.wait_for(&queues[value / 2], value as u64).unwrap());
        for (queue, gate, value) in [(&cl.queue, &gates[0], 1), (&queues[3], &gates[1], 3)] {
            unsafe { queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
            semaphore.signal_value(queue, value).unwrap();
            if value == 1 {
                set(gate, -5);
            }
        }
        assert!(status(&behind_a_failure) < 0);

        drop(semaphore);
        eventually(|| status(&given_up) < 0);
        assert_eq!(status(&covered), CL_QUEUED);
        set(&gates[1], CL_COMPLETE);
        covered.wait().unwrap();
    });
}

#[test]
fn a_signal_follows_the_lower_ones_past_one_that_has_failed() {
    with_cl(|cl| {
        let (semaphore, gates) = (timeline(cl, &[]), [(); 2].map(|()| user_event(cl)));
        let queues = [(); 2].map(|()| queue_with(cl, 0));
        let [first, _] = [0, 1].map(|index| {
            unsafe { queues[index].enqueue_marker_with_wait_list(&[gates[index].get()]) }.unwrap();
            semaphore.signal_value(&queues[index], 1 + index as u64).unwrap()
        });
        set(&gates[1], -5);
        let last = semaphore.signal_value(&cl.queue, 3).unwrap();
        assert_eq!((status(&last), semaphore.payload().unwrap()), (CL_QUEUED, 0));
        set(&gates[0], CL_COMPLETE);
        last.wait().unwrap();
        assert_eq!((status(&first), semaphore.payload().unwrap()), (CL_COMPLETE, 3));
    });
}

#[test]
fn a_program_exits_with_a_wait_that_never_ends() {
    let output = Process::new().env("CLUTCH_LOG", "warn").with_cl(|cl| {
        let semaphore = timeline(cl, &[]);
        assert_eq!(status(&semaphore.wait_for(&cl.queue, 1).unwrap()), CL_QUEUED);
        std::process::exit(0);
    });
    assert_eq!(output.stderr, "");
}

#[test]
fn values_must_be_given_and_must_rise() {
    with_cl(|cl| {
        let (semaphore, gate) = (timeline(cl, &[SEMAPHORE_INITIAL_VALUE, 3]), user_event(cl));
        assert_eq!(code(semaphore.wait(&cl.queue, &[])), CL_INVALID_VALUE);
        assert_eq!(code(semaphore.signal_value(&cl.queue, 3)), CL_INVALID_VALUE);
        unsafe { cl.queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
        semaphore.signal_value(&cl.queue, 9).unwrap();
        assert_eq!(code(semaphore.signal_value(&cl.queue, 9)), CL_INVALID_VALUE);
        let too_late = semaphore.signal_value(&cl.queue, 6).unwrap();
        set(&gate, CL_COMPLETE);
        assert_eq!((code(cl.queue.finish()), status(&too_late)), (CL_INVALID_VALUE, CL_INVALID_VALUE));
        assert_eq!(semaphore.payload().unwrap(), 9);

        let create = |properties: &[u64]| code(extensions(cl).timeline_semaphore(&cl.context, properties));
        assert_eq!(create(&[SEMAPHORE_SYNC_FD, u64::MAX]), CL_INVALID_PROPERTY);
        assert_eq!(create(&[SEMAPHORE_OPAQUE_FD, 0, SEMAPHORE_INITIAL_VALUE, 1]), CL_INVALID_PROPERTY);
        assert_eq!(create(&[SEMAPHORE_SIGNALS_COME_FIRST, 2]), CL_INVALID_PROPERTY);
        assert_eq!(code(extensions(cl).semaphore(&cl.context, &[SEMAPHORE_INITIAL_VALUE, 1])), CL_INVALID_PROPERTY);
    });
}

#[test]
fn a_shared_signal_behind_an_unseen_failure_fails_its_call() {
    // A large fill with a wide pattern makes a buffer of its own: the second.
    with_lent(Process::new().env("CLUTCH_INJECT", "out-of-memory:2"), Lending::ComputeQueue, |cl, gpu| {
        let vulkan = vk_sharing::Semaphore::shared(gpu, vk::SemaphoreType::TIMELINE).unwrap();
        let semaphore = vulkan.for_opencl(&cl.context, &[]).unwrap();
        let (mut buffer, gate) = (cl.zeros::<u64>(1 << 18), user_event(cl));
        unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, &[1 << 40], 0, 8 << 18, &[gate.get()]) }.unwrap();
        set(&gate, CL_COMPLETE);
        assert_eq!(code(semaphore.signal_value(&cl.queue, 1)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        semaphore.signal_value(&cl.queue, 1).unwrap().wait().unwrap();
    });
}

//! Semaphores that both sides hold for good. No software device has them.

use super::*;
use crate::api::queues::while_a_kernel_runs;

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn vulkan_and_kernels_take_turns() {
    with_vulkan(Process::new(), |cl, gpu| take_turns(cl, gpu, Ordering::BinarySemaphores));
}

/// The second turn finds an idle Vulkan queue while the first is held up, and must leave the first signal to that.
#[test]
#[ignore = "needs a GPU with several queues, and Vulkan semaphores with opaque descriptors"]
fn a_wait_does_not_take_the_signal_of_the_one_before() {
    with_vulkan(Process::new(), |cl, gpu| {
        let data = noise(1 << 20);
        let shared = vulkan_buffer(gpu, &data, |_| {});
        let (buffer, kernel) = (shared.as_opencl_buffer::<u8>(&cl.context).unwrap(), cl.kernel(STIR, ""));
        let (other, mut turns) =
            (cl.with_new_queue(), Turns::new(gpu, &cl.context, Ordering::BinarySemaphores).unwrap());
        let two_turns = |()| {
            for cl in [cl, &other] {
                turns.vulkan(&[&shared], Default::default(), |_| {}).unwrap();
                let run = || {
                    cl.run(&kernel, &[data.len()], &[&buffer]);
                    Ok(())
                };
                turns.opencl(&cl.queue, &[buffer.get()], run).unwrap();
            }
        };
        let build_pipeline = || cl.run(&kernel, &[data.len()], &[&cl.buffer(&data)]).wait().unwrap();
        while_a_kernel_runs(cl, 1, build_pipeline, two_turns);
        turns.vulkan(&[], Default::default(), |_| {}).unwrap();
        assert!(shared.read().unwrap() == stirred(&stirred(&data)));
    });
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn an_exported_semaphore_carries_signals_to_another_context() {
    Process::new().with_cl(|cl| {
        let own = extensions(cl).semaphore(&cl.context, &[SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, 0]).unwrap();
        let (other, fd) = (Cl::first(), own.export(&cl.device, SEMAPHORE_OPAQUE_FD).unwrap());
        let imported = extensions(cl).semaphore(&other.context, &[SEMAPHORE_OPAQUE_FD, fd as u64]).unwrap();
        assert!(!is_open(fd));
        for _ in 0..100 {
            let signal = own.signal(&cl.queue, &[]).unwrap();
            imported.wait(&other.queue, &[]).unwrap().wait().unwrap();
            signal.wait().unwrap();
        }
    });
}

//! Semaphores that both sides hold for good. No software device has them.

use super::*;

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn vulkan_and_kernels_take_turns() {
    with_vulkan(Process::new(), |cl, gpu| take_turns(cl, gpu, Ordering::BinarySemaphores));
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

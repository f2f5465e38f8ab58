//! Semaphores within OpenCL.

use super::*;
use crate::api::devices::{on_both, two_devices};
use crate::harness::with_cl;

/// A second queue of the same context, as a [`Cl`] that can only enqueue.
fn beside(cl: &Cl) -> Cl {
    Cl { queue: queue_with(cl, 0), ..Cl::first() }
}

#[test]
fn a_wait_holds_its_queue_until_the_signal() {
    with_cl(|cl| {
        let (consumer, gate) = (beside(cl), user_event(cl));
        let semaphore = extensions(cl).semaphore(&cl.context, &[]).unwrap();
        let (values, kernel) =
            (cl.buffer(&[1]), cl.kernel("kernel void k(global int *a, int n) { *a = *a * 10 + n; }", ""));
        unsafe { cl.queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
        cl.run(&kernel, &[1], &[&values, &2]);
        semaphore.signal(&cl.queue, &[]).unwrap();
        let wait = semaphore.wait(&consumer.queue, &[]).unwrap();
        consumer.run(&kernel, &[1], &[&values, &3]);
        assert_eq!(status(&wait), CL_QUEUED);
        set(&gate, CL_COMPLETE);
        assert_eq!(consumer.read(&values), [123]);
    });
}

#[test]
fn one_queues_waits_may_all_be_enqueued_before_their_signals() {
    with_cl(|cl| {
        const TURNS: u32 = 2000;
        let other = beside(cl);
        let [ping, pong] = [(); 2].map(|()| extensions(cl).semaphore(&cl.context, &[]).unwrap());
        let (value, kernel) =
            (cl.buffer(&[0u32]), cl.kernel("kernel void k(global uint *a, uint n) { *a = *a * 3 + n; }", ""));
        for _ in 0..TURNS {
            ping.wait(&other.queue, &[]).unwrap();
            other.run(&kernel, &[1], &[&value, &2u32]);
            pong.signal(&other.queue, &[]).unwrap();
        }
        for _ in 0..TURNS {
            cl.run(&kernel, &[1], &[&value, &1u32]);
            ping.signal(&cl.queue, &[]).unwrap();
            pong.wait(&cl.queue, &[]).unwrap();
        }
        assert_eq!(cl.read(&value), [(0..TURNS).fold(0u32, |value, _| value.wrapping_mul(9).wrapping_add(5))]);
    });
}

#[test]
fn the_payload_follows_signals_and_waits() {
    with_cl(|cl| {
        let (semaphore, gate) = (extensions(cl).semaphore(&cl.context, &[]).unwrap(), user_event(cl));
        let signal = semaphore.signal(&cl.queue, &[gate.get()]).unwrap();
        assert_eq!(semaphore.payload().unwrap(), 0);
        set(&gate, CL_COMPLETE);
        signal.wait().unwrap();
        assert_eq!(semaphore.payload().unwrap(), 1);
        semaphore.wait(&cl.queue, &[]).unwrap().wait().unwrap();
        assert_eq!(semaphore.payload().unwrap(), 0);
    });
}

#[test]
fn a_wait_fails_when_its_signal_cannot_come() {
    with_cl(|cl| {
        let (semaphore, gate, other) =
            (extensions(cl).semaphore(&cl.context, &[]).unwrap(), user_event(cl), beside(cl));
        let behind_a_failure = semaphore.wait(&other.queue, &[]).unwrap();
        semaphore.signal(&cl.queue, &[gate.get()]).unwrap();
        set(&gate, -5);
        assert!(status(&behind_a_failure) < 0);

        let given_up = semaphore.wait(&other.queue, &[]).unwrap();
        assert_eq!(status(&given_up), CL_QUEUED);
        drop(semaphore);
        assert!(status(&given_up) < 0);
        other.queue.finish().unwrap();
    });
}

#[test]
fn a_semaphore_belongs_to_one_device() {
    two_devices().run(|| {
        let (cl, second) = on_both();
        let (list, devices) = (CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(), cl.context.devices());
        let create = |properties: &[u64]| extensions(&cl).semaphore(&cl.context, properties);
        assert_eq!(code(create(&[])), CL_INVALID_PROPERTY);
        assert_eq!(code(create(&[list, devices[0] as u64, devices[1] as u64, 0])), CL_INVALID_DEVICE);
        let semaphore = create(&[list, devices[1] as u64, 0]).unwrap();
        assert_eq!(code(semaphore.signal(&cl.queue, &[])), CL_INVALID_COMMAND_QUEUE);
        semaphore.signal(&second, &[]).unwrap();
        semaphore.wait(&second, &[]).unwrap().wait().unwrap();
    });
}

#[test]
fn sharing_is_asked_for_in_one_way_only() {
    with_cl(|cl| {
        let create = |properties: &[u64]| extensions(cl).semaphore(&cl.context, properties);
        let (export, opaque, sync) = (SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, SEMAPHORE_SYNC_FD);
        assert_eq!(code(create(&[export, opaque, sync, 0])), CL_INVALID_VALUE);
        assert_eq!(code(create(&[export, 0x2056, 0])), CL_INVALID_PROPERTY);
        assert_eq!(code(create(&[sync, u64::MAX, export, sync, 0])), CL_INVALID_OPERATION);
        assert_eq!(code(create(&[sync, u64::MAX, opaque, 0])), CL_INVALID_PROPERTY);
        let private = create(&[]).unwrap();
        assert_eq!(code(private.export(&cl.device, sync)), CL_INVALID_VALUE);
        assert_eq!(code(private.reimport(-1)), CL_INVALID_SEMAPHORE_KHR);
    });
}

//! A command that fails after its call has returned. What follows it must not pass for a result.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// Has `body` start from a fill that has failed unseen, in the queue of `cl`. It is given the buffer, which holds zeros.
/// `prepare` may enqueue behind the fill before that fails.
fn after_a_failure<T>(prepare: impl Fn(&Cl, &Event, &Buffer<u64>) -> T, body: impl Fn(&Cl, &Buffer<u64>, T)) {
    for process in [Process::new(), like_a_discrete_gpu()] {
        // A large fill with a wide pattern makes a buffer of its own: the second.
        process.env("CLUTCH_INJECT", "out-of-memory:2").with_cl(|cl| {
            let (mut buffer, gate) = (cl.zeros::<u64>(1 << 18), user_event(cl));
            let fill =
                unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, &[1 << 40], 0, 8 << 18, &[gate.get()]) }.unwrap();
            let prepared = prepare(cl, &fill, &buffer);
            drop(fill);
            set(&gate, CL_COMPLETE);
            body(cl, &buffer, prepared);
        });
    }
}

fn start_read(queue: &CommandQueue, buffer: &Buffer<u64>) -> Event {
    unsafe { queue.enqueue_read_buffer(buffer, CL_FALSE, 0, Box::leak(Box::new([0])), &[]) }.unwrap()
}

#[test]
fn a_wait_for_a_later_command_fails_and_then_the_queue_goes_on() {
    after_a_failure(
        |_, _, _| (),
        |cl, buffer, ()| {
            let (read, marker) =
                (start_read(&cl.queue, buffer), unsafe { cl.queue.enqueue_marker_with_wait_list(&[]) });
            assert_eq!(
                [code(read.wait()), code(marker.unwrap().wait())],
                [CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST; 2]
            );
            assert_eq!(cl.read(buffer)[0], 0);
        },
    );
}

#[test]
fn a_later_command_has_a_negative_status_when_it_is_polled() {
    after_a_failure(
        |_, _, _| (),
        |cl, buffer, ()| {
            let read = start_read(&cl.queue, buffer);
            eventually(|| status(&read) <= CL_COMPLETE);
            assert!(status(&read) < CL_COMPLETE);
            start_read(&cl.queue, buffer).wait().unwrap();
        },
    );
}

#[test]
fn a_blocking_call_returns_the_cause_once() {
    after_a_failure(
        |_, _, _| (),
        |cl, buffer, ()| {
            let mut mapped = ptr::null_mut();
            let map = unsafe { cl.queue.enqueue_map_buffer(buffer, CL_TRUE, CL_MAP_READ, 0, 8, &mut mapped, &[]) };
            assert_eq!(code(map), CL_MEM_OBJECT_ALLOCATION_FAILURE);
            cl.queue.finish().unwrap();
        },
    );
}

#[test]
fn the_failure_reaches_later_commands_of_a_queue_that_waited_for_it() {
    let wait_in_another_queue = |cl: &Cl, fill: &Event, _: &Buffer<u64>| {
        let other = queue_with(cl, 0);
        unsafe { other.enqueue_barrier_with_wait_list(&[fill.get()]) }.unwrap();
        other
    };
    after_a_failure(wait_in_another_queue, |_, buffer, other| {
        assert_eq!(code(start_read(&other, buffer).wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    });
}

/// Old lavapipe cuts the loop short, which Clutch learns only when the kernel has run.
#[test]
fn a_long_loop_gives_its_sum_or_fails_the_wait_for_a_later_read() {
    with_both_memory_paths(|cl| {
        let source =
            "kernel void k(global uint *a) { uint x = 0; for (uint i = 0; i < a[1]; i++) x = x * 3 + i; *a = x; }";
        let (buffer, mut result) = (cl.buffer(&[0u32, 100_000]), [0]);
        let ran = cl.run(&cl.kernel(source, ""), &[1], &[&buffer]);
        static HAS_ENDED: AtomicBool = AtomicBool::new(false);
        extern "C" fn note(_: cl_event, _: cl_int, _: *mut std::ffi::c_void) {
            HAS_ENDED.store(true, Ordering::SeqCst);
        }
        ran.set_callback(CL_COMPLETE, note, ptr::null_mut()).unwrap();
        eventually(|| HAS_ENDED.load(Ordering::SeqCst));
        let read = unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_FALSE, 0, &mut result, &[]) }.unwrap();
        match read.wait() {
            Ok(()) => assert_eq!(result, [(0..100_000).fold(0u32, |x, i| x.wrapping_mul(3).wrapping_add(i))]),
            Err(_) => assert_eq!(status(&ran), CL_OUT_OF_RESOURCES),
        }
    });
}

#[test]
fn a_command_that_has_failed_already_does_not_stop_it() {
    let read_behind_a_cancelled_marker = |cl: &Cl, _: &Event, buffer: &Buffer<u64>| {
        let gate = user_event(cl);
        unsafe { cl.queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
        set(&gate, -1);
        start_read(&cl.queue, buffer)
    };
    after_a_failure(read_behind_a_cancelled_marker, |cl, buffer, read| {
        assert_eq!(code(read.wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!(cl.read(buffer)[0], 0);
    });
}

#[test]
fn a_callback_that_is_given_the_failure_has_seen_it() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: cl_event, status: cl_int, _: *mut std::ffi::c_void) {
        HAS_FAILED.store(status < CL_COMPLETE, Ordering::SeqCst);
    }
    after_a_failure(
        |_, fill, _| fill.set_callback(CL_COMPLETE, note, ptr::null_mut()).unwrap(),
        |cl, buffer, ()| {
            eventually(|| HAS_FAILED.load(Ordering::SeqCst));
            start_read(&cl.queue, buffer).wait().unwrap();
        },
    );
}

//! Events, queues and their order.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, thread};

use opencl3::memory::ClMem;

use super::*;
use crate::harness::{api, with_cl};

#[test]
fn a_command_waits_for_a_user_event_that_another_thread_sets() {
    with_both_memory_paths(|cl| {
        let (gate, mut buffer) = (user_event(cl), cl.zeros::<i32>(4));
        let filled = fill(&cl.queue, &mut buffer, 7, &[&gate]);
        let ran = cl.run(&cl.kernel(INCREMENT, ""), &[4], &[&buffer]);
        cl.queue.flush().unwrap();
        assert_eq!([status(&gate), status(&filled), status(&ran)], [CL_SUBMITTED, CL_QUEUED, CL_QUEUED]);
        thread::scope(|scope| {
            scope.spawn(|| set(&gate, CL_COMPLETE));
            assert_eq!(cl.read(&buffer), [8; 4]);
        });
        assert_eq!([status(&filled), status(&ran)], [CL_COMPLETE; 2]);
        assert_eq!(cl3::event::set_user_event_status(gate.get(), CL_COMPLETE), Err(CL_INVALID_OPERATION));
    });
}

#[test]
fn a_failed_user_event_fails_all_its_dependants_and_nothing_else() {
    with_both_memory_paths(|cl| {
        let other_queue = queue_with(cl, 0);
        let (gate, never_set, mut buffer) = (user_event(cl), user_event(cl), cl.buffer(&[1]));
        let direct = fill(&cl.queue, &mut buffer, 2, &[&gate, &never_set]);
        let successor = fill(&cl.queue, &mut buffer, 3, &[]);
        let indirect = fill(&other_queue, &mut buffer, 4, &[&successor]);
        set(&gate, -42);

        assert_eq!(status(&gate), -42);
        for event in [&direct, &successor, &indirect] {
            assert_eq!(code(event.wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
            assert!(status(event) < 0);
        }
        let late = unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut [0], &[gate.get()]) };
        assert_eq!(code(late), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        cl.queue.finish().unwrap();
        assert_eq!(cl.read(&buffer), [1]);
        fill(&cl.queue, &mut buffer, 5, &[]);
        assert_eq!(cl.read(&buffer), [5]);
    });
}

#[test]
fn a_long_chain_behind_a_released_user_event_fails_without_recursion() {
    with_cl(|cl| {
        let gate = user_event(cl);
        let mut last = unsafe { cl.queue.enqueue_marker_with_wait_list(&[gate.get()]) }.unwrap();
        for _ in 0..50_000 {
            last = unsafe { cl.queue.enqueue_marker_with_wait_list(&[]) }.unwrap();
        }
        drop(gate);
        assert!(status(&last) < 0);
        cl.queue.finish().unwrap();
    });
}

#[test]
fn an_out_of_order_queue_holds_up_only_dependants() {
    with_both_memory_paths(|cl| {
        let queue = queue_with(cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (gate, mut first, mut second) = (user_event(cl), cl.zeros::<i32>(1), cl.zeros::<i32>(1));
        let held = fill(&queue, &mut first, 1, &[&gate]);
        let marker = unsafe { queue.enqueue_marker_with_wait_list(&[]) }.unwrap();
        fill(&queue, &mut second, 2, &[]).wait().unwrap();
        unsafe { queue.enqueue_barrier_with_wait_list(&[]) }.unwrap();
        let behind_barrier = fill(&queue, &mut second, 3, &[]);

        assert_eq!(cl.read(&second), [2]);
        assert_eq!([&held, &marker, &behind_barrier].map(status), [CL_QUEUED; 3]);
        set(&gate, CL_COMPLETE);
        queue.finish().unwrap();
        assert_eq!([&held, &marker, &behind_barrier].map(status), [CL_COMPLETE; 3]);
        assert_eq!([cl.read(&first), cl.read(&second)], [[1], [3]]);
    });
}

#[test]
fn callbacks_come_in_order_after_a_flush_alone_and_may_call_the_api() {
    static SEEN: Mutex<Vec<(cl_int, cl_command_type)>> = Mutex::new(Vec::new());
    extern "C" fn note(event: cl_event, status: cl_int, _: *mut c_void) {
        let command = cl3::event::get_event_info(event, CL_EVENT_COMMAND_TYPE).unwrap().into();
        SEEN.lock().unwrap().push((status, command));
    }
    with_cl(|cl| {
        let (gate, mut buffer) = (user_event(cl), cl.zeros::<i32>(1));
        let event = fill(&cl.queue, &mut buffer, 1, &[&gate]);
        for wanted in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
            event.set_callback(wanted, note, ptr::null_mut()).unwrap();
        }
        drop(event);
        cl.queue.flush().unwrap();
        assert!(SEEN.lock().unwrap().is_empty());
        set(&gate, CL_COMPLETE);
        eventually(|| SEEN.lock().unwrap().len() == 3);
        let expected = [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE].map(|status| (status, CL_COMMAND_FILL_BUFFER));
        assert_eq!(*SEEN.lock().unwrap(), expected);
    });
}

#[test]
fn a_write_sees_what_an_earlier_read_put_in_host_memory() {
    with_both_memory_paths(|cl| {
        let (source, mut target, mut between) = (cl.buffer(&[4, 5]), cl.zeros::<i32>(2), [0; 2]);
        cl.run(&cl.kernel(INCREMENT, ""), &[2], &[&source]);
        unsafe {
            cl.queue.enqueue_read_buffer(&source, CL_NON_BLOCKING, 0, &mut between, &[]).unwrap();
            cl.queue.enqueue_write_buffer(&mut target, CL_NON_BLOCKING, 0, &between, &[]).unwrap();
        }
        assert_eq!(cl.read(&target), [5, 6]);
    });
}

#[test]
fn profiling_times_ascend_within_the_host_timer() {
    let body = |cl: &Cl| {
        let mut cl = Cl::new(opencl3::context::Context::from_device(&cl.device).unwrap());
        cl.queue = queue_with(&cl, CL_QUEUE_PROFILING_ENABLE);
        let (kernel, buffer) = (cl.kernel(INCREMENT, ""), cl.zeros::<i32>(1 << 16));
        let before = cl.device.get_host_timer().unwrap();
        let events = [
            cl.run(&kernel, &[1 << 16], &[&buffer]),
            cl.run(&kernel, &[1 << 16], &[&buffer]),
            unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut [0], &[]) }.unwrap(),
        ];
        let after = cl.device.get_host_timer().unwrap();

        let mut previous_end = before;
        for event in &events {
            let times = [
                Event::profiling_command_queued,
                Event::profiling_command_submit,
                Event::profiling_command_start,
                Event::profiling_command_end,
            ];
            let [queued, submitted, start, end] = times.map(|time| time(event).unwrap());
            assert!([before, queued, submitted, start, end, after].is_sorted());
            assert!(start >= previous_end);
            previous_end = end;
        }
        let lasts = |event: &Event| event.profiling_command_end().unwrap() > event.profiling_command_start().unwrap();
        assert!(events[..2].iter().all(lasts));
        assert_eq!(code(user_event(&cl).profiling_command_end()), CL_PROFILING_INFO_NOT_AVAILABLE);
    };
    with_both_memory_paths(body);
    Process::new().env("CLUTCH_DISABLE", "timestamps").with_cl(body);
    // That device cannot read its clock.
    Process::new().env("CLUTCH_MINIMAL", "1").with_cl(body);
}

#[test]
fn a_native_kernel_gets_its_buffer_and_may_block() {
    static GO: AtomicBool = AtomicBool::new(false);
    #[repr(C)]
    struct Args {
        factor: i32,
        values: *mut i32,
    }
    unsafe extern "C" fn scale(args: *mut c_void) {
        eventually(|| GO.load(Ordering::Acquire));
        let args = unsafe { &*args.cast::<Args>() };
        unsafe { std::slice::from_raw_parts_mut(args.values, 2) }.iter_mut().for_each(|value| *value *= args.factor);
    }
    with_both_memory_paths(|cl| {
        let buffer = cl.buffer(&[2, 3]);
        let mut args = Args { factor: 10, values: ptr::null_mut() };
        let (mem, location) = (buffer.get(), (&raw const args.values).cast::<c_void>());
        let args = (&raw mut args).cast();
        let result = api().clEnqueueNativeKernel(
            cl.queue.get(),
            Some(scale),
            args,
            size_of::<Args>(),
            1,
            &mem,
            &location,
            0,
            ptr::null(),
            ptr::null_mut(),
        );
        assert_eq!(result, Some(CL_SUCCESS));
        GO.store(true, Ordering::Release);
        assert_eq!(cl.read(&buffer), [20, 30]);
    });
}

//! Wrong handles, and a device that fails.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;
use std::{ptr, thread};

use opencl3::context::Context;
use opencl3::memory::ClMem;

use super::*;
use crate::harness::{api, devices, platform, scratch, with_cl};

#[test]
fn a_handle_of_the_wrong_type_is_refused() {
    with_cl(|cl| unsafe {
        let (api, buffer) = (api(), cl.zeros::<i32>(1));
        let (context, queue, mem) = (cl.context.get(), cl.queue.get(), buffer.get());
        assert_eq!(api.clRetainDevice(context), Some(CL_INVALID_DEVICE));
        assert_eq!(api.clRetainContext(queue), Some(CL_INVALID_CONTEXT));
        assert_eq!(api.clFinish(context), Some(CL_INVALID_COMMAND_QUEUE));
        assert_eq!(api.clReleaseMemObject(queue), Some(CL_INVALID_MEM_OBJECT));
        assert_eq!(api.clRetainSampler(mem), Some(CL_INVALID_SAMPLER));
        assert_eq!(api.clRetainProgram(mem), Some(CL_INVALID_PROGRAM));
        assert_eq!(api.clRetainKernel(mem), Some(CL_INVALID_KERNEL));
        assert_eq!(api.clWaitForEvents(1, &mem), Some(CL_INVALID_EVENT));
        assert_eq!(code(cl.queue.enqueue_marker_with_wait_list(&[ptr::null_mut()])), CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(code(cl.queue.enqueue_unmap_mem_object(ptr::null_mut(), mem, &[])), CL_INVALID_MEM_OBJECT);
    });
}

#[test]
fn the_cause_of_an_error_goes_to_the_callback_and_the_log_but_nowhere_else() {
    static MESSAGES: Mutex<String> = Mutex::new(String::new());
    unsafe extern "C" fn note(message: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
        *MESSAGES.lock().unwrap() += unsafe { CStr::from_ptr(message) }.to_str().unwrap();
    }
    const MESSAGE: &str = "clEnqueueReadBuffer: CL_INVALID_VALUE: [8, 1, 1] bytes at 0 lie outside the buffer's 4";
    let read_too_much = || {
        let cl = Cl::new(Context::from_devices(&[devices()[0].id()], &[], Some(note), ptr::null_mut()).unwrap());
        unsafe { cl.queue.enqueue_read_buffer(&cl.buffer(&[0]), CL_BLOCKING, 0, &mut [0; 2], &[]) }.unwrap_err();
        assert_eq!(*MESSAGES.lock().unwrap(), MESSAGE);
    };
    assert_eq!(Process::new().run(read_too_much).stderr, "");
    assert!(Process::new().env("CLUTCH_LOG", "error").run(read_too_much).stderr.contains(MESSAGE));
    assert!(Process::new().env("CLUTCH_LOG", "trace").run(read_too_much).stderr.contains("flags: 33, size: 4"));
}

#[test]
fn a_context_goes_on_after_running_out_of_memory() {
    Process::new().env("CLUTCH_INJECT", "out-of-memory:2").with_cl(|cl| {
        let first = cl.buffer(&[1]);
        let second = unsafe { Buffer::<i32>::create(&cl.context, 0, 1, ptr::null_mut()) };
        assert_eq!(code(second), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        let third = cl.buffer(&[3]);
        cl.run(&cl.kernel(INCREMENT, ""), &[1], &[&first]);
        assert_eq!([cl.read(&first), cl.read(&third)], [[2], [3]]);
    });
}

#[test]
fn a_lost_device_fails_every_pending_event_and_wakes_every_waiter() {
    Process::new().env("CLUTCH_INJECT", "device-lost:1").with_cl(|cl| {
        let (gate, other_queue) = (user_event(cl), queue_with(cl, 0));
        let mut buffer = unsafe { Buffer::<i32>::create(&cl.context, 0, 1, ptr::null_mut()) }.unwrap();
        let first = fill(&cl.queue, &mut buffer, 1, &[&gate]);
        let events = [fill(&cl.queue, &mut buffer, 2, &[]), fill(&other_queue, &mut buffer, 3, &[&first]), first];
        thread::scope(|scope| {
            for event in &events {
                scope.spawn(|| assert_eq!(code(event.wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
            }
            scope.spawn(|| assert_eq!(code(cl.queue.finish()), CL_OUT_OF_RESOURCES));
            set(&gate, CL_COMPLETE);
        });
        assert!(events.iter().all(|event| status(event) < 0));
        assert_eq!(code(unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, &[0], 0, 4, &[]) }), CL_OUT_OF_RESOURCES);

        let fresh = Cl::first();
        let mut buffer = fresh.zeros::<i32>(1);
        fill(&fresh.queue, &mut buffer, 5, &[]);
        assert_eq!(fresh.read(&buffer), [5]);
    });
}

#[test]
fn a_lost_device_also_fails_commands_that_still_wait_for_the_application() {
    Process::new().env("CLUTCH_INJECT", "device-lost:1").with_cl(|cl| {
        let mut buffer = unsafe { Buffer::<i32>::create(&cl.context, 0, 1, ptr::null_mut()) }.unwrap();
        let (never_set, gate, other_queue) = (user_event(cl), user_event(cl), queue_with(cl, 0));
        let held = fill(&other_queue, &mut buffer, 1, &[&never_set]);
        // Without the gate, the device could be lost within this call, which would then fail.
        fill(&cl.queue, &mut buffer, 2, &[&gate]);
        set(&gate, CL_COMPLETE);
        assert_eq!(code(held.wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!(code(other_queue.finish()), CL_OUT_OF_RESOURCES);
    });
}

#[test]
fn without_a_vulkan_driver_there_is_a_platform_and_no_device() {
    let nowhere = scratch().join("none.json");
    let output = Process::new().env("VK_DRIVER_FILES", &nowhere).env("VK_ICD_FILENAMES", &nowhere).run(|| {
        assert_eq!(platform().name().unwrap(), "Clutch");
        assert!(devices().is_empty());
    });
    assert_eq!(output.stderr, "");
}

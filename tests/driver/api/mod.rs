//! The OpenCL API apart from programs and GL.

mod buffers;
pub mod command_buffers;
pub mod devices;
mod events;
mod exit;
mod failed_commands;
mod faults;
mod fork;
pub mod host_memory;
pub mod images;
mod immutable;
mod large;
mod launches;
mod lifetime;
mod log;
mod makers;
mod minimal;
pub mod mipmaps;
pub mod queues;
mod stress;
mod svm;
mod temporaries;
pub mod usm;
mod vendors;

use opencl_sys::*;
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::memory::Buffer;

use crate::harness::{Cl, Process, eventually};

const INCREMENT: &str = "kernel void k(global int *a) { a[get_global_id(0)] += 1; }";

/// Runs `body` on the device as it is, and again as a GPU with memory of its own and several queues would.
#[track_caller]
pub fn with_both_memory_paths(body: impl Fn(&Cl)) {
    Process::new().with_cl(&body);
    like_a_discrete_gpu().with_cl(&body);
}

pub fn like_a_discrete_gpu() -> Process {
    Process::new().env("CLUTCH_DISABLE", "mapped-memory").env("CLUTCH_QUEUES", "5,2")
}

/// Does the work for each item at the same time, on a thread of its own.
pub fn on_threads<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    std::thread::scope(|scope| items.for_each(|item| drop(scope.spawn(|| work(item)))));
}

pub fn queue_with(cl: &Cl, flags: cl_command_queue_properties) -> CommandQueue {
    CommandQueue::create_default_with_properties(&cl.context, flags, 0).unwrap()
}

pub fn user_event(cl: &Cl) -> Event {
    Event::new(cl3::event::create_user_event(cl.context.get()).unwrap())
}

pub fn set(event: &Event, status: cl_int) {
    cl3::event::set_user_event_status(event.get(), status).unwrap();
}

pub fn status(event: &Event) -> cl_int {
    event.command_execution_status().unwrap().0
}

/// Enqueues the filling of a whole buffer.
pub fn fill(queue: &CommandQueue, buffer: &mut Buffer<i32>, value: i32, after: &[&Event]) -> Event {
    use opencl3::memory::ClMem;
    let (bytes, after) = (buffer.size().unwrap(), after.iter().map(|event| event.get()).collect::<Vec<_>>());
    unsafe { queue.enqueue_fill_buffer(buffer, &[value], 0, bytes, &after) }.unwrap()
}

/// The error code of a call that must fail.
#[track_caller]
pub fn code<T>(result: opencl3::Result<T>) -> cl_int {
    result.err().expect("the call should fail").0
}

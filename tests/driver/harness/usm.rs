//! The functions of `cl_intel_unified_shared_memory`.

use std::ptr::{null, null_mut};

use opencl_sys::*;
use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::kernel::Kernel;

use super::{Arg, Cl, call};

pub const HOST: cl_uint = CL_MEM_TYPE_HOST_INTEL;
pub const DEVICE: cl_uint = CL_MEM_TYPE_DEVICE_INTEL;
pub const SHARED: cl_uint = CL_MEM_TYPE_SHARED_INTEL;

fn checked(status: cl_int) -> opencl3::Result<()> {
    if status == CL_SUCCESS { Ok(()) } else { Err(ClError(status)) }
}

/// The kinds of allocation that the device offers.
pub fn kinds(cl: &Cl) -> Vec<cl_uint> {
    let queries = [
        (DEVICE, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
        (HOST, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
        (SHARED, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
    ];
    let is_offered = |name| cl3::device::get_device_data(cl.device.id(), name).unwrap()[0] & 1 != 0;
    queries.into_iter().filter_map(|(kind, name)| is_offered(name).then_some(kind)).collect()
}

pub fn try_allocate(
    (cl, device): (&Cl, cl_device_id),
    kind: cl_uint,
    properties: &[u64],
    bytes: usize,
    alignment: cl_uint,
) -> opencl3::Result<*mut u8> {
    let (context, mut status) = (cl.context.get(), 0);
    let (list, out) = (if properties.is_empty() { null() } else { properties.as_ptr() }, &raw mut status);
    let pointer = match kind {
        HOST => call!("clHostMemAllocINTEL", context, list, bytes, alignment, out => *mut u8),
        DEVICE => call!("clDeviceMemAllocINTEL", context, device, list, bytes, alignment, out => *mut u8),
        _ => call!("clSharedMemAllocINTEL", context, device, list, bytes, alignment, out => *mut u8),
    };
    checked(status).map(|()| pointer)
}

#[track_caller]
pub fn allocate<T>(cl: &Cl, kind: cl_uint, len: usize) -> *mut T {
    try_allocate((cl, cl.device.id()), kind, &[], len * size_of::<T>(), 0).unwrap().cast()
}

pub fn free<T>(cl: &Cl, pointer: *mut T) -> opencl3::Result<()> {
    checked(call!("clMemBlockingFreeINTEL", cl.context.get(), pointer))
}

/// The answer to a query, widened.
pub fn info<T>(cl: &Cl, pointer: *const T, name: cl_uint) -> u64 {
    let (context, mut value) = (cl.context.get(), 0u64);
    let status = call!("clGetMemAllocInfoINTEL", context, pointer, name, 8usize, &raw mut value, 0usize);
    checked(status).map(|()| value).unwrap()
}

/// Enqueues a copy, and does not wait.
pub fn copy<T>(queue: &CommandQueue, from: *const T, to: *mut T, len: usize) -> opencl3::Result<Event> {
    let (queue, bytes, mut event) = (queue.get(), len * size_of::<T>(), null_mut());
    let status = call!("clEnqueueMemcpyINTEL", queue, CL_FALSE, to, from, bytes, 0u32, 0usize, &raw mut event);
    checked(status).map(|()| Event::new(event))
}

pub fn fill<T>(queue: &CommandQueue, to: *mut T, value: T, len: usize) -> opencl3::Result<()> {
    let (queue, size) = (queue.get(), size_of::<T>());
    checked(call!("clEnqueueMemFillINTEL", queue, to, &raw const value, size, len * size, 0u32, 0usize, 0usize))
}

#[track_caller]
pub fn read<T: Copy + Default>(queue: &CommandQueue, from: *const T, len: usize) -> Vec<T> {
    let mut values = vec![T::default(); len];
    copy(queue, from, values.as_mut_ptr(), len).unwrap().wait().unwrap();
    values
}

impl<T> Arg for *mut T {
    fn set(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
        checked(call!("clSetKernelArgMemPointerINTEL", kernel.get(), index, *self))
    }
}

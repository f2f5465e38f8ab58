//! A run of tiny kernels that is recorded once, with `cl_khr_command_buffer`, and enqueued again and again.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use gl_sharing::Cl;
use opencl3::error_codes::ClError;

use super::Job;
use super::launches::Counters;
use crate::meter::Meter;

pub const JOBS: &[Job] = &[Job::new("command-buffer", "A command buffer of {} tiny kernels", [100; 2], run)];

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(u32, *const Handle, *const u64, *mut i32) -> Handle;
type Unary = unsafe extern "C" fn(Handle) -> i32;
type Enqueue = unsafe extern "C" fn(u32, *mut Handle, Handle, u32, *const Handle, *mut Handle) -> i32;
type Sizes = *const usize;
type Record = unsafe extern "C" fn(
    Handle,
    Handle,
    *const u64,
    Handle,
    u32,
    Sizes,
    Sizes,
    Sizes,
    u32,
    *const u32,
    *mut u32,
    *mut Handle,
) -> i32;

fn run(meter: &Meter, kernels: usize) -> Result<()> {
    let cl = Cl::first()?;
    let (counters, mut launches) = (Counters::new(&cl)?, 0);
    let mut time = |enqueue: &dyn Fn() -> Result<()>| {
        meter.time(|| {
            launches += kernels;
            enqueue().and_then(|()| cl.finish())
        })
    };
    if vk_sharing::opencl::has_extension(&cl.device, "cl_khr_command_buffer") {
        meter.note("ran as one command buffer");
        // SAFETY: the types are those of version 0.9.8 in cl_ext.h, and the range has one dimension.
        unsafe {
            let (create, record): (Create, Record) =
                (function(&cl, c"clCreateCommandBufferKHR")?, function(&cl, c"clCommandNDRangeKernelKHR")?);
            let (kernel, mut status) = (counters.kernel.get(), 0);
            let buffer = create(1, &cl.queue.get(), null(), &mut status);
            check(status)?;
            for _ in 0..kernels {
                let (no_queue, items) = (null_mut(), &Counters::ITEMS);
                check(record(
                    buffer,
                    no_queue,
                    null(),
                    kernel,
                    1,
                    null(),
                    items,
                    null(),
                    0,
                    null(),
                    null_mut(),
                    null_mut(),
                ))?;
            }
            check(function::<Unary>(&cl, c"clFinalizeCommandBufferKHR")?(buffer))?;
            let enqueue: Enqueue = function(&cl, c"clEnqueueCommandBufferKHR")?;
            time(&|| check(enqueue(0, null_mut(), buffer, 0, null(), null_mut())))?;
            check(function::<Unary>(&cl, c"clReleaseCommandBufferKHR")?(buffer))?;
        }
    } else {
        meter.note(&format!("ran as {kernels} plain launches, for lack of cl_khr_command_buffer"));
        time(&|| (0..kernels).try_for_each(|_| counters.count(&cl)))?;
    }
    counters.check(&cl, launches)
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(cl: &Cl, name: &CStr) -> Result<F> {
    let loader = cl3::load_library().as_ref().ok().context("no OpenCL loader")?;
    let address = loader.clGetExtensionFunctionAddressForPlatform(cl.device.platform()?, name.as_ptr());
    let address = address.filter(|address| !address.is_null()).with_context(|| format!("no {name:?}"))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

fn check(status: i32) -> Result<()> {
    ensure!(status == 0, ClError(status));
    Ok(())
}

//! The OpenCL C language itself, as the compiler's back end must carry it to Vulkan.

mod calls;
mod control_flow;
mod differential;
mod floats;
mod generator;
mod memory;
mod values;

use crate::harness::{Arg, Cl, seeds};

/// Runs a program's one kernel in one work-group, on a buffer and then `more`, and returns the buffer.
#[track_caller]
fn run<T: Copy + Default>(cl: &Cl, source: &str, items: usize, values: &[T], more: &[&dyn Arg]) -> Vec<T> {
    let buffer = cl.buffer(values);
    let args: Vec<&dyn Arg> = [&buffer as &dyn Arg].into_iter().chain(more.iter().copied()).collect();
    cl.run_in_groups(&cl.kernel(source, "-cl-std=CL3.0"), &[items], &[items], &args);
    cl.read(&buffer)
}

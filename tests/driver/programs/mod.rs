//! Building programs: from source, SPIR-V and binaries, whole or in parts.

mod binaries;
mod cache;
mod cxx;
mod il;
mod linking;
mod printf;
mod source;
mod vendors;
mod versions;

use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::harness::Cl;

/// What one work-item of `kernel void k(global int *out)` leaves in `count` zeroed ints.
#[track_caller]
fn results(cl: &Cl, program: &Program, count: usize) -> Vec<i32> {
    let out = cl.zeros::<i32>(count);
    cl.run(&Kernel::create(program, "k").unwrap(), &[1], &[&out]);
    cl.read(&out)
}

/// The value of an expression, after `prelude`.
#[track_caller]
fn evaluate(cl: &Cl, prelude: &str, expression: &str, options: &str) -> i32 {
    let source = format!("{prelude}\nkernel void k(global int *out) {{ *out = {expression}; }}");
    results(cl, &cl.build(&source, options), 1)[0]
}

fn log(cl: &Cl, program: &Program) -> String {
    program.get_build_log(cl.device.id()).unwrap()
}

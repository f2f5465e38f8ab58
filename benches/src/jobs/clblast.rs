//! A kernel that someone else wrote and tuned: CLBlast's matrix product.

use std::ffi::c_int;
use std::ptr;

use anyhow::{Context, Result, ensure};
use gl_sharing::Cl;
use opencl3::memory::ClMem;
use opencl3::types::{cl_command_queue, cl_event, cl_mem};

use super::Job;
use super::arithmetic::time_product;
use crate::worker::{Meter, Refused};

pub const JOBS: &[Job] = &[Job::new("kernel-gemm", "CLBlast's SGEMM, {} x {}", [2048, 64], gemm)];

/// CBLAS's values.
const ROW_MAJOR: c_int = 101;
const NO_TRANSPOSE: c_int = 111;

/// `CLBlastSgemm`, which leaves `alpha * a * b + beta * c` in `c`. Each matrix comes with an offset and a row's length.
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    f32, cl_mem, usize, usize, cl_mem, usize, usize,
    f32, cl_mem, usize, usize,
    *mut cl_command_queue, *mut cl_event,
) -> c_int;

fn gemm(meter: &Meter, side: usize) -> Result<()> {
    // SAFETY: the library is CLBlast, and this is its function's type. It stays loaded, as it holds OpenCL objects.
    let sgemm = unsafe {
        let library = libloading::Library::new("libclblast.so.1").context(Refused)?;
        *Box::leak(Box::new(library)).get::<Sgemm>(b"CLBlastSgemm")?
    };
    let cl = Cl::first()?;
    time_product(meter, &cl, side, |matrices| {
        let ([a, b, c], mut queue) = (matrices.map(ClMem::get), cl.queue.get());
        // SAFETY: the objects are live, and each matrix has `side` rows and columns.
        #[rustfmt::skip]
        let status = unsafe {
            sgemm(
                ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, side, side, side,
                1.0, a, 0, side, b, 0, side,
                0.0, c, 0, side,
                &mut queue, ptr::null_mut(),
            )
        };
        ensure!(status == 0, "CLBlast's status is {status}");
        Ok(())
    })
}

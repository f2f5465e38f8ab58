//! A kernel that someone else wrote and tuned: CLBlast's matrix product.
//!
//! CLBlast picks tile sizes by the name of the device's vendor, so each driver gets other source unless they are fixed.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use anyhow::{Context, Result, ensure};
use gl_sharing::Cl;
use opencl3::memory::ClMem;
use opencl3::types::{cl_command_queue, cl_device_id, cl_event, cl_mem};

use super::Job;
use super::arithmetic::time_product;
use crate::meter::{Meter, Refused};

pub const JOBS: &[Job] = &[
    Job::new("kernel-gemm", "CLBlast's SGEMM, {} x {}, 64 x 64 tiles", [2048, 64], |meter, side| {
        gemm(meter, side, true)
    }),
    Job::new("library-gemm", "The same, with CLBlast's choice of tiles", [2048, 64], |meter, side| {
        gemm(meter, side, false)
    }),
];

/// What CLBlast picks for an NVIDIA GPU that it does not know.
#[rustfmt::skip]
const TILES: [(&CStr, usize); 16] = [
    (c"GEMMK", 0), (c"KREG", 1), (c"KWG", 32), (c"KWI", 2), (c"SA", 1), (c"SB", 1),
    (c"MDIMA", 16), (c"MDIMC", 16), (c"MWG", 64), (c"STRM", 0), (c"VWM", 4),
    (c"NDIMB", 16), (c"NDIMC", 16), (c"NWG", 64), (c"STRN", 0), (c"VWN", 4),
];
const SINGLE_PRECISION: c_int = 32;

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

/// `CLBlastOverrideParameters`, which takes a kernel's name, a precision, and the names and values of its parameters.
type Override =
    unsafe extern "C" fn(cl_device_id, *const c_char, c_int, usize, *const *const c_char, *const usize) -> c_int;

fn gemm(meter: &Meter, side: usize, fixes_tiles: bool) -> Result<()> {
    // SAFETY: the library is CLBlast, and these are its functions' types. It stays loaded, as it holds OpenCL objects.
    let (sgemm, set_parameters) = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new("libclblast.so.1").context(Refused)?));
        (*library.get::<Sgemm>(b"CLBlastSgemm")?, *library.get::<Override>(b"CLBlastOverrideParameters")?)
    };
    let cl = Cl::first()?;
    if fixes_tiles {
        let (names, values) = (TILES.map(|(name, _)| name.as_ptr()), TILES.map(|(_, value)| value));
        let (device, kernel) = (cl.device.id(), c"Xgemm".as_ptr());
        // SAFETY: the device is live, and both arrays have the stated length.
        let status =
            unsafe { set_parameters(device, kernel, SINGLE_PRECISION, TILES.len(), names.as_ptr(), values.as_ptr()) };
        ensure!(status == 0, "CLBlast refuses the tiles with status {status}");
    }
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

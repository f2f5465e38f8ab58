//! GL contexts, and OpenCL contexts that share with them, for the examples, the benchmark and `clutch doctor`.
//!
//! Nothing here knows Clutch: it is the public API of OpenCL and GL, and runs on any driver.

mod cl;
mod gl;

pub use cl::{Arg, Cl};
pub use gl::{Gl, RenderTarget, hold_x_display};

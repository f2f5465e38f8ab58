//! A Vulkan program's side of sharing memory and semaphores with OpenCL.
//!
//! This is the public API of both, and runs on any OpenCL driver. It uses `cl_clutch_external_memory` where that is
//! offered.

mod gpu;
pub mod opencl;
mod shared;
mod turns;

pub use ash::{self, vk};
pub use gpu::{Gpu, Semaphore};
pub use opencl::Extensions;
pub use shared::{Recipe, Shape, Shared};
pub use turns::{Ordering, Turns};

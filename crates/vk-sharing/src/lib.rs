//! A Vulkan program's side of sharing memory and semaphores with OpenCL.
//!
//! This is the public API of both, and runs on any OpenCL driver. It uses `cl_clutch_external_memory` where that is
//! offered, and can lend its device with `cl_clutch_vulkan_device`.

mod gpu;
pub mod lent;
pub mod opencl;
mod semaphore;
mod shared;
mod turns;

pub use ash::{self, vk};
pub use gpu::{Gpu, Lending};
pub use opencl::Extensions;
pub use semaphore::Semaphore;
pub use shared::{Recipe, Shape, Shared};
pub use turns::{Ordering, Turns};

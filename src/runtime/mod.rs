//! OpenCL's objects and what they do, in safe Rust. `api` has checked the arguments that arrive here.

pub mod call;
pub mod callbacks;
pub mod context;
pub mod device;
pub mod error;
pub mod event;
pub mod gl;
pub mod kernel;
pub mod launch;
pub mod loaded;
pub mod memory;
pub mod object;
pub mod platform;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod semaphore;
pub mod timeline;
pub mod witness;

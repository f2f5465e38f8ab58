//! OpenCL's objects and what they do. `api` has checked the arguments that arrive here.
//!
//! Each module imports only those in the groups above its own, and those before it in its group.

// What all else needs.
pub mod call;
pub mod callbacks;
pub mod error;
pub mod host_executor;
pub mod object;
pub mod trace;

// A device, and what lives on it.
pub mod storage;

pub mod device;
pub mod device_program;
pub mod platform;
pub mod share_groups;
pub mod video;

// The objects of a context.
pub mod context;
pub mod memory;
pub mod program;
pub mod sampler;

pub mod kernel;

// What is done to them, and when.
pub mod command;
pub mod queue;

// Objects that enqueue commands.
pub mod command_buffer;
pub mod gl;
pub mod semaphore;

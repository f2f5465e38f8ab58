//! The C entry points, a file for each topic of the specification. Each checks its arguments and calls `runtime`.
//!
//! An entry point is a private function under `#[entry_point]`, which is only ever called by the C function that the
//! attribute adds. So its parameters hold what the application passed, and the application's duties under the
//! specification are what make the types in `params` and `handle` sound.

mod absent;
mod argument;
mod arm_import;
mod buffer;
mod buffer_commands;
mod build;
mod command_buffer;
mod context;
mod context_properties;
mod device;
mod egl;
mod enqueue;
mod entry;
mod event;
mod external_memory;
mod gl_commands;
mod gl_objects;
mod handle;
mod icd;
mod image;
mod image_commands;
mod image_pitches;
mod info;
mod kernel;
mod kernel_info;
mod language;
mod launch;
mod log;
mod makers;
mod memory;
mod memory_checks;
mod mutable_dispatch;
mod observe;
mod ordering;
mod params;
mod pipe;
mod platform;
mod pointers;
mod program;
mod properties;
mod queue;
mod queue_locks;
mod recorded_commands;
mod sampler;
mod semaphore;
mod svm;
mod usm;
mod va_api;
mod vulkan_device;
mod vulkan_objects;

/// What nearly every file here needs.
mod prelude {
    pub use std::ffi::c_void;
    pub use std::sync::Arc;

    pub use clutch_macros::entry_point;
    pub use clutch_names::{image_format, named};
    pub use opencl_sys::*;

    pub use super::enqueue::{Enqueue, EventOut};
    pub use super::handle::Handle;
    pub use super::info::{Answered, Info};
    pub use super::params::{HostPtr, In, List, Out, OutList, Properties, Text, UserData};
    pub use crate::runtime::command::Command;
    pub use crate::runtime::context::Context;
    pub use crate::runtime::device::Device;
    pub use crate::runtime::error::Result;
    pub(crate) use crate::runtime::error::{bail, ensure, error};
    pub use crate::runtime::memory::Mem;
    pub use crate::runtime::queue::Queue;
    pub use crate::runtime::queue::event::Event;
}

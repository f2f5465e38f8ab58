//! OpenCL C, C++ for OpenCL and SPIR-V in; Vulkan SPIR-V and a description of each kernel out.

pub mod abi;
mod target;

pub use target::{SubGroups, Target};

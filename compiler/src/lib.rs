//! OpenCL C, C++ for OpenCL and SPIR-V in; Vulkan SPIR-V and a description of each kernel out.

pub use clutch_ir::{SubGroups, Target, abi};

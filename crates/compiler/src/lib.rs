//! OpenCL C, C++ for OpenCL and SPIR-V in; Vulkan SPIR-V and a description of each kernel out.

mod executable;

pub use clutch_front::{
    Binary, BinaryKind, Built, Clang, Failure, Header, Il, IlOffer, MAX_VARIABLE_BYTES, Options, Stage, Step, cache,
    compile, extensions, features, full_target, il_versions, link, opencl_version, portable_source, show,
};
pub use clutch_ir::{SubGroups, Target, abi};
pub use executable::{Executable, prepare};

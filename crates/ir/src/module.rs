//! Functions and variables.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use crate::{Body, FuncId, GlobalId, Space, Type, abi};

/// A compiled or linked program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub functions: PrimaryMap<FuncId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// Functions without parameters that run once, in order, before any kernel.
    pub constructors: Vec<FuncId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    Internal,
    External,
    /// One of several equivalent definitions, such as an instance of a template.
    Weak,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub params: Vec<Type>,
    pub result: Type,
    pub math: Math,
    pub kernel: Option<KernelInfo>,
    /// Absent in a declaration.
    pub body: Option<Body>,
}

/// The build options that choose among the forms of the built-ins that a function calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Math {
    /// `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations`
    pub relaxed: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`
    pub rounded_divide_sqrt: bool,
}

/// What makes a function a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelInfo {
    /// One for each parameter. A value argument whose parameter is a private pointer is a struct, and the pointer
    /// leads to a copy of it. `read_only` is for the back end to work out.
    pub args: Vec<abi::Arg>,
    /// The text of `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    pub required_work_group_size: Option<[u32; 3]>,
    /// The global size must be a multiple of the work-group size.
    pub uniform_work_groups: bool,
}

/// A variable in global, constant or local memory. One in constant memory never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub bytes: u64,
    pub align: u32,
    /// Absent in a declaration, and empty for a local variable.
    pub initializer: Option<Initializer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Initializer {
    /// The variable's first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// The 8 bytes at `offset` hold the address of `target` plus `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub target: GlobalId,
    pub addend: i64,
}

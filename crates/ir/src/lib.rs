//! The compiler's intermediate representation: SSA over an arbitrary control-flow graph, with untyped memory.
//!
//! A [`Module`] is what both readers produce and what a program binary stores. It depends on no device.
//!
//! - Values are scalars, pointers and vectors. Structs and arrays exist only in memory, as bytes at offsets.
//! - Images, samplers, events and pipes are [`Type::HANDLE`], a 64-bit integer. A sampler's value is its `CLK_*` bits.
//! - Blocks take parameters in place of phi instructions. The entry block's are the function's.
//! - A built-in function is a declaration with its Itanium-mangled name.
//!
//! Stored modules encode fields by position and variants by index. Add variants only at the end of an enum; any other
//! change to a type that [`Module`] contains needs a new version of the binary format.

#![forbid(unsafe_code)]

pub mod abi;
mod archive;
mod body;
mod cfg;
mod ids;
mod module;
mod op;
pub mod primitives;
mod print;
mod types;
mod verify;

pub use archive::Archive;
pub use body::{BlockData, Body, Edge, Inst, SlotData, Terminator, Unroll, Values};
pub use cfg::{Cfg, DominatorTree};
pub use clutch_target::{FloatAtomics, SubGroups, Target};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use ids::{Block, FuncId, GlobalId, Slot, Value};
pub use module::{Function, Global, Initializer, KernelInfo, Linkage, Math, Module, Relocation};
pub use op::{Cast, FloatOp, FloatTest, IntOp, IntTest, Memory, Op};
pub use types::{Scalar, Space, Type};

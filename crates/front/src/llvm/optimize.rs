//! The LLVM passes that run before a module is read.
//!
//! The list is short on purpose. Vulkan drivers optimize again, and LLVM's full pipeline would bring integer widths,
//! vector shapes and intrinsics that they do not have.

use std::collections::HashMap;
use std::ffi::CStr;

use super::codes::{Linkage, ValueKind};
use super::handles::{Module, Value};
use crate::Failure;
use crate::calls::{self, Caller};

/// Shrinks each function before its size is judged.
const BEFORE_INLINING: &CStr = c"globaldce,function(sroa,early-cse,simplifycfg),globaldce";

const INLINE: &CStr = c"always-inline,globaldce,function(sroa,early-cse,instsimplify,simplifycfg,adce),globaldce";

/// The library's loops are unrolled once, when Clutch is built. The back end unrolls those of programs, under a budget.
const UNROLL: &CStr = c"function(loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa,early-cse,instsimplify,simplifycfg,adce),globaldce";

/// A program's function is inlined here only if it has no more instructions than this, its own inlined callees
/// included. So a module stays within a constant factor of its source, and the back end decides on the rest.
const SMALL_FUNCTION: usize = 40;

/// What a call counts for if it stays one. Copying a function of many such calls would only multiply them.
const KEPT_CALL: usize = 16;

/// Which definitions other modules may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exports {
    /// The module is a whole program.
    Kernels,
    /// The module will be linked with others.
    All,
    /// The module is the built-in library, where every function is inlined unless it is `noinline`.
    Library,
}

pub fn optimize(module: &mut Module, exports: Exports) -> Result<(), Failure> {
    for symbol in module.functions().chain(module.globals()).filter(|symbol| !symbol.is_declaration()) {
        let is_function = symbol.kind() == ValueKind::Function;
        let is_private = match symbol.linkage() {
            Linkage::AvailableExternally | Linkage::LinkOnce if is_function => !symbol.is_kernel(),
            Linkage::Appending => false,
            // Variables stay, used or not, since the program's size is reported.
            _ => exports == Exports::Kernels && is_function && !symbol.is_kernel(),
        };
        if is_private {
            symbol.internalize();
        }
    }
    module.run(BEFORE_INLINING)?;
    choose_inlined(module, if exports == Exports::Library { usize::MAX } else { SMALL_FUNCTION })?;
    module.run(INLINE)?;
    if exports == Exports::Library {
        module.run(UNROLL)?;
    }
    Ok(())
}

/// Marks the functions of at most `limit` instructions for the inliner, and no others.
fn choose_inlined(module: &Module, limit: usize) -> Result<(), Failure> {
    let functions: Vec<Value<'_>> = module.functions().collect();
    let numbers: HashMap<Value<'_>, usize> = functions.iter().copied().zip(0..).collect();
    let (mut callers, mut sizes) = (Vec::new(), Vec::new());
    for function in &functions {
        let instructions = || function.blocks().flat_map(|block| block.instructions());
        let callees = instructions().filter_map(|instruction| numbers.get(&instruction.callee()?).copied());
        callers.push(Caller { name: function.name(), callees: callees.collect() });
        sizes.push(instructions().count());
    }
    let mut added = vec![0_usize; functions.len()];
    for index in calls::callees_first(&callers)?.into_iter().filter(|&index| !functions[index].is_declaration()) {
        let size = callers[index].callees.iter().fold(sizes[index], |size, &callee| size.saturating_add(added[callee]));
        let is_inlined = size <= limit && !functions[index].is_noinline();
        module.set_inlined(functions[index], is_inlined);
        added[index] = if is_inlined { size } else { KEPT_CALL };
    }
    Ok(())
}

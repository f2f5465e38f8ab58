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

/// Shrinks each function before it is copied into its callers.
const BEFORE_INLINING: &CStr = c"globaldce,function(sroa,early-cse,simplifycfg),globaldce";

const INLINE: &CStr = c"always-inline,globaldce,function(sroa,early-cse,instsimplify,simplifycfg,adce),globaldce";

/// Unrolling turns the indices of small private arrays into constants, so that SROA keeps them in registers.
const UNROLL: &CStr = c"function(loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa,early-cse,instsimplify,simplifycfg,adce),globaldce";

/// The time of LLVM's unroller grows with the cube of the loops in a function. A module with a function of more blocks
/// than this is left to the back end's, which is linear but finds fewer trip counts.
const MAX_BLOCKS_TO_UNROLL: usize = 300;

/// LLVM inlines from the leaves up, which takes quadratic time on a long chain of calls. So a chain is cut after this
/// many levels, and the back end joins the pieces.
const INLINED_LEVELS: usize = 32;

/// Which definitions other modules may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exports {
    /// The module is a whole program.
    Kernels,
    /// The module will be linked with others.
    All,
    /// The module is the built-in library, where `noinline` keeps one copy of a large function.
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
    for (function, height) in module.functions().zip(check_calls(module)?) {
        let is_kept =
            (exports == Exports::Library && function.is_noinline()) || height % INLINED_LEVELS == INLINED_LEVELS - 1;
        if !function.is_declaration() && !is_kept {
            module.inline_always(function);
        }
    }
    module.run(INLINE)?;
    if module.functions().all(|function| function.blocks().count() <= MAX_BLOCKS_TO_UNROLL) {
        module.run(UNROLL)?;
    }
    Ok(())
}

fn check_calls(module: &Module) -> Result<Vec<usize>, Failure> {
    let numbers: HashMap<Value<'_>, usize> = module.functions().zip(0..).collect();
    let describe = |function: Value<'_>| {
        let mut caller = Caller { name: function.name(), instructions: 0, callees: Vec::new() };
        for instruction in function.blocks().flat_map(|block| block.instructions()) {
            caller.instructions += 1;
            caller.callees.extend(instruction.callee().and_then(|callee| numbers.get(&callee)));
        }
        caller
    };
    calls::check(&module.functions().map(describe).collect::<Vec<_>>())
}

//! Optimizations. Folding and the like happen whenever code is built; these are the ones that need to see more.

mod coalesce;
mod dead;
pub mod loops;
mod narrow;
mod reduce;
mod speculate;
mod split;
pub mod ssa;
mod stride;
mod tables;
mod unroll;

pub use dead::{Sources, remove_dead_code};
pub use narrow::narrow;
pub use reduce::make_reducible;
pub use tables::Tables;

use crate::build::{Context, rebuild};
use crate::code::Code;

/// Each round can uncover work for the next, as when a slot held the address of another. Stopping early is safe.
const MAX_ROUNDS: usize = 12;

/// Moves slots into SSA values and simplifies, for as long as that helps.
pub fn simplify(context: Context<'_>, mut code: Code) -> Code {
    let mut size = remove_dead_code(&mut code);
    for _ in 0..MAX_ROUNDS {
        let has_moved = speculate::flatten_branches(&mut code) || speculate::hoist_repeats(&mut code);
        let split = split::split_slots(context, &code);
        code = rebuild(context, split.as_ref().unwrap_or(&code));
        let before = std::mem::replace(&mut size, remove_dead_code(&mut code));
        if !has_moved && split.is_none() && size >= before - before / 16 {
            break;
        }
    }
    code
}

/// Also unrolls loops, from the inside out.
pub fn optimize(context: Context<'_>, code: Code) -> Code {
    let mut code = simplify(context, code);
    for _ in 0..MAX_ROUNDS {
        if !unroll::unroll(context.target, &mut code) {
            break;
        }
        code = simplify(context, rebuild(context, &code));
    }
    code
}

/// Lets the loads of several trips of a loop overlap, and joins neighbouring accesses.
pub fn tune_accesses(context: Context<'_>, mut code: Code) -> Code {
    if stride::stride(context.target, &mut code) {
        code = simplify(context, rebuild(context, &code));
    }
    if let Some(joined) = coalesce::coalesce(context, &code) {
        code = joined;
        remove_dead_code(&mut code);
    }
    code
}

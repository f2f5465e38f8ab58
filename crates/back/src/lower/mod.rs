//! Replaces what OpenCL has and Vulkan lacks: kernel arguments, and pointers to private, local and generic memory.

mod access;
mod arguments;
mod bulk;
mod division;
mod fences;
mod float_zeros;
mod group_ids;
mod levels;
mod local_lock;
mod loop_cap;
mod memory;
mod origins;
mod regions;
mod rotations;
mod wide_loads;

pub use arguments::{MAX_VALUE_BYTES, arguments, sampler_state};
pub use local_lock::LOCK_BYTES;
pub use regions::{Array, Dynamic, MAX_PRIVATE_BYTES, SCRATCH_BYTES_PER_ITEM, Size, Storage};

use crate::build::{Context, rebuild};
use crate::code::Code;
use crate::{Error, passes};

/// That of `long16`, for memory whose type is not known.
const LARGEST_ALIGN: u32 = 128;

/// Code that maps onto SPIR-V instruction by instruction. Its only pointers are the addresses of global accesses.
pub struct Lowered {
    pub code: Code,
    pub arrays: Vec<Array>,
    pub follows_stored_pointers: bool,
}

pub fn lower(context: Context<'_>, code: &Code) -> Result<Lowered, Error> {
    let separated = levels::separate(context, code);
    let code = separated.as_ref().unwrap_or(code);
    let looped = bulk::make_loops(context, code);
    let code = looped.as_ref().unwrap_or(code);
    let locked = (!context.target.local_int64_atomics).then(|| local_lock::replace_atomics(context, code)).flatten();
    let code = locked.as_ref().unwrap_or(code);
    let ordered = context.target.waits_at_fences.then(|| fences::replace(context, code)).flatten();
    let code = ordered.as_ref().unwrap_or(code);
    let divided = division::add_short_cuts(context, code);
    let mut lowered = memory::lower_memory(context, divided.as_ref().unwrap_or(code))?;
    passes::remove_dead_code(&mut lowered.code);
    passes::narrow(&mut lowered.code);
    lowered.code = rebuild(context, &lowered.code);
    if !context.target.exact_arithmetic
        && let Some(code) = rotations::split(context, &lowered.code)
    {
        lowered.code = code;
    }
    if let Some(code) = group_ids::expose(context, &lowered.code) {
        lowered.code = code;
    }
    if context.target.folds_float_zeros {
        lowered.code = float_zeros::hide(context, &lowered.code);
    }
    if context.target.rounds_constant_products {
        lowered.code = float_zeros::hide_factors(context, &lowered.code);
    }
    if let Some(code) = float_zeros::keep_signs(context, &lowered.code) {
        lowered.code = code;
    }
    if let Some(code) = float_zeros::keep_half_roundings(context, &lowered.code) {
        lowered.code = code;
    }
    if context.target.caps_loops {
        loop_cap::detect(context, &mut lowered.code);
    }
    passes::remove_dead_code(&mut lowered.code);
    Ok(lowered)
}

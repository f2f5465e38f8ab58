//! Guesses, without compiling, which kernels may not compile.
//!
//! A kernel is compiled at its first launch, but its faults belong in the build log. Whether it is past a limit is
//! certain only after inlining and folding, so the few that come near one are compiled on trial during the build.

use clutch_ir::abi::ArgKind;
use clutch_ir::{Cfg, MAX_INSTRUCTIONS, Op, Target, Type, Value};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::code::{Grouping, Primitive};
use crate::link::{Builtin, Linked, Operator, Symbol};
use crate::lower::{MAX_PRIVATE_BYTES, MAX_VALUE_BYTES};
use crate::passes::loops::Loops;
use crate::structure::MAX_LOOP_DEPTH;
use crate::variables::Unit;

/// A function with a copy of its callee at each call, and nothing folded.
#[derive(Clone, Copy, Default)]
struct Estimate {
    instructions: u64,
    private_bytes: u64,
    loop_depth: usize,
    uses_images: bool,
    /// It may choose among images or samplers, or use what the device lacks.
    is_suspect: bool,
}

/// The indices of the kernels that may not compile.
pub fn kernels_to_try(linked: &Linked, target: &Target) -> Result<Vec<usize>, Error> {
    let kernels: Vec<Symbol> = linked.kernels().collect();
    let mut estimates = FxHashMap::default();
    for symbol in linked.callees_first(&kernels, |_| false)? {
        estimates.insert(symbol, estimate(linked, target, symbol, &estimates));
    }
    let may_fail = |&index: &usize| {
        let estimate = estimates[&kernels[index]];
        let mut args = linked.function(kernels[index]).kernel.iter().flat_map(|info| &info.args);
        estimate.is_suspect
            || estimate.instructions > MAX_INSTRUCTIONS as u64 / 2
            || estimate.private_bytes > MAX_PRIVATE_BYTES / 2
            || estimate.loop_depth > MAX_LOOP_DEPTH / 2
            || args.any(|arg| matches!(arg.kind, ArgKind::Value { bytes } if bytes > MAX_VALUE_BYTES))
    };
    Ok((0..kernels.len()).filter(may_fail).collect())
}

fn estimate(linked: &Linked, target: &Target, symbol: Symbol, known: &FxHashMap<Symbol, Estimate>) -> Estimate {
    let (node, body) = (linked.node(symbol), linked.body(symbol));
    let cfg = Cfg::new(body);
    let loops = Loops::new(&cfg);
    let is_own = symbol.0 == Unit::Program;
    let lacks = |ty: Type| (ty == Type::F64 && !target.fp64) || (ty == Type::F16 && !target.fp16);
    let is_chosen_handle = |&arg: &Value| {
        body.ty(arg) == Type::HANDLE && !body.values[arg].op.is_constant() && !body.params().contains(&arg)
    };
    let mut total = Estimate {
        private_bytes: body.slots.values().fold(0, |sum, slot| sum.saturating_add(slot.bytes)),
        is_suspect: node.grouping == Grouping::SubGroups && target.sub_groups.is_none(),
        ..Estimate::default()
    };
    for &block in &cfg.order {
        let depth = loops.around(block).count();
        total.loop_depth = total.loop_depth.max(depth);
        for inst in body.blocks[block].insts.iter().map(|&value| &body.values[value]) {
            let (plain, lanes) = (Estimate { instructions: 1, ..Estimate::default() }, inst.ty.lanes.into());
            let of_library = |function| known[&(Unit::Library, function)];
            let (part, copies) = match inst.op {
                Op::Call(callee) => match node.builtins.get(&callee) {
                    None => (known[&(symbol.0, callee)], 1),
                    Some(Builtin::Whole(function)) => (of_library(*function), 1),
                    Some(Builtin::Lanes { function, .. }) => (of_library(*function), lanes),
                    Some(Builtin::Primitive(primitive)) => (of_primitive(*primitive, inst.ty, target, plain), 1),
                },
                _ => {
                    let definition = Operator::of(body, inst).and_then(|operator| node.operators.get(&operator));
                    (definition.copied().map_or(plain, of_library), lanes)
                }
            };
            total.instructions = total.instructions.saturating_add(part.instructions.saturating_mul(copies));
            total.private_bytes = total.private_bytes.saturating_add(part.private_bytes.saturating_mul(copies));
            total.loop_depth = total.loop_depth.max(depth + part.loop_depth);
            total.uses_images |= part.uses_images;
            total.is_suspect |= part.is_suspect
                || (is_own && (lacks(inst.ty.lane()) || (part.uses_images && inst.args.iter().any(is_chosen_handle))));
        }
    }
    total
}

fn of_primitive(primitive: Primitive, ty: Type, target: &Target, plain: Estimate) -> Estimate {
    use Primitive::*;
    match primitive {
        ImageOrder | ImageChannelType | ImageSamples | ImageSize | ImageRead | ImageSample | ImageWrite => {
            Estimate { uses_images: true, ..plain }
        }
        Atomic if ty == Type::I64 => {
            Estimate { is_suspect: !(target.int64_atomics && target.explicit_local_layout), ..plain }
        }
        _ => plain,
    }
}

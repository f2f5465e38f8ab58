//! Guesses, without compiling, which kernels may not compile.
//!
//! A kernel is compiled at its first launch, but its faults belong in the build log. Whether it is past a limit is
//! certain only after inlining and folding, so the few that come near one are compiled on trial during the build.

use clutch_ir::abi::ArgKind;
use clutch_ir::{Body, Cast, Cfg, Op, Target, Type, Value};
use rustc_hash::FxHashMap;

use crate::calls::MAX_SHARED;
use crate::code::{Grouping, MAX_INSTRUCTIONS, Primitive, Symbol, Unit};
use crate::link::{Builtin, Linked, Operator};
use crate::lower::{MAX_PRIVATE_BYTES, MAX_VALUE_BYTES};
use crate::passes::loops::Loops;
use crate::structure::MAX_LOOP_DEPTH;
use crate::{Error, cost};

/// A function with its callees, and nothing folded.
#[derive(Clone, Default)]
struct Estimate {
    /// With a copy of each callee whose calls cannot share one.
    instructions: u64,
    /// With a copy of every callee.
    inlined: f64,
    private_bytes: u64,
    loop_depth: usize,
    /// Every call of it is inlined.
    is_copied: bool,
    /// The parameters that may be used as images or samplers.
    handles: Vec<usize>,
    /// It may choose among images or samplers, or use what the device lacks.
    is_suspect: bool,
}

/// The indices of the kernels that may not compile.
pub fn kernels_to_try(linked: &Linked, target: &Target) -> Result<Vec<usize>, Error> {
    let kernels: Vec<Symbol> = linked.kernels().collect();
    let mut estimates = FxHashMap::default();
    for symbol in linked.callees_first(&kernels)? {
        estimates.insert(symbol, estimate(linked, target, symbol, &estimates));
    }
    let may_fail = |&index: &usize| {
        let estimate = &estimates[&kernels[index]];
        let mut args = linked.function(kernels[index]).kernel.iter().flat_map(|info| &info.args);
        estimate.is_suspect
            || estimate.instructions > MAX_INSTRUCTIONS as u64 / 2
            // Only so many functions are shared, and each may be needed to halve the rest.
            || estimate.inlined > (MAX_INSTRUCTIONS as f64) * (MAX_SHARED as f64).exp2()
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
    let mut total = Estimate {
        private_bytes: body.slots.values().fold(0, |sum, slot| sum.saturating_add(slot.bytes)),
        is_suspect: node.grouping == Grouping::SubGroups && target.sub_groups.is_none(),
        ..Estimate::default()
    };
    let plain = Estimate { instructions: 1, inlined: 1.0, ..Estimate::default() };
    for &block in &cfg.order {
        let depth = loops.around(block).count();
        total.loop_depth = total.loop_depth.max(depth);
        for inst in body.blocks[block].insts.iter().map(|&value| &body.values[value]) {
            let (of_library, lanes) = (|function| &known[&(Unit::Library, function)], inst.ty.lanes.into());
            let (part, copies) = match inst.op {
                Op::Call(callee) => match node.builtins.get(&callee) {
                    None if is_own => (&as_called(&known[&(symbol.0, callee)]), 1),
                    None => (of_library(callee), 1),
                    Some(Builtin::Whole(function)) => (of_library(*function), 1),
                    Some(Builtin::Lanes { function, .. }) => (of_library(*function), lanes),
                    Some(Builtin::Primitive(primitive)) => (&of_primitive(*primitive, inst.ty, target, &plain), 1),
                },
                _ => {
                    let definition = Operator::of(body, inst).and_then(|operator| node.operators.get(&operator));
                    (definition.copied().map_or(&plain, of_library), lanes)
                }
            };
            total.instructions = total.instructions.saturating_add(part.instructions.saturating_mul(copies));
            total.inlined += part.inlined * copies as f64;
            total.private_bytes = total.private_bytes.saturating_add(part.private_bytes.saturating_mul(copies));
            total.loop_depth = total.loop_depth.max(depth + part.loop_depth);
            total.is_copied |= part.is_copied;
            total.is_suspect |= part.is_suspect || (is_own && lacks(inst.ty.lane()));
            for handle in part.handles.iter().map(|&index| inst.args[index]) {
                match body.params().iter().position(|&param| param == handle) {
                    Some(index) if !total.handles.contains(&index) => total.handles.push(index),
                    Some(_) => {}
                    None => total.is_suspect |= is_own && !is_constant(body, handle),
                }
            }
        }
    }
    total
}

/// A function as its callers count it. If it is large, they will share one copy.
fn as_called(callee: &Estimate) -> Estimate {
    if callee.is_copied {
        return callee.clone();
    }
    Estimate {
        instructions: callee.instructions.min(cost::CALL as u64),
        is_suspect: callee.is_suspect || callee.instructions > MAX_INSTRUCTIONS as u64 / 2,
        ..callee.clone()
    }
}

/// A sampler's flags are widened to a handle.
fn is_constant(body: &Body, handle: Value) -> bool {
    let inst = &body.values[handle];
    inst.op.is_constant() || (inst.op == Op::Cast(Cast::ZExt) && body.bits(inst.args[0]).is_some())
}

fn of_primitive(primitive: Primitive, ty: Type, target: &Target, plain: &Estimate) -> Estimate {
    let takes_handle = primitive == Primitive::Handle || primitive.takes_image();
    Estimate {
        is_copied: takes_handle || primitive.is_convergent(),
        handles: takes_handle.then_some(0).into_iter().collect(),
        is_suspect: match (primitive, ty) {
            (Primitive::Atomic, Type::I64) => !(target.int64_atomics && target.explicit_local_layout),
            (Primitive::Clock, _) => !target.device_clock,
            _ => false,
        },
        ..plain.clone()
    }
}

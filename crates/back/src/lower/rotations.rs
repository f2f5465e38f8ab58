//! Rotates a 64-bit integer by a constant in two instructions.
//!
//! A GPU has 32-bit registers, and one instruction that gives the low word of a shifted pair of them. Rotating `hi:lo`
//! right by 14 gives the low word of `lo:hi >> 14` above that of `hi:lo >> 14`. NVIDIA's Vulkan driver takes six
//! instructions instead, and rotations are a third of SHA-512 and its kin.

use clutch_ir::{Cast, IntOp, Type, Value};

use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Op};

/// Returns nothing if there can be no such rotation.
pub fn split(context: Context<'_>, code: &Code) -> Option<Code> {
    let joins = |value: Value| {
        let inst = &code.values[value];
        inst.ty == Type::I64 && matches!(inst.op, Op::Int(IntOp::Or | IntOp::Xor | IntOp::Add))
    };
    let is_shifted = |&arg: &Value| right_shift(code, arg).is_some();
    code.values.keys().find(|&value| joins(value) && code.values[value].args.iter().any(is_shifted))?;
    Some(rewrite(context, code, |builder, value, args| {
        let [a, b] = args.try_into().ok().filter(|_| joins(value))?;
        let (source, count) = rotation(builder, a, b).or_else(|| rotation(builder, b, a))?;
        let mut halves = [0, 32].map(|at| builder.bits_at(source, at, Type::I32));
        halves.rotate_left(count as usize / 32);
        let [low, high] = halves;
        let rotated = [[low, high], [high, low]].map(|words| {
            let pair = builder.concatenate(&words, Type::I64);
            let shifted = builder.int_by(IntOp::LShr, pair, count % 32);
            builder.cast(Cast::Trunc, shifted, Type::I32)
        });
        Some(builder.concatenate(&rotated, Type::I64))
    }))
}

fn right_shift(code: &Code, value: Value) -> Option<(Value, u64)> {
    let inst = &code.values[value];
    (inst.op == Op::Int(IntOp::LShr)).then(|| Some((inst.args[0], code.bits(inst.args[1])?))).flatten()
}

/// `x` and `n`, if `right` is `x >> n` and `left` is `x << 64 - n`. The builder may have given the second another form,
/// and finds that again when it is asked for the same.
fn rotation(builder: &mut Builder<'_>, right: Value, left: Value) -> Option<(Value, u64)> {
    let (source, count) = right_shift(builder.code(), right)?;
    (builder.int_by(IntOp::Shl, source, 64 - count) == left).then_some((source, count))
}

//! Avoids 64-bit divisions. A GPU takes several times as long over one as over a narrow one, and `size_t` arithmetic
//! and random number generators ask for them all the time.

use clutch_ir::{Cast, IntOp, IntTest, Type, Value};

use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Inst, Op};

fn wide_division(inst: &Inst) -> Option<IntOp> {
    match inst.op {
        Op::Int(op @ (IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem)) if inst.ty == Type::I64 => Some(op),
        _ => None,
    }
}

/// Returns nothing if there is no such division.
pub fn add_short_cuts(context: Context<'_>, code: &Code) -> Option<Code> {
    code.values.values().find_map(wide_division)?;
    Some(rewrite(context, code, |builder, value, args| {
        let op = wide_division(&code.values[value])?;
        match builder.code().bits(args[1]) {
            Some(divisor) => by_constant(builder, op, args[0], divisor),
            None => Some(narrow_if_possible(builder, op, [args[0], args[1]])),
        }
    }))
}

fn narrow_if_possible(builder: &mut Builder<'_>, op: IntOp, [a, b]: [Value; 2]) -> Value {
    let either = builder.int(IntOp::Or, a, b);
    let high = builder.bits_at(either, 32, Type::I32);
    let is_narrow = builder.test_by(IntTest::Eq, high, 0);
    builder.choose(is_narrow, |builder, is_narrow| {
        if !is_narrow {
            return builder.int(op, a, b);
        }
        let [a, b] = [a, b].map(|arg| builder.cast(Cast::Trunc, arg, Type::I32));
        let result = builder.int(if matches!(op, IntOp::UDiv | IntOp::SDiv) { IntOp::UDiv } else { IntOp::URem }, a, b);
        builder.cast(Cast::ZExt, result, Type::I64)
    })
}

/// NVIDIA's Vulkan driver calls its general routine even for a constant divisor.
fn by_constant(builder: &mut Builder<'_>, op: IntOp, a: Value, divisor: u64) -> Option<Value> {
    let quotient = match op {
        _ if divisor == 0 => return None,
        IntOp::UDiv | IntOp::URem => unsigned_quotient(builder, a, divisor),
        _ => {
            let sign = builder.int_by(IntOp::AShr, a, 63);
            let magnitude = negate_if(builder, sign, a);
            let quotient = unsigned_quotient(builder, magnitude, (divisor as i64).unsigned_abs());
            let sign = builder.int_by(IntOp::Xor, sign, (divisor as i64 >> 63) as u64);
            negate_if(builder, sign, quotient)
        }
    };
    if matches!(op, IntOp::UDiv | IntOp::SDiv) {
        return Some(quotient);
    }
    let product = builder.int_by(IntOp::Mul, quotient, divisor);
    Some(builder.int(IntOp::Sub, a, product))
}

/// `mask` is all ones or zero.
fn negate_if(builder: &mut Builder<'_>, mask: Value, value: Value) -> Value {
    let flipped = builder.int(IntOp::Xor, value, mask);
    builder.int(IntOp::Sub, flipped, mask)
}

/// Multiplies by 2^(64 + shift) / divisor, rounded up, and drops that many bits. With 2^shift the next power of two
/// above the divisor, the rounding adds less than 1 / divisor, which cannot reach the next integer. The factor has 65
/// bits, so its top one is a sum, which is halved as it is made so as not to overflow.
fn unsigned_quotient(builder: &mut Builder<'_>, a: Value, divisor: u64) -> Value {
    if divisor.is_power_of_two() {
        return builder.int_by(IntOp::LShr, a, divisor.ilog2().into());
    }
    let (shift, divisor) = (divisor.ilog2() + 1, u128::from(divisor));
    let high = high_product(builder, a, ((((1 << shift) - divisor) << 64) / divisor + 1) as u64);
    let rest = builder.int(IntOp::Sub, a, high);
    let half = builder.int_by(IntOp::LShr, rest, 1);
    let sum = builder.int(IntOp::Add, high, half);
    builder.int_by(IntOp::LShr, sum, (shift - 1).into())
}

/// The upper 64 bits of a product, from four products of words.
fn high_product(builder: &mut Builder<'_>, a: Value, b: u64) -> Value {
    const WORD: u64 = u32::MAX as u64;
    let words = |builder: &mut Builder<'_>, value| {
        [builder.int_by(IntOp::And, value, WORD), builder.int_by(IntOp::LShr, value, 32)]
    };
    let multiply_add = |builder: &mut Builder<'_>, word, factor, addend| {
        let product = builder.int_by(IntOp::Mul, word, factor);
        builder.int(IntOp::Add, product, addend)
    };
    let [a_low, a_high] = words(builder, a);
    let lowest = builder.int_by(IntOp::Mul, a_low, b & WORD);
    let [_, carry] = words(builder, lowest);
    let first = multiply_add(builder, a_high, b & WORD, carry);
    let [first_low, first_high] = words(builder, first);
    let second = multiply_add(builder, a_low, b >> 32, first_low);
    let [_, second_high] = words(builder, second);
    let carries = builder.int(IntOp::Add, first_high, second_high);
    multiply_add(builder, a_high, b >> 32, carries)
}

//! Evaluates operations on constants.

use clutch_ir::{Cast, FloatOp, FloatTest, IntOp, IntTest, Type};
use rspirv::spirv::GlslStd450Op;

use crate::code::{Op, Primitive};

/// A scalar constant: its type and zero-extended bits.
pub type Constant = (Type, u64);

/// The bits of the result, if they are certain to be what the device may compute.
pub fn evaluate(op: Op, ty: Type, args: &[Constant]) -> Option<u64> {
    let bits = match (op, args) {
        (Op::Const(bits), []) => bits,
        (Op::Int(op), &[a, b]) => int(op, a, b),
        (Op::IntTest(test), &[a, b]) => int_test(test, a, b).into(),
        (Op::Float { op: FloatOp::Neg, .. }, &[(_, a)]) => a ^ 1 << (ty.bits() - 1),
        (Op::Float { op, .. }, &[a, b]) => float_bits(ty, float_op(op, float(a), float(b))?)?,
        (Op::FloatTest(test), &[a, b]) => float_test(test, float(a), float(b)).into(),
        (Op::Cast(cast), &[value]) => convert(cast, value, ty)?,
        (Op::Select, &[(_, condition), (_, a), (_, b)]) => [b, a][usize::from(condition != 0)],
        (Op::Offset, &[(_, a), (_, b)]) => a.wrapping_add(b),
        (Op::Call(Primitive::Glsl), &[(_, instruction), ref operands @ ..]) => glsl(instruction, operands)?,
        _ => return None,
    };
    Some(bits & ty.mask())
}

fn signed((ty, bits): Constant) -> i64 {
    let unused = 64 - ty.bits();
    (bits as i64) << unused >> unused
}

fn int(op: IntOp, left: Constant, right: Constant) -> u64 {
    let (a, b) = (left.1, right.1);
    let count = b % u64::from(left.0.bits());
    match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem if b == 0 => 0,
        IntOp::UDiv => a / b,
        IntOp::SDiv => signed(left).wrapping_div(signed(right)) as u64,
        IntOp::URem => a % b,
        IntOp::SRem => signed(left).wrapping_rem(signed(right)) as u64,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Shl => a << count,
        IntOp::LShr => a >> count,
        IntOp::AShr => (signed(left) >> count) as u64,
    }
}

fn int_test(test: IntTest, a: Constant, b: Constant) -> bool {
    match test {
        IntTest::Eq => a.1 == b.1,
        IntTest::Ne => a.1 != b.1,
        IntTest::ULt => a.1 < b.1,
        IntTest::ULe => a.1 <= b.1,
        IntTest::SLt => signed(a) < signed(b),
        IntTest::SLe => signed(a) <= signed(b),
    }
}

fn float((ty, bits): Constant) -> f64 {
    match ty {
        Type::F16 => half::f16::from_bits(bits as u16).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to `ty`. A double has so many more digits than a float that rounding a basic operation twice does no harm.
fn float_bits(ty: Type, value: f64) -> Option<u64> {
    match ty {
        Type::F32 => Some((value as f32).to_bits().into()),
        Type::F64 => Some(value.to_bits()),
        _ => None,
    }
}

fn float_op(op: FloatOp, a: f64, b: f64) -> Option<f64> {
    match op {
        FloatOp::Add => Some(a + b),
        FloatOp::Sub => Some(a - b),
        FloatOp::Mul => Some(a * b),
        FloatOp::Div => Some(a / b),
        FloatOp::Neg | FloatOp::MulAdd => None,
    }
}

fn float_test(test: FloatTest, a: f64, b: f64) -> bool {
    match a.partial_cmp(&b) {
        Some(std::cmp::Ordering::Less) => test.less,
        Some(std::cmp::Ordering::Equal) => test.equal,
        Some(std::cmp::Ordering::Greater) => test.greater,
        None => test.unordered,
    }
}

fn convert(cast: Cast, value: Constant, ty: Type) -> Option<u64> {
    match cast {
        Cast::Trunc | Cast::ZExt | Cast::Bits => Some(value.1),
        Cast::SExt => Some(signed(value) as u64),
        Cast::Float => float_bits(ty, float(value)),
        Cast::FloatToU => Some(float(value) as u64),
        Cast::FloatToS => Some(float(value) as i64 as u64),
        Cast::UToFloat if ty == Type::F32 => Some((value.1 as f32).to_bits().into()),
        Cast::SToFloat if ty == Type::F32 => Some((signed(value) as f32).to_bits().into()),
        Cast::UToFloat => float_bits(ty, value.1 as f64),
        Cast::SToFloat => float_bits(ty, signed(value) as f64),
    }
}

fn glsl(instruction: u64, operands: &[Constant]) -> Option<u64> {
    match (GlslStd450Op::from_u32(instruction as u32)?, operands) {
        (GlslStd450Op::FAbs, &[(ty, bits)]) => Some(bits & ty.mask() >> 1),
        (GlslStd450Op::SAbs, &[a]) => Some(signed(a).unsigned_abs()),
        (GlslStd450Op::UMin, &[a, b]) => Some(a.1.min(b.1)),
        (GlslStd450Op::UMax, &[a, b]) => Some(a.1.max(b.1)),
        (GlslStd450Op::SMin, &[a, b]) => Some(signed(a).min(signed(b)) as u64),
        (GlslStd450Op::SMax, &[a, b]) => Some(signed(a).max(signed(b)) as u64),
        _ => None,
    }
}

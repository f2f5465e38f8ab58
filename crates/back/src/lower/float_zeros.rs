//! Hides constants from a driver that takes a zero for a reason to skip arithmetic.
//!
//! lavapipe makes `x * 0`, `0 / x` and `x - x` zero, `x + 0` just `x`, and `x / 0` anything. That is wrong for NaN,
//! infinities and negative zero, and `NoContraction` does not stop it. The zero need not stand in the code: the driver
//! finds more constants when it unrolls loops and learns the work-group's size. So each operand is either *opaque*,
//! which means that it comes from memory or from opaque values, or it is mixed with a zero that the driver cannot see
//! through. Constants other than zero stay as they are beside an opaque operand.
//!
//! The same zero keeps two conversions apart, which its LLVM would merge: `(float)(double)x` rounds a `long` twice.

use clutch_ir::{Cast, FloatOp, IntOp, SecondaryMap, Type, Value, Values};
use rspirv::spirv::{BuiltIn, GlslStd450Op};

use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Inst, Op, Primitive, int_like};

/// Hides the few zeros that Mesa's optimizer gives the wrong sign, on any of its drivers: `fmax(x, -0.0)` becomes
/// `fmax(x, 0.0)`, and `c ? -1.0 : 0.0` becomes `-(float)c`. Returns nothing if there are none.
pub fn keep_signs(context: Context<'_>, code: &Code) -> Option<Code> {
    let is_negative_zero = |value: Value| {
        let ty = code.ty(value);
        ty.is_float() && code.bits(value) == Some(1 << (ty.bits() - 1))
    };
    // The optimizer has no types, so this concerns integers with the same bits too.
    let zero_beside_minus_one = |value: Value| {
        let inst = &code.values[value];
        let minus_one = match (inst.op, inst.ty.bits()) {
            (Op::Select, 16) => half::f16::NEG_ONE.to_bits().into(),
            (Op::Select, 32) => (-1_f32).to_bits().into(),
            (Op::Select, 64) => (-1_f64).to_bits(),
            _ => return None,
        };
        (1..3).find(|&side| code.bits(inst.args[side]) == Some(0) && code.bits(inst.args[3 - side]) == Some(minus_one))
    };
    code.values.keys().find(|&value| is_negative_zero(value) || zero_beside_minus_one(value).is_some())?;
    Some(rewrite(context, code, |builder, value, args| {
        let Inst { op, ty, .. } = code.values[value];
        if is_negative_zero(value) {
            let zero = builder.inst(op, ty, &[]);
            return Some(disguise(builder, zero));
        }
        let (side, mut args) = (zero_beside_minus_one(value)?, Values::from_slice(args));
        args[side] = disguise(builder, args[side]);
        Some(builder.inst(op, ty, &args))
    }))
}

/// Leaves lavapipe no operand that it could find to be zero.
pub fn hide(context: Context<'_>, code: &Code) -> Code {
    let opaque = find_opaque(code);
    rewrite(context, code, |builder, value, args| {
        let inst = &code.values[value];
        if converts_computed_float(code, value).is_some_and(|from| from != Type::F16) {
            let operand = disguise(builder, args[0]);
            return Some(builder.cast(Cast::Float, operand, inst.ty));
        }
        let first = first_operand(code, value)?;
        let has_opaque = inst.args[first..].iter().any(|&arg| opaque[arg]);
        let mut args = Values::from_slice(args);
        for index in first..args.len() {
            let is_nonzero = code.bits(inst.args[index]).is_some_and(|bits| bits & inst.ty.mask() >> 1 != 0);
            if !(opaque[inst.args[index]] || (is_nonzero && has_opaque)) {
                args[index] = disguise(builder, args[index]);
            }
        }
        if matches!(inst.op, Op::Float { op: FloatOp::Sub, .. }) && args[0] == args[1] {
            args[1] = disguise(builder, args[1]);
        }
        Some(builder.inst(inst.op, inst.ty, &args))
    })
}

/// Keeps the rounding in `(float)(half)x`, which NVIDIA's compiler turns into `x` even under `NoContraction`. Returns
/// nothing if no computed `half` is widened.
pub fn keep_half_roundings(context: Context<'_>, code: &Code) -> Option<Code> {
    let widens_half = |value: Value| converts_computed_float(code, value) == Some(Type::F16);
    code.values.keys().find(|&value| widens_half(value))?;
    Some(rewrite(context, code, |builder, value, args| {
        let operand = widens_half(value).then(|| disguise(builder, args[0]))?;
        Some(builder.cast(Cast::Float, operand, code.ty(value)))
    }))
}

/// Leaves Intel's compiler no `fma` whose factors it could both find to be constants.
pub fn hide_factors(context: Context<'_>, code: &Code) -> Code {
    // A value varies if it comes from memory, or is computed from one that does.
    let mut varies = SecondaryMap::<Value, bool>::new();
    for (value, inst) in code.values.iter() {
        varies[value] = match inst.op {
            Op::Load(_) | Op::Call(Primitive::Input(..) | Primitive::ImageRead | Primitive::ImageSample) => true,
            Op::Extract | Op::Cast(_) | Op::Float { relaxed: false, .. } | Op::Call(Primitive::Glsl) => {
                inst.args.iter().any(|&arg| varies[arg])
            }
            _ => false,
        };
    }
    rewrite(context, code, |builder, value, args| {
        let inst = &code.values[value];
        let first = first_operand(code, value).filter(|_| inst.op == Op::Call(Primitive::Glsl))?;
        if varies[inst.args[first]] || varies[inst.args[first + 1]] {
            return None;
        }
        let mut args = Values::from_slice(args);
        args[first] = disguise(builder, args[first]);
        Some(builder.inst(inst.op, inst.ty, &args))
    })
}

/// The type of the operand, if this is a conversion between floats of one that does not come straight from memory.
fn converts_computed_float(code: &Code, value: Value) -> Option<Type> {
    let inst = &code.values[value];
    let operand = &code.values[*inst.args.first().filter(|_| inst.op == Op::Cast(Cast::Float))?];
    (!matches!(operand.op, Op::Load(_) | Op::Extract)).then_some(operand.ty)
}

/// Where the operands of exact arithmetic start among its arguments.
fn first_operand(code: &Code, value: Value) -> Option<usize> {
    let inst = &code.values[value];
    match inst.op {
        Op::Float { relaxed: false, .. } => Some(0),
        Op::Call(Primitive::Glsl) if code.bits(inst.args[0]) == Some(GlslStd450Op::Fma as u64) => Some(1),
        _ => None,
    }
}

/// The values that the driver cannot work out, once this pass has run. Arguments are numbered before their users, and
/// block parameters count as known.
fn find_opaque(code: &Code) -> SecondaryMap<Value, bool> {
    let mut opaque = SecondaryMap::new();
    for (value, inst) in code.values.iter() {
        opaque[value] = match inst.op {
            Op::Load(_) | Op::Call(Primitive::Input(..) | Primitive::ImageRead | Primitive::ImageSample) => true,
            Op::Extract | Op::Cast(Cast::Bits) => opaque[inst.args[0]],
            Op::Cast(Cast::Float) => true,
            _ => first_operand(code, value).is_some(),
        };
    }
    opaque
}

fn disguise(builder: &mut Builder<'_>, value: Value) -> Value {
    let ty = builder.ty(value);
    let zero = opaque_zero(builder);
    let (zero, bits) = (builder.resize(Cast::ZExt, zero, int_like(ty)), builder.cast(Cast::Bits, value, int_like(ty)));
    let same = builder.int(IntOp::Xor, bits, zero);
    builder.cast(Cast::Bits, same, ty)
}

/// A zero that the driver cannot know to be one: no dispatch is empty while it runs.
fn opaque_zero(builder: &mut Builder<'_>) -> Value {
    let groups = builder.call(Primitive::BuiltIn(BuiltIn::NumWorkgroups, 0), Type::I32, &[]);
    let one = builder.constant(Type::I32, 1);
    let least = builder.constant(Type::I32, GlslStd450Op::UMin as u64);
    let one = builder.call(Primitive::Glsl, Type::I32, &[least, groups, one]);
    builder.int_by(IntOp::Xor, one, 1)
}

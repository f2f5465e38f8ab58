//! Works out constants where code cannot compute them: in initializers, array lengths and work-group sizes.
//!
//! `OpSpecConstantOp` may hold nearly any operation. It is translated as in a function, and the few kinds of IR
//! instruction that come out are interpreted.

use clutch_ir::{Body, Cast, Initializer, IntOp, IntTest, Op, SecondaryMap, Type, Value};

use super::Result;
use super::declarations::{Constant, Declarations};
use super::function::Reader;
use super::types::{Kind, Ty};
use super::words::Id;
use crate::builder::{Scalar, Unit, initialize};

pub fn number(declared: &Declarations<'_>, unit: &mut Unit, id: Id) -> Result<u64> {
    match &parts(declared, unit, id)?[..] {
        [(ty, lanes)]
            if ty.is_int()
                && let [(None, number)] = lanes[..] =>
        {
            Ok(number)
        }
        _ => Err(format!("%{id} is not an integer")),
    }
}

pub fn initializer(declared: &Declarations<'_>, unit: &mut Unit, id: Id, ty: &Ty) -> Result<Initializer> {
    let mut initializer = Initializer::default();
    write(declared, unit, id, ty, 0, &mut initializer).map(|()| initializer)
}

fn write(
    declared: &Declarations<'_>,
    unit: &mut Unit,
    id: Id,
    ty: &Ty,
    base: u64,
    out: &mut Initializer,
) -> Result<()> {
    let (own, constant) = declared.constants.get(&id).ok_or_else(|| format!("%{id} is not a constant"))?;
    if (own.bytes, own.parts) != (ty.bytes, ty.parts) {
        return Err(format!("%{id} does not have the type that it initializes"));
    }
    match (constant, &ty.kind) {
        _ if ty.bytes == 0 => {}
        (Constant::Null | Constant::Undefined, _) => {}
        (Constant::Bits(bits), Kind::Plain(ty)) if !ty.is_vector() => initialize(out, base, *ty, (None, *bits))?,
        (Constant::Composite(elements), Kind::Array(..) | Kind::Struct(_)) => {
            for (index, &element) in (0..).zip(*elements) {
                let (offset, element_type) = ty.element(index)?;
                if offset + element_type.bytes > ty.bytes {
                    return Err(format!("%{id} has too many elements"));
                }
                write(declared, unit, element, &element_type, base + offset, out)?;
            }
        }
        _ => {
            for ((offset, leaf), (_, lanes)) in ty.leaves()?.into_iter().zip(parts(declared, unit, id)?) {
                for (index, lane) in (0..leaf.lanes.into()).zip(lanes) {
                    initialize(out, base + offset + index * u64::from(leaf.lane().bytes().max(1)), leaf.lane(), lane)?;
                }
            }
        }
    }
    Ok(())
}

/// The type and lanes of each part of a constant.
fn parts(declared: &Declarations<'_>, unit: &mut Unit, id: Id) -> Result<Vec<(Type, Vec<Scalar>)>> {
    let mut reader = Reader::new(declared, unit, &[]);
    let parts = reader.operand(id)?.parts;
    let body = reader.out.body;
    let mut known = SecondaryMap::<Value, Vec<Scalar>>::new();
    // Operands are numbered before their users.
    for value in body.values.keys() {
        known[value] =
            interpret(&body, value, &known).ok_or_else(|| format!("%{id} cannot be worked out when compiling"))?;
    }
    Ok(parts.iter().map(|&part| (body.ty(part), known[part].clone())).collect())
}

fn interpret(body: &Body, value: Value, known: &SecondaryMap<Value, Vec<Scalar>>) -> Option<Vec<Scalar>> {
    let inst = &body.values[value];
    let arg = |position: usize, lane: usize| {
        let lanes = &known[*inst.args.get(position)?];
        lanes.get(if lanes.len() == 1 { 0 } else { lane }).copied()
    };
    let from = inst.args.first().map_or(inst.ty, |&arg| body.ty(arg));
    let signed = |bits: u64| (bits << (64 - from.bits().max(1))) as i64 >> (64 - from.bits().max(1));
    let lane = |lane: usize| {
        let (variable, bits) = match (inst.op, arg(0, lane), arg(1, lane)) {
            (Op::Const(bits), ..) => (None, bits),
            (Op::Undef, ..) => (None, 0),
            (Op::Global(id), ..) => (Some(id), 0),
            (Op::Build, ..) => arg(lane, 0)?,
            (Op::Extract, _, Some((_, index))) => arg(0, index as usize)?,
            (Op::Insert, ..) => arg(usize::from(arg(2, 0)?.1 == lane as u64), lane)?,
            (Op::Select, Some((_, condition)), _) => arg(if condition != 0 { 1 } else { 2 }, lane)?,
            (Op::Cast(Cast::Bits), Some(same), _) if from.lanes == inst.ty.lanes => same,
            (Op::Cast(Cast::Trunc | Cast::ZExt), Some((None, a)), _) => (None, a),
            (Op::Cast(Cast::SExt), Some((None, a)), _) => (None, signed(a) as u64),
            (Op::Offset | Op::Int(IntOp::Add), Some((variable, a)), Some((None, b))) => (variable, a.wrapping_add(b)),
            (Op::Int(op), Some((None, a)), Some((None, b))) => (None, arithmetic(op, [a, b], [signed(a), signed(b)])?),
            (Op::IntTest(test), Some((None, a)), Some((None, b))) => {
                (None, holds(test, [a, b], [signed(a), signed(b)]).into())
            }
            _ => return None,
        };
        Some((variable, bits & inst.ty.mask()))
    };
    (0..inst.ty.lanes.into()).map(lane).collect()
}

fn arithmetic(op: IntOp, [a, b]: [u64; 2], [signed_a, signed_b]: [i64; 2]) -> Option<u64> {
    Some(match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::UDiv => a.checked_div(b)?,
        IntOp::SDiv => signed_a.checked_div(signed_b)? as u64,
        IntOp::URem => a.checked_rem(b)?,
        IntOp::SRem => signed_a.checked_rem(signed_b)? as u64,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Shl => a.wrapping_shl(b as u32),
        IntOp::LShr => a.wrapping_shr(b as u32),
        IntOp::AShr => signed_a.wrapping_shr(b as u32) as u64,
    })
}

fn holds(test: IntTest, [a, b]: [u64; 2], [signed_a, signed_b]: [i64; 2]) -> bool {
    match test {
        IntTest::Eq => a == b,
        IntTest::Ne => a != b,
        IntTest::ULt => a < b,
        IntTest::ULe => a <= b,
        IntTest::SLt => signed_a < signed_b,
        IntTest::SLe => signed_a <= signed_b,
    }
}

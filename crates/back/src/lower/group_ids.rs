//! Shows the driver which parts of a work-item's id are the same in all of its group.
//!
//! Kernels that give each warp a job of its own find it by `get_global_id(0) / 32`, and loop over it with barriers. Where
//! NVIDIA's driver cannot prove that all lanes take such a loop together, it tracks them in software at every barrier,
//! which doubles the time of a short loop. It knows that of the group's id, but not of that quotient. So:
//!
//! ```text
//! id >> 5     becomes     32 % group size == 0  ?  group id * group size >> 5  :  id >> 5
//! ```
//!
//! In a group of 32, items 64 to 95 all get 2 by either form. The size is a constant of the pipeline, so the driver keeps
//! only one side.

use clutch_ir::{Cast, IntOp, IntTest, Type, Value};
use rspirv::spirv::BuiltIn;

use crate::build::{Context, rewrite};
use crate::code::{Code, Op, Primitive};

/// A quotient by less than this is the same only in groups that leave most of a GPU's lanes idle.
const LEAST_GROUP: u64 = 8;

/// Returns nothing if the code has no barrier, or no such quotient.
pub fn expose(context: Context<'_>, code: &Code) -> Option<Code> {
    code.values.values().find(|inst| inst.op == Op::Call(Primitive::Barrier))?;
    code.values.keys().find_map(|value| rounded_id(code, value))?;
    Some(rewrite(context, code, |builder, value, args| {
        let (id, multiple) = rounded_id(code, value)?;
        let (op, ty) = (code.values[value].op, code.ty(value));
        let [group, size] = [BuiltIn::WorkgroupId, BuiltIn::WorkgroupSize]
            .map(|built_in| builder.call(Primitive::BuiltIn(built_in, 0), Type::I32, &[]));
        let first = match id {
            BuiltIn::GlobalInvocationId => builder.int(IntOp::Mul, group, size),
            _ => builder.constant(Type::I32, 0),
        };
        let first = builder.resize(Cast::ZExt, first, ty);
        let multiple = builder.constant(Type::I32, multiple);
        let rest = builder.int(IntOp::URem, multiple, size);
        let is_shared = builder.test_by(IntTest::Eq, rest, 0);
        let [shared, own] = [first, args[0]].map(|id| builder.inst(op, ty, &[id, args[1]]));
        Some(builder.select(is_shared, shared, own))
    }))
}

/// An id along the first dimension, and a power of two, if `value` depends only on the quotient of those.
fn rounded_id(code: &Code, value: Value) -> Option<(BuiltIn, u64)> {
    let inst = &code.values[value];
    let dropped_bits = match inst.op {
        Op::Int(IntOp::LShr) => code.bits(inst.args[1])?,
        Op::Int(IntOp::And) => code.bits(inst.args[1])?.trailing_zeros().into(),
        _ => return None,
    };
    let mut id = &code.values[inst.args[0]];
    if id.op == Op::Cast(Cast::ZExt) {
        id = &code.values[id.args[0]];
    }
    let Op::Call(Primitive::BuiltIn(id @ (BuiltIn::GlobalInvocationId | BuiltIn::LocalInvocationId), 0)) = id.op else {
        return None;
    };
    Some((id, 1 << dropped_bits.min(31))).filter(|&(_, multiple)| multiple >= LEAST_GROUP)
}

//! Orders memory without fences, for a driver that runs each as a barrier of the whole work-group.
//!
//! That driver runs on a CPU, and makes every atomic change a sequentially consistent instruction, which is a full
//! fence too. Its atomic stores are plain ones.

use clutch_ir::abi::Input;
use clutch_ir::{Space, Type, Values};
use rspirv::spirv;

use crate::build::{Context, rewrite};
use crate::code::{Code, Op, Primitive, memory_order, memory_scope};

/// Returns nothing if nothing needs it. One thread runs a whole work-group, so narrower scopes need no order.
pub fn replace(context: Context<'_>, code: &Code) -> Option<Code> {
    let needs_change = |value| {
        let inst = &code.values[value];
        let (order, scope) = match inst.op {
            Op::Call(Primitive::Fence) => (inst.args[1], inst.args[2]),
            Op::Call(Primitive::Atomic) if code.bits(inst.args[1]) == Some(spirv::Op::AtomicStore as u64) => {
                (inst.args[4], inst.args[5])
            }
            _ => return false,
        };
        use memory_scope::{SUB_GROUP, WORK_GROUP, WORK_ITEM};
        code.bits(order) != Some(memory_order::RELAXED)
            && !matches!(code.bits(scope), Some(WORK_ITEM | WORK_GROUP | SUB_GROUP))
    };
    code.values.keys().find(|&value| needs_change(value))?;
    Some(rewrite(context, code, |builder, value, args| match code.values[value].op {
        _ if !needs_change(value) => None,
        Op::Call(Primitive::Fence) => {
            let status = builder.call(Primitive::Input(Input::Status, 0), Type::pointer(Space::Global), &[]);
            let no_bits = builder.constant(Type::I32, 0);
            builder.relaxed_atomic(Primitive::Atomic, status, spirv::Op::AtomicOr, no_bits);
            Some(builder.nothing())
        }
        op => {
            let mut args = Values::from_slice(args);
            args[1] = builder.constant(Type::I32, spirv::Op::AtomicExchange as u64);
            Some(builder.inst(op, code.ty(value), &args))
        }
    }))
}

//! Divides 64-bit integers in 32 bits whenever their values allow. A GPU takes several times as long over the wide
//! division, and `size_t` arithmetic asks for it all the time.

use clutch_ir::{Cast, IntOp, IntTest, Type};

use crate::build::{Context, rewrite};
use crate::code::{Code, Inst, Op};

/// The unsigned form of a 64-bit division. One by a constant is not counted, since the driver multiplies instead.
fn unsigned_form(code: &Code, inst: &Inst) -> Option<IntOp> {
    let form = match inst.op {
        Op::Int(IntOp::UDiv | IntOp::SDiv) => IntOp::UDiv,
        Op::Int(IntOp::URem | IntOp::SRem) => IntOp::URem,
        _ => return None,
    };
    (inst.ty == Type::I64 && code.bits(inst.args[1]).is_none()).then_some(form)
}

/// Returns nothing if there is no such division.
pub fn add_short_cuts(context: Context<'_>, code: &Code) -> Option<Code> {
    code.values.values().find_map(|inst| unsigned_form(code, inst))?;
    Some(rewrite(context, code, |builder, value, args| {
        let form = unsigned_form(code, &code.values[value])?;
        let either = builder.int(IntOp::Or, args[0], args[1]);
        let high = builder.bits_at(either, 32, Type::I32);
        let is_narrow = builder.test_by(IntTest::Eq, high, 0);
        Some(builder.choose(is_narrow, |builder, is_narrow| {
            if !is_narrow {
                return builder.inst(code.values[value].op, Type::I64, args);
            }
            let [a, b] = [args[0], args[1]].map(|arg| builder.cast(Cast::Trunc, arg, Type::I32));
            let result = builder.int(form, a, b);
            builder.cast(Cast::ZExt, result, Type::I64)
        }))
    }))
}

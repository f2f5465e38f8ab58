//! Turns the copies and fills that are long, or of unknown length, into loops.

use clutch_ir::{Cast, IntOp, IntTest, Memory, Space, Type, Unroll, Value};

use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Op, int_of_bytes};

/// Returns nothing if there are none.
pub fn make_loops(context: Context<'_>, code: &Code) -> Option<Code> {
    code.values.values().find(|inst| matches!(inst.op, Op::Copy { .. } | Op::Fill(_)))?;
    Some(rewrite(context, code, |builder, value, args| match code.values[value].op {
        Op::Copy { memory, may_overlap } => Some(make_loop(builder, memory, may_overlap, args)),
        Op::Fill(memory) => Some(make_loop(builder, memory, false, args)),
        _ => None,
    }))
}

fn make_loop(builder: &mut Builder<'_>, memory: Memory, may_overlap: bool, args: &[Value]) -> Value {
    let (to, source, bytes) = (args[0], args[1], args[2]);
    // Words suit private and local arrays, whose elements are rarely wider.
    let memory = memory.at(builder.ones(bytes) | 4);
    let ty = int_of_bytes(memory.align);
    let goes_down = if may_overlap {
        let [to, from] = [to, source].map(|pointer| builder.cast(Cast::Bits, pointer, Type::pointer(Space::Generic)));
        builder.test(IntTest::ULt, from, to)
    } else {
        builder.constant(Type::BOOL, 0)
    };
    let last = builder.int_by(IntOp::Sub, bytes, ty.bytes().into());
    builder.count_up(bytes, ty.bytes().into(), Unroll::Auto, |builder, done| {
        let from_end = builder.int(IntOp::Sub, last, done);
        let at = builder.select(goes_down, from_end, done);
        let value = if builder.ty(source).is_pointer() {
            let from = builder.offset(source, at);
            builder.load(memory, ty, from)
        } else {
            builder.repeat_byte(source, ty)
        };
        let to = builder.offset(to, at);
        builder.store(memory, to, value);
    });
    builder.nothing()
}

//! Gives each access to an image a constant level, since every level has a descriptor of its own.
//!
//! With three levels, `read(image, at, level)` becomes
//! `level == 0 ? read(image, at, 0) : level == 1 ? read(image, at, 1) : read(image, at, 2)`.

use std::ops::Range;

use clutch_ir::{IntTest, Type, Value, Values};

use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Inst, Op};

/// Returns nothing if every level is a constant already.
pub fn separate(context: Context<'_>, code: &Code) -> Option<Code> {
    let levels_to_choose_from = |inst: &Inst| {
        let Op::Call(primitive) = inst.op else { return None };
        let is_open = primitive.takes_level() && code.bits(*inst.args.last()?).is_none();
        is_open.then(|| Some(context.launch?.image_format(code.bits(inst.args[0])?)?.levels))?
    };
    code.values.values().find_map(levels_to_choose_from)?;
    Some(rewrite(context, code, |builder, value, args| {
        let inst = &code.values[value];
        Some(choose(builder, inst, args, 0..levels_to_choose_from(inst)?.into()))
    }))
}

fn choose(builder: &mut Builder<'_>, inst: &Inst, args: &[Value], levels: Range<u64>) -> Value {
    let (last, others) = (args.len() - 1, levels.start + 1..levels.end);
    let at_first = |builder: &mut Builder<'_>| {
        let mut args = Values::from_slice(args);
        args[last] = builder.constant(Type::I32, levels.start);
        builder.inst(inst.op, inst.ty, &args)
    };
    if others.is_empty() {
        return at_first(builder);
    }
    let is_first = builder.test_by(IntTest::Eq, args[last], levels.start);
    builder.choose(is_first, |builder, is_first| match is_first {
        true => at_first(builder),
        false => choose(builder, inst, args, others.clone()),
    })
}

//! Estimates how many instructions the Vulkan driver will make of some code. The budgets of inlining and unrolling are
//! in these units.

use clutch_ir::{Block, Cast, Cfg, IntOp, Space, Target};

use crate::code::{Code, Op, Primitive, Unit};

/// What a call of a shared body costs: moving the arguments, the jump and the way back.
pub const CALL: usize = 64;

pub fn of_code(target: &Target, code: &Code) -> usize {
    of_blocks(target, code, &Cfg::new(code).order)
}

pub fn of_blocks(target: &Target, code: &Code, blocks: &[Block]) -> usize {
    let on = |gpu: usize, software: usize| if target.emulates_lanes { software } else { gpu };
    let of_value = |&value| {
        let inst = &code.values[value];
        let is_global = || matches!(code.ty(inst.args[0]).space(), Some(Space::Global | Space::Constant));
        match inst.op {
            Op::Build | Op::Extract | Op::Cast(Cast::Bits) => 0,
            Op::Load(_) | Op::Store(_) if is_global() => on(1, 4),
            Op::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) if code.bits(inst.args[1]).is_none() => 8,
            Op::Call(Primitive::Atomic) => on(2, 8),
            Op::Call(Primitive::ImageRead | Primitive::ImageSample | Primitive::ImageWrite) => on(4, 100),
            // The only built-ins that stay calls for a while are those of images.
            Op::Call(Primitive::Function((Unit::Library, _))) => on(16, 120),
            Op::Call(Primitive::Function(_)) => CALL,
            _ => 1,
        }
    };
    let of_block = |&block: &Block| {
        let data = &code.blocks[block];
        // Some of the values that an edge passes are in the right register already.
        let moves = data.terminator.edges().iter().map(|edge| edge.args.len()).sum::<usize>().div_ceil(2);
        1 + moves + data.insts.iter().map(of_value).sum::<usize>()
    };
    blocks.iter().map(of_block).sum()
}

//! Does in 32 bits the 64-bit arithmetic of which only the low half is used, as for local and private addresses.

use clutch_ir::{Cast, Cfg, IntOp, Type, Value};

use super::Sources;
use crate::code::{Code, Op};

/// The arguments of a 64-bit instruction whose low halves alone decide the low half of its result.
fn low_operands(code: &Code, value: Value) -> Option<std::ops::Range<usize>> {
    let inst = &code.values[value];
    match inst.op {
        _ if inst.ty != Type::I64 => None,
        Op::Param => Some(0..0),
        Op::Int(IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor) => Some(0..2),
        Op::Int(IntOp::Shl) if code.bits(inst.args[1]).is_some_and(|count| count < 32) => Some(0..2),
        Op::Select => Some(1..3),
        _ => None,
    }
}

/// The code has no parameters, and must be rebuilt afterwards.
pub fn narrow(code: &mut Code) {
    let order = Cfg::new(code).order;
    let mut whole = Vec::new();
    for data in order.iter().map(|&block| &code.blocks[block]) {
        for &value in &data.insts {
            if code.values[value].op != Op::Cast(Cast::Trunc) && low_operands(code, value).is_none() {
                whole.extend(&code.values[value].args);
            }
        }
    }
    let operands = |value: Value| low_operands(code, value).map_or(&[][..], |range| &code.values[value].args[range]);
    let is_whole = Sources::new(code, &order).mark(whole, operands);
    let defined = order.iter().flat_map(|&block| code.blocks[block].params.iter().chain(&code.blocks[block].insts));
    let narrowed: Vec<Value> = defined.copied().filter(|&v| !is_whole[v] && low_operands(code, v).is_some()).collect();
    for value in narrowed {
        code.values[value].ty = Type::I32;
    }
    for block in order {
        let low_half = |code: &mut Code, value: Value| match code.ty(value) {
            Type::I64 => code.append(block, Op::Cast(Cast::Trunc), Type::I32, &[value]),
            _ => value,
        };
        for value in std::mem::take(&mut code.blocks[block].insts) {
            let inst = code.values[value].clone();
            match inst.op {
                Op::Int(_) | Op::Select if inst.ty == Type::I32 => {
                    code.values[value].args = inst.args.iter().map(|&arg| low_half(code, arg)).collect();
                }
                Op::Cast(Cast::Trunc) if code.ty(inst.args[0]) == inst.ty => {
                    code.values[value].op = Op::Cast(Cast::Bits)
                }
                _ => {}
            }
            code.blocks[block].insts.push(value);
        }
        let mut terminator = std::mem::take(&mut code.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for (index, arg) in edge.args.iter_mut().enumerate() {
                if code.ty(code.blocks[edge.block].params[index]) == Type::I32 {
                    *arg = low_half(code, *arg);
                }
            }
        }
        code.blocks[block].terminator = terminator;
    }
}

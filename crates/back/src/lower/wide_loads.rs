//! Keeps the chunks of a wide global load together, for a driver that would scatter them.
//!
//! To save registers in a sum of many `float16`, NVIDIA's compiler loads the first chunk of every vector, then the
//! second of every one, and so on. Each cache line is then fetched up to four times. It cannot do that if each chunk
//! seems to depend on the others.

use clutch_ir::{Cast, IntOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::Builder;
use crate::code::{Code, Op, WIDEST_ACCESS, int_like};

/// Narrower loads run at full speed however they are ordered.
const LEAST_BYTES: u32 = 64;

/// The wide loads of which every chunk is computed with. Tying the others would keep unused chunks alive.
pub fn find(code: &Code) -> FxHashSet<Value> {
    let mut chunks_used = FxHashMap::<Value, u32>::default();
    for inst in code.blocks.values().flat_map(|block| &block.insts).map(|&value| &code.values[value]) {
        if let (Op::Extract, &[vector, lane]) = (inst.op, &inst.args[..])
            && let (Op::Load(memory), Some(lane)) = (code.values[vector].op, code.bits(lane))
            && (code.ty(vector).bytes() >= LEAST_BYTES && memory.align >= WIDEST_ACCESS && !memory.volatile)
        {
            *chunks_used.entry(vector).or_default() |= 1 << (lane as u32 * inst.ty.bytes() / WIDEST_ACCESS);
        }
    }
    let is_whole = |&(load, used): &(Value, u32)| used.count_ones() * WIDEST_ACCESS == code.ty(load).bytes();
    chunks_used.into_iter().filter(is_whole).map(|(load, _)| load).collect()
}

/// Mixes the first lane of each chunk into that of every other, under a mask that the driver cannot know to be zero:
/// the top bit of the address, which none of that driver's has set.
pub fn tie(builder: &mut Builder<'_>, address: Value, lanes: &mut [Value]) {
    let ty = builder.ty(lanes[0]);
    let (bits, step) = (int_like(ty), (WIDEST_ACCESS / ty.bytes()) as usize);
    let firsts: Vec<_> = lanes.iter().step_by(step).map(|&lane| builder.cast(Cast::Bits, lane, bits)).collect();
    let all = firsts[1..].iter().fold(firsts[0], |all, &first| builder.int(IntOp::Or, all, first));
    let top = builder.int_by(IntOp::LShr, address, 63);
    let mask = builder.resize(Cast::ZExt, top, bits);
    let zero = builder.int(IntOp::And, all, mask);
    for (lane, first) in lanes.iter_mut().step_by(step).zip(firsts) {
        let same = builder.int(IntOp::Or, first, zero);
        *lane = builder.cast(Cast::Bits, same, ty);
    }
}

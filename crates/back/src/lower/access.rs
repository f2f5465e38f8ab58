//! Cuts a load or store into chunks that SPIR-V and the hardware can do at once.

use clutch_ir::{Memory, Type, Value};
use smallvec::SmallVec;

use crate::code::{Code, Op, Primitive, WIDEST_ACCESS, int_of_bytes};

/// A load, store or atomic.
#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: Value,
    /// What is accessed, with integers for pointers.
    pub ty: Type,
    pub memory: Memory,
    pub is_atomic: bool,
}

/// Pointers are lowered to their 64 bits.
pub fn without_pointers(ty: Type) -> Type {
    if ty.is_pointer() { Type::I64.with_lanes(ty.lanes) } else { ty }
}

impl Access {
    pub fn of(code: &Code, value: Value) -> Option<Access> {
        let inst = &code.values[value];
        let (ty, memory) = match inst.op {
            Op::Load(memory) => (inst.ty, memory),
            Op::Store(memory) => (code.ty(inst.args[1]), memory),
            Op::Call(Primitive::Atomic) => (inst.ty, Memory::aligned(inst.ty.bytes())),
            _ => return None,
        };
        Some(Access {
            pointer: inst.args[0],
            ty: without_pointers(ty),
            memory,
            is_atomic: matches!(inst.op, Op::Call(_)),
        })
    }

    /// The type of every chunk's lanes: narrower than the value's if it is misaligned, and words for short lanes.
    pub fn unit(&self) -> Type {
        let lane = self.ty.lane();
        if self.memory.align < lane.bytes() {
            int_of_bytes(self.memory.align)
        } else if lane.bytes() < 4 && self.memory.align >= 4 && self.ty.bytes().is_multiple_of(4) {
            Type::I32
        } else {
            lane
        }
    }

    /// The chunks, in order. With a scalar layout a vector needs only its lanes' alignment, and otherwise its own.
    pub fn chunks(&self, has_scalar_layout: bool) -> SmallVec<[Type; 4]> {
        let unit = self.unit();
        let widest = if has_scalar_layout { WIDEST_ACCESS } else { WIDEST_ACCESS.min(self.memory.align) };
        let mut left = self.ty.bytes() / unit.bytes();
        let mut chunks = SmallVec::new();
        while left > 0 {
            let lanes = (widest / unit.bytes()).min(4).min(1 << left.ilog2());
            chunks.push(unit.with_lanes(lanes as u8));
            left -= lanes;
        }
        chunks
    }
}

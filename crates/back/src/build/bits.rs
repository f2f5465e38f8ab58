//! Reasons about the bits of integers: which can be set, and where a range of them came from.

use clutch_ir::{Cast, IntOp, Memory, Type, Value};

use super::Builder;
use crate::code::{Inst, Op, Primitive, WIDEST_ACCESS, int_like};

/// How many instructions a search for the origin of some bits looks through.
const MAX_STEPS: u32 = 16;

/// All bits up to the highest that is set.
fn up_to(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// All bits from this one up.
fn from(bit: u32) -> u64 {
    u64::MAX.checked_shl(bit).unwrap_or(0)
}

impl Builder<'_> {
    /// The bits of a scalar that may be set.
    pub fn ones(&self, value: Value) -> u64 {
        self.ones[value] & self.ty(value).mask()
    }

    pub(super) fn is_never_negative(&self, value: Value) -> bool {
        self.ones(value) <= self.ty(value).mask() >> 1
    }

    /// The same operation with the alignment that its pointers are known to have, if that is more than it states.
    pub(super) fn realigned(&self, op: Op, args: &[Value]) -> Op {
        let raise = |memory: Memory, pointers: &[Value]| {
            let ones = pointers.iter().fold(WIDEST_ACCESS.into(), |ones, &pointer| ones | self.ones(pointer));
            Memory { align: memory.align.max(1 << u64::trailing_zeros(ones)), ..memory }
        };
        match op {
            Op::Load(memory) => Op::Load(raise(memory, &args[..1])),
            Op::Store(memory) => Op::Store(raise(memory, &args[..1])),
            Op::Fill(memory) => Op::Fill(raise(memory, &args[..1])),
            Op::Copy { memory, may_overlap } => Op::Copy { memory: raise(memory, &args[..2]), may_overlap },
            _ => op,
        }
    }

    pub(super) fn possible_ones(&self, inst: &Inst) -> u64 {
        let arg = |index: usize| self.ones(inst.args[index]);
        let count = || self.code.bits(inst.args[1]).filter(|&count| count < 64);
        let ones = match inst.op {
            Op::Const(bits) => bits,
            Op::Int(IntOp::And) => arg(0) & arg(1),
            Op::Int(IntOp::Or | IntOp::Xor) => arg(0) | arg(1),
            Op::Int(IntOp::Add) => up_to(arg(0).saturating_add(arg(1))) & from((arg(0) | arg(1)).trailing_zeros()),
            Op::Int(IntOp::Sub) | Op::Offset => from((arg(0) | arg(1)).trailing_zeros()),
            Op::Int(IntOp::Mul) => {
                up_to(arg(0).saturating_mul(arg(1))) & from(arg(0).trailing_zeros() + arg(1).trailing_zeros())
            }
            Op::Int(IntOp::Shl) => count().map_or(from(arg(0).trailing_zeros()), |count| arg(0) << count),
            Op::Int(IntOp::LShr) => count().map_or(up_to(arg(0)), |count| arg(0) >> count),
            Op::Int(IntOp::UDiv) => up_to(arg(0)),
            Op::Int(IntOp::URem) => up_to(arg(0).min(arg(1))),
            Op::Cast(Cast::Trunc | Cast::ZExt) => arg(0),
            Op::Cast(Cast::SExt) => arg(0) | !self.ty(inst.args[0]).mask(),
            Op::Cast(Cast::Bits) if inst.ty.is_pointer() && self.ty(inst.args[0]).is_pointer() => arg(0),
            Op::Slot(slot) => from(self.code.slots[slot].align.min(WIDEST_ACCESS).ilog2()),
            Op::Global(id) => from(self.context.variables.get(id).align.min(WIDEST_ACCESS).ilog2()),
            Op::Call(Primitive::LocalArg(_) | Primitive::Scratch) => from(WIDEST_ACCESS.ilog2()),
            Op::Select => arg(1) | arg(2),
            Op::Call(Primitive::BuiltIn(built_in, lane)) => up_to(self.built_in_limit(built_in, lane)),
            _ => u64::MAX,
        };
        ones & inst.ty.mask()
    }

    /// Follows `width` bits of an integer, from bit `at` on, back to where they were computed.
    pub(super) fn trace_bits(&self, mut value: Value, mut at: u32, width: u32) -> (Value, u32) {
        for _ in 0..MAX_STEPS {
            let inst = &self.code.values[value];
            let Some(&first) = inst.args.first() else { break };
            let window = !from(width) << at;
            let count = inst.args.get(1).and_then(|&arg| self.code.bits(arg)).map(|count| count.min(64) as u32);
            (value, at) = match (inst.op, count) {
                (Op::Int(IntOp::Or), _) if self.ones(first) & window == 0 => (inst.args[1], at),
                (Op::Int(IntOp::Or), _) if self.ones(inst.args[1]) & window == 0 => (first, at),
                (Op::Int(IntOp::Shl), Some(count)) if count <= at => (first, at - count),
                (Op::Int(IntOp::LShr), Some(count)) if at + width + count <= inst.ty.bits() => (first, at + count),
                (Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt), _) if at + width <= self.ty(first).bits() => {
                    (first, at)
                }
                _ => break,
            };
        }
        (value, at)
    }

    /// The bits of a scalar from bit `at` on, as a `ty`.
    pub fn bits_at(&mut self, value: Value, at: u32, ty: Type) -> Value {
        let int = self.cast(Cast::Bits, value, int_like(self.ty(value)));
        let (source, at) = self.trace_bits(int, at, ty.bits());
        let shifted = self.int_by(IntOp::LShr, source, at.into());
        let part = self.resize(Cast::ZExt, shifted, int_like(ty));
        self.cast(Cast::Bits, part, ty)
    }

    /// Scalars side by side, the first in the lowest bits, as one `ty` that they fill.
    pub fn concatenate(&mut self, parts: &[Value], ty: Type) -> Value {
        let mut placed = Vec::with_capacity(parts.len());
        let mut end = 0;
        for &part in parts {
            placed.push((self.cast(Cast::Bits, part, int_like(self.ty(part))), end));
            end += self.ty(part).bits();
        }
        let trace = |&(part, _): &(Value, u32)| self.trace_bits(part, 0, self.ty(part).bits());
        let (source, start) = trace(&placed[0]);
        if placed.iter().all(|part| trace(part) == (source, start + part.1)) {
            return self.bits_at(source, start, ty);
        }
        let zero = self.constant(int_like(ty), 0);
        let whole = placed.into_iter().fold(zero, |so_far, (part, at)| {
            let wide = self.resize(Cast::ZExt, part, int_like(ty));
            let shifted = self.int_by(IntOp::Shl, wide, at.into());
            self.int(IntOp::Or, so_far, shifted)
        });
        self.cast(Cast::Bits, whole, ty)
    }

    /// The low 32 bits of `bytes`, a multiple of `1 << shift`, divided by that. Dividing each term of a sum undoes the
    /// source's own scaling, and leaves constant terms where the driver can fold them into an address.
    pub fn scale_down(&mut self, bytes: Value, shift: u32) -> Value {
        let mut terms = vec![bytes];
        let (mut sum, mut constant) = (self.constant(Type::I32, 0), 0);
        let mut splits = 0;
        while let Some(term) = terms.pop() {
            let is_multiple = |value: Value| self.ones(value).trailing_zeros() >= shift;
            let factor = self.with_constant(term, Op::Int(IntOp::Mul)).or_else(|| {
                self.with_constant(term, Op::Int(IntOp::Shl)).map(|(value, count)| (value, 1 << (count % 64)))
            });
            let scaled = if let Some(bits) = self.code.bits(term) {
                constant = (bits as i32 >> shift).wrapping_add(constant);
                continue;
            } else if let Some([a, b]) = self.args_of(term, Op::Int(IntOp::Add))
                && splits < MAX_STEPS
                && (is_multiple(a) || is_multiple(b))
            {
                splits += 1;
                terms.extend([b, a]);
                continue;
            } else if let Some((value, factor)) = factor.filter(|(_, factor)| factor.trailing_zeros() >= shift) {
                let low = self.cast(Cast::Trunc, value, Type::I32);
                self.int_by(IntOp::Mul, low, factor >> shift)
            } else {
                let low = self.cast(Cast::Trunc, term, Type::I32);
                self.int_by(IntOp::AShr, low, shift.into())
            };
            sum = self.int(IntOp::Add, sum, scaled);
        }
        self.int_by(IntOp::Add, sum, constant as u64)
    }
}

//! Turns operations on vectors into operations on their lanes, and short copies and fills into loads and stores.

use clutch_ir::{Cast, IntOp, IntTest, Memory, Type, Value, Values};

use super::Builder;
use crate::code::{Op, WIDEST_ACCESS, int_like, int_of_bytes};

/// A copy or fill of more lanes than this is left to become a loop.
const MAX_UNROLLED_LANES: u64 = 256;

impl Builder<'_> {
    /// A scalar is its own only lane.
    pub fn lanes(&mut self, value: Value) -> Values {
        (0..self.ty(value).lanes).map(|lane| self.lane(value, lane)).collect()
    }

    /// A scalar stands for every lane.
    pub fn lane(&mut self, value: Value, lane: u8) -> Value {
        let inst = &self.code.values[value];
        let ty = inst.ty.lane();
        match inst.op {
            _ if !inst.ty.is_vector() => value,
            Op::Build => inst.args[usize::from(lane)],
            Op::Undef => self.undef(ty),
            _ => {
                let index = self.constant(Type::I32, lane.into());
                self.emit(Op::Extract, ty, &[value, index])
            }
        }
    }

    /// The inverse of [`Builder::lanes`].
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        if let [scalar] = lanes {
            return *scalar;
        }
        let ty = self.ty(lanes[0]).with_lanes(lanes.len() as u8);
        if let Some((whole, _)) = self.with_constant(lanes[0], Op::Extract)
            && self.ty(whole) == ty
            && (0..).zip(lanes).all(|(index, &lane)| self.with_constant(lane, Op::Extract) == Some((whole, index)))
        {
            return whole;
        }
        self.emit(Op::Build, ty, lanes)
    }

    pub(super) fn split_vectors(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let lanes: Values = match op {
            Op::Build => args.into(),
            Op::Extract => return Some(self.extract(args[0], args[1])),
            Op::Insert => {
                let index = self.resize(Cast::ZExt, args[2], Type::I32);
                let insert = |lane: u8| {
                    let (is_chosen, old) = (self.test_by(IntTest::Eq, index, lane.into()), self.lane(args[0], lane));
                    self.select(is_chosen, args[1], old)
                };
                (0..ty.lanes).map(insert).collect()
            }
            Op::Cast(Cast::Bits) if self.ty(args[0]) == ty => return Some(args[0]),
            Op::Cast(Cast::Bits) if self.ty(args[0]).lanes != ty.lanes => {
                let parts = self.lanes(args[0]);
                self.regroup(&parts, ty.lane())
            }
            Op::Int(_) | Op::Float { .. } | Op::IntTest(_) | Op::FloatTest(_) | Op::Cast(_) | Op::Select
                if ty.is_vector() =>
            {
                let apply = |lane: u8| {
                    let args: Values = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                    self.inst(op, ty.lane(), &args)
                };
                (0..ty.lanes).map(apply).collect()
            }
            Op::Copy { memory, .. } | Op::Fill(memory) => return self.unroll_bulk(op, memory, args),
            _ => return None,
        };
        Some(self.vector(&lanes))
    }

    fn extract(&mut self, vector: Value, index: Value) -> Value {
        let count = self.ty(vector).lanes;
        if let Some(index) = self.code.bits(index) {
            return self.lane(vector, index.min(u64::from(count) - 1) as u8);
        }
        let index = self.resize(Cast::ZExt, index, Type::I32);
        let first = self.lane(vector, 0);
        (1..count).fold(first, |so_far, lane| {
            let (is_chosen, value) = (self.test_by(IntTest::Eq, index, lane.into()), self.lane(vector, lane));
            self.select(is_chosen, value, so_far)
        })
    }

    /// The bits of `parts`, which are scalars of one type, as scalars of type `ty`.
    pub fn regroup(&mut self, parts: &[Value], ty: Type) -> Values {
        let from = self.ty(parts[0]).bits();
        if from >= ty.bits() {
            let places = parts.iter().flat_map(|&part| (0..from).step_by(ty.bits() as usize).map(move |at| (part, at)));
            places.map(|(part, at)| self.bits_at(part, at, ty)).collect()
        } else {
            parts.chunks((ty.bits() / from) as usize).map(|group| self.concatenate(group, ty)).collect()
        }
    }

    /// `byte` in every byte of `ty`.
    pub fn repeat_byte(&mut self, byte: Value, ty: Type) -> Value {
        let wide = self.resize(Cast::ZExt, byte, int_like(ty));
        let lane = self.int_by(IntOp::Mul, wide, u64::MAX / 0xff);
        self.vector(&vec![lane; ty.lanes.into()])
    }

    fn unroll_bulk(&mut self, op: Op, memory: Memory, args: &[Value]) -> Option<Value> {
        let bytes = self.code.bits(args[2])?;
        if bytes / u64::from(memory.align.min(8)) > MAX_UNROLLED_LANES {
            return None;
        }
        let mut pieces = Vec::new();
        let mut at = 0;
        while at < bytes {
            let lane = memory.align.min(8).min(1 << (bytes - at).ilog2());
            let lanes = (WIDEST_ACCESS / lane).min(4).min(1 << ((bytes - at) / u64::from(lane)).ilog2());
            let ty = int_of_bytes(lane).with_lanes(lanes as u8);
            // Every load comes before the first store, so the ranges may overlap.
            let value = if let Op::Fill(_) = op {
                self.repeat_byte(args[1], ty)
            } else {
                let from = self.offset_by(args[1], at);
                self.load(memory.at(at), ty, from)
            };
            pieces.push((at, value));
            at += u64::from(ty.bytes());
        }
        for (at, value) in pieces {
            let to = self.offset_by(args[0], at);
            self.store(memory.at(at), to, value);
        }
        Some(self.nothing())
    }
}

//! The instructions that build, take apart and choose among vectors and aggregates.

use clutch_ir::{self as ir, IntOp, IntTest, Type, Value};
use smallvec::smallvec;
use spirv::Op;

use super::Result;
use super::function::{Expr, Reader};
use super::types::Ty;
use super::words::{take, take_rest};
use crate::builder::Parts;
use crate::mangle::Sign;

/// A place inside a value: a range of its parts, or one lane of one part.
struct Place {
    parts: std::ops::Range<usize>,
    lane: Option<u32>,
}

impl Place {
    fn find(ty: &Ty, path: &[u32]) -> Result<Place> {
        let (mut place, mut inner) = (Place { parts: 0..ty.parts as usize, lane: None }, None);
        for &index in path {
            let ty = inner.as_deref().unwrap_or(ty);
            if ty.is_aggregate() {
                let range = ty.part_range(index)?;
                place.parts = place.parts.start + range.start..place.parts.start + range.end;
            } else {
                place.lane = Some(index);
            }
            inner = Some(ty.element(index.into())?.1);
        }
        Ok(place)
    }
}

impl Reader<'_> {
    pub fn composite(&mut self, expr: &Expr<'_>) -> Result<Option<Parts>> {
        Ok(Some(match expr.op {
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.operand(take::<1>(expr.args)?[0])?.parts,
            Op::Image => self.operand(take::<1>(expr.args)?[0])?.parts.into_iter().take(1).collect(),
            Op::CompositeConstruct | Op::SampledImage => self.construct(expr)?,
            Op::CompositeExtract => {
                let ([composite], path) = take_rest(expr.args)?;
                let composite = self.operand(composite)?;
                let place = Place::find(&composite.ty, path)?;
                match place.lane {
                    Some(lane) => smallvec![self.out.lane(composite.parts[place.parts.start], lane)],
                    None => Parts::from_slice(&composite.parts[place.parts]),
                }
            }
            Op::CompositeInsert => {
                let ([object, composite], path) = take_rest(expr.args)?;
                let (mut new, composite) = (self.operand(object)?.parts, self.operand(composite)?);
                let Place { parts, lane } = Place::find(&composite.ty, path)?;
                if let Some(lane) = lane {
                    let args =
                        [composite.parts[parts.start], self.single(object)?, self.out.constant(Type::I32, lane.into())];
                    new = smallvec![self.out.emit(ir::Op::Insert, self.out.ty(args[0]), &args)];
                }
                [&composite.parts[..parts.start], &new, &composite.parts[parts.end..]].concat().into()
            }
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                let op = if expr.op == Op::VectorExtractDynamic { ir::Op::Extract } else { ir::Op::Insert };
                let args = self.singles(expr.args)?;
                smallvec![self.out.emit(op, expr.ty.single()?, &args)]
            }
            Op::VectorShuffle => smallvec![self.shuffle(expr)?],
            Op::Select => {
                let [condition, a, b] = take(expr.args)?;
                let (condition, a, b) = (self.single(condition)?, self.operand(a)?.parts, self.operand(b)?.parts);
                a.into_iter().zip(b).map(|(a, b)| self.out.select(condition, a, b)).collect()
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.two_halves(expr)?,
            _ => return Ok(None),
        }))
    }

    fn construct(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        let mut parts = Parts::new();
        for &id in expr.args {
            parts.extend(self.operand(id)?.parts);
            if expr.ty.is_aggregate() && parts.len() as u64 > expr.ty.parts {
                return Err("it has too many elements".into());
            }
        }
        if expr.ty.is_aggregate() {
            return Ok(parts);
        }
        let lanes: Vec<Value> = parts.into_iter().flat_map(|part| self.out.lanes(part)).collect();
        Ok(smallvec![self.out.vector(expr.ty.single()?, &lanes)])
    }

    fn shuffle(&mut self, expr: &Expr<'_>) -> Result<Value> {
        let (ty, [a, b]) = (expr.ty.single()?, self.first(expr.args)?);
        let length = u32::from(self.out.ty(a).lanes);
        let pick = |&index: &u32| match index {
            u32::MAX => self.out.detached(ir::Op::Undef, ty.lane()),
            _ if index < length => self.out.lane(a, index),
            _ => self.out.lane(b, index - length),
        };
        let lanes: Vec<Value> = expr.args[2..].iter().map(pick).collect();
        Ok(self.out.vector(ty, &lanes))
    }

    /// Arithmetic whose result is a struct of its low and high half.
    fn two_halves(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        let [a, b] = self.first(expr.args)?;
        let ty = self.out.ty(a);
        let (low, carry) = match expr.op {
            Op::IAddCarry => {
                let sum = self.out.int(IntOp::Add, a, b);
                (sum, self.out.test(IntTest::ULt, sum, a))
            }
            Op::ISubBorrow => (self.out.int(IntOp::Sub, a, b), self.out.test(IntTest::ULt, a, b)),
            op => {
                let sign = if op == Op::SMulExtended { Sign::Signed } else { Sign::Unsigned };
                (self.out.int(IntOp::Mul, a, b), self.out.call_overload("mul_hi", sign, ty, &[a, b]))
            }
        };
        Ok(smallvec![low, self.out.resize(carry, ty, Sign::Unsigned)])
    }
}

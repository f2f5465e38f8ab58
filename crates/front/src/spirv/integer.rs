//! Bit counts, bit fields and integer dot products.

use clutch_ir::{Cast, IntOp, Type, Value};
use spirv::Op;

use super::Result;
use super::function::{Expr, Reader};
use crate::mangle::Sign::{self, Signed, Unsigned};

impl Reader<'_> {
    pub fn integer(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        Ok(Some(match expr.op {
            Op::BitCount => self.bit_function(expr, "popcount", 1)?,
            Op::BitReverse => self.bit_function(expr, "bit_reverse", 1)?,
            Op::BitFieldInsert => self.bit_function(expr, "bitfield_insert", 2)?,
            Op::BitFieldSExtract => self.bit_function(expr, "bitfield_extract_signed", 1)?,
            Op::BitFieldUExtract => self.bit_function(expr, "bitfield_extract_unsigned", 1)?,
            Op::SDot | Op::SDotAccSat => self.dot_product(expr, [Signed, Signed])?,
            Op::UDot | Op::UDotAccSat => self.dot_product(expr, [Unsigned, Unsigned])?,
            Op::SUDot | Op::SUDotAccSat => self.dot_product(expr, [Signed, Unsigned])?,
            _ => return Ok(None),
        }))
    }

    /// Calls a function of this many `values`, which bit positions of type `uint` may follow.
    fn bit_function(&mut self, expr: &Expr<'_>, name: &str, values: usize) -> Result<Value> {
        let ([value], mut args) = (self.first(expr.args)?, self.singles(expr.args)?);
        for position in args.iter_mut().skip(values) {
            *position = self.out.resize(*position, Type::I32, Unsigned);
        }
        let result = self.out.call_overload(name, Unsigned, self.out.ty(value), &args);
        Ok(self.out.resize(result, expr.ty.single()?, Unsigned))
    }

    fn dot_product(&mut self, expr: &Expr<'_>, signs: [Sign; 2]) -> Result<Value> {
        let (ty, factors) = (expr.ty.single()?, self.first::<2>(expr.args)?);
        let [a, b] = [0, 1].map(|index| {
            let factor = factors[index];
            let is_packed = !self.out.ty(factor).is_vector();
            let vector = if is_packed { self.out.cast(Cast::Bits, factor, Type::I8.with_lanes(4)) } else { factor };
            self.out.resize(vector, ty.with_lanes(self.out.ty(vector).lanes), signs[index])
        });
        let products = self.out.int(IntOp::Mul, a, b);
        let sum =
            self.out.lanes(products).into_iter().reduce(|a, b| self.out.int(IntOp::Add, a, b)).unwrap_or(products);
        if matches!(expr.op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let [_, _, accumulator] = self.first(expr.args)?;
        Ok(self.out.call_overload("add_sat", signs[0], ty, &[sum, accumulator]))
    }
}

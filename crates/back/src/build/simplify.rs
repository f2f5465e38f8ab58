//! Algebraic identities on scalars. They aim at what the driver cannot do or we need done first: constants that decide
//! branches and addresses, address spaces, and 64-bit arithmetic that 32 bits can do.
//!
//! They also leave only the operations on `Bool` that SPIR-V has.

use clutch_ir::{Cast, FloatOp, IntOp, IntTest, Space, Type, Value, Values};
use smallvec::SmallVec;

use super::Builder;
use super::fold::{Constant, evaluate};
use crate::code::{Op, Primitive};

impl Builder<'_> {
    pub(super) fn simplify(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if op.is_constant() {
            return None;
        }
        if let Some(value) = self.fold(op, ty, args) {
            return Some(value);
        }
        match (op, args) {
            (Op::Int(op), &[a, b]) => self.simplify_int(op, ty, a, b),
            (Op::Float { op, .. }, &[a, b]) => self.simplify_float(op, ty, a, b),
            (Op::IntTest(test), &[a, b]) => self.simplify_test(test, a, b),
            (Op::Cast(cast), &[value]) => self.simplify_cast(cast, ty, value),
            (Op::Select, &[condition, a, b]) => self.simplify_select(ty, condition, a, b),
            (Op::Offset, &[pointer, bytes]) => self.simplify_offset(ty, pointer, bytes),
            (Op::Load(_) | Op::Store(_) | Op::Call(Primitive::Atomic), &[pointer, ..]) => {
                if let Some(named) = self.before_generic(pointer) {
                    let args: Values = [named].into_iter().chain(args[1..].iter().copied()).collect();
                    return Some(self.inst(op, ty, &args));
                }
                if matches!(op, Op::Load(_)) { self.load_constant(ty, pointer) } else { None }
            }
            (Op::Call(primitive), _) => self.expand(primitive, ty, args),
            _ => None,
        }
    }

    /// Evaluates an operation whose arguments are constants, but for one that may be a choice between two constants.
    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let constant = |value: Value| Some((self.ty(value), self.code.bits(value)?));
        let mut condition = None;
        let mut sides = [SmallVec::<[Constant; 4]>::new(), SmallVec::new()];
        for &arg in args {
            let [yes, no] = match self.args_of(arg, Op::Select) {
                Some([choice, yes, no]) if op != Op::Select && *condition.get_or_insert(choice) == choice => [yes, no],
                _ => [arg, arg],
            };
            sides[0].push(constant(yes)?);
            sides[1].push(constant(no)?);
        }
        let yes = evaluate(op, ty, &sides[0]).filter(|_| !ty.is_vector())?;
        let yes = self.constant(ty, yes);
        let Some(condition) = condition else { return Some(yes) };
        let no = self.constant(ty, evaluate(op, ty, &sides[1])?);
        Some(self.select(condition, yes, no))
    }

    fn simplify_int(&mut self, op: IntOp, ty: Type, a: Value, b: Value) -> Option<Value> {
        use IntOp::*;
        if ty == Type::BOOL {
            match op {
                And | Or | Xor => {}
                Add | Sub => return Some(self.int(Xor, a, b)),
                Mul => return Some(self.int(And, a, b)),
                URem | SRem => return Some(self.constant(ty, 0)),
                UDiv | SDiv | Shl | LShr | AShr => return Some(a),
            }
        }
        if matches!(op, Add | Mul | And | Or | Xor) && self.code.bits(a).is_some() {
            return Some(self.int(op, b, a));
        }
        if let Some(value) = self.code.bits(b).and_then(|b| self.simplify_int_by(op, ty, a, b)) {
            return Some(value);
        }
        let are_never_negative = self.is_never_negative(a) && self.is_never_negative(b);
        Some(match op {
            And | Or if a == b => a,
            Sub | Xor if a == b => self.constant(ty, 0),
            And | Or | Xor if let (Some(a), Some(b)) = (self.as_bool(a), self.as_bool(b)) => {
                let holds = self.int(op, a, b);
                self.cast(Cast::ZExt, holds, ty)
            }
            Or if let Some(value) = self.majority(a, b).or_else(|| self.majority(b, a)) => value,
            SDiv if are_never_negative => self.int(UDiv, a, b),
            SRem if are_never_negative => self.int(URem, a, b),
            AShr if self.is_never_negative(a) => self.int(LShr, a, b),
            UDiv | URem if ty == Type::I64 && (self.ones(a) | self.ones(b)) >> 32 == 0 => {
                let [a, b] = [a, b].map(|value| self.cast(Cast::Trunc, value, Type::I32));
                let narrow = self.int(op, a, b);
                self.cast(Cast::ZExt, narrow, ty)
            }
            // In addresses, constant terms move outward, where they merge and end as an instruction's offset.
            Add if ty == Type::I64 && self.code.bits(b).is_none() => {
                let split = |value: Value| self.with_constant(value, Op::Int(Add));
                let ((inner, constant), other) = split(a).map(|a| (a, b)).or_else(|| split(b).map(|b| (b, a)))?;
                let sum = self.int(Add, inner, other);
                self.int_by(Add, sum, constant)
            }
            _ => return None,
        })
    }

    fn simplify_int_by(&mut self, op: IntOp, ty: Type, a: Value, b: u64) -> Option<Value> {
        use IntOp::*;
        let inner = self.with_constant(a, Op::Int(op));
        Some(match (op, inner) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _) if b == 0 => a,
            (Mul | UDiv | SDiv, _) if b == 1 => a,
            (And, _) if self.ones(a) & !b == 0 => a,
            (Or, _) if self.ones(a) & !b == 0 => self.constant(ty, b),
            (Shl | LShr | AShr, _) if b >= ty.bits().into() => self.constant(ty, 0),
            (Sub, _) => self.int_by(Add, a, b.wrapping_neg()),
            (UDiv, _) if b.is_power_of_two() => self.int_by(LShr, a, b.ilog2().into()),
            (URem, _) if b.is_power_of_two() => self.int_by(And, a, b - 1),
            (Add | Mul | And | Or | Xor, Some((value, first))) => {
                self.int_by(op, value, evaluate(Op::Int(op), ty, &[(ty, first), (ty, b)])?)
            }
            (Mul | Shl, _) if ty == Type::I64 => {
                let (value, term) = self.with_constant(a, Op::Int(Add))?;
                let scaled = self.int_by(op, value, b);
                self.int_by(Add, scaled, evaluate(Op::Int(op), ty, &[(ty, term), (ty, b)])?)
            }
            _ => return None,
        })
    }

    /// `x & y | z & (x ^ y)` with `x | y` for the last term. Only in that form does NVIDIA's driver make one instruction of
    /// it, and hashes do it in every round.
    fn majority(&mut self, both: Value, one: Value) -> Option<Value> {
        let ([x, y], [a, b]) = (self.args_of(both, Op::Int(IntOp::And))?, self.args_of(one, Op::Int(IntOp::And))?);
        let differ =
            |value| self.args_of(value, Op::Int(IntOp::Xor)).is_some_and(|args| args == [x, y] || args == [y, x]);
        let z = [(a, b), (b, a)].into_iter().find(|&(_, other)| differ(other))?.0;
        let either = self.int(IntOp::Or, x, y);
        let one = self.int(IntOp::And, z, either);
        Some(self.int(IntOp::Or, both, one))
    }

    /// The `Bool` that an integer was extended from.
    fn as_bool(&self, value: Value) -> Option<Value> {
        let [condition, yes, no] = self.args_of(value, Op::Select)?;
        (self.code.bits(yes)? == 1 && self.code.bits(no)? == 0).then_some(condition)
    }

    /// Scale factors in the library often fold to one, and `NoContraction` may keep the driver from dropping them.
    fn simplify_float(&self, op: FloatOp, ty: Type, a: Value, b: Value) -> Option<Value> {
        let one = evaluate(Op::Cast(Cast::UToFloat), ty, &[(Type::I32, 1)])?;
        match op {
            FloatOp::Mul | FloatOp::Div if self.code.bits(b) == Some(one) => Some(a),
            FloatOp::Mul if self.code.bits(a) == Some(one) => Some(b),
            _ => None,
        }
    }

    /// The reciprocal of a constant power of two, if both are normal. Multiplying by it rounds just as dividing does.
    pub fn exact_reciprocal(&mut self, value: Value) -> Option<Value> {
        let (ty, bits) = (self.ty(value), self.code.bits(value)?);
        let one = evaluate(Op::Cast(Cast::UToFloat), ty, &[(Type::I32, 1)])?;
        // The bits of one are the exponent's bias, in its place.
        let (magnitude, fraction_bits) = (bits & ty.mask() >> 1, one.trailing_zeros());
        let is_power = magnitude.trailing_zeros() >= fraction_bits && (1..2 * one).contains(&magnitude);
        is_power.then(|| self.constant(ty, (bits - magnitude) | (2 * one - magnitude)))
    }

    fn simplify_test(&mut self, test: IntTest, a: Value, b: Value) -> Option<Value> {
        use IntTest::*;
        let ty = self.ty(a);
        if a == b {
            return Some(self.constant(Type::BOOL, matches!(test, Eq | ULe | SLe).into()));
        }
        if ty.is_pointer() {
            return self.simplify_pointer_test(test, a, b);
        }
        let fits = |builder: &Self, value: Value| {
            let is_extended = builder.code.values[value].op == Op::Cast(Cast::SExt);
            let is_small = builder.code.bits(value).is_some_and(|bits| i32::try_from(bits as i64).is_ok());
            is_extended || is_small || builder.ones(value) >> 31 == 0
        };
        let both_unsigned = (self.ones(a) | self.ones(b)) >> 32 == 0;
        Some(match (test, self.code.bits(b)) {
            (Ne, _) if ty == Type::BOOL => self.int(IntOp::Xor, a, b),
            (Eq, _) if ty == Type::BOOL => {
                let differ = self.int(IntOp::Xor, a, b);
                self.int_by(IntOp::Xor, differ, 1)
            }
            _ if ty == Type::BOOL => {
                let [a, b] = [a, b].map(|value| self.cast(Cast::SExt, value, Type::I32));
                self.test(test, a, b)
            }
            (Eq | Ne, Some(b)) if b & !self.ones(a) != 0 => self.constant(Type::BOOL, (test == Ne).into()),
            (ULt, Some(b)) if self.ones(a) < b => self.constant(Type::BOOL, 1),
            (SLt | SLe, _) if self.is_never_negative(a) && self.is_never_negative(b) => {
                self.test(if test == SLt { ULt } else { ULe }, a, b)
            }
            _ if ty == Type::I64 && (both_unsigned || (fits(self, a) && fits(self, b))) => {
                let [a, b] = [a, b].map(|value| self.cast(Cast::Trunc, value, Type::I32));
                self.test(test, a, b)
            }
            _ => return None,
        })
    }

    fn simplify_pointer_test(&mut self, test: IntTest, a: Value, b: Value) -> Option<Value> {
        let [(a, a_offset), (b, b_offset)] =
            [a, b].map(|pointer| self.split_offset(self.before_generic(pointer).unwrap_or(pointer)));
        let is_variable = |value: Value| matches!(self.code.values[value].op, Op::Slot(_) | Op::Global(_));
        let is_null = |value: Value| self.code.bits(value) == Some(0);
        let holds = if a == b {
            // No object wraps around, so addresses within one compare as their signed offsets do.
            let test = match test {
                IntTest::ULt => IntTest::SLt,
                IntTest::ULe => IntTest::SLe,
                other => other,
            };
            evaluate(Op::IntTest(test), Type::BOOL, &[(Type::I64, a_offset), (Type::I64, b_offset)])?
        } else if matches!(test, IntTest::Eq | IntTest::Ne) && is_variable(a) && is_null(b) {
            (test == IntTest::Ne).into()
        } else {
            return None;
        };
        Some(self.constant(Type::BOOL, holds))
    }

    fn simplify_cast(&mut self, cast: Cast, ty: Type, value: Value) -> Option<Value> {
        use Cast::*;
        let from = self.ty(value);
        let inner = match self.code.values[value].op {
            Op::Cast(inner) => Some((inner, self.code.values[value].args[0])),
            Op::Undef if matches!(cast, Bits | Trunc) => return Some(self.undef(ty)),
            // Not every driver keeps the upper bits defined, and the rest of a union may be about to go there.
            Op::Undef => return Some(self.constant(ty, 0)),
            _ => None,
        };
        Some(match (cast, inner) {
            _ if from == Type::BOOL => {
                let [yes, no] = [1, 0]
                    .map(|bit| self.constant(Type::I8, if matches!(cast, SExt | SToFloat) { 0xff * bit } else { bit }));
                let byte = self.select(value, yes, no);
                if ty == Type::I8 { byte } else { self.cast(cast, byte, ty) }
            }
            (Trunc, _) if ty == Type::BOOL => {
                let bit = self.int_by(IntOp::And, value, 1);
                self.test_by(IntTest::Ne, bit, 0)
            }
            (FloatToU | FloatToS, _) if ty == Type::BOOL => {
                let int = self.cast(cast, value, Type::I32);
                self.cast(Trunc, int, ty)
            }
            (Bits, Some((Bits, source))) | (ZExt, Some((ZExt, source))) | (SExt, Some((SExt, source))) => {
                self.cast(cast, source, ty)
            }
            (Trunc, Some((extend @ (ZExt | SExt), source))) => self.resize(extend, source, ty),
            (Trunc, _) => {
                let (source, at) = self.trace_bits(value, 0, ty.bits());
                if at != 0 || source == value {
                    return None;
                }
                if self.ty(source) == ty { source } else { self.emit(Op::Cast(Trunc), ty, &[source]) }
            }
            (SExt, _) if self.is_never_negative(value) => self.cast(ZExt, value, ty),
            _ => return None,
        })
    }

    fn simplify_select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let op = |value: Value| self.code.values[value].op;
        if let Some((opposite, _)) = self.with_constant(condition, Op::Int(IntOp::Xor)) {
            return Some(self.select(opposite, b, a));
        }
        Some(match (op(condition), op(a), op(b)) {
            _ if a == b => a,
            (Op::Const(1), _, _) | (_, _, Op::Undef) => a,
            (Op::Const(_) | Op::Undef, _, _) | (_, Op::Undef, _) => b,
            (_, Op::Const(1), _) if ty == Type::BOOL => self.int(IntOp::Or, condition, b),
            (_, _, Op::Const(0)) if ty == Type::BOOL => self.int(IntOp::And, condition, a),
            (_, Op::Const(0), Op::Const(1)) if ty == Type::BOOL => self.int_by(IntOp::Xor, condition, 1),
            _ => return None,
        })
    }

    fn simplify_offset(&mut self, ty: Type, pointer: Value, bytes: Value) -> Option<Value> {
        let constant = self.code.bits(bytes);
        if constant == Some(0) {
            return Some(pointer);
        }
        if let Some(named) = self.before_generic(pointer) {
            let moved = self.offset(named, bytes);
            return Some(self.cast(Cast::Bits, moved, ty));
        }
        // As in sums, the constant part goes last.
        let (base, first) = self.split_offset(pointer);
        let (moved, last) = match (constant, self.with_constant(bytes, Op::Int(IntOp::Add))) {
            (Some(last), _) if base != pointer => (base, last),
            (None, Some((variable, last))) => (self.offset(base, variable), last),
            (None, None) if base != pointer => (self.offset(base, bytes), 0),
            _ => return None,
        };
        Some(self.offset_by(moved, first.wrapping_add(last)))
    }

    /// A pointer as a base and a constant number of bytes.
    fn split_offset(&self, pointer: Value) -> (Value, u64) {
        self.with_constant(pointer, Op::Offset).unwrap_or((pointer, 0))
    }

    /// The pointer into a named address space that a generic pointer was cast from. A constant table that stands in for
    /// a private array is cast too.
    pub(super) fn before_generic(&self, pointer: Value) -> Option<Value> {
        let [source] = self.args_of(pointer, Op::Cast(Cast::Bits))?;
        let spaces = (self.ty(source).space()?, self.ty(pointer).space()?);
        matches!(spaces, (_, Space::Generic) | (Space::Constant, Space::Private)).then_some(source)
    }

    fn load_constant(&mut self, ty: Type, pointer: Value) -> Option<Value> {
        let (base, offset) = self.split_offset(pointer);
        let Op::Global(global) = self.code.values[base].op else { return None };
        let step = u64::from(ty.lane().bytes());
        let read = |lane: u8| {
            let bits = self.context.variables.read(global, offset.checked_add(u64::from(lane) * step)?, step)?;
            Some(self.constant(ty.lane(), bits))
        };
        let lanes: Values = (0..ty.lanes).map(read).collect::<Option<_>>()?;
        Some(self.vector(&lanes))
    }
}

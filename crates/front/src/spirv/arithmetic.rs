//! Arithmetic, comparisons and conversions of scalars and vectors.

use clutch_ir::{self as ir, Cast, FloatOp, FloatTest, IntOp, IntTest, Type, Value};
use spirv::{Decoration, Op};

use super::Result;
use super::function::{Expr, Reader};
use crate::mangle::{self, Sign};

fn int_op(op: Op) -> Option<IntOp> {
    Some(match op {
        Op::IAdd => IntOp::Add,
        Op::ISub => IntOp::Sub,
        Op::IMul => IntOp::Mul,
        Op::UDiv => IntOp::UDiv,
        Op::SDiv => IntOp::SDiv,
        Op::UMod => IntOp::URem,
        Op::SRem => IntOp::SRem,
        Op::BitwiseAnd | Op::LogicalAnd => IntOp::And,
        Op::BitwiseOr | Op::LogicalOr => IntOp::Or,
        Op::BitwiseXor => IntOp::Xor,
        Op::ShiftLeftLogical => IntOp::Shl,
        Op::ShiftRightLogical => IntOp::LShr,
        Op::ShiftRightArithmetic => IntOp::AShr,
        _ => return None,
    })
}

fn float_op(op: Op) -> Option<FloatOp> {
    Some(match op {
        Op::FAdd => FloatOp::Add,
        Op::FSub => FloatOp::Sub,
        Op::FMul | Op::VectorTimesScalar => FloatOp::Mul,
        Op::FDiv => FloatOp::Div,
        _ => return None,
    })
}

/// The test, and whether it takes the operands in the other order.
fn int_test(op: Op) -> Option<(IntTest, bool)> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => (IntTest::Eq, false),
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => (IntTest::Ne, false),
        Op::ULessThan | Op::UGreaterThan => (IntTest::ULt, op == Op::UGreaterThan),
        Op::ULessThanEqual | Op::UGreaterThanEqual => (IntTest::ULe, op == Op::UGreaterThanEqual),
        Op::SLessThan | Op::SGreaterThan => (IntTest::SLt, op == Op::SGreaterThan),
        Op::SLessThanEqual | Op::SGreaterThanEqual => (IntTest::SLe, op == Op::SGreaterThanEqual),
        _ => return None,
    })
}

fn float_test(op: Op) -> Option<FloatTest> {
    // The outcomes for which it holds: less, equal, greater, and unordered.
    let outcomes = match op {
        Op::FOrdEqual => "=",
        Op::FUnordEqual => "=?",
        Op::FOrdNotEqual | Op::LessOrGreater => "<>",
        Op::FUnordNotEqual => "<>?",
        Op::FOrdLessThan => "<",
        Op::FUnordLessThan => "<?",
        Op::FOrdGreaterThan => ">",
        Op::FUnordGreaterThan => ">?",
        Op::FOrdLessThanEqual => "<=",
        Op::FUnordLessThanEqual => "<=?",
        Op::FOrdGreaterThanEqual => "=>",
        Op::FUnordGreaterThanEqual => "=>?",
        Op::Ordered => "<=>",
        Op::Unordered => "?",
        _ => return None,
    };
    let [less, equal, greater, unordered] = ['<', '=', '>', '?'].map(|outcome| outcomes.contains(outcome));
    Some(FloatTest { less, equal, greater, unordered })
}

/// The built-in function that classifies a float as the instruction does.
fn classifier(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        _ => return None,
    })
}

/// The signs of the source and the result, and the cast unless both are integers.
fn conversion(op: Op) -> Option<(Sign, Sign, Option<Cast>)> {
    use Sign::{Signed, Unsigned};
    Some(match op {
        Op::ConvertFToU => (Signed, Unsigned, Some(Cast::FloatToU)),
        Op::ConvertFToS => (Signed, Signed, Some(Cast::FloatToS)),
        Op::ConvertUToF => (Unsigned, Signed, Some(Cast::UToFloat)),
        Op::ConvertSToF => (Signed, Signed, Some(Cast::SToFloat)),
        Op::FConvert => (Signed, Signed, Some(Cast::Float)),
        Op::UConvert => (Unsigned, Unsigned, None),
        Op::SConvert => (Signed, Signed, None),
        Op::SatConvertSToU => (Signed, Unsigned, None),
        Op::SatConvertUToS => (Unsigned, Signed, None),
        _ => return None,
    })
}

/// The suffix of the built-ins that round as an `FPRoundingMode` says.
pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    ["_rte", "_rtz", "_rtp", "_rtn"].get(mode as usize).copied().ok_or_else(|| "its rounding mode is unknown".into())
}

impl Reader<'_> {
    pub fn arithmetic(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        let ty = expr.ty.single()?;
        Ok(Some(match expr.op {
            op if let Some(op) = int_op(op) => {
                // The count of a shift may have any width.
                let [a, b] = self.first(expr.args)?;
                let b = self.out.resize(b, ty, Sign::Unsigned);
                self.out.int(op, a, b)
            }
            op if let Some(op) = float_op(op) => {
                let [a, b] = self.first(expr.args)?;
                let b = if expr.op == Op::VectorTimesScalar { self.out.splat(b, ty.lanes) } else { b };
                self.out.float(op, &[a, b])
            }
            op if let Some((test, swap)) = int_test(op) => {
                let [a, b] = self.first(expr.args)?;
                if swap { self.out.test(test, b, a) } else { self.out.test(test, a, b) }
            }
            op if let Some(test) = float_test(op) => {
                let args = self.first::<2>(expr.args)?;
                self.out.emit(ir::Op::FloatTest(test), ty, &args)
            }
            op if let Some(name) = classifier(op) => {
                let [value] = self.first(expr.args)?;
                let answers = self.out.lanes(value).into_iter().map(|lane| self.ask(name, Sign::Signed, &[lane]));
                let answers: Vec<Value> = answers.collect();
                self.out.vector(ty, &answers)
            }
            op if let Some((from, to, cast)) = conversion(op) => self.convert(expr, from, to, cast)?,
            Op::SMod | Op::FMod => self.modulo(expr)?,
            Op::FRem => {
                self.first::<2>(expr.args).map(|args| self.out.call_overload("fmod", Sign::Signed, ty, &args))?
            }
            Op::FNegate => self.first::<1>(expr.args).map(|args| self.out.float(FloatOp::Neg, &args))?,
            Op::SNegate => {
                let ([value], zero) = (self.first(expr.args)?, self.out.constant(ty, 0));
                self.out.int(IntOp::Sub, zero, value)
            }
            Op::Not | Op::LogicalNot => {
                self.first(expr.args).map(|[value]| self.out.int_with(IntOp::Xor, value, u64::MAX))?
            }
            Op::Any | Op::All => {
                let ([vector], op) = (self.first(expr.args)?, if expr.op == Op::Any { IntOp::Or } else { IntOp::And });
                self.out.lanes(vector).into_iter().reduce(|a, b| self.out.int(op, a, b)).unwrap_or(vector)
            }
            Op::Dot => {
                let factors = self.first::<2>(expr.args)?;
                let products = self.out.float(FloatOp::Mul, &factors);
                self.out
                    .lanes(products)
                    .into_iter()
                    .reduce(|a, b| self.out.float(FloatOp::Add, &[a, b]))
                    .unwrap_or(products)
            }
            Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                self.first(expr.args).map(|[value]| self.out.cast(Cast::Bits, value, ty))?
            }
            _ => return Ok(None),
        }))
    }

    /// Calls a built-in function that answers with an `int`.
    pub fn ask(&mut self, name: &str, sign: Sign, args: &[Value]) -> Value {
        let (answer, zero) = (self.out.call_overload(name, sign, Type::I32, args), self.out.constant(Type::I32, 0));
        self.out.test(IntTest::Ne, answer, zero)
    }

    fn convert(&mut self, expr: &Expr<'_>, from: Sign, to: Sign, cast: Option<Cast>) -> Result<Value> {
        let (ty, [value], annotations) = (expr.ty.single()?, self.first(expr.args)?, &self.declared.annotations);
        let saturates = annotations.has(expr.id, Decoration::SaturatedConversion) || (cast.is_none() && from != to);
        let rounding = annotations.number(expr.id, Decoration::FPRoundingMode).map_or(Ok(""), rounding_suffix)?;
        if saturates || !rounding.is_empty() {
            let name =
                format!("convert_{}{}{rounding}", mangle::type_name(ty, to), if saturates { "_sat" } else { "" });
            return Ok(self.out.call_overload(&name, from, ty, &[value]));
        }
        Ok(match cast {
            Some(cast) => self.out.cast(cast, value, ty),
            None => self.out.resize(value, ty, from),
        })
    }

    /// The remainder with the sign of the divisor.
    fn modulo(&mut self, expr: &Expr<'_>) -> Result<Value> {
        let (ty, [a, b]) = (expr.ty.single()?, self.first(expr.args)?);
        let bits = Type::int(ty.bits()).ok_or("it needs numbers")?.with_lanes(ty.lanes);
        let (remainder, moved);
        if ty.is_float() {
            remainder = self.out.call_overload("fmod", Sign::Signed, ty, &[a, b]);
            moved = self.out.float(FloatOp::Add, &[remainder, b]);
        } else {
            remainder = self.out.int(IntOp::SRem, a, b);
            moved = self.out.int(IntOp::Add, remainder, b);
        }
        let ([remainder_bits, divisor_bits], zero) =
            ([remainder, b].map(|x| self.out.cast(Cast::Bits, x, bits)), self.out.constant(bits, 0));
        let signs = self.out.int(IntOp::Xor, remainder_bits, divisor_bits);
        let magnitude = self.out.int_with(IntOp::Shl, remainder_bits, ty.is_float().into());
        let (differ, is_left) = (self.out.test(IntTest::SLt, signs, zero), self.out.test(IntTest::Ne, magnitude, zero));
        let moves = self.out.int(IntOp::And, differ, is_left);
        let result = self.out.select(moves, moved, remainder);
        Ok(if ty.is_float() { self.out.call_overload("copysign", Sign::Signed, ty, &[result, b]) } else { result })
    }
}

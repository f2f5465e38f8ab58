//! Reads operations on 128-bit integers, which clang makes of `long long` and of literals such as `1ULL`.
//!
//! Such an integer is held as a vector of its low and high halves. So moving it needs nothing special, and the rest is
//! calls of `shaders/library/wide.cl`.

use clutch_ir::{self as ir, Cast, IntOp, IntTest, Type};

use super::codes::Opcode;
use super::function::Reader;
use super::handles::Value;
use super::instruction::int_test;
use super::types::{self, WIDE};
use super::{Result, unsupported};
use crate::mangle::{self, Sign};

impl<'m> Reader<'_, 'm> {
    pub fn wide_operation(&mut self, inst: Value<'m>) -> Result<ir::Value> {
        let ty = types::single(inst.ty())?;
        let is_signed = matches!(inst.opcode(), Opcode::SExt | Opcode::SiToFp);
        let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
        let args = self.operands(inst, inst.operands().len(), sign)?;
        let mut call = |name| self.call_wide(name, WIDE, &args);
        Ok(match inst.opcode() {
            Opcode::Add => call("add"),
            Opcode::Sub => call("sub"),
            Opcode::Mul => call("mul"),
            Opcode::UDiv => call("udiv"),
            Opcode::SDiv => call("sdiv"),
            Opcode::URem => call("urem"),
            Opcode::SRem => call("srem"),
            Opcode::Shl => call("shl"),
            Opcode::LShr => call("lshr"),
            Opcode::AShr => call("ashr"),
            Opcode::And => self.out.int(IntOp::And, args[0], args[1]),
            Opcode::Or => self.out.int(IntOp::Or, args[0], args[1]),
            Opcode::Xor => self.out.int(IntOp::Xor, args[0], args[1]),
            Opcode::ICmp => {
                let (test, swap) = int_test(inst)?;
                self.wide_test(test, args[usize::from(swap)], args[usize::from(!swap)])
            }
            Opcode::Trunc => {
                let low = self.out.lane(args[0], 0);
                self.out.resize(low, ty, sign)
            }
            Opcode::ZExt | Opcode::SExt => {
                let low = self.out.resize(args[0], Type::I64, sign);
                let high =
                    if is_signed { self.out.int_with(IntOp::AShr, low, 63) } else { self.out.constant(Type::I64, 0) };
                self.out.vector(WIDE, &[low, high])
            }
            Opcode::PtrToInt => {
                let halves = [self.out.cast(Cast::Bits, args[0], Type::I64), self.out.constant(Type::I64, 0)];
                self.out.vector(WIDE, &halves)
            }
            Opcode::UiToFp | Opcode::SiToFp => {
                let (float, name) = working_float(ty);
                let name = format!("{}signed_to_{name}", if is_signed { "" } else { "un" });
                let value = self.call_wide(&name, float, &args);
                self.out.cast(Cast::Float, value, ty)
            }
            Opcode::FpToUi | Opcode::FpToSi => {
                let (float, name) = working_float(self.out.ty(args[0]));
                let value = self.out.cast(Cast::Float, args[0], float);
                self.call_wide(&format!("from_{name}"), WIDE, &[value])
            }
            _ => return unsupported(format_args!("the instruction '{inst}'")),
        })
    }

    pub fn wide_intrinsic(&mut self, inst: Value<'m>, family: &str) -> Result<ir::Value> {
        match family {
            "ctpop" | "ctlz" | "cttz" => {
                self.single(inst.operand(0)).map(|value| self.call_wide(family, WIDE, &[value]))
            }
            _ => unsupported(format_args!("the compiler built-in behind 'llvm.{family}', on 128 bits,")),
        }
    }

    /// The number of the successor that a switch on a 128-bit integer takes.
    pub fn wide_case(&mut self, switch: Value<'m>, successors: usize) -> Result<ir::Value> {
        let selector = self.single(switch.operand(0))?;
        (1..successors).try_fold(self.out.constant(Type::I32, 0), |otherwise, successor| {
            let (case, number) = (self.single(switch.case(successor))?, self.out.constant(Type::I32, successor as u64));
            let matches = self.wide_test(IntTest::Eq, selector, case);
            Ok(self.out.select(matches, number, otherwise))
        })
    }

    fn wide_test(&mut self, test: IntTest, a: ir::Value, b: ir::Value) -> ir::Value {
        let (name, args, wanted) = match test {
            IntTest::Eq => ("equal", [a, b], 1),
            IntTest::Ne => ("equal", [a, b], 0),
            IntTest::ULt => ("below", [a, b], 1),
            IntTest::ULe => ("below", [b, a], 0),
            IntTest::SLt => ("less", [a, b], 1),
            IntTest::SLe => ("less", [b, a], 0),
        };
        let (found, wanted) = (self.call_wide(name, Type::I32, &args), self.out.constant(Type::I32, wanted));
        self.out.test(IntTest::Eq, found, wanted)
    }

    fn call_wide(&mut self, name: &str, result: Type, args: &[ir::Value]) -> ir::Value {
        self.out.call(&format!("__clutch_wide_{name}"), result, args)
    }
}

/// The type in which a conversion to or from `ty` is done, and its name. A float holds every whole half.
fn working_float(ty: Type) -> (Type, String) {
    let float = if ty == Type::F16 { Type::F32 } else { ty };
    (float, mangle::type_name(float, Sign::Signed))
}

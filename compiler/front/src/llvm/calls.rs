//! Reads calls: of functions, of `printf`, and of LLVM's intrinsics.

use clutch_ir::{self as ir, FloatOp, IntOp, IntTest, Memory, Op, Type};
use smallvec::smallvec;

use super::codes::ValueKind;
use super::function::Reader;
use super::handles::Value;
use super::{Result, types, unsupported};
use crate::builder::Parts;
use crate::mangle::Sign;
use crate::printf;

/// Intrinsics that only inform LLVM's optimizers. A trap is followed by `unreachable`.
const HINTS: &[&str] =
    &["assume", "dbg", "experimental", "invariant", "lifetime", "prefetch", "sideeffect", "trap", "var"];

/// Intrinsics that do what the built-in function of the same name does.
const SAME_NAME: &[&str] = &[
    "acos", "asin", "atan", "atan2", "ceil", "copysign", "cos", "cosh", "exp", "exp10", "exp2", "fabs", "floor", "fma",
    "ldexp", "log", "log10", "log2", "pow", "rint", "round", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

impl<'m> Reader<'_, 'm> {
    pub fn call(&mut self, inst: Value<'m>) -> Result<Parts> {
        let count = inst.operands().len() - 1;
        let callee = inst.operand(count);
        match callee.kind() {
            ValueKind::Function => {}
            ValueKind::Assembly => return unsupported("inline assembly"),
            _ => return unsupported("a call through a pointer or an alias"),
        }
        let name = callee.name();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            let family = intrinsic.split('.').next().unwrap_or_default();
            let is_hint = HINTS.contains(&family) && (family != "experimental" || name.contains("noalias"));
            return if is_hint { Ok(Parts::new()) } else { Ok(smallvec![self.intrinsic(inst, family, &name)?]) };
        }
        let result = types::single(inst.ty())?;
        // The variables of a program go away with it, and no kernel could see what their destructors do.
        if name == "__cxa_atexit" {
            return Ok(smallvec![self.out.constant(result, 0)]);
        }
        let args = self.operands(inst, count, Sign::Unsigned)?;
        Ok(smallvec![match (&*name, &args[..]) {
            ("printf", &[format, ref rest @ ..]) if callee.is_declaration() =>
                printf::lower(&mut self.out, format, rest),
            ("__translate_sampler_initializer", &[flags]) => self.out.resize(flags, Type::HANDLE, Sign::Unsigned),
            _ => {
                let id = self.symbols.function(self.out.unit, callee)?;
                self.out.emit(Op::Call(id), result, &args)
            }
        }])
    }

    fn intrinsic(&mut self, inst: Value<'m>, family: &str, name: &str) -> Result<ir::Value> {
        let sign =
            if matches!(family, "ctpop" | "ctlz" | "cttz" | "umin" | "umax") { Sign::Unsigned } else { Sign::Signed };
        let ty = types::single(inst.ty())?;
        let is_odd = types::odd_width(inst.ty()).is_some();
        let args = self.operands(inst, inst.operands().len() - 1, sign)?;
        let mut built_in = |name, args: &[ir::Value]| self.out.call_overload(name, sign, ty, args);
        let value = match (family, &args[..]) {
            _ if SAME_NAME.contains(&family) => built_in(family, &args),
            ("minnum", _) => built_in("fmin", &args),
            ("maxnum", _) => built_in("fmax", &args),
            ("nearbyint" | "roundeven", _) => built_in("rint", &args),
            ("powi", _) => built_in("pown", &args),
            ("ctpop", _) => built_in("popcount", &args),
            ("bitreverse", _) if !is_odd => built_in("bit_reverse", &args),
            ("ctlz", &[value, _]) if !is_odd => built_in("clz", &[value]),
            ("cttz", &[value, _]) if !is_odd => built_in("ctz", &[value]),
            ("abs", &[value, _]) => built_in("abs", &[value]),
            ("expect" | "annotation" | "ptr", &[value, ..]) => value,
            ("fmuladd", _) => self.out.float(FloatOp::MulAdd, &args),
            ("smin" | "umin" | "smax" | "umax", &[a, b]) => {
                let is_less = self.out.test(if sign == Sign::Signed { IntTest::SLt } else { IntTest::ULt }, a, b);
                if family.ends_with("min") { self.out.select(is_less, a, b) } else { self.out.select(is_less, b, a) }
            }
            ("fshl" | "fshr", &[high, low, count]) if !is_odd => self.funnel_shift(high, low, count, family == "fshl"),
            ("bswap", &[value]) if !is_odd => self.swap_bytes(value),
            ("memcpy" | "memmove" | "memset", &[to, from, bytes, volatile]) => {
                let pointers = if family == "memset" { 1 } else { 2 };
                let align = (0..pointers).map(|index| inst.argument_alignment(index)).min().unwrap_or(1);
                let memory = Memory { align, volatile: self.out.body.bits(volatile) != Some(0) };
                let op = match family {
                    "memset" => Op::Fill(memory),
                    _ => Op::Copy { memory, may_overlap: family == "memmove" },
                };
                let bytes = self.out.resize(bytes, Type::I64, Sign::Unsigned);
                self.out.emit(op, Type::VOID, &[to, from, bytes])
            }
            _ => return unsupported(format_args!("the compiler built-in behind '{name}'")),
        };
        Ok(self.truncate(value, inst.ty()))
    }

    fn funnel_shift(&mut self, high: ir::Value, low: ir::Value, count: ir::Value, left: bool) -> ir::Value {
        let last = u64::from(self.out.ty(count).bits() - 1);
        let (kept, entering, forth, back) =
            if left { (high, low, IntOp::Shl, IntOp::LShr) } else { (low, high, IntOp::LShr, IntOp::Shl) };
        let count = self.out.int_with(IntOp::And, count, last);
        let kept = self.out.int(forth, kept, count);
        // In two steps, so that a count of zero does not shift by the whole width.
        let (entering, rest) = (self.out.int_with(back, entering, 1), self.out.int_with(IntOp::Xor, count, last));
        let entering = self.out.int(back, entering, rest);
        self.out.int(IntOp::Or, kept, entering)
    }

    fn swap_bytes(&mut self, value: ir::Value) -> ir::Value {
        let ty = self.out.ty(value);
        (0..u64::from(ty.bits() / 8)).fold(self.out.constant(ty, 0), |swapped, index| {
            let shifted = self.out.int_with(IntOp::LShr, value, 8 * index);
            let (byte, swapped) =
                (self.out.int_with(IntOp::And, shifted, 0xff), self.out.int_with(IntOp::Shl, swapped, 8));
            self.out.int(IntOp::Or, swapped, byte)
        })
    }
}

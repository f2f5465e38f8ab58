//! Reads LLVM's intrinsics, which come from its passes and from clang's `__builtin_*` functions.

use clutch_ir::{self as ir, Cast, FloatOp, IntOp, IntTest, Memory, Op, Space, Type};
use smallvec::smallvec;

use super::codes::ValueKind;
use super::function::Reader;
use super::handles::Value;
use super::{Result, types, unsupported};
use crate::builder::Parts;
use crate::mangle::{self, Sign};

/// Intrinsics that only inform LLVM's optimizers. A trap is followed by `unreachable`.
const HINTS: &[&str] = &["assume", "dbg", "invariant", "lifetime", "prefetch", "sideeffect", "trap", "var"];

/// Intrinsics that do what the built-in function of the same name does.
const SAME_NAME: &[&str] = &[
    "acos", "asin", "atan", "atan2", "ceil", "copysign", "cos", "cosh", "exp", "exp10", "exp2", "fabs", "floor", "fma",
    "ldexp", "log", "log10", "log2", "pow", "rint", "round", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

fn sign_of(family: &str) -> Sign {
    if family.starts_with('u') || matches!(family, "ctpop" | "ctlz" | "cttz") { Sign::Unsigned } else { Sign::Signed }
}

impl<'m> Reader<'_, 'm> {
    /// `name` lacks the prefix `llvm.`.
    pub fn intrinsic(&mut self, inst: Value<'m>, name: &str) -> Result<Parts> {
        let words: Vec<&str> = name.split('.').collect();
        let value = match words[..] {
            ["experimental", "noalias", ..] => return Ok(Parts::new()),
            [family, ..] if HINTS.contains(&family) => return Ok(Parts::new()),
            [family, ..] if types::involves_wide(inst) => self.wide_intrinsic(inst, family)?,
            [family, "with", "overflow", ..] => return self.with_overflow(inst, family),
            ["frexp", ..] => return self.split_exponent(inst),
            ["is", "fpclass", ..] => self.is_in_class(inst)?,
            ["is", "constant", ..] => {
                let is_constant = matches!(inst.operand(0).kind(), ValueKind::Int | ValueKind::Float);
                self.out.constant(Type::BOOL, is_constant.into())
            }
            // The size is unknown, and the second argument asks for a lower bound rather than an upper one.
            ["objectsize", ..] => {
                self.out.constant(types::single(inst.ty())?, inst.operand(1).integer().wrapping_sub(1))
            }
            ["vector", "reduce", family, ..] => self.reduce(inst, family)?,
            _ => self.lane_by_lane(inst, words[0], name)?,
        };
        Ok(smallvec![self.truncate(value, inst.ty())])
    }

    fn lane_by_lane(&mut self, inst: Value<'m>, family: &str, name: &str) -> Result<ir::Value> {
        let sign = sign_of(family);
        let ty = types::single(inst.ty())?;
        let is_odd = types::odd_width(inst.ty()).is_some();
        let args = self.operands(inst, inst.operands().len() - 1, sign)?;
        let mut built_in = |name, args: &[ir::Value]| self.out.call_overload(name, sign, ty, args);
        Ok(match (family, &args[..]) {
            _ if SAME_NAME.contains(&family) => built_in(family, &args),
            ("minnum", _) => built_in("fmin", &args),
            ("maxnum", _) => built_in("fmax", &args),
            ("nearbyint" | "roundeven", _) => built_in("rint", &args),
            ("powi", _) => built_in("pown", &args),
            ("ctpop", _) => built_in("popcount", &args),
            ("bitreverse", _) if !is_odd => built_in("bit_reverse", &args),
            ("ctlz", &[value, _]) if !is_odd => built_in("clz", &[value]),
            ("cttz", &[value, _]) if !is_odd => built_in("ctz", &[value]),
            ("sadd" | "uadd", _) if !is_odd => built_in("add_sat", &args),
            ("ssub" | "usub", _) if !is_odd => built_in("sub_sat", &args),
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                let function = if family.ends_with("round") { "round" } else { "rint" };
                let whole = self.out.call_overload(function, sign, self.out.ty(value), &args);
                self.out.cast(Cast::FloatToS, whole, ty)
            }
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
            _ => return unsupported(format_args!("the compiler built-in behind 'llvm.{name}'")),
        })
    }

    fn reduce(&mut self, inst: Value<'m>, family: &str) -> Result<ir::Value> {
        let (sign, ty) = (sign_of(family), types::single(inst.ty())?);
        let op = match family {
            "add" => Ok(IntOp::Add),
            "mul" => Ok(IntOp::Mul),
            "and" => Ok(IntOp::And),
            "or" => Ok(IntOp::Or),
            "xor" => Ok(IntOp::Xor),
            "smin" | "umin" | "smax" | "umax" => Err(&family[1..]),
            "fmin" | "fmax" => Err(family),
            _ => return unsupported(format_args!("the compiler built-in behind 'llvm.vector.reduce.{family}'")),
        };
        let vector = self.operands(inst, 1, sign)?[0];
        let lanes = self.out.lanes(vector);
        Ok(lanes[1..].iter().fold(lanes[0], |so_far, &lane| match op {
            Ok(op) => self.out.int(op, so_far, lane),
            Err(function) => self.out.call_overload(function, sign, ty, &[so_far, lane]),
        }))
    }

    /// The wrapped result of a sum, difference or product, and whether that differs from the true one.
    fn with_overflow(&mut self, inst: Value<'m>, family: &str) -> Result<Parts> {
        let (sign, exact) = (sign_of(family), inst.operand(0).ty());
        let args = self.operands(inst, 2, sign)?;
        let (a, b, ty) = (args[0], args[1], self.out.ty(args[0]));
        let (op, saturating) = match &family[1..] {
            "add" => (IntOp::Add, Some("add_sat")),
            "sub" => (IntOp::Sub, Some("sub_sat")),
            _ => (IntOp::Mul, None),
        };
        let wide = self.out.int(op, a, b);
        // What the library finds equals what is expected if, and only if, nothing was lost.
        let found = self.out.call_overload(saturating.unwrap_or("mul_hi"), sign, ty, &args);
        let expected = match (op, sign) {
            (IntOp::Mul, Sign::Signed) => self.out.int_with(IntOp::AShr, wide, (ty.bits() - 1).into()),
            (IntOp::Mul, Sign::Unsigned) => self.out.constant(ty, 0),
            _ => wide,
        };
        let result = self.truncate(wide, exact);
        let restored = self.extend(result, exact, sign);
        let [wraps, is_cut] = [(found, expected), (restored, wide)].map(|(a, b)| self.out.test(IntTest::Ne, a, b));
        Ok(smallvec![result, self.out.int(IntOp::Or, wraps, is_cut)])
    }

    fn split_exponent(&mut self, inst: Value<'m>) -> Result<Parts> {
        let value = self.single(inst.operand(0))?;
        let ty = self.out.ty(value);
        let int = Type::I32.with_lanes(ty.lanes);
        let memory = Memory::aligned(4);
        let place = self.out.slot(int.bytes().into(), memory.align);
        let parameters = [mangle::value(ty, Sign::Signed), mangle::pointer(Space::Private, int, Sign::Signed)];
        let fraction = self.out.call(&mangle::function("frexp", parameters), ty, &[value, place]);
        Ok(smallvec![fraction, self.out.load(int, place, 0, memory)])
    }

    /// Tests a float against a set of classes, each of which is a range of its bits.
    fn is_in_class(&mut self, inst: Value<'m>) -> Result<ir::Value> {
        let (value, classes) = (self.single(inst.operand(0))?, inst.operand(1).integer());
        let ty = self.out.ty(value);
        let (int, normal) = match ty.lane() {
            Type::F16 => (Type::I16, 1 << 10),
            Type::F32 => (Type::I32, 1 << 23),
            _ => (Type::I64, 1 << 52),
        };
        let (int, sign) = (int.with_lanes(ty.lanes), 1u64 << (ty.bits() - 1));
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        // The first and the last magnitude of each class, and its numbers when positive and when negative.
        let ranges = [
            (0, 0, [6, 5]),
            (1, normal - 1, [7, 4]),
            (normal, infinity - 1, [8, 3]),
            (infinity, infinity, [9, 2]),
            (infinity + 1, quiet - 1, [0, 0]),
            (quiet, sign - 1, [1, 1]),
        ];
        let bits = self.out.cast(Cast::Bits, value, int);
        let mut holds = self.out.constant(Type::BOOL.with_lanes(ty.lanes), 0);
        for (first, last, numbers) in ranges {
            for (_, sign) in numbers.into_iter().zip([0, sign]).filter(|(number, _)| classes >> number & 1 != 0) {
                let (distance, most) =
                    (self.out.int_with(IntOp::Sub, bits, sign | first), self.out.constant(int, last - first));
                let is_inside = self.out.test(IntTest::ULe, distance, most);
                holds = self.out.int(IntOp::Or, holds, is_inside);
            }
        }
        Ok(holds)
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

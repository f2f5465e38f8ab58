//! Writes the instructions that only compute.

use clutch_ir::{Cast, FloatOp, FloatTest, IntOp, IntTest, Type, Value};
use rspirv::spirv::{Capability, Decoration, GlslStd450Op, Op as Spv};

use super::Emitter;
use super::writer::Id;
use crate::Error;
use crate::code::{Op, Primitive};

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, op: Op, ty: Type, args: &[Value]) -> Id {
        if op == Op::Extract {
            let (vector, lane) = (self.operand(args[0]), self.code.bits(args[1]).unwrap_or_default());
            return self.out.value(Spv::CompositeExtract, ty, &[vector, lane as u32]);
        }
        let ids = self.operands(args);
        let opcode = match op {
            // Vulkan leaves OpSRem undefined for negative operands.
            Op::Int(IntOp::SRem) => {
                let quotient = self.out.value(Spv::SDiv, ty, &ids);
                let product = self.out.value(Spv::IMul, ty, &[quotient, ids[1]]);
                return self.out.value(Spv::ISub, ty, &[ids[0], product]);
            }
            Op::Int(op) => int_opcode(op, ty),
            Op::Float { op, relaxed } => return self.float(op, relaxed, ty, &ids),
            Op::IntTest(test) => int_test_opcode(test),
            Op::FloatTest(test) => return self.float_test(test, &ids),
            Op::Cast(Cast::Bits) if self.out.ty(ty) == self.out.ty(self.code.ty(args[0])) => return ids[0],
            Op::Cast(cast @ (Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::Bits)) => cast_opcode(cast),
            // Mesa drops a conversion that another undoes, as in `(double)(float)x`, unless they are exact.
            Op::Cast(cast) => return self.exact(cast_opcode(cast), ty, &ids),
            Op::Select => Spv::Select,
            Op::Build => Spv::CompositeConstruct,
            _ => unreachable!("{op} does not survive lowering"),
        };
        self.out.value(opcode, ty, &ids)
    }

    fn float(&mut self, op: FloatOp, relaxed: bool, ty: Type, ids: &[Id]) -> Id {
        let opcode = match op {
            FloatOp::MulAdd if relaxed => return self.extended(GlslStd450Op::Fma as u32, ty, ids),
            // An exact `Fma` may still round once or twice. Any other may be regrouped: `a * b + a * c` as `a * (b +
            // c)`.
            FloatOp::MulAdd => {
                return self.exact(Spv::ExtInst, ty, &[&[self.glsl, GlslStd450Op::Fma as u32], ids].concat());
            }
            FloatOp::Neg => Spv::FNegate,
            FloatOp::Add => Spv::FAdd,
            FloatOp::Sub => Spv::FSub,
            FloatOp::Mul => Spv::FMul,
            FloatOp::Div => Spv::FDiv,
        };
        if relaxed { self.out.value(opcode, ty, ids) } else { self.exact(opcode, ty, ids) }
    }

    /// An instruction that the driver may not merge with others, nor replace by one that only nearly agrees.
    fn exact(&mut self, opcode: Spv, ty: Type, operands: &[Id]) -> Id {
        let id = self.out.value(opcode, ty, operands);
        self.out.decorate(id, Decoration::NoContraction, &[]);
        id
    }

    fn extended(&mut self, instruction: u32, ty: Type, ids: &[Id]) -> Id {
        self.out.value(Spv::ExtInst, ty, &[&[self.glsl, instruction], ids].concat())
    }

    fn float_test(&mut self, test: FloatTest, ids: &[Id]) -> Id {
        let [ordered, unordered] = match (test.less, test.equal, test.greater) {
            (false, true, false) => [Spv::FOrdEqual, Spv::FUnordEqual],
            (true, false, true) => [Spv::FOrdNotEqual, Spv::FUnordNotEqual],
            (true, false, false) => [Spv::FOrdLessThan, Spv::FUnordLessThan],
            (true, true, false) => [Spv::FOrdLessThanEqual, Spv::FUnordLessThanEqual],
            (false, false, true) => [Spv::FOrdGreaterThan, Spv::FUnordGreaterThan],
            (false, true, true) => [Spv::FOrdGreaterThanEqual, Spv::FUnordGreaterThanEqual],
            (for_numbers, ..) => {
                let [a, b] = [ids[0], ids[1]].map(|id| self.out.value(Spv::IsNan, Type::BOOL, &[id]));
                let either = self.out.value(Spv::LogicalOr, Type::BOOL, &[a, b]);
                let [yes, no] = [test.unordered, for_numbers].map(|holds| self.out.constant(Type::BOOL, holds.into()));
                return self.out.value(Spv::Select, Type::BOOL, &[either, yes, no]);
            }
        };
        self.out.value(if test.unordered { unordered } else { ordered }, Type::BOOL, ids)
    }

    /// A `Glsl` or `Spirv` primitive.
    pub(super) fn by_number(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Result<Id, Error> {
        let ids = self.operands(&args[1..]);
        if primitive == Primitive::Glsl {
            let instruction = self.literal(args[0])?;
            let is_fma = instruction == GlslStd450Op::Fma as u32;
            return Ok(if is_fma && self.target.fma_khr[usize::from(ty.lane() == Type::F64)] {
                self.out.require(Capability::FMAKHR);
                self.exact(Spv::FmaKHR, ty, &ids)
            } else if is_fma {
                self.float(FloatOp::MulAdd, false, ty, &ids)
            } else {
                self.extended(instruction, ty, &ids)
            });
        }
        Ok(match self.opcode(args[0], Spv::ConvertFToU..=Spv::BitCount)? {
            opcode @ (Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended) => {
                let half = self.out.ty(ty);
                let pair = self.out.declare(Spv::TypeStruct, None, &[half, half]);
                let both = self.out.value_of(opcode, pair, &ids);
                self.out.value(Spv::CompositeExtract, ty, &[both, 1])
            }
            opcode => self.out.value(opcode, ty, &ids),
        })
    }
}

fn int_opcode(op: IntOp, ty: Type) -> Spv {
    match op {
        IntOp::And if ty == Type::BOOL => Spv::LogicalAnd,
        IntOp::Or if ty == Type::BOOL => Spv::LogicalOr,
        IntOp::Xor if ty == Type::BOOL => Spv::LogicalNotEqual,
        IntOp::Add => Spv::IAdd,
        IntOp::Sub => Spv::ISub,
        IntOp::Mul => Spv::IMul,
        IntOp::UDiv => Spv::UDiv,
        IntOp::SDiv => Spv::SDiv,
        IntOp::URem => Spv::UMod,
        IntOp::SRem => Spv::SRem,
        IntOp::And => Spv::BitwiseAnd,
        IntOp::Or => Spv::BitwiseOr,
        IntOp::Xor => Spv::BitwiseXor,
        IntOp::Shl => Spv::ShiftLeftLogical,
        IntOp::LShr => Spv::ShiftRightLogical,
        IntOp::AShr => Spv::ShiftRightArithmetic,
    }
}

fn int_test_opcode(test: IntTest) -> Spv {
    match test {
        IntTest::Eq => Spv::IEqual,
        IntTest::Ne => Spv::INotEqual,
        IntTest::ULt => Spv::ULessThan,
        IntTest::ULe => Spv::ULessThanEqual,
        IntTest::SLt => Spv::SLessThan,
        IntTest::SLe => Spv::SLessThanEqual,
    }
}

fn cast_opcode(cast: Cast) -> Spv {
    match cast {
        Cast::Trunc | Cast::ZExt => Spv::UConvert,
        Cast::SExt => Spv::SConvert,
        Cast::Float => Spv::FConvert,
        Cast::FloatToU => Spv::ConvertFToU,
        Cast::FloatToS => Spv::ConvertFToS,
        Cast::UToFloat => Spv::ConvertUToF,
        Cast::SToFloat => Spv::ConvertSToF,
        Cast::Bits => Spv::Bitcast,
    }
}

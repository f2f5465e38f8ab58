//! Reads the instructions that compute a value or touch memory, and the constant expressions that mirror them.

use std::ops::Range;

use clutch_ir::{self as ir, Cast, FloatOp, FloatTest, IntOp, IntTest, Memory, Op, Type};
use smallvec::smallvec;

use super::codes::{Opcode, Ordering, ValueKind};
use super::function::Reader;
use super::handles::{self, Value};
use super::symbols::Step;
use super::{Result, types, unsupported};
use crate::builder::Parts;
use crate::mangle::Sign;

impl<'m> Reader<'_, 'm> {
    pub fn instruction(&mut self, inst: Value<'m>) -> Result<Parts> {
        match inst.opcode() {
            Opcode::Call => self.call(inst),
            Opcode::Freeze => self.parts(inst.operand(0)),
            Opcode::Load => {
                let pointer = self.single(inst.operand(0))?;
                self.ordered(inst, |this| this.load(inst.ty(), pointer, memory(inst)))
            }
            Opcode::Store => {
                let pointer = self.single(inst.operand(1))?;
                self.ordered(inst, |this| this.store(inst.operand(0), pointer, memory(inst))).map(|()| Parts::new())
            }
            Opcode::AtomicUpdate => self.atomic_update(inst),
            Opcode::CompareExchange => self.compare_exchange(inst),
            Opcode::Fence => {
                // LLVM 17 cannot tell a fence's ordering.
                self.fence(Ordering::Sequential);
                Ok(Parts::new())
            }
            Opcode::BitCast => self.bit_cast(inst.operand(0), inst.ty()),
            Opcode::Select => self.select(inst),
            Opcode::ExtractElement | Opcode::InsertElement => self.element(inst),
            Opcode::ShuffleVector => self.shuffle(inst),
            Opcode::ExtractValue => Ok(Parts::from_slice(&self.parts(inst.operand(0))?[self.field(inst)?])),
            Opcode::InsertValue => {
                let mut parts = self.parts(inst.operand(0))?;
                parts[self.field(inst)?].copy_from_slice(&self.parts(inst.operand(1))?);
                Ok(parts)
            }
            Opcode::Other => unsupported(format_args!("the instruction '{inst}'")),
            _ => {
                let value = self.operation(inst)?;
                Ok(smallvec![self.truncate(value, inst.ty())])
            }
        }
    }

    /// An instruction whose operands and result have one part each.
    fn operation(&mut self, inst: Value<'m>) -> Result<ir::Value> {
        use Sign::{Signed, Unsigned};
        let ty = types::single(inst.ty())?;
        match inst.opcode() {
            _ if types::involves_wide(inst) => self.wide_operation(inst),
            Opcode::Add => self.int(inst, IntOp::Add, Unsigned),
            Opcode::Sub => self.int(inst, IntOp::Sub, Unsigned),
            Opcode::Mul => self.int(inst, IntOp::Mul, Unsigned),
            Opcode::UDiv => self.int(inst, IntOp::UDiv, Unsigned),
            Opcode::SDiv => self.int(inst, IntOp::SDiv, Signed),
            Opcode::URem => self.int(inst, IntOp::URem, Unsigned),
            Opcode::SRem => self.int(inst, IntOp::SRem, Signed),
            Opcode::Shl => self.int(inst, IntOp::Shl, Unsigned),
            Opcode::LShr => self.int(inst, IntOp::LShr, Unsigned),
            Opcode::AShr => self.int(inst, IntOp::AShr, Signed),
            Opcode::And => self.int(inst, IntOp::And, Unsigned),
            Opcode::Or => self.int(inst, IntOp::Or, Unsigned),
            Opcode::Xor => self.int(inst, IntOp::Xor, Unsigned),
            Opcode::FNeg => self.float(inst, FloatOp::Neg),
            Opcode::FAdd => self.float(inst, FloatOp::Add),
            Opcode::FSub => self.float(inst, FloatOp::Sub),
            Opcode::FMul => self.float(inst, FloatOp::Mul),
            Opcode::FDiv => self.float(inst, FloatOp::Div),
            Opcode::FRem => {
                self.operands(inst, 2, Signed).map(|args| self.out.call_overload("fmod", Signed, ty, &args))
            }
            Opcode::ICmp => self.compare(inst),
            Opcode::FCmp => {
                let [equal, greater, less, unordered] = [1, 2, 4, 8].map(|bit| inst.predicate() & bit != 0);
                let args = self.operands(inst, 2, Signed)?;
                Ok(self.out.emit(Op::FloatTest(FloatTest { less, equal, greater, unordered }), ty, &args))
            }
            Opcode::Trunc | Opcode::ZExt => self.resize(inst.operand(0), ty, Unsigned),
            Opcode::SExt => self.resize(inst.operand(0), ty, Signed),
            Opcode::FpToUi => self.cast(inst, Cast::FloatToU, Unsigned),
            Opcode::FpToSi => self.cast(inst, Cast::FloatToS, Signed),
            Opcode::UiToFp => self.cast(inst, Cast::UToFloat, Unsigned),
            Opcode::SiToFp => self.cast(inst, Cast::SToFloat, Signed),
            Opcode::FpTrunc | Opcode::FpExt => self.cast(inst, Cast::Float, Signed),
            Opcode::AddrSpaceCast => self.cast(inst, Cast::Bits, Unsigned),
            Opcode::PtrToInt => {
                let pointer = self.single(inst.operand(0))?;
                let address = self.out.cast(Cast::Bits, pointer, Type::I64.with_lanes(ty.lanes));
                Ok(self.out.resize(address, ty, Unsigned))
            }
            Opcode::IntToPtr => {
                let address = self.resize(inst.operand(0), Type::I64.with_lanes(ty.lanes), Unsigned)?;
                Ok(self.out.cast(Cast::Bits, address, ty))
            }
            Opcode::GetElementPtr if !ty.is_vector() => self.address(inst),
            Opcode::Alloca if inst.operand(0).kind() == ValueKind::Int => {
                let bytes = self.module.size_of(inst.subject_type()).saturating_mul(inst.operand(0).integer());
                Ok(self.out.slot(bytes, inst.alignment()))
            }
            Opcode::Alloca => unsupported("private memory of variable size"),
            _ => unsupported(format_args!("the instruction '{inst}'")),
        }
    }

    /// The first `count` operands, with integers of odd width extended as `sign` says.
    pub fn operands(&mut self, inst: Value<'m>, count: usize, sign: Sign) -> Result<Vec<ir::Value>> {
        inst.operands().take(count).map(|operand| self.extended(operand, sign)).collect()
    }

    fn extended(&mut self, operand: Value<'m>, sign: Sign) -> Result<ir::Value> {
        self.single(operand).map(|value| self.extend(value, operand.ty(), sign))
    }

    /// Fills the bits that an integer of odd width does not have, which are clear, as `sign` says.
    pub fn extend(&mut self, value: ir::Value, ty: handles::Type<'m>, sign: Sign) -> ir::Value {
        let Some(bits) = types::odd_width(ty).filter(|_| sign == Sign::Signed) else { return value };
        let unused = u64::from(self.out.ty(value).bits() - bits);
        let raised = self.out.int_with(IntOp::Shl, value, unused);
        self.out.int_with(IntOp::AShr, raised, unused)
    }

    /// Clears the bits that an integer of odd width does not have.
    pub fn truncate(&mut self, value: ir::Value, ty: handles::Type<'m>) -> ir::Value {
        types::odd_width(ty).map_or(value, |bits| self.out.int_with(IntOp::And, value, (1 << bits) - 1))
    }

    fn int(&mut self, inst: Value<'m>, op: IntOp, sign: Sign) -> Result<ir::Value> {
        self.operands(inst, 2, sign).map(|args| self.out.int(op, args[0], args[1]))
    }

    pub fn float(&mut self, inst: Value<'m>, op: FloatOp) -> Result<ir::Value> {
        self.operands(inst, op.arity(), Sign::Signed).map(|args| self.out.float(op, &args))
    }

    fn resize(&mut self, operand: Value<'m>, to: Type, sign: Sign) -> Result<ir::Value> {
        self.extended(operand, sign).map(|value| self.out.resize(value, to, sign))
    }

    fn cast(&mut self, inst: Value<'m>, cast: Cast, sign: Sign) -> Result<ir::Value> {
        let value = self.extended(inst.operand(0), sign)?;
        Ok(self.out.cast(cast, value, types::single(inst.ty())?))
    }

    fn compare(&mut self, inst: Value<'m>) -> Result<ir::Value> {
        use IntTest::{SLe, SLt};
        let (test, swap) = int_test(inst)?;
        let args = self.operands(inst, 2, if matches!(test, SLt | SLe) { Sign::Signed } else { Sign::Unsigned })?;
        Ok(self.out.test(test, args[usize::from(swap)], args[usize::from(!swap)]))
    }

    fn address(&mut self, inst: Value<'m>) -> Result<ir::Value> {
        let (mut pointer, mut offset) = (self.single(inst.operand(0))?, 0u64);
        for step in self.symbols.steps(inst) {
            match step {
                Step::Bytes(bytes) => offset = offset.wrapping_add(bytes),
                Step::Scaled { index, stride } => {
                    let index = self.extended(index, Sign::Signed)?;
                    pointer = self.out.advance(pointer, index, stride);
                }
            }
        }
        Ok(self.out.offset(pointer, offset))
    }

    fn load(&mut self, ty: handles::Type<'m>, pointer: ir::Value, memory: Memory) -> Result<Parts> {
        let leaves = types::leaves(self.module, ty)?;
        let load = |(offset, leaf)| {
            let ty = types::single(leaf)?;
            let Some(bits) = types::odd_width(leaf) else { return Ok(self.out.load(ty, pointer, offset, memory)) };
            let mut value = self.out.constant(ty, 0);
            for index in 0..u64::from(bits.div_ceil(8)) {
                let byte = self.out.load(Type::I8, pointer, offset + index, memory);
                let byte = self.out.resize(byte, ty, Sign::Unsigned);
                let placed = self.out.int_with(IntOp::Shl, byte, 8 * index);
                value = self.out.int(IntOp::Or, value, placed);
            }
            Ok(self.truncate(value, leaf))
        };
        leaves.into_iter().map(load).collect()
    }

    fn store(&mut self, value: Value<'m>, pointer: ir::Value, memory: Memory) -> Result<()> {
        for ((offset, leaf), part) in types::leaves(self.module, value.ty())?.into_iter().zip(self.parts(value)?) {
            let Some(bits) = types::odd_width(leaf) else {
                self.out.store(part, pointer, offset, memory);
                continue;
            };
            for index in 0..u64::from(bits.div_ceil(8)) {
                let shifted = self.out.int_with(IntOp::LShr, part, 8 * index);
                let byte = self.out.resize(shifted, Type::I8, Sign::Unsigned);
                self.out.store(byte, pointer, offset + index, memory);
            }
        }
        Ok(())
    }

    fn bit_cast(&mut self, value: Value<'m>, to: handles::Type<'m>) -> Result<Parts> {
        let is_plain = |ty| !types::is_split(ty) && types::odd_width(ty).is_none();
        if is_plain(value.ty()) && is_plain(to) {
            let value = self.single(value)?;
            return Ok(smallvec![self.out.cast(Cast::Bits, value, types::single(to)?)]);
        }
        let (memory, bytes) = (Memory::aligned(self.module.align_of(to)), self.module.size_of(to));
        let slot = self.out.slot(bytes, memory.align);
        self.store(value, slot, memory)?;
        self.load(to, slot, memory)
    }

    fn select(&mut self, inst: Value<'m>) -> Result<Parts> {
        let conditions = self.parts(inst.operand(0))?;
        let pairs = self.parts(inst.operand(1))?.into_iter().zip(self.parts(inst.operand(2))?);
        Ok(conditions.iter().cycle().zip(pairs).map(|(&condition, (a, b))| self.out.select(condition, a, b)).collect())
    }

    fn element(&mut self, inst: Value<'m>) -> Result<Parts> {
        let mut parts = self.parts(inst.operand(0))?;
        let (is_insert, last) = (inst.opcode() == Opcode::InsertElement, inst.operands().len() - 1);
        let (lane, index) = (self.single(inst.operand(1))?, self.single(inst.operand(last))?);
        match parts[..] {
            [vector] if self.out.ty(vector).is_vector() && is_insert => {
                Ok(smallvec![self.out.emit(Op::Insert, self.out.ty(vector), &[vector, lane, index])])
            }
            [vector] if self.out.ty(vector).is_vector() => {
                Ok(smallvec![self.out.emit(Op::Extract, self.out.ty(vector).lane(), &[vector, index])])
            }
            _ => match self.out.body.bits(index).and_then(|index| parts.get_mut(index as usize)) {
                Some(part) if is_insert => {
                    *part = lane;
                    Ok(parts)
                }
                Some(part) => Ok(smallvec![*part]),
                None => unsupported(format_args!("a variable index into {}", inst.operand(0).ty())),
            },
        }
    }

    fn shuffle(&mut self, inst: Value<'m>) -> Result<Parts> {
        let sources = [self.parts(inst.operand(0))?, self.parts(inst.operand(1))?];
        let (length, ty) = (types::length(inst.operand(0).ty()) as u32, self.out.ty(sources[0][0]).lane());
        let pick = |pick: Option<u32>| match pick.map(|pick| (&sources[(pick / length) as usize][..], pick % length)) {
            Some((&[vector], index)) => self.out.lane(vector, index),
            Some((lanes, index)) => lanes[index as usize],
            None => self.out.detached(Op::Undef, ty),
        };
        let lanes = inst.mask().map(pick).collect();
        self.join(inst.ty(), lanes)
    }

    /// Which parts of its aggregate an `extractvalue` or `insertvalue` names.
    fn field(&self, inst: Value<'m>) -> Result<Range<usize>> {
        let (mut ty, mut start) = (inst.operand(0).ty(), 0);
        for &index in inst.indices() {
            for before in 0..index {
                start += types::leaves(self.module, self.module.element(ty, before.into()).1)?.len();
            }
            ty = self.module.element(ty, index.into()).1;
        }
        Ok(start..start + types::leaves(self.module, ty)?.len())
    }
}

fn memory(access: Value<'_>) -> Memory {
    Memory { align: access.alignment(), volatile: access.is_volatile() || access.ordering() != Ordering::NotAtomic }
}

/// The test of an `icmp`, and whether its operands are swapped.
pub fn int_test(inst: Value<'_>) -> Result<(IntTest, bool)> {
    // The order of `LLVMIntPredicate`, which starts at 32.
    use IntTest::{Eq, Ne, SLe, SLt, ULe, ULt};
    [Eq, Ne, ULt, ULe, ULt, ULe, SLt, SLe, SLt, SLe]
        .into_iter()
        .zip([false, false, true, true, false, false, true, true, false, false])
        .nth(inst.predicate().wrapping_sub(32) as usize)
        .ok_or_else(|| format!("the comparison '{inst}' is unknown"))
}

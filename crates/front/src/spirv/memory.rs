//! Variables, addresses, loads and stores.

use clutch_ir::{self as ir, Cast, IntOp, Memory, Space, Type, Value};
use smallvec::smallvec;
use spirv::{BuiltIn, MemoryAccess, Op};

use super::Result;
use super::declarations::Constant;
use super::function::{Expr, Operand, Reader};
use super::types::{Kind, Ty};
use super::words::{Id, Inst, take, take_rest};
use crate::builder::Parts;
use crate::mangle::Sign;

/// The function that gives a built-in variable's value, and its result. One that gives a `size_t` for a vector takes
/// the dimension.
fn work_item_function(built_in: BuiltIn) -> Option<(&'static str, Type)> {
    const MASK: Type = Type::I32.with_lanes(4);
    Some(match built_in {
        BuiltIn::GlobalInvocationId => ("get_global_id", Type::I64),
        BuiltIn::LocalInvocationId => ("get_local_id", Type::I64),
        BuiltIn::WorkgroupId => ("get_group_id", Type::I64),
        BuiltIn::GlobalOffset => ("get_global_offset", Type::I64),
        BuiltIn::GlobalSize => ("get_global_size", Type::I64),
        BuiltIn::WorkgroupSize => ("get_local_size", Type::I64),
        BuiltIn::EnqueuedWorkgroupSize => ("get_enqueued_local_size", Type::I64),
        BuiltIn::NumWorkgroups => ("get_num_groups", Type::I64),
        BuiltIn::GlobalLinearId => ("get_global_linear_id", Type::I64),
        BuiltIn::LocalInvocationIndex => ("get_local_linear_id", Type::I64),
        BuiltIn::WorkDim => ("get_work_dim", Type::I32),
        BuiltIn::SubgroupSize => ("get_sub_group_size", Type::I32),
        BuiltIn::SubgroupMaxSize => ("get_max_sub_group_size", Type::I32),
        BuiltIn::NumSubgroups => ("get_num_sub_groups", Type::I32),
        BuiltIn::NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", Type::I32),
        BuiltIn::SubgroupId => ("get_sub_group_id", Type::I32),
        BuiltIn::SubgroupLocalInvocationId => ("get_sub_group_local_id", Type::I32),
        BuiltIn::SubgroupEqMask => ("get_sub_group_eq_mask", MASK),
        BuiltIn::SubgroupGeMask => ("get_sub_group_ge_mask", MASK),
        BuiltIn::SubgroupGtMask => ("get_sub_group_gt_mask", MASK),
        BuiltIn::SubgroupLeMask => ("get_sub_group_le_mask", MASK),
        BuiltIn::SubgroupLtMask => ("get_sub_group_lt_mask", MASK),
        _ => return None,
    })
}

impl Reader<'_> {
    pub fn built_in(&mut self, built_in: BuiltIn, ty: Type) -> Result<Value> {
        let (name, result) =
            work_item_function(built_in).ok_or_else(|| format!("OpenCL has no built-in {built_in:?}"))?;
        let mut call = |dimension: Option<u8>, ty| {
            let dimension = dimension.map(|dimension| self.out.constant(Type::I32, dimension.into()));
            let value = self.out.call_overload(name, Sign::Unsigned, result, dimension.as_slice());
            self.out.resize(value, ty, Sign::Unsigned)
        };
        if result.lanes == ty.lanes {
            return Ok(call(None, ty));
        }
        let lanes: Vec<Value> = (0..ty.lanes).map(|dimension| call(Some(dimension), ty.lane())).collect();
        Ok(self.out.vector(ty, &lanes))
    }

    pub fn load(&mut self, ty: &Ty, pointer: Value, memory: Memory) -> Result<Parts> {
        Ok(ty.leaves()?.into_iter().map(|(offset, ty)| self.out.load(ty, pointer, offset, memory)).collect())
    }

    pub fn store(&mut self, value: &Operand, pointer: Value, memory: Memory) -> Result<()> {
        for ((offset, _), &part) in value.ty.leaves()?.into_iter().zip(&value.parts) {
            self.out.store(part, pointer, offset, memory);
        }
        Ok(())
    }

    /// The address of a private copy of a value.
    pub fn spill(&mut self, value: &Operand) -> Result<Value> {
        let slot = self.out.slot(value.ty.bytes, value.ty.align);
        self.store(value, slot, Memory::aligned(value.ty.align)).map(|()| slot)
    }

    /// Reads one set of memory operands for an access to a `ty`, and returns the words that follow it.
    fn access<'w>(&self, ty: &Ty, operands: &'w [u32]) -> Result<(Memory, &'w [u32])> {
        // A pointer does not tell whether it leads into a packed struct.
        let natural = if self.declared.has_packed_structs { 1 } else { ty.align };
        let Some((&mask, rest)) = operands.split_first() else { return Ok((Memory::aligned(natural), operands)) };
        let mask = MemoryAccess::from_bits_retain(mask);
        let ([align], rest) = if mask.contains(MemoryAccess::ALIGNED) { take_rest(rest)? } else { ([natural], rest) };
        if !align.is_power_of_two() {
            return Err("its alignment is not a power of two".into());
        }
        let alias_lists = mask & (MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK);
        let rest = rest.get(alias_lists.bits().count_ones() as usize..).ok_or("an operand is missing")?;
        Ok((Memory { align, volatile: mask.contains(MemoryAccess::VOLATILE) }, rest))
    }

    pub fn read_memory(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        let ([pointer], operands) = take_rest(expr.args)?;
        if let Some((_, Constant::BuiltIn(built_in))) = self.declared.constants.get(&pointer) {
            return Ok(smallvec![self.built_in(*built_in, expr.ty.single()?)?]);
        }
        let (pointer, (memory, _)) = (self.single(pointer)?, self.access(&expr.ty, operands)?);
        self.load(&expr.ty, pointer, memory)
    }

    pub fn write_memory(&mut self, inst: Inst<'_>) -> Result<()> {
        let ([to, from], mut operands) = take_rest(inst.words)?;
        if inst.op == Op::Store {
            let (pointer, value) = (self.single(to)?, self.operand(from)?);
            return self.store(&value, pointer, self.access(&value.ty, operands)?.0);
        }
        let types = [self.pointee(to)?, self.pointee(from)?];
        let bytes = if inst.op == Op::CopyMemorySized {
            let ([size], rest) = take_rest(operands)?;
            operands = rest;
            self.single(size).map(|size| self.out.resize(size, Type::I64, Sign::Unsigned))?
        } else {
            self.out.constant(Type::I64, types[0].bytes)
        };
        // One set of operands is for both pointers.
        let (target, rest) = self.access(&types[0], operands)?;
        let (source, _) = self.access(&types[1], if rest.is_empty() { operands } else { rest })?;
        let memory = Memory { align: target.align.min(source.align), volatile: target.volatile || source.volatile };
        let args = [self.single(to)?, self.single(from)?, bytes];
        self.out.emit(ir::Op::Copy { memory, may_overlap: false }, Type::VOID, &args);
        Ok(())
    }

    pub fn pointee(&mut self, pointer: Id) -> Result<std::rc::Rc<Ty>> {
        self.declared.types.pointee(&self.operand(pointer)?.ty)
    }

    pub fn address(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        let ty = expr.ty.single()?;
        Ok(Some(match expr.op {
            Op::Variable => self.variable(expr)?,
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(expr.args, false)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.access_chain(expr.args, true)?,
            Op::ConvertPtrToU => {
                let address = self.first(expr.args).map(|[pointer]| self.out.cast(Cast::Bits, pointer, Type::I64))?;
                self.out.resize(address, ty, Sign::Unsigned)
            }
            Op::ConvertUToPtr => {
                let address =
                    self.first(expr.args).map(|[number]| self.out.resize(number, Type::I64, Sign::Unsigned))?;
                self.out.cast(Cast::Bits, address, ty)
            }
            Op::PtrDiff => {
                let [a, b] = self.first(expr.args)?.map(|pointer| self.out.cast(Cast::Bits, pointer, Type::I64));
                let (bytes, stride) = (self.out.int(IntOp::Sub, a, b), self.pointee(expr.args[0])?.bytes);
                let elements = self.out.int_with(IntOp::SDiv, bytes, stride);
                self.out.resize(elements, ty, Sign::Signed)
            }
            Op::SizeOf => self.pointee(take::<1>(expr.args)?[0]).map(|pointee| self.out.constant(ty, pointee.bytes))?,
            Op::GenericCastToPtrExplicit => {
                let name = match ty.space() {
                    Some(Space::Global) => "__to_global",
                    Some(Space::Local) => "__to_local",
                    _ => "__to_private",
                };
                self.first::<1>(expr.args).map(|args| self.out.call(name, ty, &args))?
            }
            Op::GenericPtrMemSemantics => {
                // The fence flags for local and global memory, moved to where memory semantics have them.
                let flags = self
                    .first::<1>(expr.args)
                    .map(|args| self.out.call_overload("get_fence", Sign::Unsigned, ty, &args))?;
                self.out.int_with(IntOp::Shl, flags, 8)
            }
            _ => return Ok(None),
        }))
    }

    fn variable(&mut self, expr: &Expr<'_>) -> Result<Value> {
        let ty = self.declared.types.pointee(&expr.ty)?;
        let (slot, memory) =
            (self.out.slot(ty.bytes, self.declared.alignment(expr.id, &ty)), Memory::aligned(ty.align));
        match expr.args.get(1) {
            Some(id) if matches!(self.declared.constants.get(id), Some((_, Constant::Null))) => {
                let args = [slot, self.out.constant(Type::I8, 0), self.out.constant(Type::I64, ty.bytes)];
                self.out.emit(ir::Op::Fill(memory), Type::VOID, &args);
            }
            Some(&id) => self.operand(id).and_then(|value| self.store(&value, slot, memory))?,
            None => {}
        }
        Ok(slot)
    }

    /// With `steps_first`, the first index counts whole objects.
    fn access_chain(&mut self, args: &[Id], steps_first: bool) -> Result<Value> {
        let ([base], indices) = take_rest(args)?;
        let (mut pointer, mut ty) = (self.single(base)?, self.pointee(base)?);
        for (position, index) in self.singles(indices)?.into_iter().enumerate() {
            if position == 0 && steps_first {
                pointer = self.out.advance(pointer, index, ty.bytes);
            } else if let Kind::Struct(_) = ty.kind {
                let offset;
                (offset, ty) =
                    ty.element(self.out.body.bits(index).ok_or("the index of a field is not a constant")?)?;
                pointer = self.out.offset(pointer, offset);
            } else {
                ty = ty.element(0)?.1;
                pointer = self.out.advance(pointer, index, ty.bytes);
            }
        }
        Ok(pointer)
    }
}

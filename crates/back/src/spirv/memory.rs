//! Writes loads and stores, and declares the private and local arrays.

use clutch_ir::abi::FIRST_LOCAL_SIZE_CONSTANT;
use clutch_ir::{Type, Value};
use rspirv::spirv::{BuiltIn, Capability, Decoration, MemoryAccess, Op as Spv, Scope, StorageClass};

use super::Emitter;
use super::writer::{Id, Writer};
use crate::code::{Op, Primitive};
use crate::lower::{Dynamic, SCRATCH_BYTES_PER_ITEM, Size, Storage};

/// A pointer to a `ty` at a device address.
pub fn global_pointer(out: &mut Writer, ty: Type, address: Id) -> Id {
    match ty.bits() {
        8 => out.require(Capability::StorageBuffer8BitAccess),
        16 => out.require(Capability::StorageBuffer16BitAccess),
        _ => {}
    }
    let pointee = out.ty(ty);
    let pointer = out.pointer(StorageClass::PhysicalStorageBuffer, pointee);
    out.value_of(Spv::ConvertUToPtr, pointer, &[address])
}

impl Emitter<'_> {
    /// A load or store of global memory or of an element.
    pub(super) fn access(&mut self, op: Op, result: Type, args: &[Value]) -> Id {
        let ty = args.get(1).map_or(result, |&stored| self.code.ty(stored));
        let mut operands = self.operands(args);
        let (volatile, align, sharers) = match op {
            Op::Load(memory) | Op::Store(memory) => {
                if result != Type::VOID {
                    operands[0] = self.masked_address(operands[0]);
                }
                operands[0] = global_pointer(&mut self.out, ty, operands[0]);
                (memory.volatile, Some(memory.align), Some(Scope::Device))
            }
            Op::Call(Primitive::LoadElement { array, volatile } | Primitive::StoreElement { array, volatile }) => {
                operands[0] = self.element_pointer(array, operands[0]);
                (volatile, None, (self.arrays[array as usize].storage != Storage::Private).then_some(Scope::Workgroup))
            }
            _ => unreachable!("{op} is no access"),
        };
        let is_store = result == Type::VOID;
        let sharers = sharers.filter(|_| self.orders_memory);
        // Making an access available or visible takes a fence. A driver that avoids those has one coherent memory.
        let coherence =
            sharers.filter(|_| volatile && !self.target.waits_at_fences).map(|scope| self.out.word(scope as u32));
        let mut mask = MemoryAccess::NONE;
        mask.set(MemoryAccess::VOLATILE, volatile);
        mask.set(MemoryAccess::ALIGNED, align.is_some());
        mask.set(MemoryAccess::MAKE_POINTER_AVAILABLE, coherence.is_some() && is_store);
        mask.set(MemoryAccess::MAKE_POINTER_VISIBLE, coherence.is_some() && !is_store);
        mask.set(MemoryAccess::NON_PRIVATE_POINTER, sharers.is_some());
        if !mask.is_empty() {
            operands.extend([mask.bits()].into_iter().chain(align).chain(coherence));
        }
        if is_store {
            self.out.statement(Spv::Store, &operands);
            return 0;
        }
        self.out.value(Spv::Load, ty, &operands)
    }

    /// Mesa's newer software driver runs code that no lane reaches: a short branch, or the rest of a loop after its
    /// exit. It masks a load there only if its address varies, so `if (p) x = *p` and `while (p) p = p->next` would
    /// crash. Adding a zero that seems to depend on the lane makes it vary.
    fn masked_address(&mut self, address: Id) -> Id {
        if !self.target.runs_unreached_loads || !self.scopes.have_begun() {
            return address;
        }
        let lane = self.inputs.built_in(&mut self.out, BuiltIn::SubgroupLocalInvocationId, 0);
        let (lane, top) = (self.out.value(Spv::UConvert, Type::I64, &[lane]), self.out.word(63));
        // No address in a process has its top bit set.
        let sign = self.out.value(Spv::ShiftRightLogical, Type::I64, &[address, top]);
        let zero = self.out.value(Spv::BitwiseAnd, Type::I64, &[sign, lane]);
        self.out.value(Spv::IAdd, Type::I64, &[address, zero])
    }

    pub(super) fn element_pointer(&mut self, index: u32, element: Id) -> Id {
        let array = &self.arrays[index as usize];
        let class = if array.storage == Storage::Private { StorageClass::Function } else { StorageClass::Workgroup };
        let variable = match self.array_variables.get(&index) {
            Some(&variable) => variable,
            None => self.declare_array(index, class),
        };
        let pointee = self.out.ty(array.element);
        let pointer = self.out.pointer(class, pointee);
        if array.storage == Storage::Aliased {
            let member = self.out.word(0);
            return self.out.value_of(Spv::AccessChain, pointer, &[variable, member, element]);
        }
        self.out.value_of(Spv::AccessChain, pointer, &[variable, element])
    }

    fn declare_array(&mut self, index: u32, class: StorageClass) -> Id {
        let array = &self.arrays[index as usize];
        let operands = [self.out.ty(array.element), self.length(&array.size, array.element.bytes())];
        let variable = if array.storage == Storage::Aliased {
            self.out.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
            match array.element.bits() {
                8 => self.out.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
                16 => self.out.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR),
                _ => {}
            }
            let ty = self.out.declare_new(Spv::TypeArray, None, &operands);
            self.out.decorate(ty, Decoration::ArrayStride, &[array.element.bytes()]);
            let block = self.out.block(&[(ty, 0)]);
            let variable = self.out.variable(class, block);
            self.out.decorate(variable, Decoration::Aliased, &[]);
            variable
        } else {
            let ty = self.out.declare(Spv::TypeArray, None, &operands);
            self.out.variable(class, ty)
        };
        self.array_variables.insert(index, variable);
        variable
    }

    /// How many elements of `stride` bytes cover a size.
    fn length(&mut self, size: &Size, stride: u32) -> Id {
        if size.dynamic.is_empty() {
            return self.out.word((size.fixed as u32).div_ceil(stride).max(1));
        }
        let mut end = self.out.word(size.fixed as u32);
        for &dynamic in &size.dynamic {
            let (units, align) = (self.divide_up(end, size.align), self.out.word(size.align));
            let start = self.out.constant_op(Spv::IMul, units, align);
            let bytes = match dynamic {
                Dynamic::Arg(arg) => self.inputs.specialized(&mut self.out, FIRST_LOCAL_SIZE_CONSTANT + arg),
                Dynamic::Scratch => (0..3).fold(self.out.word(SCRATCH_BYTES_PER_ITEM as u32), |bytes, lane| {
                    let side = self.inputs.specialized(&mut self.out, lane);
                    self.out.constant_op(Spv::IMul, bytes, side)
                }),
            };
            end = self.out.constant_op(Spv::IAdd, start, bytes);
        }
        self.divide_up(end, stride)
    }

    fn divide_up(&mut self, value: Id, divisor: u32) -> Id {
        let [padding, divisor] = [divisor - 1, divisor].map(|word| self.out.word(word));
        let padded = self.out.constant_op(Spv::IAdd, value, padding);
        self.out.constant_op(Spv::UDiv, padded, divisor)
    }
}

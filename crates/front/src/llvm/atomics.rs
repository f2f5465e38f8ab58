//! Reads LLVM's atomic instructions, which come from clang's `__sync_*` and `__atomic_*` functions. All have the scope
//! of the device. OpenCL's own atomics are calls of the library.

use clutch_ir::{self as ir, Cast, Edge, FloatOp, IntOp, IntTest, Space, Terminator, Type};
use smallvec::smallvec;
use spirv::Op as Spv;

use super::codes::{Opcode, Ordering, Update};
use super::function::Reader;
use super::handles::Value;
use super::{Result, unsupported};
use crate::builder::{Builder, Parts};

const MEMORY_SCOPE_DEVICE: u64 = 2;
/// `CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE`
const BOTH_FENCES: u64 = 3;

/// Clang's value of a `memory_order`.
fn memory_order(ordering: Ordering) -> u64 {
    match ordering {
        Ordering::NotAtomic | Ordering::Relaxed => 0,
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcquireRelease => 4,
        Ordering::Sequential => 5,
    }
}

/// The memory that an atomic instruction works on.
#[derive(Clone, Copy)]
struct Place {
    pointer: ir::Value,
    ty: Type,
    /// The integer as wide as `ty`.
    int: Type,
    ordering: Ordering,
}

impl Place {
    /// Returns the old bits.
    fn apply(self, out: &mut Builder<'_>, op: Spv, value: ir::Value, comparator: ir::Value) -> ir::Value {
        let [value, comparator] = [value, comparator].map(|operand| out.cast(Cast::Bits, operand, self.int));
        let [op, order, scope] =
            [op as u64, memory_order(self.ordering), MEMORY_SCOPE_DEVICE].map(|bits| out.constant(Type::I32, bits));
        out.call("__clutch_atomic.llvm", self.int, &[self.pointer, op, value, comparator, order, scope])
    }

    fn update_float(self, out: &mut Builder<'_>, op: Spv, value: ir::Value) -> ir::Value {
        let [order, scope] =
            [memory_order(self.ordering), MEMORY_SCOPE_DEVICE].map(|bits| out.constant(Type::I32, bits));
        out.update_float(self.pointer, op, value, [order, scope])
    }

    /// An update that Vulkan has no instruction for. It retries until nothing has come between its read and its write.
    fn retry(self, out: &mut Builder<'_>, change: impl FnOnce(&mut Builder<'_>, ir::Value) -> ir::Value) -> ir::Value {
        let unused = out.constant(self.int, 0);
        let first = Place { ordering: Ordering::Relaxed, ..self }.apply(out, Spv::AtomicLoad, unused, unused);
        let [again, done] = std::array::from_fn(|_| out.body.add_block());
        out.end(Terminator::Jump(Edge { block: again, args: smallvec![first] }));
        out.block = again;
        let expected = out.body.add_param(again, self.int);
        let old = out.cast(Cast::Bits, expected, self.ty);
        let new = change(out, old);
        let found = self.apply(out, Spv::AtomicCompareExchange, new, expected);
        let condition = out.test(IntTest::Eq, found, expected);
        out.end(Terminator::Branch { condition, edges: [done.into(), Edge { block: again, args: smallvec![found] }] });
        out.block = done;
        found
    }
}

impl<'m> Reader<'_, 'm> {
    pub fn atomic_update(&mut self, inst: Value<'m>) -> Result<Parts> {
        let (place, value) = (self.place(inst)?, self.single(inst.operand(1))?);
        let out = &mut self.out;
        let mut native = |op| place.apply(out, op, value, value);
        let old = match inst.update() {
            Update::Exchange => native(Spv::AtomicExchange),
            Update::Add => native(Spv::AtomicIAdd),
            Update::Sub => native(Spv::AtomicISub),
            Update::And => native(Spv::AtomicAnd),
            Update::Or => native(Spv::AtomicOr),
            Update::Xor => native(Spv::AtomicXor),
            Update::SMax => native(Spv::AtomicSMax),
            Update::SMin => native(Spv::AtomicSMin),
            Update::UMax => native(Spv::AtomicUMax),
            Update::UMin => native(Spv::AtomicUMin),
            Update::Nand => place.retry(out, |out, old| {
                let both = out.int(IntOp::And, old, value);
                out.int_with(IntOp::Xor, both, u64::MAX)
            }),
            Update::FAdd => place.update_float(out, Spv::AtomicFAddEXT, value),
            Update::FSub => {
                let negated = out.float(FloatOp::Neg, &[value]);
                place.update_float(out, Spv::AtomicFAddEXT, negated)
            }
            Update::FMin => place.update_float(out, Spv::AtomicFMinEXT, value),
            Update::FMax => place.update_float(out, Spv::AtomicFMaxEXT, value),
            Update::Other => return unsupported(format_args!("the instruction '{inst}'")),
        };
        Ok(smallvec![self.out.cast(Cast::Bits, old, place.ty)])
    }

    pub fn compare_exchange(&mut self, inst: Value<'m>) -> Result<Parts> {
        let (place, expected, new) = (self.place(inst)?, self.single(inst.operand(1))?, self.single(inst.operand(2))?);
        let bits = place.apply(&mut self.out, Spv::AtomicCompareExchange, new, expected);
        let found = self.out.cast(Cast::Bits, bits, place.ty);
        Ok(smallvec![found, self.out.test(IntTest::Eq, found, expected)])
    }

    /// Makes a load or store. An atomic one is volatile, and lies between the fences that its ordering asks for.
    pub fn ordered<T>(&mut self, inst: Value<'m>, access: impl FnOnce(&mut Self) -> T) -> T {
        let ordering = inst.ordering();
        if matches!(ordering, Ordering::Release | Ordering::Sequential) {
            self.fence(ordering);
        }
        let result = access(self);
        if inst.opcode() == Opcode::Load && matches!(ordering, Ordering::Acquire | Ordering::Sequential) {
            self.fence(Ordering::Acquire);
        }
        result
    }

    pub fn fence(&mut self, ordering: Ordering) {
        let args =
            [BOTH_FENCES, memory_order(ordering), MEMORY_SCOPE_DEVICE].map(|bits| self.out.constant(Type::I32, bits));
        self.out.call("__clutch_fence.llvm", Type::VOID, &args);
    }

    fn place(&mut self, inst: Value<'m>) -> Result<Place> {
        let (pointer, operand) = (self.single(inst.operand(0))?, self.single(inst.operand(1))?);
        let ty = self.out.ty(operand);
        match Type::int(ty.bytes() * 8) {
            _ if self.out.ty(pointer).space() == Some(Space::Private) => unsupported("an atomic on private memory"),
            Some(int @ (Type::I32 | Type::I64)) => Ok(Place { pointer, ty, int, ordering: inst.ordering() }),
            _ => unsupported(format_args!("an atomic of {} bits", ty.bytes() * 8)),
        }
    }
}

//! Atomics, barriers, fences and clocks. The back end's primitives for these take OpenCL C's scopes, orders and flags.

use clutch_ir::{Cast, IntTest, Type, Value};
use spirv::{MemorySemantics, Op, Scope};

use super::Result;
use super::function::{Expr, Reader};
use super::words::{Id, Inst, take, take_rest};

/// The value of each `memory_order` but the relaxed one, strongest first.
const ORDERS: [(MemorySemantics, u64); 4] = [
    (MemorySemantics::SEQUENTIALLY_CONSISTENT, 5),
    (MemorySemantics::ACQUIRE_RELEASE, 4),
    (MemorySemantics::RELEASE, 3),
    (MemorySemantics::ACQUIRE, 2),
];

/// The value of each `CLK_*_MEM_FENCE`.
const FENCES: [(MemorySemantics, u64); 3] = [
    (MemorySemantics::WORKGROUP_MEMORY, 1),
    (MemorySemantics::CROSS_WORKGROUP_MEMORY, 2),
    (MemorySemantics::IMAGE_MEMORY, 4),
];

impl Reader<'_> {
    pub fn atomic(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        let ty = expr.ty.single()?;
        let after_place = expr.args.get(3..).unwrap_or_default();
        let (op, [value, comparator]) = match expr.op {
            Op::AtomicLoad => (expr.op, [self.out.constant(ty, 0); 2]),
            Op::AtomicIIncrement => (Op::AtomicIAdd, [self.out.constant(ty, 1); 2]),
            Op::AtomicIDecrement => (Op::AtomicISub, [self.out.constant(ty, 1); 2]),
            Op::AtomicFlagTestAndSet => (Op::AtomicExchange, [self.out.constant(Type::I32, 1); 2]),
            // The semantics on failure come first, and may be no stronger than those on success.
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (Op::AtomicCompareExchange, self.first(take_rest::<1>(after_place)?.1)?)
            }
            op if op == Op::AtomicExchange || (Op::AtomicIAdd as u32..=Op::AtomicXor as u32).contains(&(op as u32)) => {
                (op, [self.first::<1>(after_place)?[0]; 2])
            }
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT if ty.is_float() => {
                (expr.op, [self.first::<1>(after_place)?[0]; 2])
            }
            Op::ReadClockKHR => {
                let scope = self.scope(take::<1>(expr.args)?[0])?;
                let ticks = self.out.call("__clutch_clock.spirv", Type::I64, &[scope]);
                return Ok(Some(self.out.cast(Cast::Bits, ticks, ty)));
            }
            _ => return Ok(None),
        };
        let old = self.update(op, take(expr.args)?, value, comparator)?;
        if expr.op == Op::AtomicFlagTestAndSet {
            let clear = self.out.constant(Type::I32, 0);
            return Ok(Some(self.out.test(IntTest::Ne, old, clear)));
        }
        Ok(Some(self.out.cast(Cast::Bits, old, ty)))
    }

    pub fn synchronize(&mut self, inst: Inst<'_>) -> Result<()> {
        match inst.op {
            Op::ControlBarrier => {
                let [execution, memory, semantics] = take(inst.words)?;
                let args = [self.scope(execution)?, self.semantics(semantics)?[1], self.scope(memory)?];
                self.out.call("__clutch_barrier.spirv", Type::VOID, &args);
            }
            Op::MemoryBarrier => {
                let [scope, semantics] = take(inst.words)?;
                let ([order, flags], scope) = (self.semantics(semantics)?, self.scope(scope)?);
                self.out.call("__clutch_fence.spirv", Type::VOID, &[flags, order, scope]);
            }
            op => {
                let (place, rest) = take_rest(inst.words)?;
                let [value] = if op == Op::AtomicStore { self.first(rest)? } else { [self.out.constant(Type::I32, 0)] };
                self.update(Op::AtomicStore, place, value, value)?;
            }
        }
        Ok(())
    }

    /// Returns the old bits.
    fn update(
        &mut self,
        op: Op,
        [pointer, scope, semantics]: [Id; 3],
        value: Value,
        comparator: Value,
    ) -> Result<Value> {
        let is_arithmetic = matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT);
        let is_move = matches!(op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange);
        if is_arithmetic || (is_move && self.out.ty(value) == Type::F16) {
            let (pointer, ordering) = (self.single(pointer)?, [self.semantics(semantics)?[0], self.scope(scope)?]);
            return Ok(self.out.update_float(pointer, op, value, ordering));
        }
        let ty =
            Type::int(self.out.ty(value).bits()).filter(|ty| ty.bits() >= 32).ok_or("atomics have 32 or 64 bits")?;
        let [value, comparator] = [value, comparator].map(|operand| self.out.cast(Cast::Bits, operand, ty));
        let opcode = self.out.constant(Type::I32, op as u64);
        let args =
            [self.single(pointer)?, opcode, value, comparator, self.semantics(semantics)?[0], self.scope(scope)?];
        Ok(self.out.call("__clutch_atomic.spirv", ty, &args))
    }

    /// A `memory_scope`. The device's stands in for one that is not a constant.
    fn scope(&mut self, id: Id) -> Result<Value> {
        let scope = match self.known(id)?.and_then(Scope::from_u32) {
            Some(Scope::Invocation) => 0,
            Some(Scope::Workgroup) => 1,
            Some(Scope::CrossDevice) => 3,
            Some(Scope::Subgroup) => 4,
            _ => 2,
        };
        Ok(self.out.constant(Type::I32, scope))
    }

    /// A `memory_order` and fence flags. The strongest stand in for semantics that are not a constant.
    fn semantics(&mut self, id: Id) -> Result<[Value; 2]> {
        let semantics = MemorySemantics::from_bits_retain(self.known(id)?.unwrap_or(u32::MAX));
        let order = ORDERS.iter().find(|(bit, _)| semantics.contains(*bit)).map_or(0, |(_, order)| *order);
        let flags = FENCES.iter().filter(|(bit, _)| semantics.contains(*bit)).map(|(_, flag)| flag).sum();
        Ok([order, flags].map(|bits| self.out.constant(Type::I32, bits)))
    }
}

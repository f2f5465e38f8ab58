//! Gives local memory 64-bit atomics on a device that has them only in buffers, as Intel's do.
//!
//! Each becomes a load and a store under a lock, of which a work-group has one. The lanes of a sub-group run in
//! lockstep, so one that spun on the lock would keep its neighbour from ever releasing it. They take turns instead, and
//! only wait for other sub-groups, which the hardware runs independently. `old = atom_add(p, x)` becomes:
//!
//! ```text
//! for (turn = 0; turn < sub-group size; turn++)
//!     if (turn == lane) {
//!         while (exchange(lock, 1)) {}
//!         old = *p;  *p = old + x;
//!         exchange(lock, 0);
//!     }
//! ```
//!
//! The locked part must not leave the loop by itself. A driver may move such code behind the loop, where the lane would
//! hold the lock while it waits for the others.

use clutch_ir::{Cast, Cfg, IntOp, IntTest, Memory, Space, Type, Unroll, Value, Values};
use rspirv::spirv::{self, BuiltIn};

use super::origins::{Object, Origins};
use crate::build::{Builder, Context, inline, rewrite, space_number};
use crate::code::{CLK_LOCAL_MEM_FENCE, Code, Op, Primitive, memory_order, memory_scope};

/// With the padding that may follow it.
pub const LOCK_BYTES: u64 = 16;

/// Returns nothing if nothing needs it.
pub fn replace_atomics(context: Context<'_>, code: &Code) -> Option<Code> {
    let lanes = context.target.sub_groups?.size;
    let is_long_atomic = |value| (code.values[value].op, code.ty(value)) == (Op::Call(Primitive::Atomic), Type::I64);
    code.values.keys().find(|&value| is_long_atomic(value))?;
    let origins = Origins::new(code, &Cfg::new(code));
    origins.objects.iter().find(|(object, _)| !matches!(object, Object::Slot(_)))?;
    let may_be_local = |value| is_long_atomic(value) && origins.of[code.values[value].args[0]].local.is_some();
    code.values.keys().find(|&value| may_be_local(value))?;

    let locked = rewrite(context, code, |builder, value, args| {
        let opcode = may_be_local(value).then(|| code.bits(code.values[value].args[1]))??;
        let opcode = spirv::Op::from_u32(opcode as u32)?;
        let space = builder.call(Primitive::Space, Type::I32, &args[..1]);
        let is_local = builder.test_by(IntTest::Eq, space, space_number(Space::Local));
        Some(builder.choose(is_local, |builder, is_local| {
            let mut args = Values::from_slice(args);
            let space = if is_local { Space::Local } else { Space::Global };
            args[0] = builder.cast(Cast::Bits, args[0], Type::pointer(space));
            match is_local {
                true => in_turns(builder, lanes, |builder| under_lock(builder, opcode, &args)),
                false => builder.call(Primitive::Atomic, Type::I64, &args),
            }
        }))
    });

    let mut builder = Builder::new(context, &[]);
    exchange_lock(&mut builder, 0, memory_order::RELAXED);
    let barrier = [memory_scope::WORK_GROUP, CLK_LOCAL_MEM_FENCE, memory_scope::WORK_GROUP];
    let barrier = barrier.map(|bits| builder.constant(Type::I32, bits));
    builder.call(Primitive::Barrier, Type::VOID, &barrier);
    inline(&mut builder, &locked, &[]);
    Some(builder.finish(None))
}

/// Has the lanes of a sub-group run `body` one after the other, and gives each its own result.
fn in_turns(builder: &mut Builder<'_>, lanes: u32, body: impl Fn(&mut Builder<'_>) -> Value) -> Value {
    let lane = builder.call(Primitive::BuiltIn(BuiltIn::SubgroupLocalInvocationId, 0), Type::I32, &[]);
    let start = [builder.constant(Type::I32, 0), builder.constant(Type::I64, 0)];
    let (header, params) = builder.open_loop(&start, Unroll::Never);
    let (turn, result) = (params[0], params[1]);
    let goes_on = builder.test_by(IntTest::ULt, turn, lanes.into());
    let [again, done] = builder.fork(goes_on);
    builder.join(again.into_iter().collect());
    let is_its_turn = builder.test(IntTest::Eq, turn, lane);
    let found = builder.choose(is_its_turn, |builder, is_its_turn| if is_its_turn { body(builder) } else { result });
    let next = builder.int_by(IntOp::Add, turn, 1);
    builder.close_loop(header, &[next, found]);
    builder.join(done.into_iter().collect());
    result
}

/// Does what an `Atomic` with these arguments does.
fn under_lock(builder: &mut Builder<'_>, opcode: spirv::Op, args: &[Value]) -> Value {
    let stated = builder.code().bits(args[4]);
    let order = stated.map_or(memory_order::SEQ_CST, |order| order.max(memory_order::ACQ_REL));
    let (header, _) = builder.open_loop(&[], Unroll::Never);
    let was_held = exchange_lock(builder, 1, order);
    let must_wait = builder.test_by(IntTest::Ne, was_held, 0);
    let [again, done] = builder.fork(must_wait);
    builder.join(again.into_iter().collect());
    builder.close_loop(header, &[]);
    builder.join(done.into_iter().collect());

    let memory = Memory { volatile: true, ..Memory::aligned(8) };
    let old = builder.load(memory, Type::I64, args[0]);
    let new = changed(builder, opcode, [old, args[2], args[3]]);
    builder.store(memory, args[0], new);
    exchange_lock(builder, 0, order);
    old
}

fn exchange_lock(builder: &mut Builder<'_>, state: u64, order: u64) -> Value {
    let lock = builder.call(Primitive::Lock, Type::pointer(Space::Local), &[]);
    let [opcode, state, order, scope] = [spirv::Op::AtomicExchange as u64, state, order, memory_scope::WORK_GROUP]
        .map(|bits| builder.constant(Type::I32, bits));
    builder.call(Primitive::Atomic, Type::I32, &[lock, opcode, state, state, order, scope])
}

/// What the atomic instruction leaves in memory.
fn changed(builder: &mut Builder<'_>, opcode: spirv::Op, [old, value, comparator]: [Value; 3]) -> Value {
    use spirv::Op::*;
    let mut replaced_if = |test, left, right| {
        let holds = builder.test(test, left, right);
        builder.select(holds, value, old)
    };
    match opcode {
        AtomicStore | AtomicExchange => value,
        AtomicCompareExchange | AtomicCompareExchangeWeak => replaced_if(IntTest::Eq, old, comparator),
        AtomicSMin => replaced_if(IntTest::SLt, value, old),
        AtomicUMin => replaced_if(IntTest::ULt, value, old),
        AtomicSMax => replaced_if(IntTest::SLt, old, value),
        AtomicUMax => replaced_if(IntTest::ULt, old, value),
        AtomicIIncrement => builder.int_by(IntOp::Add, old, 1),
        AtomicIDecrement => builder.int_by(IntOp::Sub, old, 1),
        AtomicIAdd => builder.int(IntOp::Add, old, value),
        AtomicISub => builder.int(IntOp::Sub, old, value),
        AtomicAnd => builder.int(IntOp::And, old, value),
        AtomicOr => builder.int(IntOp::Or, old, value),
        AtomicXor => builder.int(IntOp::Xor, old, value),
        _ => old,
    }
}

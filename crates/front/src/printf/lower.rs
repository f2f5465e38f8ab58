//! Turns a call of `printf` into code that appends a record.

use clutch_ir::{Cast, IntOp, IntTest, Memory, Op, Space, Type, Value};

use super::Shape;
use crate::builder::Builder;
use crate::mangle::Sign;

// The arguments of `__clutch_atomic`: SPIR-V's opcodes, and OpenCL C's order and scope.
const ATOMIC_LOAD: u64 = 227;
const ATOMIC_ADD: u64 = 234;
const ORDER_RELAXED: u64 = 0;
const SCOPE_DEVICE: u64 = 2;

const CAPACITY_OFFSET: u64 = 4;
const RECORDS_OFFSET: u64 = 8;
const WORD: Memory = Memory::aligned(4);

/// Returns the call's result: 0, or -1 if the buffer is full.
pub fn lower(builder: &mut Builder<'_>, format: Value, args: &[Value]) -> Value {
    let words = words(builder, format, args);
    let bytes = 4 * (1 + words.len() as u64);
    let [zero, failed, size] = [0, u64::MAX, bytes].map(|bits| builder.constant(Type::I32, bits));

    let buffer = builder.call("__clutch_printf_buffer", Type::pointer(Space::Global), &[]);
    let capacity = builder.load(Type::I32, buffer, CAPACITY_OFFSET, WORD);
    // Once the buffer is full nothing more is claimed, so the count cannot wrap around.
    let claimed = atomic(builder, buffer, ATOMIC_LOAD, zero);
    let is_open = builder.test(IntTest::ULt, claimed, capacity);
    let claim = builder.select(is_open, size, zero);
    let start = atomic(builder, buffer, ATOMIC_ADD, claim);
    let distance = builder.resize(start, Type::I64, Sign::Unsigned);
    let record = builder.emit(Op::Offset, builder.ty(buffer), &[buffer, distance]);
    let [starts_inside, fits] = [4, bytes].map(|length| {
        let end = builder.int_with(IntOp::Add, start, length);
        builder.test(IntTest::ULe, end, capacity)
    });
    // The record that crosses the end still states its size, which tells the host where to stop.
    builder.when(starts_inside, |builder| builder.store(size, record, RECORDS_OFFSET, WORD));
    builder.when(fits, |builder| {
        for (index, &word) in (1..).zip(&words) {
            builder.store(word, record, RECORDS_OFFSET + 4 * index, WORD);
        }
    });
    builder.select(fits, zero, failed)
}

fn atomic(builder: &mut Builder<'_>, pointer: Value, opcode: u64, value: Value) -> Value {
    let [opcode, order, scope] = [opcode, ORDER_RELAXED, SCOPE_DEVICE].map(|bits| builder.constant(Type::I32, bits));
    builder.call("__clutch_atomic.printf", Type::I32, &[pointer, opcode, value, value, order, scope])
}

/// The words of a record that follow its size.
fn words(builder: &mut Builder<'_>, format: Value, args: &[Value]) -> Vec<Value> {
    let data = builder.call("__clutch_program_data", Type::pointer(Space::Global), &[]);
    let data = builder.cast(Cast::Bits, data, Type::I64);
    let locate = |builder: &mut Builder<'_>, pointer| {
        let address = builder.cast(Cast::Bits, pointer, Type::I64);
        [address, builder.int(IntOp::Sub, address, data)]
    };
    let [_, format] = locate(builder, format);
    let mut words = vec![builder.cast(Cast::Trunc, format, Type::I32)];
    for &arg in args {
        let ty = builder.ty(arg);
        let lanes = if ty.is_pointer() { locate(builder, arg).to_vec() } else { builder.lanes(arg) };
        let shape = Shape { is_pointer: ty.is_pointer(), bits: ty.bits() as u8, lanes: lanes.len() as u8 };
        words.push(builder.constant(Type::I32, shape.to_word().into()));
        for lane in lanes {
            let bits = builder.cast(Cast::Bits, lane, Type::int(ty.bits()).unwrap_or(Type::I32));
            words.push(builder.resize(bits, Type::I32, Sign::Unsigned));
            if ty.bits() == 64 {
                let high = builder.int_with(IntOp::LShr, bits, 32);
                words.push(builder.cast(Cast::Trunc, high, Type::I32));
            }
        }
    }
    words
}

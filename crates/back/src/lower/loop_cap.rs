//! Detects a driver that cut loops short.
//!
//! Old versions of Mesa's software driver give a shader one budget for the trips of all its loops. Once that is spent,
//! every loop ends after one trip. So a loop of two trips at the very end tells whether the results can be trusted.

use clutch_ir::abi::{Input, STATUS_LOOP_CAPPED};
use clutch_ir::{Cast, Cfg, IntOp, IntTest, Space, Type, Unroll};
use rspirv::spirv;

use crate::build::{Builder, Context, inline};
use crate::code::{Code, Primitive};
use crate::passes::loops::Loops;

pub fn detect(context: Context<'_>, code: &mut Code) {
    if Loops::new(&Cfg::new(code)).headers.is_empty() {
        return;
    }
    let mut builder = Builder::new(context, &[]);
    inline(&mut builder, code, &[]);
    let status = builder.call(Primitive::Input(Input::Status, 0), Type::I64, &[]);
    // The address is even, but the driver does not know that, so it cannot unroll the loop.
    let low = builder.cast(Cast::Trunc, status, Type::I32);
    let zero = builder.int_by(IntOp::And, low, 1);
    let two = builder.int_by(IntOp::Add, zero, 2);
    let trips = builder.count_up(two, 1, Unroll::Never, |_, _| {});
    let was_capped = builder.test_by(IntTest::ULt, trips, 2);
    builder.when(was_capped, |builder| {
        let pointer = builder.cast(Cast::Bits, status, Type::pointer(Space::Global));
        let bit = builder.constant(Type::I32, STATUS_LOOP_CAPPED.into());
        builder.relaxed_atomic(Primitive::Atomic, pointer, spirv::Op::AtomicOr, bit);
    });
    *code = builder.finish(None);
}

//! The types in a program binary are those that its format was released with.

use clutch_front::BinaryKind;
use clutch_ir::abi::{Access, ArgKind, ImageShape};
use clutch_ir::*;

#[test]
fn a_binary_keeps_the_layout_of_format_1() {
    // The tracer takes every `PrimaryMap` for the first that it meets, so the elements of the others are listed too.
    clutch_test_support::assert_layout!(
        include_str!("samples/layout-1.txt"),
        [
            Space, Scalar, IntOp, FloatOp, IntTest, Cast, Op, Terminator, Unroll, Access, ImageShape, ArgKind, Linkage,
            Inst, BlockData, SlotData, Global, Module, BinaryKind
        ]
    );
}

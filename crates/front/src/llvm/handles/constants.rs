//! What every value has, and constants and metadata.

use std::ffi::c_uint;

use super::{Shape, Type, Value, copy_counted, take};
use crate::llvm::codes::ValueKind;

impl<'m> Value<'m> {
    pub fn kind(self) -> ValueKind {
        ValueKind::from_code(call!(GetValueKind(self.raw())))
    }

    pub fn ty(self) -> Type<'m> {
        Type::of(call!(TypeOf(self.raw())))
    }

    /// The value of an integer constant, zero-extended.
    pub fn integer(self) -> u64 {
        self.require(&[ValueKind::Int]);
        assert!(matches!(self.ty().shape(), Shape::Int(..=64)));
        call!(ConstIntGetZExtValue(self.raw()))
    }

    /// The low and high halves of a 128-bit constant, which the C API shows only as text.
    pub fn halves(self) -> [u64; 2] {
        self.require(&[ValueKind::Int]);
        let number = self.to_string().strip_prefix("i128 ").and_then(|digits| digits.parse::<i128>().ok());
        [0, 64].map(|shift| (number.expect("the constant has 128 bits") >> shift) as u64)
    }

    /// An element of a constant vector, array or struct.
    pub fn constant_element(self, index: u32) -> Option<Value<'m>> {
        let is_constant = !matches!(self.kind(), ValueKind::Instruction | ValueKind::Metadata | ValueKind::Other);
        assert!(is_constant && matches!(self.ty().shape(), Shape::Vector(..) | Shape::Array(..) | Shape::Struct(_)));
        Value::new(call!(GetAggregateElement(self.raw(), index)))
    }

    /// The text of a metadata string; empty for anything else.
    pub fn string(self) -> String {
        let mut length = 0;
        let text = call!(GetMDString(self.raw(), &mut length));
        copy_counted(text, length as usize)
    }

    /// The operands of a metadata node, unless this is something else or one of them is null.
    pub fn node_operands(self) -> Option<Vec<Value<'m>>> {
        let node = Value::new(call!(IsAMDNode(self.raw())))?.raw();
        (0..call!(GetNumOperands(node)) as c_uint).map(|index| Value::new(call!(GetOperand(node, index)))).collect()
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(take(call!(PrintValueToString(self.raw()))).trim())
    }
}

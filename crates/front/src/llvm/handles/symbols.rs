//! Functions and global variables.

use std::ffi::c_uint;
use std::ptr::null_mut;

use super::{Block, FUNCTION_INDEX, Type, Value, attribute_kind, copy_counted};
use crate::llvm::api::Ref;
use crate::llvm::codes::{Linkage, ValueKind};

const SPIR_KERNEL_CONVENTION: c_uint = 76;
const SYMBOL: &[ValueKind] = &[ValueKind::Function, ValueKind::Global];

impl<'m> Value<'m> {
    pub fn name(self) -> String {
        let mut length = 0;
        let name = call!(GetValueName2(self.raw(), &mut length));
        copy_counted(name, length)
    }

    pub fn is_declaration(self) -> bool {
        self.require(SYMBOL);
        call!(IsDeclaration(self.raw())) != 0
    }

    pub fn linkage(self) -> Linkage {
        self.require(SYMBOL);
        Linkage::from_code(call!(GetLinkage(self.raw())))
    }

    /// Hides a definition from other modules, so that it goes away once nothing uses it.
    pub fn internalize(self) {
        self.require(SYMBOL);
        call!(SetComdat(self.raw(), null_mut()));
        call!(SetLinkage(self.raw(), Linkage::INTERNAL_CODE));
    }

    /// The type of a variable's contents.
    pub fn content_type(self) -> Type<'m> {
        self.require(&[ValueKind::Global]);
        Type::of(call!(GlobalGetValueType(self.raw())))
    }

    pub fn initializer(self) -> Option<Value<'m>> {
        self.require(&[ValueKind::Global]);
        Value::new(call!(GetInitializer(self.raw())))
    }

    pub fn is_kernel(self) -> bool {
        self.kind() == ValueKind::Function && call!(GetFunctionCallConv(self.raw())) == SPIR_KERNEL_CONVENTION
    }

    pub fn return_type(self) -> Type<'m> {
        self.require(&[ValueKind::Function]);
        let signature = call!(GlobalGetValueType(self.raw()));
        Type::of(call!(GetReturnType(signature)))
    }

    pub fn parameters(self) -> impl Iterator<Item = Value<'m>> {
        self.require(&[ValueKind::Function]);
        (0..call!(CountParams(self.raw()))).map(move |index| Value::of(call!(GetParam(self.raw(), index))))
    }

    /// The type and stated alignment of the struct that a pointer parameter stands for, if it is passed by value.
    pub fn by_value(self, parameter: usize) -> Option<(Type<'m>, Option<u32>)> {
        let index = parameter as c_uint + 1;
        let (ty, align) = (self.attribute(index, "byval")?, self.attribute(index, "align"));
        Some((
            Type::of(call!(GetTypeAttributeValue(ty))),
            align.map(|align| call!(GetEnumAttributeValue(align)) as u32),
        ))
    }

    pub fn is_noinline(self) -> bool {
        self.attribute(FUNCTION_INDEX, "noinline").is_some()
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'m>> {
        self.require(&[ValueKind::Function]);
        let first = Block::new(call!(GetFirstBasicBlock(self.raw())));
        std::iter::successors(first, |block| Block::new(call!(GetNextBasicBlock(block.raw()))))
    }

    fn attribute(self, index: c_uint, name: &str) -> Option<Ref> {
        self.require(&[ValueKind::Function]);
        Some(call!(GetEnumAttributeAtIndex(self.raw(), index, attribute_kind(name)))).filter(|found| !found.is_null())
    }
}

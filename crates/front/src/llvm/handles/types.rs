//! Types.

use super::{Type, take};

/// What a [`Type`] is made of.
#[derive(Clone, Copy)]
pub enum Shape<'m> {
    Void,
    Int(u32),
    Float(u32),
    /// A pointer into the address space with this number.
    Pointer(u32),
    Vector(Type<'m>, u32),
    Array(Type<'m>, u64),
    /// A struct with this many fields.
    Struct(u32),
    /// An image, sampler, event or the like. Its text tells which.
    Opaque,
    Other,
}

impl<'m> Type<'m> {
    pub fn shape(self) -> Shape<'m> {
        let element = || Type::of(call!(GetElementType(self.raw())));
        match call!(GetTypeKind(self.raw())) {
            0 => Shape::Void,
            1 => Shape::Float(16),
            2 => Shape::Float(32),
            3 => Shape::Float(64),
            8 => Shape::Int(call!(GetIntTypeWidth(self.raw()))),
            10 => Shape::Struct(call!(CountStructElementTypes(self.raw()))),
            11 => Shape::Array(element(), call!(GetArrayLength2(self.raw()))),
            12 => Shape::Pointer(call!(GetPointerAddressSpace(self.raw()))),
            13 => Shape::Vector(element(), call!(GetVectorSize(self.raw()))),
            20 => Shape::Opaque,
            _ => Shape::Other,
        }
    }

    pub(super) fn is_sized(self) -> bool {
        call!(TypeIsSized(self.raw())) != 0
    }
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&take(call!(PrintTypeToString(self.raw()))))
    }
}

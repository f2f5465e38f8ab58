//! How LLVM's types map to the IR's.
//!
//! SROA makes two kinds of type that no source has. An integer of odd width is held zero-extended in the next wider
//! type, and a vector that is too long is held as its lanes, like an array.

use clutch_ir::{Space, Type};

use super::handles::{self, Module, Shape};
use super::{Result, unsupported};
use crate::builder::MAX_PARTS;

/// How a 128-bit integer is held: as its low and high halves.
pub const WIDE: Type = Type::I64.with_lanes(2);

pub fn is_wide(ty: handles::Type<'_>) -> bool {
    matches!(ty.shape(), Shape::Int(128))
}

/// The address space with this number on the SPIR target.
pub fn space(number: u32) -> Result<Space> {
    let spaces = [Space::Private, Space::Global, Space::Constant, Space::Local, Space::Generic];
    spaces.get(number as usize).copied().map_or_else(|| unsupported(format_args!("address space {number}")), Ok)
}

/// The type of a value that has one part, or of no value.
pub fn single(ty: handles::Type<'_>) -> Result<Type> {
    match ty.shape() {
        Shape::Void => Ok(Type::VOID),
        Shape::Int(1) => Ok(Type::BOOL),
        Shape::Int(128) => Ok(WIDE),
        Shape::Int(bits) if let Some(wider) = Type::int(bits.next_power_of_two().max(8)) => Ok(wider),
        Shape::Float(16) => Ok(Type::F16),
        Shape::Float(32) => Ok(Type::F32),
        Shape::Float(_) => Ok(Type::F64),
        Shape::Pointer(number) => space(number).map(Type::pointer),
        Shape::Vector(lane, lanes) if !is_split(ty) && !is_wide(lane) => Ok(single(lane)?.with_lanes(lanes as u8)),
        Shape::Opaque => Ok(Type::HANDLE),
        _ => unsupported(format_args!("a value of type {ty}")),
    }
}

/// Whether a value of this type is held as its elements.
pub fn is_split(ty: handles::Type<'_>) -> bool {
    match ty.shape() {
        Shape::Vector(_, lanes) => lanes > Type::MAX_LANES.into(),
        shape => matches!(shape, Shape::Array(..) | Shape::Struct(_)),
    }
}

/// The number of elements of an array, vector or struct.
pub fn length(ty: handles::Type<'_>) -> u64 {
    match ty.shape() {
        Shape::Array(_, count) => count,
        Shape::Vector(_, count) | Shape::Struct(count) => count.into(),
        _ => 0,
    }
}

/// The width of an integer or of a vector's integer lanes, if the IR has no such width.
pub fn odd_width(ty: handles::Type<'_>) -> Option<u32> {
    match ty.shape() {
        Shape::Int(bits) => (Type::int(bits).is_none() && !is_wide(ty)).then_some(bits),
        Shape::Vector(lane, _) => odd_width(lane),
        _ => None,
    }
}

/// The offset and type of each part of a value.
pub fn leaves<'m>(module: &Module, ty: handles::Type<'m>) -> Result<Vec<(u64, handles::Type<'m>)>> {
    let (mut leaves, mut pending) = (Vec::new(), vec![(0, ty)]);
    while let Some((base, part)) = pending.pop() {
        if !is_split(part) {
            leaves.push((base, part));
        } else if length(part).saturating_add(leaves.len() as u64) > MAX_PARTS as u64 {
            return unsupported(format_args!("a value as large as {ty}"));
        } else {
            let elements = (0..length(part)).rev().map(|index| module.element(part, index));
            pending.extend(elements.map(|(offset, element)| (base + offset, element)));
        }
    }
    Ok(leaves)
}

/// Whether an instruction takes or gives a 128-bit integer.
pub fn involves_wide(inst: handles::Value<'_>) -> bool {
    inst.operands().chain([inst]).any(|value| is_wide(value.ty()))
}

//! The types of values.

use serde::{Deserialize, Serialize};

/// An address space. Pointers into all of them are 64 bits wide, and null is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

/// The type of one lane. Integers have no sign; operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    /// The type of an instruction with no result.
    Void,
    /// A 1-bit integer. It cannot be loaded, stored or bit-cast.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    Ptr(Space),
}

/// A scalar, or a vector of 2 to 16 lanes that lie side by side in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u8,
}

impl Type {
    pub const VOID: Type = Type::of(Scalar::Void);
    pub const BOOL: Type = Type::of(Scalar::Bool);
    pub const I8: Type = Type::of(Scalar::I8);
    pub const I16: Type = Type::of(Scalar::I16);
    pub const I32: Type = Type::of(Scalar::I32);
    pub const I64: Type = Type::of(Scalar::I64);
    pub const F16: Type = Type::of(Scalar::F16);
    pub const F32: Type = Type::of(Scalar::F32);
    pub const F64: Type = Type::of(Scalar::F64);
    /// An image, sampler, event, pipe or reservation id.
    pub const HANDLE: Type = Type::I64;
    pub const MAX_LANES: u8 = 16;

    pub const fn of(scalar: Scalar) -> Type {
        Type { scalar, lanes: 1 }
    }

    pub const fn pointer(space: Space) -> Type {
        Type::of(Scalar::Ptr(space))
    }

    /// The integer type of this width, if there is one.
    pub const fn int(bits: u32) -> Option<Type> {
        match bits {
            1 => Some(Type::BOOL),
            8 => Some(Type::I8),
            16 => Some(Type::I16),
            32 => Some(Type::I32),
            64 => Some(Type::I64),
            _ => None,
        }
    }

    pub const fn with_lanes(self, lanes: u8) -> Type {
        Type { scalar: self.scalar, lanes }
    }

    /// The type of one lane.
    pub const fn lane(self) -> Type {
        self.with_lanes(1)
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Void => 0,
            Scalar::Bool => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 | Scalar::Ptr(_) => 64,
        }
    }

    /// How many bytes a load or store touches: three lanes are not padded to four.
    pub const fn bytes(self) -> u32 {
        self.bits() / 8 * self.lanes as u32
    }

    /// All the bits of one lane.
    pub const fn mask(self) -> u64 {
        if self.bits() == 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// Whether the lanes are integers, `Bool` among them.
    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    pub const fn is_pointer(self) -> bool {
        self.space().is_some()
    }

    pub const fn space(self) -> Option<Space> {
        match self.scalar {
            Scalar::Ptr(space) => Some(space),
            _ => None,
        }
    }
}

//! The names of overloaded built-in functions, in the subset of the Itanium scheme that the back end reads.

use clutch_ir::{Scalar, Space, Type};

/// Which of OpenCL C's two types an integer stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// The symbol of the overload of `name` that has these mangled parameters.
pub fn function(name: &str, parameters: impl IntoIterator<Item = String>) -> String {
    let parameters: String = parameters.into_iter().collect();
    format!("_Z{}{}", named(name), if parameters.is_empty() { "v" } else { &parameters })
}

/// A parameter of an enumeration's or an opaque type.
pub fn named(name: &str) -> String {
    format!("{}{name}", name.len())
}

/// A parameter of a scalar or vector type. A pointer counts as `void *`.
pub fn value(ty: Type, sign: Sign) -> String {
    let pick = |signed, unsigned| if sign == Sign::Signed { signed } else { unsigned };
    let lane = match ty.scalar {
        Scalar::Void => "v",
        Scalar::Bool => "b",
        Scalar::I8 => pick("c", "h"),
        Scalar::I16 => pick("s", "t"),
        Scalar::I32 => pick("i", "j"),
        Scalar::I64 => pick("l", "m"),
        Scalar::F16 => "Dh",
        Scalar::F32 => "f",
        Scalar::F64 => "d",
        Scalar::Ptr(_) => "Pv",
    };
    if ty.is_vector() { format!("Dv{}_{lane}", ty.lanes) } else { lane.to_owned() }
}

/// A parameter that points to a scalar or vector.
pub fn pointer(space: Space, pointee: Type, sign: Sign) -> String {
    let qualifier = match space {
        Space::Private => "",
        Space::Global => "U3AS1",
        Space::Constant => "U3AS2",
        Space::Local => "U3AS3",
        Space::Generic => "U3AS4",
    };
    format!("P{qualifier}{}", value(pointee, sign))
}

/// The name of a type in OpenCL C, such as `uchar4`.
pub fn type_name(ty: Type, sign: Sign) -> String {
    let prefix = if ty.is_int() && sign == Sign::Unsigned { "u" } else { "" };
    let lane = match ty.scalar {
        Scalar::Bool | Scalar::I8 => "char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::I64 => "long",
        Scalar::F16 => "half",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::Void | Scalar::Ptr(_) => "void",
    };
    if ty.is_vector() { format!("{prefix}{lane}{}", ty.lanes) } else { format!("{prefix}{lane}") }
}

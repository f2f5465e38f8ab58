//! OpenCL's constants in words, for messages.

mod table;
pub mod va_api;

use std::fmt::{self, Display};

/// A constant as the specification spells it, or in hexadecimal if it has no name.
pub fn named(constant: impl Into<u64>) -> impl Display {
    let constant = constant.into();
    fmt::from_fn(move |f| match table::NAMES.iter().find(|(value, _)| *value == constant) {
        Some((_, name)) => f.write_str(name),
        None => write!(f, "{constant:#06x}"),
    })
}

/// An image format, such as `CL_RGBA with CL_UNORM_INT8`.
pub fn image_format(order: u32, channel_type: u32) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{} with {}", named(order), named(channel_type)))
}

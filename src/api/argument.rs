//! The arguments of a call, as the log and the observers see them.

use std::any::Any;
use std::fmt::Debug;

/// What an entry point takes or returns.
pub trait Argument: Any + Debug {}

impl<T: Any + Debug> Argument for T {}

impl dyn Argument {
    pub fn as_a<T: Copy + 'static>(&self) -> Option<T> {
        (self as &dyn Any).downcast_ref().copied()
    }
}

/// A call's arguments, by name.
pub type Arguments<'a> = &'a [(&'static str, &'a dyn Argument)];

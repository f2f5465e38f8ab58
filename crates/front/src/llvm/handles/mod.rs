//! Safe views of an LLVM module.
//!
//! LLVM's C API trusts its caller to pass the right kind of object, so each method here checks that first. A view
//! borrows its [`Module`], and passes, which free objects, need the module exclusively.

use std::ffi::{CStr, c_uint};
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::api::{Ref, Text};
use super::codes::ValueKind;

/// Calls the C API with live objects of one module.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = $crate::llvm::api::loaded().$name;
        // SAFETY: the views' lifetimes keep the objects alive, and the calling method has checked their kinds and any
        // index.
        unsafe { function($($argument),*) }
    }};
}

mod constants;
mod instructions;
mod module;
mod symbols;
mod types;

pub use module::Module;
pub use types::Shape;

/// Where a function has its own attributes, beside those of its parameters.
const FUNCTION_INDEX: c_uint = c_uint::MAX;

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name<'m>(NonNull<std::ffi::c_void>, PhantomData<&'m Module>);

        impl $name<'_> {
            fn new(raw: Ref) -> Option<Self> {
                NonNull::new(raw).map(|raw| $name(raw, PhantomData))
            }

            fn of(raw: Ref) -> Self {
                Self::new(raw).expect("LLVM returns an object")
            }

            fn raw(self) -> Ref {
                self.0.as_ptr()
            }
        }
    )*};
}

views! {
    Type,
    /// A constant, global, function, parameter, instruction or piece of metadata.
    Value,
    Block
}

impl Value<'_> {
    fn require(self, kinds: &[ValueKind]) {
        assert!(kinds.contains(&self.kind()), "{self} is not one of {kinds:?}");
    }
}

fn attribute_kind(name: &str) -> c_uint {
    call!(GetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

fn copy(text: Text) -> String {
    // SAFETY: LLVM has just returned this terminated string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn copy_counted(text: Text, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    // SAFETY: LLVM has just returned this string with its length.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) }).into_owned()
}

/// Copies and frees a message.
fn take(message: Text) -> String {
    let text = copy(message);
    call!(DisposeMessage(message));
    text
}

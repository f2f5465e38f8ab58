//! The entry points of extensions, which a program fetches by name.

use std::ffi::{CString, c_void};

use super::{api, platform};

/// Calls an extension's function, whose type is that of the arguments and of the result. That is a status by default.
macro_rules! call {
    ($name:literal $(, $argument:expr)* => $result:ty) => {{
        let function: extern "C" fn($(call!(@any $argument)),*) -> $result = $crate::harness::extension($name);
        function($($argument),*)
    }};
    ($name:literal $(, $argument:expr)*) => { call!($name $(, $argument)* => i32) };
    (@any $argument:expr) => { _ };
}
pub(crate) use call;

/// `F` is the function's type, or a pointer.
pub fn extension<F: Copy>(name: &str) -> F {
    let text = CString::new(name).unwrap();
    let address: *mut c_void = api().clGetExtensionFunctionAddressForPlatform(platform().id(), text.as_ptr()).unwrap();
    assert!(!address.is_null(), "{name} is missing");
    unsafe { std::mem::transmute_copy(&address) }
}

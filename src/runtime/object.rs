//! What every OpenCL object starts with, so that its address can serve as its handle.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use opencl_sys::cl_int;

/// Empty until `api` hands the object out.
#[repr(C)]
#[derive(Default)]
pub struct Header {
    /// The ICD loader calls through this table.
    pub dispatch: AtomicPtr<c_void>,
    /// [`Object::TAG`] while the object lives.
    pub tag: AtomicU32,
    /// The references that the application holds. Objects hold one another through `Arc` alone.
    pub references: AtomicU32,
}

impl Drop for Header {
    fn drop(&mut self) {
        // Until the memory is reused, a stale handle is then refused.
        self.tag.store(0, Ordering::Release);
    }
}

/// A type whose first field is a [`Header`]. Implement it with [`object!`].
pub trait Object: Send + Sync + 'static {
    /// Tells this type from the others, and from most stray memory.
    const TAG: u32;
    /// The error for a handle that is not of this type, as its code and name.
    const INVALID: (cl_int, &'static str);

    fn header(&self) -> &Header;
}

macro_rules! object {
    ($type:ty, $invalid:ident) => {
        const _: () = assert!(std::mem::offset_of!($type, header) == 0);

        impl $crate::runtime::object::Object for $type {
            const TAG: u32 = 0xC107_C400 + $invalid.unsigned_abs();
            const INVALID: (opencl_sys::cl_int, &'static str) = ($invalid, stringify!($invalid));

            fn header(&self) -> &$crate::runtime::object::Header {
                &self.header
            }
        }
    };
}

pub(crate) use object;

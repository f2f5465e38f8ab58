//! Answering the `clGet...Info` queries.

use std::ffi::c_void;
use std::fmt;

use clutch_names::named;
use opencl_sys::*;

use super::handle::Handle;
use crate::runtime::error::{Result, ensure, error};

/// Room for the answer to a query, and a place for its size.
#[derive(Clone, Copy)]
pub struct Info {
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
}

/// Proof that a query was answered: only [`Info`] makes one.
pub struct Answered(());

/// A type whose bytes are a C value.
pub trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty),*) => { $(impl Plain for $type {})* };
}

plain!(u8, i32, u32, u64, isize, usize, *mut u8, cl_image_format, cl_name_version);
impl<T> Plain for Handle<T> {}

impl Info {
    /// # Safety
    /// The parts must be the application's.
    pub unsafe fn from_c(capacity: usize, value: *mut c_void, size: *mut usize) -> Self {
        Self { capacity, value, size }
    }

    /// Answers with one value. Name the type that the specification gives for it, so that the compiler checks.
    pub fn value<T: Plain>(self, value: T) -> Result<Answered> {
        self.list(&[value])
    }

    pub fn flag(self, value: bool) -> Result<Answered> {
        self.value::<cl_bool>(value.into())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<Answered> {
        self.list(&[text.as_ref(), b"\0"].concat())
    }

    pub fn list<T: Plain>(self, items: &[T]) -> Result<Answered> {
        let answered = self.reserve(size_of_val(items))?;
        if !self.value.is_null() {
            // SAFETY: the application has room for `capacity` bytes, and `reserve` has checked that this is enough.
            unsafe { self.value.copy_from(items.as_ptr().cast(), size_of_val(items)) };
        }
        Ok(answered)
    }

    /// Answers with names and their versions.
    pub fn versioned<'a>(self, items: impl IntoIterator<Item = (&'a str, cl_version)>) -> Result<Answered> {
        let entry = |(name, version): (&str, cl_version)| {
            let mut entry = cl_name_version { version, name: [0; CL_NAME_VERSION_MAX_NAME_SIZE] };
            entry.name[..name.len()].copy_from_slice(name.as_bytes());
            entry
        };
        self.list(&items.into_iter().map(entry).collect::<Vec<_>>())
    }

    /// Answers a query whose value is an array of the application's pointers, one to each of `blobs`.
    pub fn scatter(self, blobs: &[Vec<u8>]) -> Result<Answered> {
        let answered = self.reserve(blobs.len() * size_of::<*mut u8>())?;
        for (index, blob) in blobs.iter().enumerate().filter(|_| !self.value.is_null()) {
            // SAFETY: `reserve` has checked the array's length, and the application sizes each buffer by another query.
            unsafe {
                let target = self.value.cast::<*mut u8>().add(index).read_unaligned();
                if !target.is_null() {
                    target.copy_from(blob.as_ptr(), blob.len());
                }
            }
        }
        Ok(answered)
    }

    /// How many values of this type the application has room for, if it wants any.
    pub fn room_for<T>(self) -> Option<usize> {
        (!self.value.is_null()).then_some(self.capacity / size_of::<T>())
    }

    pub fn unknown(self, name: cl_uint) -> Result<Answered> {
        Err(error!(CL_INVALID_VALUE, "{} is not a query that this object answers", named(name)).into_answer())
    }

    fn reserve(self, bytes: usize) -> Result<Answered> {
        let Self { capacity, value, size } = self;
        ensure!(
            value.is_null() || bytes <= capacity,
            CL_INVALID_VALUE,
            "the answer takes {bytes} bytes, not {capacity}"
        );
        if !size.is_null() {
            // SAFETY: the application passes null or room for a size.
            unsafe { size.write_unaligned(bytes) };
        }
        Ok(Answered(()))
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {:p}", self.capacity, self.value)
    }
}

impl fmt::Debug for Answered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ().fmt(f)
    }
}

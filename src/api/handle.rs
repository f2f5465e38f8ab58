//! Handles: the address of an object in an `Arc`. Each reference that the application holds is one of that `Arc`'s.

use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys::cl_uint;

use crate::runtime::error::{Error, Result};
use crate::runtime::object::{Header, Object};

/// The `cl_icd_dispatch` that every object starts with, for the loader.
pub static DISPATCH_TABLE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// A `cl_context`, `cl_mem` and so on.
#[repr(transparent)]
pub struct Handle<T>(*const T);

// SAFETY: a handle is only an address, and its object is `Sync`.
unsafe impl<T: Sync> Send for Handle<T> {}

impl<T: Object> Handle<T> {
    /// The handle of an object, with no new reference to it.
    pub fn of(object: &Arc<T>) -> Self {
        let header = object.header();
        header.dispatch.store(DISPATCH_TABLE.load(Ordering::Relaxed), Ordering::Relaxed);
        header.tag.store(T::TAG, Ordering::Release);
        Self(Arc::as_ptr(object))
    }

    /// The handle of an object that may be absent.
    pub fn of_some(object: Option<&Arc<T>>) -> Self {
        object.map(Self::of).unwrap_or_default()
    }

    /// Gives the application a reference.
    pub fn give(object: Arc<T>) -> Self {
        let handle = Self::of(&object);
        object.header().references.fetch_add(1, Ordering::Relaxed);
        let _ = Arc::into_raw(object);
        handle
    }

    /// A handle that the application passed within other data, such as a property list.
    ///
    /// # Safety
    /// The address must be null or that of some OpenCL object.
    pub unsafe fn from_address(address: usize) -> Self {
        Self(address as *const T)
    }

    pub fn get(self) -> Result<Arc<T>> {
        self.borrow().map(|object| Arc::clone(&object))
    }

    /// Like [`Self::get`], on the application's own reference. That spares the calls of an inner loop two atomic
    /// operations. The result must not be used after a wait, during which a callback may release the object.
    pub fn borrow(self) -> Result<impl Deref<Target = Arc<T>>> {
        // No object lies in the first page, where small integers that are mistaken for handles point.
        let readable = self.0.addr() >= 4096 && self.0.is_aligned();
        // SAFETY: the application passes OpenCL objects, and each of those starts with a header or is larger than one.
        if !readable || unsafe { &*self.0.cast::<Header>() }.tag.load(Ordering::Acquire) != T::TAG {
            return Err(self.invalid(if self.is_null() { "is null" } else { "is not a live object of this type" }));
        }
        // SAFETY: only `of` writes the tag, so this is the content of a live `Arc<T>`.
        Ok(ManuallyDrop::new(unsafe { Arc::from_raw(self.0) }))
    }

    /// The object, unless the handle is null.
    pub fn get_some(self) -> Result<Option<Arc<T>>> {
        (!self.is_null()).then(|| self.get()).transpose()
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn retain(self) -> Result<()> {
        Self::give(self.get()?);
        Ok(())
    }

    pub fn release(self) -> Result<()> {
        let object = self.borrow()?;
        let references = &object.header().references;
        if references.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |count| count.checked_sub(1)).is_err() {
            return Err(self.invalid("was released more often than it was retained"));
        }
        // Once exit handlers run, the Vulkan and GL drivers may be gone.
        if !clutch_process::is_exiting() {
            // SAFETY: `give` leaked this reference, and the count shows that it has not been taken back.
            unsafe { Arc::decrement_strong_count(self.0) };
        }
        Ok(())
    }

    fn invalid(self, reason: &str) -> Error {
        Error::new(T::INVALID.0, T::INVALID.1, format_args!("the handle {self:?} {reason}"))
    }
}

/// The answer to a query for a reference count. An object that only its children keep alive has one reference.
pub fn reference_count<T: Object>(object: &Arc<T>) -> cl_uint {
    object.header().references.load(Ordering::Relaxed).max(1)
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:p}", self.0)
    }
}

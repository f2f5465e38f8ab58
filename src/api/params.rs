//! The pointer parameters of entry points, as types that are safe to use.
//!
//! Only the application makes these, by calling an entry point. The specification has it pass null or valid memory,
//! for the length of the call. That is the reason for each `unsafe` block here.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;

use clutch_vulkan::HostMemory;
use opencl_sys::{CL_INVALID_VALUE, cl_int, cl_uint};

use crate::runtime::error::{Result, ensure, error};

/// Implements `Copy`, and `Debug` as an address, whatever `T` is.
macro_rules! pointer_like {
    ($($type:ident.$pointer:tt),*) => {$(
        impl<T> Clone for $type<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $type<T> {}

        impl<T> fmt::Debug for $type<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:p}", self.$pointer)
            }
        }
    )*};
}

pointer_like!(In.0, Out.0, OutList.items, Properties.0);

/// `const T *`, to one value or to an array whose length another parameter gives.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: see the module's description.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// The value, which the call requires. `name` is the parameter's.
    pub fn require(self, name: &str) -> Result<T> {
        self.get().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} is null"))
    }

    /// The array, where `len` is the length that the application gave for it.
    pub fn slice(&self, len: usize) -> Option<&[T]> {
        // SAFETY: see the module's description.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, len) })
    }

    /// The same pointer, where the specification says that it points to a `U` in this case.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

/// `T *`, for a result that the application may not want.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) {
        self.set_at(0, value);
    }

    /// The same place, to look at after a call has set it.
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// Sets an element of an array whose length another parameter gives.
    pub fn set_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: see the module's description.
            unsafe { self.0.add(index).write_unaligned(value) }
        }
    }
}

/// A count and an array.
#[derive(Clone, Copy)]
pub struct List<T> {
    count: cl_uint,
    items: *const T,
}

impl<T> List<T> {
    /// # Safety
    /// The parts must be the application's.
    pub unsafe fn from_c(count: cl_uint, items: *const T) -> Self {
        Self { count, items }
    }

    /// The items, unless there is a count with no array or an array with no count.
    pub fn consistent(&self) -> Option<&[T]> {
        match (self.count, self.items.is_null()) {
            (0, true) => Some(&[]),
            // SAFETY: see the module's description.
            (1.., false) => Some(unsafe { std::slice::from_raw_parts(self.items, self.count as usize) }),
            _ => None,
        }
    }

    /// The items of a list that may be empty. `name` is the parameter's.
    pub fn optional(&self, name: &str) -> Result<&[T]> {
        self.consistent().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} does not match its count of {}", self.count))
    }

    /// The items of a list that must have some.
    pub fn required(&self, name: &str) -> Result<&[T]> {
        ensure!(self.count > 0, CL_INVALID_VALUE, "{name} is empty");
        self.optional(name)
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.consistent() {
            Some(items) => items.fmt(f),
            None => write!(f, "{} at {:p}", self.count, self.items),
        }
    }
}

/// Room for a list, and a place for its full length.
pub struct OutList<T> {
    capacity: cl_uint,
    items: *mut T,
    count: Out<cl_uint>,
}

impl<T> OutList<T> {
    /// # Safety
    /// The parts must be the application's.
    pub unsafe fn from_c(capacity: cl_uint, items: *mut T, count: *mut cl_uint) -> Self {
        Self { capacity, items, count: Out(count) }
    }

    /// How many items the application wants, if any.
    pub fn capacity(self) -> Option<usize> {
        (!self.items.is_null()).then_some(self.capacity as usize)
    }

    /// Checks that the application asks for something.
    pub fn check_wanted(self) -> Result<()> {
        ensure!(self.capacity() != Some(0), CL_INVALID_VALUE, "the list has room for no entry");
        ensure!(self.capacity().is_some() || !self.count.is_null(), CL_INVALID_VALUE, "both outputs are null");
        Ok(())
    }

    /// Stores the count, and as many items as fit. The others are never made.
    pub fn fill(self, items: impl ExactSizeIterator<Item = T>) {
        self.count.set(items.len() as cl_uint);
        let wanted = items.take(self.capacity().unwrap_or(0));
        wanted.enumerate().for_each(|(index, item)| Out(self.items).set_at(index, item));
    }
}

/// Pairs of a name and a value, ended by a zero.
#[repr(transparent)]
pub struct Properties<T>(*const T);

impl<T> Default for Properties<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

impl<T: Copy + Default + PartialEq> Properties<T> {
    /// The word at `index`, which is at most that of the final zero. Null has none.
    pub fn word(self, index: usize) -> Option<T> {
        In(if self.0.is_null() { self.0 } else { self.0.wrapping_add(index) }).get()
    }

    /// The list with its final zero, as queries return it. Null gives an empty one.
    pub fn to_vec(self) -> Vec<T> {
        let end = (0..).step_by(2).find(|&index| self.word(index).unwrap_or_default() == T::default()).unwrap_or(0);
        (0..=end).map_while(|index| self.word(index)).collect()
    }
}

/// The pairs of a list from [`Properties::to_vec`]. A name that occurs twice is the error `code`.
pub fn distinct_pairs<T: Copy + PartialEq + TryInto<u64>>(list: &[T], code: cl_int) -> Result<&[[T; 2]]> {
    let (pairs, _) = list.as_chunks::<2>();
    for (index, [name, _]) in pairs.iter().enumerate() {
        let is_new = pairs[..index].iter().all(|[other, _]| other != name);
        ensure!(is_new, code, "the property {} is given twice", clutch_names::named((*name).try_into().unwrap_or(0)));
    }
    Ok(pairs)
}

/// A C string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Option<&[u8]> {
        // SAFETY: see the module's description.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().map(String::from_utf8_lossy).fmt(f)
    }
}

/// A string whose length is another argument. It need not end with a NUL, so the log shows only its address.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CountedText(Text);

impl CountedText {
    /// A length of zero means that it does end with a NUL.
    pub fn get(&self, length: usize) -> Option<&[u8]> {
        match self.0 {
            Text(start) if length > 0 && !start.is_null() => {
                // SAFETY: see the module's description.
                Some(unsafe { std::slice::from_raw_parts(start.cast(), length) })
            }
            _ => self.0.get(),
        }
    }
}

impl fmt::Debug for CountedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

/// The application's memory for a transfer or a memory object. It stays valid for as long as those use it.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct HostPtr(*mut u8);

impl HostPtr {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    /// The memory, where `bytes` follows from the sizes that the application gave.
    pub fn memory(self, bytes: u64) -> Result<HostMemory> {
        ensure!(!self.is_null(), CL_INVALID_VALUE, "the host pointer is null");
        // SAFETY: the application keeps the memory valid, and leaves it alone while a command uses it.
        Ok(unsafe { HostMemory::new(self.0, bytes as usize) })
    }
}

/// What the application wants its callback to be given.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct UserData(*mut c_void);

// SAFETY: Clutch only hands the pointer back, and the specification lets callbacks run on any thread.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    /// Checks that there is no data without a callback.
    pub fn check_has<F>(self, callback: Option<F>) -> Result<()> {
        ensure!(callback.is_some() || self.0.is_null(), CL_INVALID_VALUE, "user_data is given with no callback");
        Ok(())
    }
}

/// A callback that the call requires.
pub fn require_callback<F>(callback: Option<F>) -> Result<F> {
    callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))
}

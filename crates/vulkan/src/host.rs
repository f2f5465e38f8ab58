//! Host memory that the application, the device and Clutch's threads take turns to access.
//!
//! OpenCL's events order those accesses, not Rust's borrows, so this memory is only ever copied through raw pointers.

use std::sync::Arc;

use crate::{Extent, Layout};

/// A range of host memory. All accesses are checked against its length.
#[derive(Clone)]
pub struct HostMemory {
    start: *mut u8,
    len: usize,
    _owner: Option<Arc<dyn Send + Sync>>,
    may_be_read_only: bool,
}

// SAFETY: whoever makes the range promises that accesses from any thread are ordered.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// # Safety
    /// The range must be valid for each access that is made through the result or its clones, and no access may race
    /// with a write.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, _owner: None, may_be_read_only: false }
    }

    pub(crate) fn owned_by(self, owner: Arc<dyn Send + Sync>) -> Self {
        Self { _owner: Some(owner), ..self }
    }

    /// The same memory, which also keeps `object` alive, as do its clones and slices.
    pub fn holding(mut self, object: Arc<dyn Send + Sync>) -> Self {
        let owner = self._owner.take();
        self.owned_by(Arc::new((object, owner)))
    }

    /// The same memory, which copies write to only where they change it. Its pages may then be read-only.
    pub fn maybe_read_only(self) -> Self {
        Self { may_be_read_only: true, ..self }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> u64 {
        self.len as u64
    }

    pub fn slice(&self, offset: u64, len: u64) -> Self {
        Self { start: self.checked(offset, len), len: len as usize, ..self.clone() }
    }

    /// The whole units of `unit` bytes that hold the range, if the process has mapped them all. `unit` is a multiple
    /// of the page size.
    pub fn enclosing_pages(&self, unit: u64) -> Option<Self> {
        let lead = self.start.addr() % unit as usize;
        let len = lead.checked_add(self.len)?.checked_next_multiple_of(unit as usize)?;
        let start = self.start.wrapping_sub(lead);
        // SAFETY: with `MS_ASYNC`, Linux does nothing but look the range up.
        let is_mapped = unsafe { libc::msync(start.cast(), len, libc::MS_ASYNC) } == 0;
        is_mapped.then(|| Self { start, len, ..self.clone() })
    }

    fn checked(&self, offset: u64, len: u64) -> *mut u8 {
        assert!(offset.checked_add(len).is_some_and(|end| end <= self.bytes()), "access outside host memory");
        self.start.wrapping_add(offset as usize)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        // SAFETY: the range is checked, and valid by the contract of `new`.
        unsafe { self.checked(offset, bytes.len() as u64).copy_from(bytes.as_ptr(), bytes.len()) }
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        // SAFETY: the range is checked, and valid by the contract of `new`.
        unsafe { self.checked(offset, bytes.len() as u64).copy_to(bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Fills the range with copies of `pattern`, whose length divides the range's.
    pub fn fill(&self, pattern: &[u8]) {
        self.write(0, pattern);
        let mut done = pattern.len() as u64;
        while done < self.bytes() {
            let extent = Extent::linear(done.min(self.bytes() - done));
            self.copy(Layout::packed(0, extent), self, Layout::packed(done, extent), extent);
            done += extent.bytes();
        }
    }

    /// Copies a box from this memory to `target`.
    pub fn copy(&self, from: Layout, target: &Self, to: Layout, extent: Extent) {
        for (source_offset, target_offset, len) in from.runs(to, extent) {
            let (from, to) = (self.checked(source_offset, len), target.checked(target_offset, len));
            // SAFETY: both ranges are checked, and valid by the contract of `new`. They may overlap.
            unsafe {
                if !target.may_be_read_only || libc::memcmp(from.cast(), to.cast(), len as usize) != 0 {
                    from.copy_to(to, len as usize);
                }
            }
        }
    }
}

//! Host memory that the application, the device and Clutch's threads take turns to access.
//!
//! OpenCL's events order those accesses, not Rust's borrows, so this memory is only ever copied through raw pointers.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::{Error, Extent, Layout, Result};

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

    /// The same bytes in memory of Clutch's own.
    pub fn duplicate(&self) -> Result<Self> {
        let (copy, extent) = (HostAllocation::anywhere(self.bytes())?, Extent::linear(self.bytes()));
        self.copy(Layout::packed(0, extent), &copy, Layout::packed(0, extent), extent);
        Ok(copy)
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

/// Zeroed pages of Clutch's own. Untouched ones cost no memory.
pub struct HostAllocation {
    start: NonNull<libc::c_void>,
    len: usize,
}

// SAFETY: the mapping belongs to no thread, and is accessed only as `HostMemory`.
unsafe impl Send for HostAllocation {}
// SAFETY: as above.
unsafe impl Sync for HostAllocation {}

impl HostAllocation {
    pub fn page_bytes() -> u64 {
        // SAFETY: `sysconf` has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
    }

    pub fn anywhere(bytes: u64) -> Result<HostMemory> {
        Self::map(0, bytes, 0)
    }

    /// Pages at exactly `address`, if nothing else lies there.
    pub fn at(address: u64, bytes: u64) -> Result<HostMemory> {
        let memory = Self::map(address, bytes, libc::MAP_FIXED_NOREPLACE)?;
        // Old kernels take the address as a mere hint.
        if memory.as_ptr() as u64 == address { Ok(memory) } else { Err(Error::OutOfHostMemory) }
    }

    fn map(address: u64, bytes: u64, flags: libc::c_int) -> Result<HostMemory> {
        let (len, protection) = (bytes as usize, libc::PROT_READ | libc::PROT_WRITE);
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: without `MAP_FIXED`, a new anonymous mapping replaces nothing.
        let start = unsafe { libc::mmap(address as *mut _, len, protection, flags, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or(Error::OutOfHostMemory)?;
        // SAFETY: the result keeps the mapping alive.
        Ok(unsafe { HostMemory::new(start.as_ptr().cast(), len) }.owned_by(Arc::new(Self { start, len })))
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no `HostMemory` refers to it any more.
        unsafe { libc::munmap(self.start.as_ptr(), self.len) };
    }
}

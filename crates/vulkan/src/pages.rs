//! Pages of Clutch's own, and ranges of the host's address space that it keeps for a device's addresses.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;

use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE, c_int};

use crate::{Error, Extent, HostMemory, Layout, Result};

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Where the addresses of a process end on x86-64. Other processors refuse none below this.
const USER_SPACE_END: u64 = 1 << 47;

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
        Self::map(0, bytes, READ_WRITE, MAP_PRIVATE).map(Self::into_memory).map_err(|_| Error::OutOfHostMemory)
    }

    /// `flags` must not have `MAP_FIXED`.
    fn map(address: u64, bytes: u64, protection: c_int, flags: c_int) -> io::Result<Self> {
        let len = bytes as usize;
        // SAFETY: without `MAP_FIXED`, a new anonymous mapping replaces nothing.
        let start = unsafe { libc::mmap(address as *mut _, len, protection, flags | MAP_ANONYMOUS, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { start, len })
    }

    fn into_memory(self) -> HostMemory {
        // SAFETY: the result keeps the mapping alive.
        unsafe { HostMemory::new(self.start.as_ptr().cast(), self.len) }.owned_by(Arc::new(self))
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no `HostMemory` refers to it any more.
        unsafe { libc::munmap(self.start.as_ptr(), self.len) };
    }
}

impl HostMemory {
    /// The same bytes in memory of Clutch's own.
    pub fn duplicate(&self) -> Result<Self> {
        let (copy, extent) = (HostAllocation::anywhere(self.bytes())?, Extent::linear(self.bytes()));
        self.copy(Layout::packed(0, extent), &copy, Layout::packed(0, extent), extent);
        Ok(copy)
    }
}

/// Zeroed pages that can appear at a second address.
pub struct SharedPages(HostMemory);

impl SharedPages {
    pub fn new(bytes: u64) -> Result<Self> {
        let pages = HostAllocation::map(0, bytes, READ_WRITE, MAP_SHARED).map_err(|_| Error::OutOfHostMemory)?;
        Ok(Self(pages.into_memory()))
    }

    pub fn memory(&self) -> &HostMemory {
        &self.0
    }
}

/// A range of addresses that the host gives to nothing else, and that it cannot access.
pub struct Reservation(HostAllocation);

/// What the host makes of a range of addresses.
pub enum Vacancy {
    Reserved(Reservation),
    /// Something lies there.
    Taken,
    /// No pointer of the host's leads there.
    Unreachable,
}

impl Reservation {
    /// Reserves the pages at `address`, which is the start of one.
    pub fn at(address: u64, bytes: u64) -> Result<Vacancy> {
        match HostAllocation::map(address, bytes, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED_NOREPLACE) {
            Ok(pages) if pages.start.as_ptr() as u64 == address => Ok(Vacancy::Reserved(Self(pages))),
            // The lowest pages are forbidden, and so are as good as taken.
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EEXIST | libc::EPERM)) => Ok(Vacancy::Taken),
            _ if address >= USER_SPACE_END => Ok(Vacancy::Unreachable),
            // Old kernels take the address as a mere hint.
            Ok(_) => Ok(Vacancy::Taken),
            Err(_) if address + bytes >= USER_SPACE_END - HostAllocation::page_bytes() => Ok(Vacancy::Taken),
            Err(_) => Err(Error::OutOfHostMemory),
        }
    }

    /// Puts zeroed pages in the range.
    pub fn commit(self) -> Result<HostMemory> {
        // SAFETY: the range is this reservation's own.
        let is_done = unsafe { libc::mprotect(self.0.start.as_ptr(), self.0.len, READ_WRITE) } == 0;
        is_done.then(|| self.0.into_memory()).ok_or(Error::OutOfHostMemory)
    }

    /// Has `pages`, which are of the range's size, appear in it too.
    pub fn alias(self, pages: &SharedPages) -> Result<HostMemory> {
        let (target, len) = (self.0.start.as_ptr(), self.0.len);
        assert_eq!(pages.0.bytes(), len as u64);
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: with an old size of 0, a shared mapping is repeated and stays. That replaces only this reservation.
        let is_done = unsafe { libc::mremap(pages.0.as_ptr().cast(), 0, len, flags, target) } == target;
        is_done.then(|| self.0.into_memory()).ok_or(Error::OutOfHostMemory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_appear_at_a_reserved_address_too() {
        // Linux puts nothing near this unless it is asked to.
        const ADDRESS: u64 = 0x21_0000_0000;
        let bytes = 2 * HostAllocation::page_bytes();
        let Ok(Vacancy::Reserved(reservation)) = Reservation::at(ADDRESS, bytes) else { panic!("it is not free") };
        assert!(matches!(Reservation::at(ADDRESS + bytes / 2, bytes), Ok(Vacancy::Taken)));
        assert!(matches!(Reservation::at(0xffff_8000_0100_0000, bytes), Ok(Vacancy::Unreachable)));

        let (pages, mut seen) = (SharedPages::new(bytes).unwrap(), [0; 2]);
        let alias = reservation.alias(&pages).unwrap();
        assert_eq!(alias.as_ptr() as u64, ADDRESS);
        pages.memory().write(bytes - 2, &[1]);
        alias.write(bytes - 1, &[2]);
        for memory in [pages.memory(), &alias] {
            memory.read(bytes - 2, &mut seen);
            assert_eq!(seen, [1, 2]);
        }
        drop(alias);
        assert!(matches!(Reservation::at(ADDRESS, bytes), Ok(Vacancy::Reserved(_))));
    }
}

//! The kernel's own dma-bufs and fences, as `scripts/guest` has them.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::{io, ptr};

#[track_caller]
fn request<T>(file: &impl AsRawFd, request: libc::Ioctl, mut argument: T) -> T {
    assert_eq!(unsafe { libc::ioctl(file.as_raw_fd(), request, &mut argument) }, 0, "{}", io::Error::last_os_error());
    argument
}

/// A dma-buf of the system heap, which is mapped until the process ends.
pub struct DmaBuf {
    pub fd: OwnedFd,
    memory: *mut [u8],
}

// Its memory is shared with other drivers, let alone threads.
unsafe impl Sync for DmaBuf {}

impl DmaBuf {
    pub fn new(bytes: &[u8]) -> Self {
        // `struct dma_heap_allocation_data`: the size, the descriptor and its flags, and the heap's flags.
        let (heap, wanted) = (File::open("/dev/dma_heap/system").unwrap(), [bytes.len() as u32, 0, 0, 2, 0, 0]);
        let fd = request(&heap, libc::_IOWR::<[u32; 6]>(b'H'.into(), 0), wanted)[2] as i32;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes.len(), access, libc::MAP_SHARED, fd, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        let memory = ptr::slice_from_raw_parts_mut(start.cast(), bytes.len());
        let dma_buf = Self { fd: unsafe { OwnedFd::from_raw_fd(fd) }, memory };
        dma_buf.write(bytes);
        dma_buf
    }

    /// A descriptor for an import to take.
    pub fn lend(&self) -> u64 {
        self.fd.try_clone().unwrap().into_raw_fd() as u64
    }

    pub fn write(&self, bytes: &[u8]) {
        unsafe { &mut *self.memory }.copy_from_slice(bytes);
    }

    /// The contents, as a reader sees them that knows only of the dma-buf's own fences.
    pub fn read(&self) -> Vec<u8> {
        let mut wait = libc::pollfd { fd: self.fd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        assert_eq!(unsafe { libc::poll(&mut wait, 1, -1) }, 1);
        unsafe { &*self.memory }.to_vec()
    }

    /// Starts another driver's job on it. The kernel ends that after 10 s.
    pub fn start_job(&self, writes: bool) -> Job {
        let vgem = File::open("/dev/dri/renderD128").unwrap();
        // `struct drm_prime_handle`, and `struct drm_vgem_fence_attach`.
        let [handle, ..] = request(&vgem, libc::_IOWR::<[u32; 3]>(b'd'.into(), 0x2E), [0, 0, self.fd.as_raw_fd()]);
        let [_, _, fence, _] =
            request(&vgem, libc::_IOWR::<[u32; 4]>(b'd'.into(), 0x41), [handle, writes.into(), 0, 0]);
        Job { vgem, fence }
    }

    /// A sync file for all its jobs.
    pub fn sync_file(&self) -> i32 {
        request(&self.fd, libc::_IOWR::<[i32; 2]>(b'b'.into(), 2), [3, -1])[1]
    }
}

/// A fence on a dma-buf.
pub struct Job {
    vgem: File,
    fence: i32,
}

impl Job {
    /// Fails if the kernel has ended it already.
    pub fn end(self) {
        request(&self.vgem, libc::_IOW::<[u32; 2]>(b'd'.into(), 0x42), [self.fence, 0]);
    }
}

//! The fences that the kernel keeps with a dma-buf, by which GL, video decoders and compositors order their work.
//!
//! Vulkan ignores them. So an acquire takes them out as a sync file for the device to wait for, and a release puts the
//! sync file of its own work in. Any command may write to acquired memory, so Clutch always counts as a writer: it
//! follows the readers too. The host waits instead where Vulkan has no sync files, or Linux is older than 6.0.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use crate::{DeviceQueue, Resource, Result, Semaphore, SemaphoreHandle};

/// `struct dma_buf_export_sync_file` and `struct dma_buf_import_sync_file`, of `linux/dma-buf.h`.
#[repr(C)]
struct SyncFileRequest {
    flags: u32,
    fd: i32,
}

const DMA_BUF_SYNC_WRITE: u32 = 2;
const DMA_BUF_IOCTL_EXPORT_SYNC_FILE: libc::Ioctl = libc::_IOWR::<SyncFileRequest>(b'b' as u32, 2);
const DMA_BUF_IOCTL_IMPORT_SYNC_FILE: libc::Ioctl = libc::_IOW::<SyncFileRequest>(b'b' as u32, 3);

impl Resource {
    pub fn is_dma_buf(&self) -> bool {
        self.memory().dma_buf().is_some()
    }
}

impl DeviceQueue<'_> {
    /// Orders all later commands after the work that other drivers have submitted on those of `resources` that are
    /// dma-bufs.
    pub fn follow_implicit_fences(self, resources: &[Resource]) -> Result<()> {
        let mut semaphores = Vec::new();
        for dma_buf in dma_bufs(resources).filter(|&dma_buf| !is_idle(dma_buf, 0)) {
            let import =
                |fences: OwnedFd| Semaphore::import(self.gpu().device(), SemaphoreHandle::SyncFd, fences.as_fd()).ok();
            match export_fences(dma_buf).and_then(import) {
                Some(semaphore) => semaphores.push(semaphore),
                None => {
                    tracing::debug!("the host waits for a dma-buf's fences");
                    // The kernel sees to it that each such fence is signalled in the end.
                    is_idle(dma_buf, -1);
                }
            }
        }
        if semaphores.is_empty() { Ok(()) } else { self.submit_wait(&semaphores) }
    }

    /// Has the work that other drivers submit from now on, on those of `resources` that are dma-bufs, follow all that is
    /// recorded.
    pub fn add_implicit_fences(self, resources: &[Resource]) -> Result<()> {
        if dma_bufs(resources).next().is_none() {
            return Ok(());
        }
        let device = self.gpu().device();
        if device.capabilities().shares_semaphores(SemaphoreHandle::SyncFd) {
            let semaphore = Semaphore::exportable(device, SemaphoreHandle::SyncFd)?;
            self.record_plain(|encoder| encoder.signal(&semaphore))?;
            let Some(fence) = semaphore.export_signal()? else { return Ok(()) };
            if dma_bufs(resources).all(|dma_buf| import_fence(dma_buf, fence.as_fd())) {
                return Ok(());
            }
        }
        tracing::debug!("the host waits, since it cannot give a dma-buf a fence");
        self.gpu().wait(self.end())
    }
}

fn dma_bufs(resources: &[Resource]) -> impl Iterator<Item = BorrowedFd<'_>> {
    resources.iter().filter_map(|resource| resource.memory().dma_buf())
}

/// Whether all the fences are signalled within `milliseconds`. With -1 it waits until they are.
fn is_idle(dma_buf: BorrowedFd<'_>, milliseconds: i32) -> bool {
    let mut request = libc::pollfd { fd: dma_buf.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
    loop {
        // SAFETY: there is one request.
        let ready = unsafe { libc::poll(&mut request, 1, milliseconds) };
        if ready >= 0 || io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return ready == 1;
        }
    }
}

fn export_fences(dma_buf: BorrowedFd<'_>) -> Option<OwnedFd> {
    let mut request = SyncFileRequest { flags: DMA_BUF_SYNC_WRITE, fd: -1 };
    // SAFETY: the request has the kernel's layout, and holds a new descriptor if it succeeds.
    unsafe {
        let result = libc::ioctl(dma_buf.as_raw_fd(), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &mut request);
        (result == 0).then(|| OwnedFd::from_raw_fd(request.fd))
    }
}

/// Returns whether the kernel took it.
fn import_fence(dma_buf: BorrowedFd<'_>, fence: BorrowedFd<'_>) -> bool {
    let request = SyncFileRequest { flags: DMA_BUF_SYNC_WRITE, fd: fence.as_raw_fd() };
    // SAFETY: the request has the kernel's layout.
    unsafe { libc::ioctl(dma_buf.as_raw_fd(), DMA_BUF_IOCTL_IMPORT_SYNC_FILE, &request) == 0 }
}

//! Semaphores that are shared with another API.

mod counter;

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use ash::{khr, vk};

pub use self::counter::SemaphoreValue;
pub(crate) use self::counter::Signals;
use crate::device::Owned;
use crate::error::refuse;
use crate::import;
use crate::{Device, Error, Result, SemaphoreHandle};

impl SemaphoreHandle {
    fn check(self, device: &Device) -> Result<()> {
        match device.capabilities().shares_semaphores(self) {
            true => Ok(()),
            false => Err(Error::Unsupported(format!("semaphores with {:?} handles", self.flags()))),
        }
    }
}

pub struct Semaphore {
    pub(crate) handle: Owned<vk::Semaphore>,
    /// Set for a timeline semaphore.
    pub(crate) signals: Option<Signals>,
}

impl Semaphore {
    pub fn exportable(device: &Arc<Device>, kind: SemaphoreHandle) -> Result<Arc<Self>> {
        kind.check(device)?;
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(kind.flags());
        Self::new(device, &vk::SemaphoreCreateInfo::default().push_next(&mut export)).map(Arc::new)
    }

    /// The semaphore that an opaque descriptor refers to, or one that serves a single wait for a sync file.
    /// The descriptor stays the caller's.
    pub fn import(device: &Arc<Device>, kind: SemaphoreHandle, fd: BorrowedFd<'_>) -> Result<Arc<Self>> {
        kind.check(device)?;
        let semaphore = Self::new(device, &vk::SemaphoreCreateInfo::default())?;
        semaphore.take_payload(kind, fd).map(|()| Arc::new(semaphore))
    }

    /// Has a new semaphore refer to what a descriptor does.
    fn take_payload(&self, kind: SemaphoreHandle, fd: BorrowedFd<'_>) -> Result<()> {
        let file = import::describe(fd)?;
        if kind == SemaphoreHandle::SyncFd && file.len() > 0 {
            refuse!("descriptor {} is no sync file", fd.as_raw_fd());
        }
        let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(self.handle.raw).handle_type(kind.flags());
        let info = info.flags(match kind {
            SemaphoreHandle::OpaqueFd => vk::SemaphoreImportFlags::empty(),
            SemaphoreHandle::SyncFd => vk::SemaphoreImportFlags::TEMPORARY,
        });
        // SAFETY: the semaphore is new, and the device imports this handle type.
        match import::hand_over(fd, |fd| unsafe { self.functions().import_semaphore_fd(&info.fd(fd)) })? {
            Ok(()) => Ok(()),
            Err(result) => {
                refuse!("Vulkan refuses descriptor {} as {:?} (VK_{result:?})", fd.as_raw_fd(), kind.flags())
            }
        }
    }

    fn new(device: &Arc<Device>, info: &vk::SemaphoreCreateInfo<'_>) -> Result<Self> {
        // SAFETY: `info` asks for nothing that the device lacks.
        Ok(Self { handle: device.own(unsafe { device.raw.create_semaphore(info, None) }?), signals: None })
    }

    fn functions(&self) -> khr::external_semaphore_fd::Device {
        khr::external_semaphore_fd::Device::new(self.handle.device.adapter.instance, &self.handle.device.raw)
    }

    /// A new descriptor that refers to a semaphore which is exportable as [`SemaphoreHandle::OpaqueFd`].
    pub fn export(&self) -> Result<OwnedFd> {
        self.descriptor(SemaphoreHandle::OpaqueFd)?.ok_or(Error::Vulkan(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE))
    }

    /// Takes the submitted signal out of a semaphore that is exportable as [`SemaphoreHandle::SyncFd`].
    /// There may be no file for a signal that has happened.
    pub fn export_signal(&self) -> Result<Option<OwnedFd>> {
        self.descriptor(SemaphoreHandle::SyncFd)
    }

    fn descriptor(&self, kind: SemaphoreHandle) -> Result<Option<OwnedFd>> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.handle.raw).handle_type(kind.flags());
        // SAFETY: the semaphore was created for this handle type.
        let fd = unsafe { self.functions().get_semaphore_fd(&info) }?;
        // SAFETY: each call returns a new descriptor.
        Ok((fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd) }))
    }
}

/// Whether the signal in a sync file has happened.
pub fn is_signalled(sync_file: BorrowedFd<'_>) -> bool {
    let mut request = libc::pollfd { fd: sync_file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one request.
    unsafe { libc::poll(&mut request, 1, 0) == 1 }
}

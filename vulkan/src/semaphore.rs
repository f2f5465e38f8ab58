//! Binary semaphores that another API can import.

use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::{Device, Error, Result};

const OPAQUE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

pub struct Semaphore {
    pub(crate) handle: Owned<vk::Semaphore>,
}

impl Semaphore {
    pub fn exportable(device: &Arc<Device>) -> Result<Arc<Self>> {
        if !device.capabilities().exports_semaphores {
            return Err(Error::Unsupported("semaphores with opaque file descriptors".into()));
        }
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        // SAFETY: the device can export this handle type.
        let handle = device.own(unsafe { device.raw.create_semaphore(&info, None) }?);
        Ok(Arc::new(Self { handle }))
    }

    /// A new descriptor that refers to the semaphore.
    pub fn export(&self) -> Result<OwnedFd> {
        let device = &self.handle.device;
        let functions = ash::khr::external_semaphore_fd::Device::new(device.adapter.instance, &device.raw);
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.handle.raw).handle_type(OPAQUE_FD);
        // SAFETY: the semaphore was created for this handle type, and each call returns a new descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(functions.get_semaphore_fd(&info)?) })
    }
}

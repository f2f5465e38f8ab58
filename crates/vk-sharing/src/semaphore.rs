//! A Vulkan semaphore, and OpenCL's view of it.

use std::rc::Rc;

use anyhow::Result;
use ash::khr;
use ash::vk::{self, ExternalSemaphoreHandleTypeFlags as HandleType, Handle};
use opencl3::context::Context;

use crate::{Gpu, lent, opencl};

pub struct Semaphore {
    pub raw: vk::Semaphore,
    kind: vk::SemaphoreType,
    gpu: Rc<Gpu>,
}

impl Semaphore {
    /// A binary one. It can be exported as `handle_types`, which may be none.
    pub fn new(gpu: &Rc<Gpu>, handle_types: HandleType) -> Result<Self> {
        Self::create(gpu, vk::SemaphoreType::BINARY, handle_types)
    }

    /// One that [`Self::for_opencl`] can share. A timeline starts at 0.
    pub fn shared(gpu: &Rc<Gpu>, kind: vk::SemaphoreType) -> Result<Self> {
        Self::create(gpu, kind, if gpu.is_lent() { HandleType::empty() } else { HandleType::OPAQUE_FD })
    }

    fn create(gpu: &Rc<Gpu>, kind: vk::SemaphoreType, handle_types: HandleType) -> Result<Self> {
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(handle_types);
        let mut typed = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export).push_next(&mut typed);
        // SAFETY: the structures are complete.
        Ok(Self { raw: unsafe { gpu.device.create_semaphore(&info, None) }?, kind, gpu: gpu.clone() })
    }

    /// OpenCL's view, which has further `properties`. It must be dropped before this.
    pub fn for_opencl(&self, context: &Context, properties: &[u64]) -> Result<opencl::Semaphore> {
        let handle = match self.gpu.is_lent() {
            true => [lent::SEMAPHORE_VULKAN_HANDLE, self.raw.as_raw()],
            false => [opencl::SEMAPHORE_OPAQUE_FD, self.export(HandleType::OPAQUE_FD)? as u64],
        };
        let (extensions, properties) = (self.gpu.extensions, [&handle, properties].concat());
        Ok(match self.kind {
            vk::SemaphoreType::TIMELINE => extensions.timeline_semaphore(context, &properties),
            _ => extensions.semaphore(context, &properties),
        }?)
    }

    /// Blocks until a timeline has reached `value`.
    pub fn wait_for(&self, value: u64) -> Result<()> {
        let (semaphores, values) = ([self.raw], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is this device's.
        Ok(unsafe { self.gpu.device.wait_semaphores(&info, u64::MAX) }?)
    }

    /// A new descriptor for the caller. A sync file that is signalled may be -1.
    pub(crate) fn export(&self, handle_type: HandleType) -> Result<i32> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.raw).handle_type(handle_type);
        // SAFETY: the semaphore was made for this handle type.
        Ok(unsafe { self.functions().get_semaphore_fd(&info) }?)
    }

    /// Takes a sync file, which the next wait is for.
    pub(crate) fn import_sync_file(&self, fd: i32) -> Result<()> {
        let info = vk::ImportSemaphoreFdInfoKHR::default()
            .semaphore(self.raw)
            .flags(vk::SemaphoreImportFlags::TEMPORARY)
            .handle_type(HandleType::SYNC_FD);
        // SAFETY: a submitted wait has taken the payload before, and no longer depends on the semaphore.
        Ok(unsafe { self.functions().import_semaphore_fd(&info.fd(fd)) }?)
    }

    fn functions(&self) -> khr::external_semaphore_fd::Device {
        khr::external_semaphore_fd::Device::new(&self.gpu.instance, &self.gpu.device)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        let _ = self.gpu.finish_all();
        // SAFETY: the queues are idle.
        unsafe { self.gpu.device.destroy_semaphore(self.raw, None) }
    }
}

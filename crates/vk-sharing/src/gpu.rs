//! A Vulkan device with one queue.

use std::cell::Cell;
use std::ffi::CStr;
use std::rc::Rc;

use anyhow::{Context, Result};
use ash::{ext, khr, vk};
use opencl3::device::Device;

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

/// Enabled where the device has them.
const SHARING_EXTENSIONS: [&CStr; 4] = [
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
    ext::external_memory_dma_buf::NAME,
    ext::queue_family_foreign::NAME,
];

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub family: u32,
    pool: vk::CommandPool,
    batches: Vec<(vk::CommandBuffer, vk::Fence)>,
    submissions: Cell<usize>,
}

impl Gpu {
    /// How many submissions may be under way before another waits for the oldest.
    pub const IN_FLIGHT: usize = 3;

    pub const ONLY_LAYER: vk::ImageSubresourceLayers =
        vk::ImageSubresourceLayers { aspect_mask: COLOR, mip_level: 0, base_array_layer: 0, layer_count: 1 };
    pub const WHOLE_IMAGE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
        aspect_mask: COLOR,
        base_mip_level: 0,
        level_count: 1,
        base_array_layer: 0,
        layer_count: 1,
    };

    /// The Vulkan device that is the same as an OpenCL one.
    pub fn matching(opencl: &Device) -> Result<Rc<Self>> {
        Self::with_extensions(opencl, &[], &[])
    }

    /// Like [`Self::matching`], with further extensions for the instance and for the device.
    pub fn with_extensions(opencl: &Device, for_instance: &[&CStr], for_device: &[&CStr]) -> Result<Rc<Self>> {
        let (device_uuid, driver_uuid) = (opencl.uuid_khr()?, opencl.driver_uuid_khr()?);
        let pointers = |names: &[&CStr]| names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        // SAFETY: each call is given complete structures, and objects that the calls before it made.
        unsafe {
            let (entry, names) = (ash::Entry::load()?, pointers(for_instance));
            let info = vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&names);
            let instance = entry.create_instance(&info, None)?;
            let with_uuids = |physical| {
                let mut ids = vk::PhysicalDeviceIDProperties::default();
                let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
                instance.get_physical_device_properties2(physical, &mut all);
                (physical, ids.device_uuid, ids.driver_uuid)
            };
            // A GPU may have several Vulkan drivers, and a vendor's OpenCL may share its UUID with none of them.
            let all = instance.enumerate_physical_devices()?.into_iter().map(with_uuids);
            let best = all.filter(|&(_, device, _)| device == device_uuid).min_by_key(|&(.., it)| it != driver_uuid);
            let (physical, ..) = best.context("no Vulkan device has the OpenCL device's UUID")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS));
            let family = family.context("the Vulkan device has no graphics queue")? as u32;

            let offered = instance.enumerate_device_extension_properties(physical)?;
            let has = |name: &&CStr| offered.iter().any(|offered| offered.extension_name_as_c_str() == Ok(name));
            let names: Vec<_> = SHARING_EXTENSIONS.into_iter().filter(has).chain(for_device.iter().copied()).collect();
            let names = pointers(&names);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let mut features = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
            let device = instance.create_device(physical, &info.push_next(&mut features), None)?;

            let info = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let pool = device.create_command_pool(&info.queue_family_index(family), None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            let signalled = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
            let batches =
                device.allocate_command_buffers(&info.command_buffer_count(Self::IN_FLIGHT as u32))?.into_iter();
            let batches = batches.map(|commands| Ok((commands, device.create_fence(&signalled, None)?)));
            let (batches, queue) = (batches.collect::<Result<_>>()?, device.get_device_queue(family, 0));
            Ok(Rc::new(Self { entry, instance, physical, device, queue, family, pool, batches, submissions: 0.into() }))
        }
    }

    /// Submits what `record` puts in a command buffer, behind all that was submitted before.
    pub fn submit(
        &self,
        waits: &[vk::Semaphore],
        signals: &[vk::Semaphore],
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let (commands, fence) = self.batches[self.submissions.replace(self.submissions.get() + 1) % Self::IN_FLIGHT];
        let (buffers, stages) = ([commands], vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()]);
        let info = vk::SubmitInfo::default().command_buffers(&buffers).signal_semaphores(signals);
        // SAFETY: the fence shows that the command buffer is free, and `Rc` keeps the queue on one thread.
        unsafe {
            self.device.wait_for_fences(&[fence], true, u64::MAX)?;
            self.device.reset_fences(&[fence])?;
            self.device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            self.barrier(commands);
            record(commands);
            self.device.end_command_buffer(commands)?;
            self.device.queue_submit(self.queue, &[info.wait_semaphores(waits).wait_dst_stage_mask(&stages)], fence)?;
        }
        Ok(())
    }

    /// Orders later transfers, and the host's reads, behind the transfers so far.
    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let before = all | vk::PipelineStageFlags::HOST;
        // SAFETY: `submit` lends out only command buffers that are recording.
        unsafe { self.device.cmd_pipeline_barrier(commands, all, before, flags, &[memory], &[], &[]) }
    }

    /// Moves an image from one queue family to another, and from one layout to another.
    pub fn image_barrier(
        &self,
        commands: vk::CommandBuffer,
        image: vk::Image,
        families: [u32; 2],
        layouts: [vk::ImageLayout; 2],
    ) {
        let barrier = vk::ImageMemoryBarrier {
            image,
            subresource_range: Self::WHOLE_IMAGE,
            src_queue_family_index: families[0],
            dst_queue_family_index: families[1],
            old_layout: layouts[0],
            new_layout: layouts[1],
            src_access_mask: vk::AccessFlags::MEMORY_WRITE,
            dst_access_mask: vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
            ..Default::default()
        };
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        // SAFETY: `submit` lends out only command buffers that are recording.
        unsafe { self.device.cmd_pipeline_barrier(commands, all, all, flags, &[], &[], &[barrier]) }
    }

    /// Waits for all that is submitted.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: `Rc` keeps the queue on one thread.
        Ok(unsafe { self.device.queue_wait_idle(self.queue) }?)
    }

    /// The index and the properties of each memory type in a set.
    pub fn memory_types(&self, set: u32) -> Vec<(u32, vk::MemoryPropertyFlags)> {
        // SAFETY: the physical device belongs to the instance.
        let memory = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let all = (0..).zip(memory.memory_types_as_slice().iter().map(|memory| memory.property_flags));
        all.filter(|(index, _)| set & (1 << index) != 0).collect()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let _ = self.finish();
        // SAFETY: the queue is idle, and each other object of the device has held this one.
        unsafe {
            self.batches.iter().for_each(|&(_, fence)| self.device.destroy_fence(fence, None));
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

/// A binary semaphore.
pub struct Semaphore {
    pub raw: vk::Semaphore,
    gpu: Rc<Gpu>,
}

impl Semaphore {
    /// It can be exported as `handle_types`, which may be none.
    pub fn new(gpu: &Rc<Gpu>, handle_types: vk::ExternalSemaphoreHandleTypeFlags) -> Result<Self> {
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(handle_types);
        // SAFETY: the structures are complete.
        let raw =
            unsafe { gpu.device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut export), None) }?;
        Ok(Self { raw, gpu: gpu.clone() })
    }

    /// A new descriptor for the caller. A sync file that is signalled may be -1.
    pub(crate) fn export(&self, handle_type: vk::ExternalSemaphoreHandleTypeFlags) -> Result<i32> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.raw).handle_type(handle_type);
        // SAFETY: the semaphore was made for this handle type.
        Ok(unsafe { self.functions().get_semaphore_fd(&info) }?)
    }

    /// Takes a sync file, which the next wait is for.
    pub(crate) fn import_sync_file(&self, fd: i32) -> Result<()> {
        let info = vk::ImportSemaphoreFdInfoKHR::default()
            .semaphore(self.raw)
            .flags(vk::SemaphoreImportFlags::TEMPORARY)
            .handle_type(vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD);
        // SAFETY: a submitted wait has taken the payload before, and no longer depends on the semaphore.
        Ok(unsafe { self.functions().import_semaphore_fd(&info.fd(fd)) }?)
    }

    fn functions(&self) -> khr::external_semaphore_fd::Device {
        khr::external_semaphore_fd::Device::new(&self.gpu.instance, &self.gpu.device)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        let _ = self.gpu.finish();
        // SAFETY: the queue is idle.
        unsafe { self.gpu.device.destroy_semaphore(self.raw, None) }
    }
}

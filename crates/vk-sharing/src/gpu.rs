//! A Vulkan device with one queue of its own, and perhaps with OpenCL on it.

use std::cell::Cell;
use std::ffi::CStr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use ash::{ext, khr, vk};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::ClError;

use crate::Extensions;
use crate::lent::LentDevice;

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

/// Enabled where the device has them.
const SHARING_EXTENSIONS: [&CStr; 4] = [
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
    ext::external_memory_dma_buf::NAME,
    ext::queue_family_foreign::NAME,
];

/// Whether OpenCL is to run on the program's device, and on which queue.
#[derive(Clone, Copy, PartialEq)]
pub enum Lending {
    Nothing,
    /// The one that the program uses too.
    SameQueue,
    /// One with no graphics if there is one, as a GPU changes between two graphics queues slowly.
    ComputeQueue,
}

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    queue: vk::Queue,
    pub family: u32,
    /// That of OpenCL's queue if the device is lent, and otherwise `VK_QUEUE_FAMILY_EXTERNAL`.
    pub opencl_family: u32,
    /// The context on this device, and its queue.
    lent: Option<(Context, vk::Queue)>,
    pub(crate) extensions: Extensions,
    pool: vk::CommandPool,
    batches: Vec<(vk::CommandBuffer, vk::Fence)>,
    submissions: Cell<usize>,
    /// Zero on a software device, which needs the core.
    polling_time: Duration,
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
        Self::open(opencl, Lending::Nothing, &[], &[])
    }

    /// Like [`Self::matching`], with further extensions for the instance and for the device.
    pub fn open(opencl: &Device, lending: Lending, for_instance: &[&CStr], for_device: &[&CStr]) -> Result<Rc<Self>> {
        let (device_uuid, driver_uuid) = (opencl.uuid_khr()?, opencl.driver_uuid_khr()?);
        let pointers = |names: &[&CStr]| names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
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
            let kinds = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let compute = families.iter().position(|family| family.queue_flags & kinds == vk::QueueFlags::COMPUTE);
            let compute = compute.filter(|_| lending == Lending::ComputeQueue).map(|index| index as u32);

            let offered = instance.enumerate_device_extension_properties(physical)?;
            let has = |name: &&CStr| offered.iter().any(|offered| offered.extension_name_as_c_str() == Ok(name));
            let names: Vec<_> = SHARING_EXTENSIONS.into_iter().filter(has).chain(for_device.iter().copied()).collect();
            let names = pointers(&names);
            let one_queue =
                |family| vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0]);
            let queues = Vec::from_iter([family].into_iter().chain(compute).map(one_queue));
            let mut features =
                vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true).timeline_semaphore(true);
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
            let (mut info, extensions) = (info.push_next(&mut features), Extensions::of(opencl)?);
            let is_lent = lending != Lending::Nothing;
            let _room = is_lent.then(|| extensions.add_requirements(opencl, &mut info)).transpose()?;
            let device = instance.create_device(physical, &info, None)?;

            let opencl_family = if is_lent { compute.unwrap_or(family) } else { vk::QUEUE_FAMILY_EXTERNAL };
            let lend = || {
                let lent = LentDevice {
                    instance: instance.handle(),
                    physical_device: physical,
                    device: device.handle(),
                    create_info: &info,
                    queue_family: opencl_family,
                    queue_count: 1,
                    queue_indices: &0,
                };
                let context = Context::from_devices(&[opencl.id()], &lent.properties(), None, std::ptr::null_mut());
                context.map(|context| (context, device.get_device_queue(opencl_family, 0)))
            };
            let lent = is_lent.then(lend).transpose()?;

            let info = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let pool = device.create_command_pool(&info.queue_family_index(family), None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            let signalled = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
            let batches =
                device.allocate_command_buffers(&info.command_buffer_count(Self::IN_FLIGHT as u32))?.into_iter();
            let batches = batches.map(|commands| Ok((commands, device.create_fence(&signalled, None)?)));
            let (batches, queue) = (batches.collect::<Result<_>>()?, device.get_device_queue(family, 0));
            let is_software =
                instance.get_physical_device_properties(physical).device_type == vk::PhysicalDeviceType::CPU;
            Ok(Rc::new(Self {
                entry,
                instance,
                physical,
                device,
                queue,
                family,
                opencl_family,
                lent,
                extensions,
                pool,
                batches,
                submissions: 0.into(),
                polling_time: Duration::from_millis(if is_software { 0 } else { 5 }),
            }))
        }
    }

    pub fn is_lent(&self) -> bool {
        self.lent.is_some()
    }

    /// A new reference to the context on this device. All its objects must be dropped before this.
    pub fn opencl_context(&self) -> Result<Context> {
        let (context, _) = self.lent.as_ref().context("the device is not lent")?;
        // SAFETY: the context is live, and the result releases this reference.
        unsafe { cl3::context::retain_context(context.get()) }.map_err(ClError)?;
        Ok(Context::new(context.get(), context.devices()))
    }

    /// Gives `user` the program's queue to submit to. OpenCL submits nothing meanwhile, even to another queue, as
    /// NVIDIA's driver needs.
    pub fn with_queue<T>(&self, user: impl FnOnce(vk::Queue) -> T) -> Result<T> {
        self.locking(self.lent.as_ref().map_or(self.queue, |(_, lent)| *lent), |_| user(self.queue))
    }

    fn locking<T>(&self, queue: vk::Queue, user: impl FnOnce(vk::Queue) -> T) -> Result<T> {
        let Some((context, _)) = self.lent.as_ref().filter(|(_, lent)| *lent == queue) else { return Ok(user(queue)) };
        self.extensions.lock_queue(context, queue)?;
        let result = user(queue);
        Ok(self.extensions.unlock_queue(context, queue).map(|()| result)?)
    }

    /// Submits what `record` puts in a command buffer, behind all that was submitted before. Each semaphore comes with
    /// the value that it needs if it is a timeline.
    pub fn submit(
        &self,
        waits: &[(vk::Semaphore, u64)],
        signals: &[(vk::Semaphore, u64)],
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let (commands, fence) = self.batches[self.submissions.replace(self.submissions.get() + 1) % Self::IN_FLIGHT];
        let (buffers, stages) = ([commands], vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()]);
        let [(waits, awaited), (signals, signalled)]: [(Vec<_>, Vec<_>); 2] =
            [waits, signals].map(|all| all.iter().copied().unzip());
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&awaited)
            .signal_semaphore_values(&signalled);
        let info =
            vk::SubmitInfo::default().command_buffers(&buffers).signal_semaphores(&signals).push_next(&mut values);
        let info = info.wait_semaphores(&waits).wait_dst_stage_mask(&stages);
        // SAFETY: the fence shows that the command buffer is free, and `Rc` keeps the queue on one thread.
        unsafe {
            self.device.wait_for_fences(&[fence], true, u64::MAX)?;
            self.device.reset_fences(&[fence])?;
            self.device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            self.barrier(commands);
            record(commands);
            self.device.end_command_buffer(commands)?;
            self.with_queue(|queue| self.device.queue_submit(queue, &[info], fence))??;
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
        self.range_barrier(commands, (image, Self::WHOLE_IMAGE), families, layouts);
    }

    /// Like [`Self::image_barrier`], for some levels and layers.
    pub fn range_barrier(
        &self,
        commands: vk::CommandBuffer,
        (image, subresource_range): (vk::Image, vk::ImageSubresourceRange),
        families: [u32; 2],
        layouts: [vk::ImageLayout; 2],
    ) {
        let barrier = vk::ImageMemoryBarrier {
            image,
            subresource_range,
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

    /// Waits for the last of [`Self::submit`]'s submissions by its fence, which leaves the queue alone. It polls a GPU at
    /// first, as a blocking wait adds the time that the system takes to wake a thread.
    pub fn wait_for_last(&self) -> Result<()> {
        let (_, fence) = self.batches[(self.submissions.get() + Self::IN_FLIGHT - 1) % Self::IN_FLIGHT];
        let start = Instant::now();
        // SAFETY: the fence is this device's.
        while start.elapsed() < self.polling_time && !unsafe { self.device.get_fence_status(fence) }? {}
        // SAFETY: the fence is signalled, or its signal is submitted.
        Ok(unsafe { self.device.wait_for_fences(&[fence], true, u64::MAX) }?)
    }

    /// Waits for all that is submitted.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: `Rc` keeps the queue on one thread.
        Ok(self.locking(self.queue, |queue| unsafe { self.device.queue_wait_idle(queue) })??)
    }

    /// Waits for what OpenCL has submitted to a lent queue too.
    pub(crate) fn finish_all(&self) -> Result<()> {
        if let Some((_, queue)) = self.lent {
            // SAFETY: the queue is locked.
            self.locking(queue, |queue| unsafe { self.device.queue_wait_idle(queue) })??;
        }
        self.finish()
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
        self.lent = None;
        // SAFETY: the queue is idle, and each other object of the device has held this one.
        unsafe {
            self.batches.iter().for_each(|&(_, fence)| self.device.destroy_fence(fence, None));
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

//! One submission: a command buffer and everything that must outlive its execution.

use std::sync::Arc;
use std::time::Instant;

use ash::vk;

use crate::device::Owned;
use crate::{DescriptorKind, Device, Observer, Pipeline, Resource, Result, Semaphore, conv, fault};

const SETS_PER_POOL: u32 = 128;
const DESCRIPTORS_PER_POOL: u32 = 512;

type List<T> = smallvec::SmallVec<[T; 4]>;

pub(crate) struct Batch {
    /// The value that the stream's timeline reaches when the batch is complete.
    pub serial: u64,
    pub opened: Instant,
    pub commands: usize,
    pub copied_bytes: u64,
    /// A command writes to memory that the host has mapped.
    pub writes_to_host: bool,
    pub buffer: vk::CommandBuffer,
    pub bound: Option<Arc<Pipeline>>,
    pub resources: Vec<Resource>,
    /// Those of the resources that go back to their exporters when the batch ends.
    pub borrowed: Vec<Resource>,
    pub other_objects: Vec<Arc<dyn Send + Sync>>,
    pub waits: Vec<Arc<Semaphore>>,
    pub signals: Vec<Arc<Semaphore>>,
    pub observers: Vec<Arc<dyn Observer>>,
    command_pool: Owned<vk::CommandPool>,
    descriptor_pools: Vec<Owned<vk::DescriptorPool>>,
    /// How many descriptor pools are in use, and the sets and descriptors that the last of them has left.
    pools_used: usize,
    pool_room: (u32, u32),
}

impl Batch {
    pub fn new(device: &Arc<Device>) -> Result<Box<Self>> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(device.capabilities().queue_family);
        // SAFETY: the device was opened with this queue family.
        let command_pool = device.own(unsafe { device.raw.create_command_pool(&info, None) }?);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(command_pool.raw).command_buffer_count(1);
        // SAFETY: nobody else has the pool. It frees the buffer when it is destroyed.
        let buffer = unsafe { device.raw.allocate_command_buffers(&info) }?[0];
        Ok(Box::new(Self {
            serial: 0,
            opened: Instant::now(),
            commands: 0,
            copied_bytes: 0,
            writes_to_host: false,
            buffer,
            bound: None,
            resources: Vec::new(),
            borrowed: Vec::new(),
            other_objects: Vec::new(),
            waits: Vec::new(),
            signals: Vec::new(),
            observers: Vec::new(),
            command_pool,
            descriptor_pools: Vec::new(),
            pools_used: 0,
            pool_room: (0, 0),
        }))
    }

    /// Makes a batch that is new or retired ready for recording.
    pub fn begin(&mut self) -> Result<()> {
        let device = &self.command_pool.device.raw;
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the device has finished with the pools, and `&mut self` excludes other users.
        unsafe {
            device.reset_command_pool(self.command_pool.raw, vk::CommandPoolResetFlags::empty())?;
            for pool in &self.descriptor_pools[..self.pools_used] {
                device.reset_descriptor_pool(pool.raw, vk::DescriptorPoolResetFlags::empty())?;
            }
            device.begin_command_buffer(self.buffer, &info)?;
        }
        (self.commands, self.copied_bytes) = (0, 0);
        (self.pools_used, self.pool_room) = (0, (0, 0));
        // Where all memory is mapped, a shader's stored pointers may lead to any of it.
        self.writes_to_host = self.command_pool.device.capabilities().mapped_memory;
        Ok(())
    }

    /// A set for `pipeline` that lasts until the batch is retired.
    pub fn descriptor_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let device = &self.command_pool.device;
        let needed = pipeline.bindings.len() as u32;
        if self.pool_room.0 == 0 || self.pool_room.1 < needed {
            if self.pools_used == self.descriptor_pools.len() {
                self.descriptor_pools.push(descriptor_pool(device)?);
            }
            self.pools_used += 1;
            self.pool_room = (SETS_PER_POOL, DESCRIPTORS_PER_POOL);
        }
        self.pool_room = (self.pool_room.0 - 1, self.pool_room.1.saturating_sub(needed));
        let layouts = [pipeline.set_layout.raw];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptor_pools[self.pools_used - 1].raw)
            .set_layouts(&layouts);
        // SAFETY: `&mut self` excludes other users of the pool.
        Ok(unsafe { device.raw.allocate_descriptor_sets(&info) }?[0])
    }

    /// Ends the recording and submits it. `timeline` reaches the batch's serial when it is complete.
    ///
    /// # Safety
    /// The caller must have exclusive use of `queue`.
    pub unsafe fn submit(&self, queue: vk::Queue, timeline: vk::Semaphore) -> Result<()> {
        fault::DEVICE_LOST.check()?;
        let (waits, stages) = wait_lists(&self.waits);
        let signals: List<_> = self.signals.iter().map(|semaphore| semaphore.handle.raw).chain([timeline]).collect();
        let values: List<_> = signals.iter().map(|_| self.serial).collect();
        let mut timeline_info = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let buffers = [self.buffer];
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&buffers)
            .signal_semaphores(&signals)
            .push_next(&mut timeline_info);
        let device = &self.command_pool.device.raw;
        // SAFETY: the buffer is recording, the batch holds all that it refers to, and the queue is the caller's.
        unsafe {
            device.end_command_buffer(self.buffer)?;
            device.queue_submit(queue, &[info], vk::Fence::null())?;
        }
        Ok(())
    }

    /// Lets go of the objects that the device has finished with.
    pub fn release(&mut self) {
        self.bound = None;
        self.resources.clear();
        self.borrowed.clear();
        self.other_objects.clear();
        self.waits.clear();
        self.signals.clear();
    }
}

/// Submits nothing but a wait.
///
/// # Safety
/// The caller must have exclusive use of `queue`, and keep the semaphores until later work on it is complete.
pub(crate) unsafe fn submit_wait(device: &Device, queue: vk::Queue, semaphores: &[Arc<Semaphore>]) -> Result<()> {
    fault::DEVICE_LOST.check()?;
    let (waits, stages) = wait_lists(semaphores);
    let info = vk::SubmitInfo::default().wait_semaphores(&waits).wait_dst_stage_mask(&stages);
    // SAFETY: the caller's promise.
    Ok(unsafe { device.raw.queue_submit(queue, &[info], vk::Fence::null()) }?)
}

fn wait_lists(semaphores: &[Arc<Semaphore>]) -> (List<vk::Semaphore>, List<vk::PipelineStageFlags>) {
    semaphores.iter().map(|semaphore| (semaphore.handle.raw, vk::PipelineStageFlags::ALL_COMMANDS)).unzip()
}

fn descriptor_pool(device: &Arc<Device>) -> Result<Owned<vk::DescriptorPool>> {
    use DescriptorKind::*;
    let sizes = [SampledImage, StorageImage, SampledTexels, StorageTexels, Sampler]
        .map(|kind| vk::DescriptorPoolSize { ty: conv::descriptor_type(kind), descriptor_count: DESCRIPTORS_PER_POOL });
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
    // SAFETY: `info` is complete.
    Ok(device.own(unsafe { device.raw.create_descriptor_pool(&info, None) }?))
}

//! Recording commands into a command buffer, each with the barrier that it needs.
//!
//! An [`Encoder`] knows nothing of queues or of other command buffers. It tracks the hazards within its own, and holds
//! all that its commands use. A batch is one encoder, and so is a [`Recording`], which batches can run many times.

mod copy;
mod descriptors;
mod dispatch;
mod foreign;
mod hazard;
mod ownership;
mod shaders;
mod temporary;

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use self::descriptors::DescriptorPools;
pub use self::dispatch::{Dispatch, Launch};
use self::hazard::Hazards;
use self::shaders::Shaders;
use crate::device::Owned;
use crate::memory::Memory;
use crate::staging::{Cursor, StagingPool};
use crate::{Device, Image, Pipeline, Resource, ResourceRef, Result, Semaphore, SemaphoreValue, Staging, Use};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
/// Any two imports may be the same memory, so all have one key.
const IMPORTED: hazard::Key = 0;

/// What all of a device's encoders draw on.
pub(crate) struct Supplies {
    pub device: Arc<Device>,
    staging: Mutex<StagingPool>,
    shaders: Shaders,
}

impl Supplies {
    pub fn new(device: Arc<Device>) -> Arc<Self> {
        Arc::new(Self { device, staging: Mutex::default(), shaders: Shaders::default() })
    }

    pub fn staging(&self, bytes: u64) -> Result<Staging> {
        self.staging.lock().take(&self.device, bytes)
    }
}

/// What a command buffer is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    ComputeBatch,
    /// It can only copy between buffers.
    TransferBatch,
    Recording,
}

/// A command buffer, and everything that must outlive its execution.
///
/// Every `unsafe` block in this module relies on the same facts: the command buffer is recording, `&mut self` excludes
/// other users of its pool, and [`Encoder::declare`] has made the encoder hold the resources involved.
pub struct Encoder {
    supplies: Arc<Supplies>,
    purpose: Purpose,
    commands: vk::CommandBuffer,
    pool: Owned<vk::CommandPool>,
    descriptors: DescriptorPools,
    hazards: Hazards,
    bound: Option<Arc<Pipeline>>,
    /// Those of the bound pipeline's last dispatch.
    push_constants: Vec<u8>,
    /// The sum of the commands' uses, by [`ResourceRef::id`]: each resource, and whether any writes to it.
    uses: FxHashMap<usize, (Resource, bool)>,
    /// Those of the resources that go back to their exporters when the batch ends.
    borrowed: Vec<Resource>,
    other_objects: Vec<Arc<dyn Send + Sync>>,
    /// A shader may reach memory that `uses` does not list.
    reaches_anywhere: bool,
    /// A command writes to memory that the host has mapped.
    writes_to_host: bool,
    /// A recording's staging memory.
    own_staging: Cursor,
    /// The staging and scratch memory that the commands hold.
    pub(crate) staged_bytes: u64,
    /// How many memory barriers it has, for the log.
    pub(crate) barriers: usize,
    /// The timeline semaphores of others that the batch waits for.
    pub(crate) waits: Vec<SemaphoreValue>,
    pub(crate) signals: Vec<SemaphoreValue>,
}

/// Commands that are recorded once, and that batches on the compute queues can run any number of times, even at once.
pub struct Recording(Encoder);

impl Recording {
    pub(crate) fn new<E: From<crate::Error>>(
        supplies: &Arc<Supplies>,
        commands: impl FnOnce(&mut Encoder) -> std::result::Result<(), E>,
    ) -> std::result::Result<Arc<Self>, E> {
        let mut encoder = Encoder::new(supplies, Purpose::Recording)?;
        encoder.begin()?;
        commands(&mut encoder)?;
        encoder.end()?;
        Ok(Arc::new(Self(encoder)))
    }
}

impl Encoder {
    pub(crate) fn new(supplies: &Arc<Supplies>, purpose: Purpose) -> Result<Self> {
        use vk::{CommandBufferLevel as Level, CommandPoolCreateFlags as Flags};
        let (device, families) = (&supplies.device, supplies.device.families);
        let (group, flags, level) = match purpose {
            Purpose::ComputeBatch => (families.compute, Flags::TRANSIENT, Level::PRIMARY),
            Purpose::TransferBatch => (families.transfer, Flags::TRANSIENT, Level::PRIMARY),
            Purpose::Recording => (families.compute, Flags::empty(), Level::SECONDARY),
        };
        let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(group.family);
        // SAFETY: the device was opened with this queue family.
        let pool = device.own(unsafe { device.raw.create_command_pool(&info, None) }?);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).level(level).command_buffer_count(1);
        Ok(Self {
            supplies: supplies.clone(),
            purpose,
            // SAFETY: nobody else has the pool. It frees the buffer when it is destroyed.
            commands: unsafe { device.raw.allocate_command_buffers(&info) }?[0],
            pool,
            descriptors: DescriptorPools::default(),
            hazards: Hazards::default(),
            bound: None,
            push_constants: Vec::new(),
            uses: FxHashMap::default(),
            borrowed: Vec::new(),
            other_objects: Vec::new(),
            reaches_anywhere: false,
            writes_to_host: false,
            own_staging: Cursor::default(),
            staged_bytes: 0,
            barriers: 0,
            waits: Vec::new(),
            signals: Vec::new(),
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.supplies.device
    }

    fn raw(&self) -> &ash::Device {
        &self.supplies.device.raw
    }

    /// Makes an encoder ready for recording. It is new, or the device has finished with it.
    pub(crate) fn begin(&mut self) -> Result<()> {
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default();
        let info = match self.purpose {
            Purpose::Recording => {
                info.flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE).inheritance_info(&inherited)
            }
            _ => info.flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
        };
        // SAFETY: the device has finished with the pools, and `&mut self` excludes other users.
        unsafe {
            self.descriptors.reset()?;
            self.raw().reset_command_pool(self.pool.raw, vk::CommandPoolResetFlags::empty())?;
            self.raw().begin_command_buffer(self.commands, &info)?;
        }
        self.hazards.clear();
        (self.reaches_anywhere, self.writes_to_host, self.staged_bytes, self.barriers) = (false, false, 0, 0);
        Ok(())
    }

    /// Has the first command wait for the earlier batches of its queue, of whose uses the encoder knows nothing.
    pub(crate) fn follow_earlier_batches(&mut self) {
        self.hazards.add_unknown();
    }

    /// Ends the recording. A batch hands back what it borrowed, and makes its results readable through mapped memory.
    pub(crate) fn end(&mut self) -> Result<vk::CommandBuffer> {
        if !self.borrowed.is_empty() {
            let borrowed = std::mem::take(&mut self.borrowed);
            self.release_external(&borrowed);
        }
        if self.writes_to_host && self.purpose != Purpose::Recording {
            self.memory_barrier(
                self.stages() | vk::PipelineStageFlags::HOST,
                self.accesses() | vk::AccessFlags::HOST_READ,
            );
        }
        // SAFETY: see the type's description.
        unsafe { self.raw().end_command_buffer(self.commands) }?;
        Ok(self.commands)
    }

    /// Whether the last command is a barrier, or there is none.
    pub(crate) fn ends_in_barrier(&self) -> bool {
        self.hazards.is_clear()
    }

    /// Lets go of the objects that the device has finished with.
    pub(crate) fn release(&mut self) {
        self.bound = None;
        self.uses.clear();
        self.borrowed.clear();
        self.other_objects.clear();
        self.waits.clear();
        self.signals.clear();
    }

    /// Announces what the next command uses, and orders it after the earlier commands that it conflicts with.
    fn declare<'a>(&mut self, uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>, reaches_anywhere: bool) {
        let uses = uses.into_iter();
        let key = |resource: ResourceRef<'_>| match resource.memory() {
            Memory::Imported { .. } | Memory::Host { .. } | Memory::Lent(_) => IMPORTED,
            _ => resource.id(),
        };
        let needs_barrier = match reaches_anywhere {
            true => self.hazards.add_unknown(),
            false => self.hazards.add(uses.clone().map(|used| (key(used.resource), used.writes))),
        };
        if needs_barrier {
            self.memory_barrier_alone(self.stages(), self.accesses());
        }
        self.reaches_anywhere |= reaches_anywhere;
        // On any device, a pointer may lead to pages of the host's.
        self.writes_to_host |= reaches_anywhere;
        uses.for_each(|used| self.add_use(used));
    }

    /// Keeps a resource alive as long as the commands, and takes a new image out of its undefined layout.
    pub fn hold(&mut self, resource: &Resource) {
        self.add_use(resource.used(false));
    }

    pub(crate) fn keep(&mut self, object: Arc<dyn Send + Sync>) {
        self.other_objects.push(object);
    }

    fn add_use(&mut self, Use { resource, writes }: Use<'_>) {
        // The application may have mapped a buffer that it has lent.
        let is_lent_buffer = matches!((resource, resource.memory()), (ResourceRef::Buffer(_), Memory::Lent(_)));
        self.writes_to_host |= writes && (is_lent_buffer || resource.memory().mapped().is_some());
        match self.uses.entry(resource.id()) {
            Entry::Occupied(mut known) => return known.get_mut().1 |= writes,
            Entry::Vacant(new) => new.insert((resource.cloned(), writes)),
        };
        match resource {
            // The batch that runs a recording does the rest.
            _ if self.purpose == Purpose::Recording => {}
            ResourceRef::Image(image) if image.undefined.swap(false, Ordering::Relaxed) => {
                let barrier = image_barrier(image).old_layout(vk::ImageLayout::UNDEFINED);
                self.pipeline_barrier(self.stages(), &[], &[], &[barrier.dst_access_mask(self.accesses())]);
            }
            ResourceRef::Buffer(buffer) if buffer.is_borrowed => {
                self.borrowed.push(resource.cloned());
                self.acquire_external(&[resource.cloned()]);
            }
            _ => {}
        }
    }

    /// Runs a recording, as one command with the sum of its uses.
    pub fn execute(&mut self, recording: &Arc<Recording>) {
        let Recording(recorded) = &**recording;
        assert!(self.purpose == Purpose::ComputeBatch, "only a compute queue runs a recording");
        self.declare(
            recorded.uses.values().map(|(resource, writes)| resource.used(*writes)),
            recorded.reaches_anywhere,
        );
        self.keep(recording.clone());
        self.bound = None;
        // SAFETY: see the type's description. The recording is a complete secondary command buffer of this family.
        unsafe { self.raw().cmd_execute_commands(self.commands, &[recorded.commands]) }
    }

    /// Signals a binary semaphore once the batch is complete.
    pub fn signal(&mut self, semaphore: &Arc<Semaphore>) {
        self.signals.push(SemaphoreValue { semaphore: semaphore.clone(), value: 0 });
    }

    /// Writes the time at which all earlier commands are complete.
    ///
    /// # Safety
    /// The query must be in the pool, reset, and written nowhere else.
    pub(crate) unsafe fn timestamp(&mut self, pool: &Arc<Owned<vk::QueryPool>>, query: u32) {
        self.keep(pool.clone());
        // SAFETY: see the type's description, and the caller's promise.
        unsafe {
            self.raw().cmd_write_timestamp(self.commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool.raw, query)
        }
    }

    /// Orders all later commands after all earlier ones.
    pub fn barrier(&mut self) {
        self.memory_barrier(self.stages(), self.accesses());
    }

    fn memory_barrier(&mut self, stages: vk::PipelineStageFlags, accesses: vk::AccessFlags) {
        self.memory_barrier_alone(stages, accesses);
        self.hazards.clear();
    }

    /// A barrier of which `hazards` knows already.
    fn memory_barrier_alone(&mut self, stages: vk::PipelineStageFlags, accesses: vk::AccessFlags) {
        self.barriers += 1;
        let barrier = vk::MemoryBarrier::default().src_access_mask(self.writes()).dst_access_mask(accesses);
        self.pipeline_barrier(stages, &[barrier], &[], &[]);
    }

    fn pipeline_barrier(
        &mut self,
        before: vk::PipelineStageFlags,
        memory: &[vk::MemoryBarrier<'_>],
        buffers: &[vk::BufferMemoryBarrier<'_>],
        images: &[vk::ImageMemoryBarrier<'_>],
    ) {
        let flags = vk::DependencyFlags::empty();
        // SAFETY: see the type's description.
        unsafe { self.raw().cmd_pipeline_barrier(self.commands, self.stages(), before, flags, memory, buffers, images) }
    }

    fn has_shaders(&self) -> bool {
        self.purpose != Purpose::TransferBatch
    }

    fn stages(&self) -> vk::PipelineStageFlags {
        use vk::PipelineStageFlags as Stages;
        if self.has_shaders() { Stages::TRANSFER | Stages::COMPUTE_SHADER } else { Stages::TRANSFER }
    }

    fn writes(&self) -> vk::AccessFlags {
        self.accesses() & (vk::AccessFlags::TRANSFER_WRITE | vk::AccessFlags::SHADER_WRITE)
    }

    fn accesses(&self) -> vk::AccessFlags {
        use vk::AccessFlags as Access;
        let transfers = Access::TRANSFER_READ | Access::TRANSFER_WRITE;
        if self.has_shaders() { transfers | Access::SHADER_READ | Access::SHADER_WRITE } else { transfers }
    }
}

fn image_barrier(image: &Image) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .image(image.handle.raw)
        .subresource_range(image.barrier_range())
        .old_layout(GENERAL)
        .new_layout(GENERAL)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
}

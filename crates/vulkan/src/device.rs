//! An open Vulkan device and the objects that live as long as it does.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use ash::vk;
use clutch_float_modes::DefaultModes;
use clutch_process::Visit;
use parking_lot::Mutex;

use crate::decoys::Decoys;
use crate::families::Families;
use crate::pool::Pool;
use crate::sampler::Samplers;
use crate::{Adapter, Capabilities, Result, SharedQueue};

pub struct Device {
    pub(crate) adapter: &'static Adapter,
    pub(crate) raw: ash::Device,
    pub(crate) pool: ManuallyDrop<Mutex<Pool>>,
    pub(crate) samplers: Samplers,
    pub(crate) decoys: Decoys,
    /// The queue for sparse binding, if the device is opened with that. It may run commands too.
    pub(crate) binding_queue: Option<SharedQueue>,
    pub(crate) families: Families,
    /// Set if the device is the application's.
    pub(crate) lender: Option<Lender>,
}

/// The part of a [`Device`] that only a lent one has.
pub(crate) struct Lender {
    pub queues: Vec<SharedQueue>,
    /// The families in which the application has queues.
    pub families: Vec<u32>,
    /// Dropped last of all, once Clutch has destroyed its own objects of the device.
    pub farewell: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Device {
    pub(crate) fn new(adapter: &'static Adapter) -> Result<Arc<Self>> {
        let mut features = adapter.features.clone();
        let extensions: Vec<_> = features.extensions.iter().map(|name| name.as_ptr()).collect();
        let priorities = adapter.capabilities().families.priorities();
        let queues: Vec<_> = (priorities.iter())
            .map(|(family, each)| {
                vk::DeviceQueueCreateInfo::default().queue_family_index(*family).queue_priorities(each)
            })
            .collect();
        let mut chain = features.chain();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let info = info.push_next(&mut chain);
        // lavapipe starts its queue's thread here, which may run kernels too.
        let _modes = DefaultModes::enter();
        // SAFETY: everything that is enabled was reported by this physical device.
        let raw = unsafe { adapter.instance.create_device(adapter.physical, &info, None) }?;
        Ok(Self::assemble(adapter, raw, adapter.capabilities().families, None))
    }

    pub(crate) fn assemble(
        adapter: &'static Adapter,
        raw: ash::Device,
        families: Families,
        lender: Option<Lender>,
    ) -> Arc<Self> {
        // SAFETY: the device was opened with this queue.
        let queue = |(family, index)| unsafe { SharedQueue::get(&raw, adapter.capabilities(), family, index) };
        let binding_queue = families.binding.map(queue);
        let pool = ManuallyDrop::new(Mutex::new(Pool::new(adapter, &raw)));
        let (samplers, decoys) = Default::default();
        Arc::new(Self { adapter, raw, pool, samplers, decoys, binding_queue, families, lender })
    }

    pub fn adapter(&self) -> &'static Adapter {
        self.adapter
    }

    pub fn capabilities(&self) -> &'static Capabilities {
        self.adapter.capabilities()
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        let Some(_visit) = Visit::unless_exiting() else { return };
        // SAFETY: every other object of the device holds a reference to it, so none is left.
        unsafe {
            self.samplers.destroy(&self.raw);
            self.decoys.free(&self.raw);
            ManuallyDrop::drop(&mut self.pool);
            if !self.is_lent() {
                self.raw.destroy_device(None);
            }
        }
    }
}

/// A kind of Vulkan handle that its device destroys.
pub(crate) trait Destroy: Copy {
    /// # Safety
    /// The handle must belong to `device`, and nothing may use it any more.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! destroyed_by {
    ($($handle:ident => $function:ident,)*) => {$(
        impl Destroy for vk::$handle {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the caller's contract is Vulkan's.
                unsafe { device.$function(self, None) }
            }
        }
    )*};
}

destroyed_by! {
    Buffer => destroy_buffer,
    BufferView => destroy_buffer_view,
    CommandPool => destroy_command_pool,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    DeviceMemory => free_memory,
    Fence => destroy_fence,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineCache => destroy_pipeline_cache,
    PipelineLayout => destroy_pipeline_layout,
    QueryPool => destroy_query_pool,
    Semaphore => destroy_semaphore,
    ShaderModule => destroy_shader_module,
}

/// A Vulkan handle that is destroyed on drop, unless it is the application's or the pool's.
pub(crate) struct Owned<T: Destroy> {
    pub raw: T,
    pub device: Arc<Device>,
    is_borrowed: bool,
}

impl Device {
    /// Takes ownership of a handle that was just created from this device.
    pub(crate) fn own<T: Destroy>(self: &Arc<Self>, raw: T) -> Owned<T> {
        Owned { raw, device: self.clone(), is_borrowed: false }
    }

    /// Stands for a handle that stays the application's.
    pub(crate) fn borrow<T: Destroy>(self: &Arc<Self>, raw: T) -> Owned<T> {
        Owned { raw, device: self.clone(), is_borrowed: true }
    }
}

impl<T: Destroy + PartialEq> Owned<T> {
    /// Stands from now on for a handle that something else destroys: this one, or another in its place.
    pub(crate) fn exchange(mut self, raw: T) -> Self {
        self.is_borrowed = self.raw == raw;
        self.device.borrow(raw)
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        let Some(_visit) = Visit::unless_exiting().filter(|_| !self.is_borrowed) else { return };
        // SAFETY: the handle is this device's, and a batch that uses it holds its owner until the batch is retired.
        unsafe { self.raw.destroy(&self.device.raw) }
    }
}

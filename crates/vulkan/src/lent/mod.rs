//! A device that the application has opened, and the queues and objects of it that the application lends.
//!
//! The adapter stays Clutch's own for the same GPU and driver, so all that is known of the device stays true. For that,
//! the application opens its device with every feature that Clutch would. Clutch destroys nothing that is lent.

mod objects;
mod requirements;

use std::any::Any;
use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::Mutex;

pub use self::objects::{LentBuffer, LentImage};
use crate::device::Lender;
use crate::error::refuse;
use crate::families::Families;
use crate::{Adapter, Device, Result, SharedQueue, instance};

/// What the application lends of its device.
pub struct LentDevice<'a> {
    pub instance: vk::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: vk::Device,
    pub create_info: &'a vk::DeviceCreateInfo<'a>,
    pub family: u32,
    /// Within `family`.
    pub queue_indices: &'a [u32],
}

impl LentDevice<'_> {
    /// # Safety
    /// The handles must be live, and come from the system's Vulkan loader.
    unsafe fn load_instance(&self) -> Result<ash::Instance> {
        if self.instance.is_null() || self.physical.is_null() || self.device.is_null() {
            refuse!("the instance, the physical device or the device is null");
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { ash::Instance::load(instance::loader()?.static_fn(), self.instance) })
    }

    /// Whether it is the GPU and the driver of `adapter`.
    ///
    /// # Safety
    /// As for [`Device::lent`].
    pub unsafe fn is_of(&self, adapter: &Adapter) -> Result<bool> {
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        // SAFETY: the caller's promise. An instance that has this function has the structure.
        unsafe {
            let instance = self.load_instance()?;
            if instance.get_device_proc_addr(self.device, c"vkWaitSemaphores".as_ptr()).is_none() {
                refuse!("the instance's apiVersion must be 1.2 or later");
            }
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
            instance.get_physical_device_properties2(self.physical, &mut all);
        }
        let known = adapter.capabilities();
        Ok((ids.device_uuid, ids.driver_uuid) == (known.device_uuid, known.driver_uuid))
    }

    fn check_queues(&self, adapter: &Adapter, created: &[vk::DeviceQueueCreateInfo<'_>]) -> Result<Families> {
        let Self { family, queue_indices: indices, .. } = *self;
        // SAFETY: the physical device belongs to the instance.
        let all = unsafe { adapter.instance.get_physical_device_queue_family_properties(adapter.physical) };
        let Some(properties) = all.get(family as usize).filter(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE))
        else {
            refuse!("queue family {family} lacks VK_QUEUE_COMPUTE_BIT");
        };
        let plain = created.iter().find(|info| info.queue_family_index == family && info.flags.is_empty());
        let count = plain.map_or(0, |info| info.queue_count);
        if indices.is_empty() {
            refuse!("no queue is lent");
        }
        for (position, index) in indices.iter().enumerate() {
            if *index >= count {
                refuse!("queue {index} of family {family} is lent, and the device has {count} there with no flags");
            } else if indices[..position].contains(index) {
                refuse!("queue {index} is lent twice");
            }
        }
        Ok(adapter.capabilities().families.lent(family, indices.len() as u32, properties.timestamp_valid_bits))
    }
}

impl Device {
    /// The application's device, which [`LentDevice::is_of`] `adapter`.
    ///
    /// # Safety
    /// The handles must come from the system's Vulkan loader, and outlive the result. `create_info` must be the device's.
    pub(crate) unsafe fn lent(adapter: &'static Adapter, lent: &LentDevice<'_>) -> Result<Arc<Self>> {
        let info = lent.create_info;
        // SAFETY: the caller's promise.
        let (raw, created) = unsafe {
            adapter.check_requirements(info)?;
            let raw = ash::Device::load(lent.load_instance()?.fp_v1_0(), lent.device);
            (raw, counted(info.p_queue_create_infos, info.queue_create_info_count))
        };
        let families = lent.check_queues(adapter, created)?;
        // SAFETY: the device was opened with these queues.
        let queue = |&index| unsafe { SharedQueue::get(&raw, adapter.capabilities(), lent.family, index) };
        let lender = Lender {
            queues: lent.queue_indices.iter().map(queue).collect(),
            families: created.iter().map(|info| info.queue_family_index).collect(),
            farewell: Mutex::default(),
        };
        Ok(Self::assemble(adapter, raw, families, Some(lender)))
    }

    pub fn is_lent(&self) -> bool {
        self.lender.is_some()
    }

    /// The queue with this handle, if the application has lent it.
    pub fn lent_queue(&self, queue: vk::Queue) -> Option<SharedQueue> {
        self.lender.as_ref()?.queues.iter().find(|lent| lent.handle == queue).cloned()
    }

    /// Has a lent device drop `farewell` when Clutch has done with it altogether.
    pub fn drop_at_return(&self, farewell: Box<dyn Any + Send>) {
        *self.lender.as_ref().expect("only a lent device is returned").farewell.lock() = Some(farewell);
    }
}

/// An array in one of the application's structures.
///
/// # Safety
/// `items` must be null, or point to `count` values that outlive the result.
unsafe fn counted<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count as usize) } }
}

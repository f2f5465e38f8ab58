//! `cl_clutch_vulkan_device`: what the application's device needs, a context on it, and the locks of its queues.

use clutch_vulkan::{LentDevice, SharedQueue, vk};

use super::prelude::*;
use super::queue_locks;
use crate::runtime::context::Notify;

pub const CL_CONTEXT_VULKAN_DEVICE_CLUTCH: cl_context_properties = 0x434C_0040;

/// `cl_vulkan_device_clutch`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VulkanDevice {
    instance: vk::Instance,
    physical_device: vk::PhysicalDevice,
    device: vk::Device,
    create_info: In<vk::DeviceCreateInfo<'static>>,
    queue_family: u32,
    queue_count: u32,
    queue_indices: In<u32>,
}

/// The device that a context's properties lend, if any.
pub fn in_properties(properties: &[cl_context_properties]) -> Result<Option<VulkanDevice>> {
    let pair = properties.as_chunks::<2>().0.iter().find(|[name, _]| *name == CL_CONTEXT_VULKAN_DEVICE_CLUTCH);
    let Some(&[_, address]) = pair else { return Ok(None) };
    ensure!(address != 0, CL_INVALID_PROPERTY, "CL_CONTEXT_VULKAN_DEVICE_CLUTCH is null");
    // SAFETY: the extension has the application point to such a structure.
    Ok(Some(unsafe { (address as *const VulkanDevice).read_unaligned() }))
}

/// One of Vulkan's structures, which must say that it is of its type. `name` is the parameter's.
pub fn structure<T: vk::TaggedStructure + Copy>(pointer: In<T>, name: &str) -> Result<T> {
    let kind = pointer.cast::<vk::StructureType>().require(name)?;
    ensure!(kind == T::STRUCTURE_TYPE, CL_INVALID_VALUE, "the sType of {name} is not {:?}", T::STRUCTURE_TYPE);
    pointer.require(name)
}

impl VulkanDevice {
    /// A context on the one of `candidates` that this is.
    pub fn context(
        &self,
        candidates: Vec<Arc<Device>>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Result<Context> {
        let lent = LentDevice {
            instance: self.instance,
            physical: self.physical_device,
            device: self.device,
            create_info: &structure(self.create_info, "create_info")?,
            family: self.queue_family,
            queue_indices: self.queue_indices.slice(self.queue_count as usize).unwrap_or_default(),
        };
        // SAFETY: those are the application's duties under the extension.
        unsafe { Context::lent(candidates, &lent, properties, notify) }
    }
}

#[entry_point(clAddVulkanRequirementsCLUTCH)]
fn add_vulkan_requirements(
    device: Handle<Device>,
    create_info: Out<vk::DeviceCreateInfo<'static>>,
    room_size: usize,
    room: HostPtr,
    room_size_ret: Out<usize>,
) -> Result<()> {
    let (adapter, mut info) = (device.get()?.adapter, structure(create_info.as_input(), "create_info")?);
    let bytes = adapter.requirements_bytes(&info);
    room_size_ret.set(bytes);
    if !room.is_null() {
        ensure!(room_size >= bytes, CL_INVALID_VALUE, "the room has {room_size} bytes, and {bytes} are needed");
        // SAFETY: the extension has the application pass a valid structure, whose chain can be written.
        unsafe { adapter.add_requirements(&mut info, &room.memory(bytes as u64)?) }?;
        create_info.set(info);
    }
    Ok(())
}

fn find_queue(context: Handle<Context>, queue: vk::Queue) -> Result<SharedQueue> {
    let lent = context.get()?.lent_gpu().and_then(|gpu| gpu.device().lent_queue(queue));
    lent.ok_or_else(|| error!(CL_INVALID_VALUE, "the queue {queue:?} is not lent to the context"))
}

#[entry_point(clLockVulkanQueueCLUTCH)]
fn lock_vulkan_queue(context: Handle<Context>, queue: vk::Queue) -> Result<()> {
    ensure!(
        queue_locks::lock(find_queue(context, queue)?),
        CL_INVALID_OPERATION,
        "this thread has locked the queue already"
    );
    Ok(())
}

#[entry_point(clUnlockVulkanQueueCLUTCH)]
fn unlock_vulkan_queue(context: Handle<Context>, queue: vk::Queue) -> Result<()> {
    ensure!(
        queue_locks::unlock(&find_queue(context, queue)?),
        CL_INVALID_OPERATION,
        "this thread has not locked the queue"
    );
    Ok(())
}

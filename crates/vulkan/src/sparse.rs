//! Buffers and images beyond Vulkan's largest allocation, in several allocations that sparse binding joins.
//!
//! Every part is bound as the object is made, so nothing else can tell such an object from any other.

use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::{Device, Error, Result, conv};

/// A heap that is nearly full may have room for such parts, and none for the largest allocation.
const MAX_PART_BYTES: u64 = 1 << 30;

/// Allocates the parts for `owner`, which names a new buffer or image that was made for sparse binding, and binds them.
pub(crate) fn allocate_and_bind(
    device: &Arc<Device>,
    requirements: vk::MemoryRequirements,
    memory_type: u32,
    owner: &vk::MemoryDedicatedAllocateInfo<'_>,
) -> Result<Vec<Owned<vk::DeviceMemory>>> {
    let part_bytes = MAX_PART_BYTES.min(device.capabilities().max_allocation_bytes);
    let part_bytes = part_bytes / requirements.alignment * requirements.alignment;
    let (mut parts, mut binds) = (Vec::new(), Vec::new());
    for resource_offset in (0..requirements.size).step_by(part_bytes as usize) {
        let size = part_bytes.min(requirements.size - resource_offset);
        let mut flags = conv::allocate_flags(owner);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(memory_type)
            .push_next(&mut flags);
        // SAFETY: the type comes from the owner's requirements, and the size is within the device's limit.
        let memory = device.pool.lock().with_room(|_| Ok(unsafe { device.raw.allocate_memory(&info, None) }?))?;
        parts.push(device.own(memory));
        binds.push(vk::SparseMemoryBind { resource_offset, size, memory, ..Default::default() });
    }

    tracing::debug!("joining {} allocations into {} bytes by sparse binding", parts.len(), requirements.size);
    let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(owner.buffer).binds(&binds)];
    let images = [vk::SparseImageOpaqueMemoryBindInfo::default().image(owner.image).binds(&binds)];
    let info = match owner.image == vk::Image::null() {
        true => vk::BindSparseInfo::default().buffer_binds(&buffers),
        false => vk::BindSparseInfo::default().image_opaque_binds(&images),
    };
    let queue = device.binding_queue.as_ref().ok_or(Error::OutOfDeviceMemory)?;
    // SAFETY: the lock gives exclusive use of the queue, whose family can bind. The parts cover the owner in units of
    // its alignment, and outlive the wait.
    unsafe {
        let fence = device.own(device.raw.create_fence(&vk::FenceCreateInfo::default(), None)?);
        queue.with(|queue| device.raw.queue_bind_sparse(queue, &[info], fence.raw))?;
        device.raw.wait_for_fences(&[fence.raw], true, u64::MAX)?;
    }
    Ok(parts)
}

//! The memory behind buffers and images: sub-allocated, or a whole allocation that can be exported.

use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};

use crate::device::Owned;
use crate::{Device, Error, Result, fault};

pub(crate) const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// Where a buffer or image lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Device-local memory.
    Device,
    /// Host memory that the device can reach: coherent, and cached if possible.
    Host,
    /// Device-local memory, in an allocation dedicated to the object, which another API can import.
    Exportable,
}

/// A dedicated allocation, as another API needs it for an import.
#[derive(Debug)]
pub struct ExportedMemory {
    pub fd: OwnedFd,
    pub bytes: u64,
}

pub(crate) enum Memory {
    Pooled { allocation: Allocation, device: Arc<Device> },
    Exportable { memory: Owned<vk::DeviceMemory>, bytes: u64 },
    Imported(Owned<vk::DeviceMemory>),
}

impl Memory {
    /// Allocates memory for `owner`, which names the one buffer or image that will be bound to it.
    pub fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        placement: Placement,
        owner: vk::MemoryDedicatedAllocateInfo<'_>,
    ) -> Result<Self> {
        if placement != Placement::Host {
            fault::OUT_OF_MEMORY.check()?;
        }
        if requirements.size > device.capabilities().max_allocation_bytes {
            return Err(Error::OutOfDeviceMemory);
        }
        let location = match placement {
            Placement::Device => MemoryLocation::GpuOnly,
            Placement::Host => MemoryLocation::GpuToCpu,
            Placement::Exportable => return Self::exportable(device, requirements, owner),
        };
        let allocation = device.allocator.lock().allocate(&AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear: owner.image == vk::Image::null(),
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        })?;
        Ok(Self::Pooled { allocation, device: device.clone() })
    }

    fn exportable(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        mut owner: vk::MemoryDedicatedAllocateInfo<'_>,
    ) -> Result<Self> {
        let adapter = device.adapter;
        // SAFETY: the physical device belongs to the instance.
        let properties = unsafe { adapter.instance.get_physical_device_memory_properties(adapter.physical) };
        let (memory_type, _) = (0..)
            .zip(properties.memory_types_as_slice())
            .filter(|(index, _)| requirements.memory_type_bits & (1 << index) != 0)
            .find(|(_, memory)| memory.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL))
            .ok_or_else(|| Error::Unsupported("exportable device-local memory".into()))?;

        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE_FD);
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if owner.buffer != vk::Buffer::null() {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(memory_type)
            .push_next(&mut export)
            .push_next(&mut flags)
            .push_next(&mut owner);
        // SAFETY: size and type come from the owner's requirements, and the owner was created as exportable.
        let memory = device.own(unsafe { device.raw.allocate_memory(&info, None) }?);
        Ok(Self::Exportable { memory, bytes: requirements.size })
    }

    /// The memory and offset to bind.
    pub fn binding(&self) -> (vk::DeviceMemory, u64) {
        match self {
            // SAFETY: the handle is only bound to, never freed or mapped.
            Self::Pooled { allocation, .. } => (unsafe { allocation.memory() }, allocation.offset()),
            Self::Exportable { memory, .. } | Self::Imported(memory) => (memory.raw, 0),
        }
    }

    pub fn mapped(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Pooled { allocation, .. } => allocation.mapped_ptr().map(NonNull::cast),
            Self::Exportable { .. } | Self::Imported(_) => None,
        }
    }

    pub fn export(&self) -> Result<ExportedMemory> {
        let Self::Exportable { memory, bytes } = self else {
            return Err(Error::Unsupported("a way to export pooled memory".into()));
        };
        let functions = ash::khr::external_memory_fd::Device::new(memory.device.adapter.instance, &memory.device.raw);
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory.raw).handle_type(OPAQUE_FD);
        // SAFETY: the memory was allocated for this handle type, and each call returns a new descriptor.
        let fd = unsafe { OwnedFd::from_raw_fd(functions.get_memory_fd(&info)?) };
        Ok(ExportedMemory { fd, bytes: *bytes })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Pooled { allocation, device } = self
            && let Some(_visit) = crate::exit::Visit::unless_exiting()
            && let Err(error) = device.allocator.lock().free(std::mem::take(allocation))
        {
            tracing::error!("cannot free device memory: {error}");
        }
    }
}

impl Placement {
    /// The handle types with which an object in this placement is created.
    pub(crate) fn handle_types(self, device: &Device) -> Result<vk::ExternalMemoryHandleTypeFlags> {
        match self {
            Self::Exportable if device.capabilities().exports_memory => Ok(OPAQUE_FD),
            Self::Exportable => Err(Error::Unsupported("VK_KHR_external_memory_fd".into())),
            Self::Device | Self::Host => Ok(vk::ExternalMemoryHandleTypeFlags::empty()),
        }
    }
}

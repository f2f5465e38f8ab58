//! The memory behind buffers and images: sub-allocated, a whole allocation that can be exported, imported, or the
//! application's.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use clutch_process::Visit;

use crate::device::Owned;
use crate::pool::{Allocation, Request};
use crate::terms::Terms;
use crate::{Device, Error, HostMemory, Result, conv, fault, sparse};

const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// Where a buffer or image lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Device-local memory.
    Device,
    /// Host memory that the device can reach: coherent, and cached if possible.
    Host,
    /// On a device with unified memory: as `Host`, for a buffer that kernels and the host both work on.
    Unified,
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
    Pooled { allocation: Allocation, request: Request, device: Arc<Device> },
    Sparse { _parts: Vec<Owned<vk::DeviceMemory>> },
    Exportable { memory: Owned<vk::DeviceMemory>, bytes: u64, memory_type: u32 },
    Imported { memory: Owned<vk::DeviceMemory>, offset: u64, dma_buf: Option<OwnedFd> },
    Host { memory: Owned<vk::DeviceMemory>, pages: HostMemory },
    Lent(Terms),
}

impl Memory {
    /// Allocates memory for `owner`, which names the one buffer or image that will be bound to it.
    /// With `dedicated`, which is the size of that buffer, [`Self::buffer`] takes its place.
    pub fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        placement: Placement,
        owner: vk::MemoryDedicatedAllocateInfo<'_>,
        dedicated: Option<u64>,
    ) -> Result<Self> {
        if placement != Placement::Host {
            fault::OUT_OF_MEMORY.check()?;
        }
        if requirements.size > device.capabilities().max_allocation_bytes {
            return Err(Error::OutOfDeviceMemory);
        }
        let memory_type = placement.memory_type(device, requirements.memory_type_bits)?;
        if placement == Placement::Exportable {
            return Self::exportable(device, requirements, memory_type, owner);
        }
        let vk::MemoryRequirements { size: bytes, alignment, .. } = requirements;
        let request =
            Request { bytes, alignment, memory_type, for_buffer: owner.image == vk::Image::null(), dedicated };
        Ok(Self::Pooled {
            allocation: device.pool.lock().allocate(request, owner.buffer)?,
            request,
            device: device.clone(),
        })
    }

    fn exportable(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        memory_type: u32,
        mut owner: vk::MemoryDedicatedAllocateInfo<'_>,
    ) -> Result<Self> {
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE_FD);
        let mut flags = conv::allocate_flags(&owner);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(memory_type)
            .push_next(&mut export)
            .push_next(&mut flags)
            .push_next(&mut owner);
        // SAFETY: size and type come from the owner's requirements, and the owner was created as exportable.
        let memory = device.pool.lock().with_room(|_| Ok(unsafe { device.raw.allocate_memory(&info, None) }?))?;
        let memory = device.own(memory);
        Ok(Self::Exportable { memory, bytes: requirements.size, memory_type })
    }

    /// Allocates and binds the memory of `owner`, which was made for sparse binding.
    pub fn sparse(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        owner: vk::MemoryDedicatedAllocateInfo<'_>,
    ) -> Result<Self> {
        fault::OUT_OF_MEMORY.check()?;
        let memory_type = Placement::Device.memory_type(device, requirements.memory_type_bits)?;
        Ok(Self::Sparse { _parts: sparse::allocate_and_bind(device, requirements, memory_type, &owner)? })
    }

    /// The buffer of a dedicated allocation of the pool. It is bound already, and lives as long as this.
    pub fn buffer(&self) -> Option<vk::Buffer> {
        if let Self::Pooled { allocation, .. } = self { allocation.buffer() } else { None }
    }

    /// The memory and offset to bind, unless it is bound already.
    pub fn binding(&self) -> Option<(vk::DeviceMemory, u64)> {
        Some(match self {
            Self::Sparse { .. } | Self::Lent(_) => return None,
            Self::Pooled { .. } if self.buffer().is_some() => return None,
            Self::Pooled { allocation, .. } => allocation.binding(),
            Self::Exportable { memory, .. } | Self::Host { memory, .. } => (memory.raw, 0),
            Self::Imported { memory, offset, .. } => (memory.raw, *offset),
        })
    }

    pub fn mapped(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Pooled { allocation, .. } => allocation.mapped(),
            Self::Host { pages, .. } => NonNull::new(pages.as_ptr()),
            Self::Sparse { .. } | Self::Exportable { .. } | Self::Imported { .. } | Self::Lent(_) => None,
        }
    }

    /// The dma-buf that it was imported from, for that one's fences.
    pub fn dma_buf(&self) -> Option<BorrowedFd<'_>> {
        if let Self::Imported { dma_buf, .. } = self { dma_buf.as_ref().map(AsFd::as_fd) } else { None }
    }

    /// The queue family that stands for whoever shares the memory, unless that needs no transfer, and its layout there.
    pub fn partner(&self) -> (Option<u32>, vk::ImageLayout) {
        let general = vk::ImageLayout::GENERAL;
        match self {
            Self::Lent(terms) => (terms.family, terms.layout),
            Self::Imported { dma_buf: Some(_), .. } => (Some(vk::QUEUE_FAMILY_FOREIGN_EXT), general),
            _ => (Some(vk::QUEUE_FAMILY_EXTERNAL), general),
        }
    }

    pub fn export(&self) -> Result<ExportedMemory> {
        let Self::Exportable { memory, bytes, .. } = self else {
            return Err(Error::Unsupported("a way to export pooled memory".into()));
        };
        let functions = ash::khr::external_memory_fd::Device::new(memory.device.adapter.instance, &memory.device.raw);
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory.raw).handle_type(OPAQUE_FD);
        // SAFETY: the memory was allocated for this handle type, and each call returns a new descriptor.
        let fd =
            unsafe { Some(functions.get_memory_fd(&info)?).filter(|&fd| fd >= 0).map(|fd| OwnedFd::from_raw_fd(fd)) };
        // lavapipe reports success when the process has run out of descriptors.
        let fd = fd.ok_or(Error::OutOfHostMemory)?;
        Ok(ExportedMemory { fd, bytes: *bytes })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Pooled { allocation, request, device } = self
            && let Some(_visit) = Visit::unless_exiting()
        {
            device.pool.lock().free(*request, *allocation);
        }
    }
}

impl Placement {
    /// Whether an object of this size is too large for one allocation, and can have several. It is then never mapped.
    pub(crate) fn needs_sparse_binding(self, device: &Device, bytes: u64) -> bool {
        let capabilities = device.capabilities();
        let may_be_unmapped = matches!(self, Self::Device | Self::Unified) && !device.is_lent();
        may_be_unmapped && capabilities.max_allocation_bytes < bytes && bytes <= capabilities.max_buffer_bytes
    }

    /// The best memory type of a set. Of two that have the wanted properties, Vulkan lists the faster first.
    fn memory_type(self, device: &Device, set: u32) -> Result<u32> {
        use vk::MemoryPropertyFlags as Flags;
        let cached = Flags::HOST_COHERENT | Flags::HOST_CACHED;
        let choices: &[_] = match self {
            Self::Device | Self::Exportable => &[Flags::DEVICE_LOCAL],
            Self::Host => &[cached, Flags::HOST_COHERENT],
            Self::Unified => &[cached | Flags::DEVICE_LOCAL, cached],
        };
        let types = device.adapter.memory_types(set);
        let best = choices.iter().find_map(|&wanted| types.iter().find(|(_, flags)| flags.contains(wanted)));
        best.map(|(index, _)| *index).ok_or_else(|| Error::Unsupported(format!("memory that is {:?}", choices[0])))
    }

    /// The handle types with which an object in this placement is created.
    pub(crate) fn handle_types(self, device: &Device) -> Result<vk::ExternalMemoryHandleTypeFlags> {
        match self {
            Self::Exportable if device.capabilities().exports_memory => Ok(OPAQUE_FD),
            Self::Exportable => Err(Error::Unsupported("VK_KHR_external_memory_fd".into())),
            Self::Device | Self::Host | Self::Unified => Ok(vk::ExternalMemoryHandleTypeFlags::empty()),
        }
    }
}

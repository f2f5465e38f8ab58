//! Buffers, and typed views of them.

use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::hazard::Tracking;
use crate::memory::Memory;
use crate::{Device, ExportedMemory, Format, HostMemory, Placement, Result};

pub struct Buffer {
    pub(crate) handle: Owned<vk::Buffer>,
    memory: Memory,
    bytes: u64,
    address: u64,
    pub(crate) tracking: Tracking,
}

impl Buffer {
    /// Every buffer's address is a multiple of this, the size of the largest OpenCL type.
    pub const ALIGNMENT: u64 = 128;

    pub fn new(device: &Arc<Device>, bytes: u64, placement: Placement) -> Result<Arc<Self>> {
        Self::with_alignment(device, bytes, placement, Self::ALIGNMENT)
    }

    /// A buffer whose offset in its allocation is a multiple of `alignment`, and which shares no such unit with another.
    pub fn with_alignment(device: &Arc<Device>, bytes: u64, placement: Placement, alignment: u64) -> Result<Arc<Self>> {
        let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS
            | vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::STORAGE_TEXEL_BUFFER
            | vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(placement.handle_types(device)?);
        let mut info = vk::BufferCreateInfo::default().size(bytes.max(1).next_multiple_of(alignment)).usage(usage);
        if placement == Placement::Exportable {
            info = info.push_next(&mut external);
        }
        // SAFETY: `info` is complete, and its size is not zero.
        let handle = device.own(unsafe { device.raw.create_buffer(&info, None) }?);
        // SAFETY: the buffer is this device's.
        let mut requirements = unsafe { device.raw.get_buffer_memory_requirements(handle.raw) };
        requirements.alignment = requirements.alignment.max(alignment);
        let owner = vk::MemoryDedicatedAllocateInfo::default().buffer(handle.raw);
        let memory = Memory::new(device, requirements, placement, owner)?;
        let (raw_memory, offset) = memory.binding();
        // SAFETY: the memory meets the buffer's requirements, and was allocated for device addresses.
        let address = unsafe {
            device.raw.bind_buffer_memory(handle.raw, raw_memory, offset)?;
            device.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle.raw))
        };
        Ok(Arc::new(Self { handle, memory, bytes, address, tracking: Tracking::default() }))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The address at which shaders reach the buffer.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.memory.mapped().is_some()
    }

    /// The buffer's bytes, if the host can reach them. The caller orders its accesses with the device's.
    pub fn mapped(self: &Arc<Self>) -> Option<HostMemory> {
        let start = self.memory.mapped()?;
        // SAFETY: the mapping covers the buffer and lasts as long as it, and the result keeps the buffer alive.
        Some(unsafe { HostMemory::new(start.as_ptr(), self.bytes as usize) }.owned_by(self.clone()))
    }

    /// A new descriptor for the memory of a [`Placement::Exportable`] buffer, which lies at its start.
    pub fn export(&self) -> Result<ExportedMemory> {
        self.memory.export()
    }
}

/// A range of a buffer, seen by shaders as a row of texels.
pub struct TexelView {
    pub(crate) handle: Owned<vk::BufferView>,
    _buffer: Arc<Buffer>,
}

impl TexelView {
    pub fn new(buffer: &Arc<Buffer>, format: &Format, offset: u64, texels: u64) -> Result<Arc<Self>> {
        let device = &buffer.handle.device;
        let info = vk::BufferViewCreateInfo::default()
            .buffer(buffer.handle.raw)
            .format(format.vulkan)
            .offset(offset)
            .range(texels * u64::from(format.texel_bytes));
        // SAFETY: the buffer has texel usage and memory, and the caller has checked format and range.
        let handle = device.own(unsafe { device.raw.create_buffer_view(&info, None) }?);
        Ok(Arc::new(Self { handle, _buffer: buffer.clone() }))
    }
}

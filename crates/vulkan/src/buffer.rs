//! Buffers, and typed views of them.

use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::error::refuse;
use crate::memory::Memory;
use crate::terms::Terms;
use crate::{Device, Error, Format, HostMemory, Placement, Result};

pub(crate) const USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw()
        | vk::BufferUsageFlags::STORAGE_BUFFER.as_raw()
        | vk::BufferUsageFlags::STORAGE_TEXEL_BUFFER.as_raw()
        | vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER.as_raw()
        | vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
        | vk::BufferUsageFlags::TRANSFER_DST.as_raw(),
);

/// A buffer of this size in device memory gets a dedicated allocation. On NVIDIA, scattered loads from one are twice as
/// fast as from other memory.
const LEAST_DEDICATED_BYTES: u64 = 4 << 20;

pub struct Buffer {
    pub(crate) handle: Owned<vk::Buffer>,
    pub(crate) memory: Memory,
    bytes: u64,
    address: u64,
    /// Between batches, the memory belongs to its exporter.
    pub(crate) is_borrowed: bool,
}

/// A buffer with no memory yet, for memory of these handle types.
pub(crate) fn create(
    device: &Arc<Device>,
    bytes: u64,
    handle_types: vk::ExternalMemoryHandleTypeFlags,
) -> Result<Owned<vk::Buffer>> {
    create_with_flags(device, bytes, handle_types, vk::BufferCreateFlags::empty())
}

fn create_with_flags(
    device: &Arc<Device>,
    bytes: u64,
    handle_types: vk::ExternalMemoryHandleTypeFlags,
    flags: vk::BufferCreateFlags,
) -> Result<Owned<vk::Buffer>> {
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_types);
    let mut info = vk::BufferCreateInfo::default().size(bytes.max(1)).usage(USAGE).flags(flags);
    let families = device.families.both();
    if !handle_types.is_empty() {
        info = info.push_next(&mut external);
    } else if let Some(families) = &families {
        info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(families);
    }
    // SAFETY: `info` is complete, and its size is not zero.
    Ok(device.own(unsafe { device.raw.create_buffer(&info, None) }?))
}

impl Buffer {
    /// The address of every buffer that Clutch allocates is a multiple of this, the size of the largest OpenCL type.
    pub const ALIGNMENT: u64 = 128;

    pub fn new(device: &Arc<Device>, bytes: u64, placement: Placement) -> Result<Arc<Self>> {
        Self::with_alignment(device, bytes, placement, Self::ALIGNMENT)
    }

    /// A buffer whose offset in its allocation is a multiple of `alignment`, and which shares no such unit with another.
    pub fn with_alignment(device: &Arc<Device>, bytes: u64, placement: Placement, alignment: u64) -> Result<Arc<Self>> {
        let has_allocations = device.capabilities().limits.max_memory_allocation_count >= 1 << 20;
        let is_dedicated = placement == Placement::Device && bytes >= LEAST_DEDICATED_BYTES && has_allocations;
        Self::allocate(device, bytes, placement, alignment, is_dedicated)
    }

    /// A buffer that shares no block of the pool, however small it is.
    pub(crate) fn dedicated(device: &Arc<Device>, bytes: u64, placement: Placement) -> Result<Arc<Self>> {
        Self::allocate(device, bytes, placement, Self::ALIGNMENT, true)
    }

    fn allocate(
        device: &Arc<Device>,
        bytes: u64,
        placement: Placement,
        alignment: u64,
        is_dedicated: bool,
    ) -> Result<Arc<Self>> {
        let padded = bytes.max(1).next_multiple_of(alignment);
        let is_sparse = placement.needs_sparse_binding(device, padded);
        let flags = if is_sparse { vk::BufferCreateFlags::SPARSE_BINDING } else { vk::BufferCreateFlags::empty() };
        let handle = create_with_flags(device, padded, placement.handle_types(device)?, flags)?;
        // SAFETY: the buffer is this device's.
        let mut requirements = unsafe { device.raw.get_buffer_memory_requirements(handle.raw) };
        requirements.alignment = requirements.alignment.max(alignment);
        let owner = vk::MemoryDedicatedAllocateInfo::default().buffer(handle.raw);
        let memory = match is_sparse {
            true => Memory::sparse(device, requirements, owner)?,
            false => Memory::new(device, requirements, placement, owner, is_dedicated.then_some(padded))?,
        };
        let handle = if let Some(raw) = memory.buffer() { handle.exchange(raw) } else { handle };
        Ok(Arc::new(Self::assemble(handle, memory, bytes)?))
    }

    /// Binds `memory`, which meets the requirements of the new buffer `handle`.
    pub(crate) fn assemble(handle: Owned<vk::Buffer>, memory: Memory, bytes: u64) -> Result<Self> {
        let device = &handle.device;
        // SAFETY: the memory meets the buffer's requirements, and was allocated for device addresses.
        let address = unsafe {
            if let Some((raw_memory, offset)) = memory.binding() {
                device.raw.bind_buffer_memory(handle.raw, raw_memory, offset)?;
            }
            device.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle.raw))
        };
        Ok(Self { handle, memory, bytes, address, is_borrowed: false })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.handle.device
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The address at which shaders reach the buffer.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Whether the transfer queues can reach it. A buffer that is shared with others belongs to the compute queues.
    pub fn is_concurrent(&self) -> bool {
        matches!(self.memory, Memory::Pooled { .. } | Memory::Sparse { .. })
    }

    /// The buffer's bytes, if the host can reach them. The caller orders its accesses with the device's.
    pub fn mapped(self: &Arc<Self>) -> Option<HostMemory> {
        let start = self.memory.mapped()?;
        // SAFETY: the mapping covers the buffer and lasts as long as it, and the result keeps the buffer alive.
        Some(unsafe { HostMemory::new(start.as_ptr(), self.bytes as usize) }.owned_by(self.clone()))
    }
}

/// A range of a buffer, seen by shaders as a row of texels.
pub struct TexelView {
    pub(crate) handle: Owned<vk::BufferView>,
    _buffer: Arc<Buffer>,
}

impl TexelView {
    pub fn new(buffer: &Arc<Buffer>, format: &Format, offset: u64, texels: u64) -> Result<Arc<Self>> {
        let (device, range) = (&buffer.handle.device, texels * u64::from(format.texel_bytes));
        if let Memory::Lent(Terms { has_texel_usage: false, .. }) = buffer.memory {
            refuse!("a 1D buffer image needs the usages UNIFORM_TEXEL_BUFFER and STORAGE_TEXEL_BUFFER of its buffer");
        }
        let limits = &device.capabilities().limits;
        let is_valid = offset.is_multiple_of(limits.min_texel_buffer_offset_alignment)
            && offset + range <= buffer.bytes
            && texels <= limits.max_texel_buffer_elements.into()
            && device.adapter.can_read(format, None);
        if !is_valid {
            return Err(Error::Unsupported(format!("views of {texels} texels of {:?} at {offset}", format.vulkan)));
        }
        let info = vk::BufferViewCreateInfo::default()
            .buffer(buffer.handle.raw)
            .format(format.vulkan)
            .offset(offset)
            .range(range);
        // SAFETY: the buffer has texel usage and memory, and format and range are checked.
        let handle = device.own(unsafe { device.raw.create_buffer_view(&info, None) }?);
        Ok(Arc::new(Self { handle, _buffer: buffer.clone() }))
    }
}

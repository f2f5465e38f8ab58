//! Buffers over descriptors and over the host's pages.

use std::sync::Arc;

use ash::{ext, vk};

use super::{Import, Needs};
use crate::error::refuse;
use crate::memory::Memory;
use crate::{Buffer, Device, Error, HostMemory, Result, buffer, conv};

/// A buffer is bound at a multiple of this, since Clutch's usage may need more alignment than the exporter's did.
const BINDING_UNIT: u64 = 256;

impl Buffer {
    /// A buffer that holds `bytes` of imported memory, and where in it those start. It belongs to the exporter until
    /// it is acquired.
    pub fn import(device: &Arc<Device>, bytes: u64, source: &Import<'_>) -> Result<(Arc<Self>, u64)> {
        Self::imported(device, bytes, source).map(|(buffer, lead)| (Arc::new(buffer), lead))
    }

    /// Like [`Self::import`], for memory that nobody acquires: each batch that uses it takes it and hands it back.
    pub fn borrow(device: &Arc<Device>, bytes: u64, source: &Import<'_>) -> Result<(Arc<Self>, u64)> {
        let (mut buffer, lead) = Self::imported(device, bytes, source)?;
        buffer.is_borrowed = true;
        Ok((Arc::new(buffer), lead))
    }

    fn imported(device: &Arc<Device>, bytes: u64, source: &Import<'_>) -> Result<(Self, u64)> {
        source.check(device)?;
        let (handle_type, lead) = (source.handle_type.flags(), source.parameters.offset % BINDING_UNIT);
        let features = import_features(device, handle_type)?;
        let handle = buffer::create(device, lead + bytes, handle_type)?;
        let mut dedication = vk::MemoryDedicatedRequirements::default();
        let mut all = vk::MemoryRequirements2::default().push_next(&mut dedication);
        let info = vk::BufferMemoryRequirementsInfo2::default().buffer(handle.raw);
        // SAFETY: the buffer is this device's.
        unsafe { device.raw.get_buffer_memory_requirements2(&info, &mut all) };
        let needs = Needs {
            owner: vk::MemoryDedicatedAllocateInfo::default().buffer(handle.raw),
            requirements: all.memory_requirements,
            offset: source.parameters.offset - lead,
            dedication: features.contains(vk::ExternalMemoryFeatureFlags::DEDICATED_ONLY)
                || dedication.requires_dedicated_allocation == vk::TRUE,
        };
        Ok((Self::assemble(handle, source.memory(device, &needs)?, lead + bytes)?, lead))
    }

    /// A buffer that is the host's `pages`. Their start and size are multiples of the device's `host_import_unit`.
    pub fn import_host(device: &Arc<Device>, pages: &HostMemory) -> Result<Arc<Self>> {
        const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
        let refused =
            |result| Error::Import(format!("Vulkan refuses the pages at {:p} (VK_{result:?})", pages.as_ptr()));
        let (start, bytes) = (pages.as_ptr().cast::<std::ffi::c_void>(), pages.bytes());
        let functions = ext::external_memory_host::Device::new(device.adapter.instance, &device.raw);
        let handle = buffer::create(device, bytes, HANDLE_TYPE)?;
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the device has the extension, the pages are aligned for it, and the buffer is this device's.
        let requirements = unsafe {
            let query = functions.fp().get_memory_host_pointer_properties_ext;
            query(functions.device(), HANDLE_TYPE, start, &mut properties).result().map_err(refused)?;
            device.raw.get_buffer_memory_requirements(handle.raw)
        };
        let types = device.adapter.memory_types(requirements.memory_type_bits & properties.memory_type_bits);
        let coherent = types.iter().find(|(_, flags)| flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT));
        let Some(&(memory_type, _)) = coherent.filter(|_| requirements.size <= bytes) else {
            refuse!("the device has no coherent memory type for the pages at {start:p}");
        };

        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HANDLE_TYPE).host_pointer(start);
        let mut flags = conv::allocate_flags(&vk::MemoryDedicatedAllocateInfo::default().buffer(handle.raw));
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(bytes)
            .memory_type_index(memory_type)
            .push_next(&mut import)
            .push_next(&mut flags);
        // SAFETY: the type suits the pages and the buffer, and the pages last as long as the memory.
        let memory = unsafe { device.import_memory(&info) }.map_err(refused)?;
        Ok(Arc::new(Self::assemble(handle, Memory::Host { memory, pages: pages.clone() }, bytes)?))
    }
}

fn import_features(
    device: &Device,
    handle_type: vk::ExternalMemoryHandleTypeFlags,
) -> Result<vk::ExternalMemoryFeatureFlags> {
    let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(buffer::USAGE).handle_type(handle_type);
    let (adapter, mut properties) = (device.adapter, vk::ExternalBufferProperties::default());
    // SAFETY: the physical device belongs to the instance.
    unsafe {
        adapter.instance.get_physical_device_external_buffer_properties(adapter.physical, &info, &mut properties)
    };
    let features = properties.external_memory_properties.external_memory_features;
    match features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE) {
        true => Ok(features),
        false => Err(Error::Unsupported(format!("a way to import {handle_type:?} as a buffer"))),
    }
}

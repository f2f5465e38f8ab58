//! The largest allocation and the largest buffer.

use std::ffi::CStr;

use ash::{khr, vk};

use crate::minimal;

/// The largest allocation, which tests can lower to reach sparse binding with small objects.
pub fn max_allocation_bytes(properties: &vk::PhysicalDeviceVulkan11Properties<'_>) -> u64 {
    if clutch_settings::DISABLE.has("large-allocations") { 16 << 20 } else { properties.max_memory_allocation_size }
}

/// The largest buffer that sparse binding allows, which is 0 if the device cannot bind or does not tell.
pub fn max_buffer_bytes(instance: &ash::Instance, physical: vk::PhysicalDevice, has: impl Fn(&CStr) -> bool) -> u64 {
    // SAFETY: the physical device belongs to the instance.
    let can_bind = unsafe { instance.get_physical_device_features(physical) }.sparse_binding == vk::TRUE;
    if !can_bind || minimal::is_on() || !has(khr::maintenance4::NAME) {
        return 0;
    }
    let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default();
    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut buffers);
    // SAFETY: the device has the extension of the chained structure.
    unsafe { instance.get_physical_device_properties2(physical, &mut all) };
    all.properties.limits.sparse_address_space_size.min(buffers.max_buffer_size)
}

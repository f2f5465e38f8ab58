//! `CLUTCH_MINIMAL`: makes a device look like the poorest that Clutch accepts.
//!
//! This edits what Vulkan reports before anything is worked out from it. Optional features are then not enabled, so
//! the validation layer catches any use of them. The extensions for sharing stay, as they have settings of their own.

use std::ffi::CStr;

use ash::{ext, khr, vk};

pub fn is_on() -> bool {
    clutch_settings::MINIMAL.is_on()
}

pub fn hides(extension: &CStr) -> bool {
    let hidden = [khr::workgroup_memory_explicit_layout::NAME, ext::calibrated_timestamps::NAME];
    is_on() && hidden.contains(&extension)
}

/// The values are those of the table "Required Limits" for Vulkan 1.2. Limits that Clutch never reads are left alone.
pub fn lower(
    limits: &mut vk::PhysicalDeviceLimits,
    v11: &mut vk::PhysicalDeviceVulkan11Properties<'_>,
    v12: &mut vk::PhysicalDeviceVulkan12Properties<'_>,
) {
    *limits = vk::PhysicalDeviceLimits {
        max_compute_shared_memory_size: 16384,
        max_compute_work_group_count: [65535; 3],
        max_compute_work_group_invocations: 128,
        max_compute_work_group_size: [128, 128, 64],
        max_image_array_layers: 256,
        max_image_dimension1_d: 4096,
        max_image_dimension2_d: 4096,
        max_image_dimension3_d: 256,
        max_per_stage_descriptor_sampled_images: 16,
        max_per_stage_descriptor_samplers: 16,
        max_per_stage_descriptor_storage_images: 4,
        max_per_stage_resources: 128,
        max_push_constants_size: 128,
        max_texel_buffer_elements: 65536,
        min_texel_buffer_offset_alignment: 256,
        ..*limits
    };
    v11.max_memory_allocation_size = 1 << 30;
    v11.subgroup_supported_operations = vk::SubgroupFeatureFlags::BASIC;
    // Of these, all but the driver's names are optional float controls.
    *v12 = vk::PhysicalDeviceVulkan12Properties {
        driver_id: v12.driver_id,
        driver_name: v12.driver_name,
        driver_info: v12.driver_info,
        ..Default::default()
    };
}

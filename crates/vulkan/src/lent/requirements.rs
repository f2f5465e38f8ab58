//! Adding Clutch's features and extensions to the application's `VkDeviceCreateInfo`, and checking that one has them.
//!
//! Vulkan allows each structure once in a chain. So a feature is turned on in the application's own structure where
//! there is one, and otherwise in a new one at the chain's head.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;

use ash::vk::{self, StructureType as Type};

use super::counted;
use crate::capabilities::Feature;
use crate::error::refuse;
use crate::{Adapter, HostMemory, Result};

/// The structures that Vulkan forbids beside `VkPhysicalDeviceVulkan11Features` or `VkPhysicalDeviceVulkan12Features`.
const SUPERSEDED: [Type; 19] = [
    Type::PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
    Type::PHYSICAL_DEVICE_MULTIVIEW_FEATURES,
    Type::PHYSICAL_DEVICE_VARIABLE_POINTERS_FEATURES,
    Type::PHYSICAL_DEVICE_PROTECTED_MEMORY_FEATURES,
    Type::PHYSICAL_DEVICE_SAMPLER_YCBCR_CONVERSION_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_DRAW_PARAMETERS_FEATURES,
    Type::PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
    Type::PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_FEATURES,
    Type::PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES,
    Type::PHYSICAL_DEVICE_IMAGELESS_FRAMEBUFFER_FEATURES,
    Type::PHYSICAL_DEVICE_UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES,
    Type::PHYSICAL_DEVICE_SEPARATE_DEPTH_STENCIL_LAYOUTS_FEATURES,
    Type::PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES,
    Type::PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
    Type::PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
    Type::PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
];

/// With those two structures in the chain, each of these extensions needs its feature there too.
const IMPLIED: [(&CStr, Type, usize); 7] = {
    type V11<'a> = vk::PhysicalDeviceVulkan11Features<'a>;
    type V12<'a> = vk::PhysicalDeviceVulkan12Features<'a>;
    let (v11, v12) = (Type::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    [
        (vk::KHR_SHADER_DRAW_PARAMETERS_NAME, v11, offset_of!(V11<'_>, shader_draw_parameters)),
        (vk::KHR_DRAW_INDIRECT_COUNT_NAME, v12, offset_of!(V12<'_>, draw_indirect_count)),
        (vk::KHR_SAMPLER_MIRROR_CLAMP_TO_EDGE_NAME, v12, offset_of!(V12<'_>, sampler_mirror_clamp_to_edge)),
        (vk::EXT_DESCRIPTOR_INDEXING_NAME, v12, offset_of!(V12<'_>, descriptor_indexing)),
        (vk::EXT_SAMPLER_FILTER_MINMAX_NAME, v12, offset_of!(V12<'_>, sampler_filter_minmax)),
        (vk::EXT_SHADER_VIEWPORT_INDEX_LAYER_NAME, v12, offset_of!(V12<'_>, shader_output_viewport_index)),
        (vk::EXT_SHADER_VIEWPORT_INDEX_LAYER_NAME, v12, offset_of!(V12<'_>, shader_output_layer)),
    ]
};

const CORE_START: usize = offset_of!(vk::PhysicalDeviceFeatures2, features);
/// Every structure and every list of names is aligned to this.
const ALIGNMENT: usize = align_of::<vk::BaseOutStructure<'_>>();

impl Adapter {
    /// The room that [`Self::add_requirements`] needs for this `info`.
    pub fn requirements_bytes(&self, info: &vk::DeviceCreateInfo<'_>) -> usize {
        let names = info.enabled_extension_count as usize + self.features.extensions.len();
        let structures = self.features.listed.chunk_by(|a, b| a.structure == b.structure);
        ALIGNMENT + names * size_of::<*const c_char>() + structures.map(|same| same[0].structure.1).sum::<usize>()
    }

    /// Makes `info` ask for all that Clutch opens a device with. What it then points to lies partly in `room`.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateDevice`, and the structures of its chain writable.
    pub unsafe fn add_requirements(&self, info: &mut vk::DeviceCreateInfo<'_>, room: &HostMemory) -> Result<()> {
        assert!(room.bytes() >= self.requirements_bytes(info) as u64, "the caller has checked the room");
        // SAFETY: the caller's promise.
        if let Some((kind, _)) = unsafe { chain(info) }.find(|(kind, _)| SUPERSEDED.contains(kind)) {
            refuse!(
                "the chain has VK_STRUCTURE_TYPE_{kind:?}. Ask for its features in VkPhysicalDeviceVulkan11Features or \
                 VkPhysicalDeviceVulkan12Features, which Clutch needs and Vulkan forbids beside it"
            );
        }
        room.fill(&[0]);
        let mut free = room.as_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        let mut take = |bytes: usize| {
            let next = free.wrapping_add(bytes);
            std::mem::replace(&mut free, next)
        };
        // SAFETY: the caller's promise. The room is zeroed, and holds the names and each structure once.
        unsafe {
            let mut names = extensions(info).to_vec();
            names.extend(self.missing_extensions(info).map(CStr::as_ptr));
            let list = take(size_of_val(names.as_slice())).cast::<*const c_char>();
            list.copy_from_nonoverlapping(names.as_ptr(), names.len());
            (info.pp_enabled_extension_names, info.enabled_extension_count) = (list, names.len() as u32);

            // The application's own core features may be constant, so they move into the chain.
            let core = info.p_enabled_features.as_ref().copied();
            info.p_enabled_features = std::ptr::null();
            for feature in &self.features.listed {
                let flag = find(info, feature).unwrap_or_else(|| {
                    let (s_type, bytes) = feature.structure;
                    let new = take(bytes).cast::<vk::BaseOutStructure<'_>>();
                    ((*new).s_type, (*new).p_next) = (s_type, info.p_next.cast_mut().cast());
                    if let (Type::PHYSICAL_DEVICE_FEATURES_2, Some(core)) = (s_type, core) {
                        (*new.cast::<vk::PhysicalDeviceFeatures2<'_>>()).features = core;
                    }
                    info.p_next = new.cast();
                    new.byte_add(feature.offset).cast()
                });
                flag.write(vk::TRUE);
            }
            for (_, kind, offset) in IMPLIED.into_iter().filter(|(name, ..)| has_extension(info, name)) {
                let structures = chain(info).filter(|(found, _)| *found == kind);
                structures.for_each(|(_, start)| start.byte_add(offset).cast::<vk::Bool32>().write(vk::TRUE));
            }
        }
        Ok(())
    }

    /// Names all that a device which was made with `info` lacks.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateDevice`.
    pub(super) unsafe fn check_requirements(&self, info: &vk::DeviceCreateInfo<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        let missing: Vec<_> = unsafe {
            let is_off = |feature: &&Feature| find(info, feature).is_none_or(|flag| flag.read() == vk::FALSE);
            let features = self.features.listed.iter().filter(is_off).map(Feature::name);
            features.chain(self.missing_extensions(info).map(|name| name.to_string_lossy().into())).collect()
        };
        if !missing.is_empty() {
            refuse!("the device was made without {}. clAddVulkanRequirementsCLUTCH adds them", missing.join(", "));
        }
        Ok(())
    }

    /// # Safety
    /// `info` must be valid for `vkCreateDevice`.
    unsafe fn missing_extensions(&self, info: &vk::DeviceCreateInfo<'_>) -> impl Iterator<Item = &'static CStr> {
        // SAFETY: the caller's promise.
        self.features.extensions.iter().copied().filter(move |name| !unsafe { has_extension(info, name) })
    }
}

/// # Safety
/// Here and below, `info` must be valid for `vkCreateDevice`.
unsafe fn extensions<'a>(info: &vk::DeviceCreateInfo<'a>) -> &'a [*const c_char] {
    // SAFETY: the caller's promise.
    unsafe { counted(info.pp_enabled_extension_names, info.enabled_extension_count) }
}

unsafe fn has_extension(info: &vk::DeviceCreateInfo<'_>, wanted: &CStr) -> bool {
    // SAFETY: the caller's promise.
    unsafe { extensions(info).iter().any(|&name| CStr::from_ptr(name) == wanted) }
}

/// The type and the address of each structure in the chain.
unsafe fn chain(info: &vk::DeviceCreateInfo<'_>) -> impl Iterator<Item = (Type, *mut c_void)> {
    let mut next = info.p_next.cast_mut();
    std::iter::from_fn(move || {
        // SAFETY: the caller's promise.
        let head = unsafe { next.cast::<vk::BaseOutStructure<'_>>().as_ref() }?;
        Some((head.s_type, std::mem::replace(&mut next, head.p_next.cast())))
    })
}

/// The member of `info` or its chain that asks for `feature`, if there is one.
unsafe fn find(info: &vk::DeviceCreateInfo<'_>, feature: &Feature) -> Option<*mut vk::Bool32> {
    if feature.structure.0 == Type::PHYSICAL_DEVICE_FEATURES_2 && !info.p_enabled_features.is_null() {
        return Some(info.p_enabled_features.wrapping_byte_add(feature.offset - CORE_START).cast_mut().cast());
    }
    // SAFETY: the caller's promise.
    unsafe { chain(info) }.find_map(|(kind, start)| {
        let offset = match kind {
            _ if kind == feature.structure.0 => feature.offset,
            Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES => offset_in_vulkan_1_3(feature)?,
            _ => return None,
        };
        Some(start.wrapping_byte_add(offset).cast())
    })
}

/// Clutch asks for these by their extensions' structures, which Vulkan forbids beside that of its version 1.3.
fn offset_in_vulkan_1_3(feature: &Feature) -> Option<usize> {
    type Vulkan13<'a> = vk::PhysicalDeviceVulkan13Features<'a>;
    match feature.member {
        "compute_full_subgroups" => Some(offset_of!(Vulkan13<'_>, compute_full_subgroups)),
        "subgroup_size_control" => Some(offset_of!(Vulkan13<'_>, subgroup_size_control)),
        _ => None,
    }
}

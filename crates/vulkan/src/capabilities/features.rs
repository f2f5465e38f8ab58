//! The Vulkan features and extensions that Clutch needs, and those that it takes where a device has them.

use std::ffi::CStr;

use ash::{ext, khr, vk};

use super::allowed;
use super::shader_fma::{self, ShaderFmaFeatures};
use crate::{Error, Result, minimal, validation};

/// The features and extensions with which the device is opened.
#[derive(Clone, Default)]
pub(crate) struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub local_layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub size_control: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    pub float_add: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub float_min_max: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT<'static>,
    pub clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    pub fma: ShaderFmaFeatures,
    pub extensions: Vec<&'static CStr>,
    /// The features again, one by one. Those of one structure lie together.
    pub listed: Vec<Feature>,
}

/// A member of one of Vulkan's structures of features.
#[derive(Clone)]
pub(crate) struct Feature {
    /// As `ash` calls it.
    pub member: &'static str,
    /// The type and the size of the structure.
    pub structure: (vk::StructureType, usize),
    pub offset: usize,
}

impl Feature {
    pub fn name(&self) -> String {
        vulkan_name(self.member)
    }
}

/// Extensions that are enabled where the device has them.
const OPTIONAL_EXTENSIONS: [&CStr; 9] = [
    ext::shader_atomic_float::NAME,
    ext::shader_atomic_float2::NAME,
    khr::shader_clock::NAME,
    ext::external_memory_host::NAME,
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
    khr::workgroup_memory_explicit_layout::NAME,
    ext::calibrated_timestamps::NAME,
    ext::subgroup_size_control::NAME,
];

/// The structures of features: `ash`'s, and those that are newer.
mod structures {
    pub use ash::vk::*;

    pub use super::shader_fma::ShaderFmaFeatures;
}

/// The [`Feature`] that is `$member` of a structure. Vulkan 1.0's can join a chain only within another.
macro_rules! feature {
    (PhysicalDeviceFeatures, $member:ident) => {
        feature!(PhysicalDeviceFeatures2, $member, features.$member)
    };
    ($type:ident, $member:ident) => {
        feature!($type, $member, $member)
    };
    ($type:ident, $member:ident, $($path:tt)+) => {
        Feature {
            member: stringify!($member),
            structure: (<structures::$type as vk::TaggedStructure>::STRUCTURE_TYPE, size_of::<structures::$type>()),
            offset: std::mem::offset_of!(structures::$type, $($path)+),
        }
    };
}

/// A features structure with the named members of `$from`, and an early return if a required one is off. Those that
/// are on are added to `$listed`.
macro_rules! pick {
    ($listed:ident, $type:ident from $from:expr; required: $($required:ident),*; optional: $($optional:ident),*) => {{
        $(if $from.$required == vk::FALSE {
            return Err(Error::Unsupported(format!("the feature {}", vulkan_name(stringify!($required)))));
        })*
        let kept = vk::Bool32::from(!minimal::is_on());
        $($listed.push(feature!($type, $required));)*
        $($listed.extend(($from.$optional & kept == vk::TRUE).then_some(feature!($type, $optional)));)*
        structures::$type { $($required: vk::TRUE,)* $($optional: $from.$optional & kept,)* ..Default::default() }
    }};
}

impl Features {
    pub(super) fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        has: impl Fn(&CStr) -> bool,
    ) -> Result<Self> {
        let has_fma = has(shader_fma::NAME) && !minimal::is_on() && validation::knows(shader_fma::FIRST_KNOWN_IN);
        let extensions = OPTIONAL_EXTENSIONS.into_iter().filter(|name| has(name)).chain(dma_buf_extensions(&has));
        let extensions = extensions.chain(has_fma.then_some(shader_fma::NAME)).collect();
        let mut offered = Self { extensions, ..Self::default() };
        let mut all = offered.chain();
        // SAFETY: the device has Vulkan 1.2 and the extension of each chained structure.
        unsafe { instance.get_physical_device_features2(physical, &mut all) };
        offered.core = all.features;
        offered.core.shader_int64 &= vk::Bool32::from(allowed("int64"));
        offered.v12.shader_shared_int64_atomics &= vk::Bool32::from(allowed("local-int64-atomics"));

        let mut listed = Vec::new();
        Ok(Self {
            core: pick!(listed, PhysicalDeviceFeatures from offered.core;
                required: shader_int16, shader_int64, shader_storage_image_write_without_format;
                optional: shader_float64, shader_storage_image_read_without_format,
                    shader_storage_image_extended_formats),
            v11: pick!(listed, PhysicalDeviceVulkan11Features from offered.v11;
                required: storage_buffer16_bit_access;
                optional: storage_push_constant16, variable_pointers, variable_pointers_storage_buffer),
            v12: pick!(listed, PhysicalDeviceVulkan12Features from offered.v12;
                required: buffer_device_address, host_query_reset, shader_int8, storage_buffer8_bit_access,
                    timeline_semaphore;
                optional: scalar_block_layout, shader_buffer_int64_atomics, shader_float16, shader_shared_int64_atomics,
                    shader_subgroup_extended_types, storage_push_constant8, subgroup_broadcast_dynamic_id,
                    vulkan_memory_model, vulkan_memory_model_device_scope),
            local_layout: pick!(listed, PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR
                from offered.local_layout;
                required: ;
                optional: workgroup_memory_explicit_layout, workgroup_memory_explicit_layout_scalar_block_layout,
                    workgroup_memory_explicit_layout8_bit_access, workgroup_memory_explicit_layout16_bit_access),
            size_control: pick!(listed, PhysicalDeviceSubgroupSizeControlFeatures from offered.size_control;
                required: ; optional: subgroup_size_control, compute_full_subgroups),
            float_add: pick!(listed, PhysicalDeviceShaderAtomicFloatFeaturesEXT from offered.float_add;
                required: ;
                optional: shader_buffer_float32_atomic_add, shader_shared_float32_atomic_add,
                    shader_buffer_float64_atomic_add, shader_shared_float64_atomic_add),
            float_min_max: pick!(listed, PhysicalDeviceShaderAtomicFloat2FeaturesEXT from offered.float_min_max;
                required: ;
                optional: shader_buffer_float32_atomic_min_max, shader_shared_float32_atomic_min_max,
                    shader_buffer_float64_atomic_min_max, shader_shared_float64_atomic_min_max),
            clock: pick!(listed, PhysicalDeviceShaderClockFeaturesKHR from offered.clock;
                required: ; optional: shader_subgroup_clock, shader_device_clock),
            fma: pick!(listed, ShaderFmaFeatures from offered.fma;
                required: ; optional: shader_fma_float16, shader_fma_float32, shader_fma_float64),
            extensions: offered.extensions,
            listed,
        })
    }

    /// Links the structures of the core and of [`Self::extensions`], for a query or for opening a device.
    pub fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let of_extensions: [(_, &mut dyn vk::ExtendsPhysicalDeviceFeatures2); _] = [
            (khr::workgroup_memory_explicit_layout::NAME, &mut self.local_layout),
            (ext::subgroup_size_control::NAME, &mut self.size_control),
            (ext::shader_atomic_float::NAME, &mut self.float_add),
            (ext::shader_atomic_float2::NAME, &mut self.float_min_max),
            (khr::shader_clock::NAME, &mut self.clock),
            (shader_fma::NAME, &mut self.fma),
        ];
        let core = vk::PhysicalDeviceFeatures2::default().features(self.core);
        let core = core.push_next(&mut self.v11).push_next(&mut self.v12);
        let present = of_extensions.into_iter().filter(|(name, _)| self.extensions.contains(name));
        present.fold(core, |chain, (_, structure)| chain.push_next(structure))
    }
}

/// The extensions for importing dma-bufs.
fn dma_buf_extensions(has: impl Fn(&CStr) -> bool) -> impl Iterator<Item = &'static CStr> {
    const NEEDED: [&CStr; 2] = [ext::external_memory_dma_buf::NAME, ext::queue_family_foreign::NAME];
    let is_on = has(khr::external_memory_fd::NAME) && NEEDED.into_iter().all(&has);
    // Only images need modifiers.
    NEEDED.into_iter().chain([ext::image_drm_format_modifier::NAME]).filter(move |name| is_on && has(name))
}

/// The specification's name for the member that `ash` calls `snake_case`.
fn vulkan_name(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

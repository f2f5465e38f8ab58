//! What a physical device can do and what it gets wrong, worked out once.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use clutch_settings as settings;
use clutch_target::Target;

use crate::families::Families;
use crate::sub_group::SizeControl;
use crate::{Error, Result, SemaphoreHandle, format, minimal};

mod sizes;
mod target;

/// In the order in which devices are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    Discrete,
    Integrated,
    Other,
    Software,
}

#[derive(Clone, Debug)]
pub struct Capabilities {
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    pub kind: DeviceKind,
    pub vendor_id: u32,
    /// The Vulkan version, as major, minor and patch.
    pub api_version: [u32; 3],
    pub device_uuid: [u8; 16],
    pub driver_uuid: [u8; 16],
    /// The PCI domain, bus, device and function.
    pub pci_address: Option<[u32; 4]>,
    pub limits: vk::PhysicalDeviceLimits,
    /// Known only where a vendor extension tells.
    pub compute_units: Option<u32>,
    /// The size of the largest device-local heap.
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    /// More than the largest allocation where sparse binding can join several.
    pub max_buffer_bytes: u64,
    /// The device has no memory of its own, so kernels can work in place on the host's.
    pub unified_memory: bool,
    /// Its fastest memory is also cached for the host, so the host reads and writes every buffer in place.
    pub mapped_memory: bool,
    /// What shaders can do, and what the driver's compiler gets wrong.
    pub target: Target,
    /// The number of invocations that run in lockstep.
    pub sub_group_size: u32,
    /// Memory can be exported and imported as an opaque file descriptor.
    pub exports_memory: bool,
    /// Binary semaphores can be exported and imported as opaque file descriptors, and as sync files.
    shares_semaphores: [bool; 2],
    /// Host memory can be imported, in whole units of this size.
    pub host_import_unit: Option<u64>,
    /// Memory can be imported from dma-bufs, and the user has asked for that.
    pub imports_dma_bufs: bool,
    /// lavapipe makes a pipeline's machine code during its first dispatch.
    pub compiles_at_dispatch: bool,
    /// On NVIDIA 580, `vkCmdCopyImage` between parts of array images gave wrong texels.
    pub(crate) miscopies_layers: bool,
    /// NVIDIA 580 takes a refused import for a full heap.
    pub(crate) remembers_refusals: bool,
    pub(crate) sub_group_control: SizeControl,
    pub(crate) calibrated_timestamps: bool,
    pub(crate) families: Families,
}

/// The features and extensions with which the device is opened.
pub(crate) struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub local_layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub size_control: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    pub extensions: Vec<&'static CStr>,
}

/// Extensions that are enabled where the device has them.
const OPTIONAL_EXTENSIONS: [&CStr; 6] = [
    ext::external_memory_host::NAME,
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
    khr::workgroup_memory_explicit_layout::NAME,
    ext::calibrated_timestamps::NAME,
    ext::subgroup_size_control::NAME,
];

/// Whether `CLUTCH_DISABLE` leaves this capability alone.
fn allowed(capability: &str) -> bool {
    !settings::DISABLE.has(capability)
}

fn text(string: std::result::Result<&CStr, std::ffi::FromBytesUntilNulError>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

/// A features structure with the listed members of `$from`, and an early return if a required one is off.
macro_rules! pick {
    ($type:ident from $from:expr; required: $($required:ident),*; optional: $($optional:ident),*) => {{
        $(if $from.$required == vk::FALSE {
            return Err(Error::Unsupported(concat!("the feature ", stringify!($required)).into()));
        })*
        let kept = vk::Bool32::from(!minimal::is_on());
        vk::$type { $($required: vk::TRUE,)* $($optional: $from.$optional & kept,)* ..Default::default() }
    }};
}

impl Features {
    fn query(instance: &ash::Instance, physical: vk::PhysicalDevice, has: impl Fn(&CStr) -> bool) -> Result<Self> {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut layout = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
        let mut size_control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        if has(khr::workgroup_memory_explicit_layout::NAME) {
            all = all.push_next(&mut layout);
        }
        if has(ext::subgroup_size_control::NAME) {
            all = all.push_next(&mut size_control);
        }
        // SAFETY: the device has Vulkan 1.2 and the extension of each chained structure.
        unsafe { instance.get_physical_device_features2(physical, &mut all) };
        let core = all.features;

        Ok(Self {
            core: pick!(PhysicalDeviceFeatures from core;
                required: shader_int16, shader_int64, shader_storage_image_write_without_format;
                optional: shader_float64, shader_storage_image_read_without_format,
                    shader_storage_image_extended_formats),
            v11: pick!(PhysicalDeviceVulkan11Features from v11;
                required: storage_buffer16_bit_access;
                optional: storage_push_constant16, variable_pointers, variable_pointers_storage_buffer),
            v12: pick!(PhysicalDeviceVulkan12Features from v12;
                required: buffer_device_address, host_query_reset, scalar_block_layout, shader_int8,
                    storage_buffer8_bit_access, timeline_semaphore;
                optional: shader_buffer_int64_atomics, shader_float16, shader_shared_int64_atomics,
                    shader_subgroup_extended_types, storage_push_constant8, subgroup_broadcast_dynamic_id,
                    vulkan_memory_model, vulkan_memory_model_device_scope),
            local_layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR {
                p_next: std::ptr::null_mut(),
                ..layout
            },
            size_control: pick!(PhysicalDeviceSubgroupSizeControlFeatures from size_control;
                required: ; optional: subgroup_size_control),
            extensions: OPTIONAL_EXTENSIONS
                .into_iter()
                .filter(|name| has(name))
                .chain(dma_buf_extensions(&has).iter().copied())
                .collect(),
        })
    }
}

impl Capabilities {
    /// Whether binary semaphores can be exported and imported with this kind of handle.
    pub fn shares_semaphores(&self, kind: SemaphoreHandle) -> bool {
        self.shares_semaphores[kind as usize]
    }

    pub(crate) fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<(Self, Features)> {
        // SAFETY: the physical device belongs to the instance.
        let (mut core, extensions, memory, all_families) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.enumerate_device_extension_properties(physical)?,
                instance.get_physical_device_memory_properties(physical),
                instance.get_physical_device_queue_family_properties(physical),
            )
        };
        if core.api_version < vk::API_VERSION_1_2 {
            return Err(Error::Unsupported("Vulkan 1.2".into()));
        }
        let has = |name: &CStr| {
            !minimal::hides(name) && extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
        };
        let mut features = Features::query(instance, physical, has)?;
        let mut families = Families::choose(&all_families)?;

        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if has(ext::pci_bus_info::NAME) {
            all = all.push_next(&mut pci);
        }
        if has(ext::external_memory_host::NAME) {
            all = all.push_next(&mut host);
        }
        if has(ext::subgroup_size_control::NAME) {
            all = all.push_next(&mut sizes);
        }
        if has(ash::nv::shader_sm_builtins::NAME) {
            all = all.push_next(&mut nvidia);
        }
        if has(ash::amd::shader_core_properties2::NAME) {
            all = all.push_next(&mut amd);
        }
        // SAFETY: the device has Vulkan 1.2 and the extension of each chained structure.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };
        if minimal::is_on() {
            minimal::lower(&mut core.limits, &mut v11, &mut v12);
        }

        let kind = match core.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
            vk::PhysicalDeviceType::CPU => DeviceKind::Software,
            _ => DeviceKind::Other,
        };
        let nvidia_driver = v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
        let memory_bytes = (memory.memory_heaps_as_slice().iter())
            .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
            .fold(0, |largest, heap| heap.size.max(largest));
        let max_allocation_bytes = sizes::max_allocation_bytes(&v11).min(memory_bytes);
        let sparse_bytes = sizes::max_buffer_bytes(instance, physical, has).min(memory_bytes);
        let binds_sparsely = sparse_bytes > max_allocation_bytes && families.add_binding_queue(&all_families);
        features.core.sparse_binding = binds_sparsely.into();
        let host_cached = vk::MemoryPropertyFlags::HOST_COHERENT | vk::MemoryPropertyFlags::HOST_CACHED;
        let has_memory =
            |flags| memory.memory_types_as_slice().iter().any(|memory| memory.property_flags.contains(flags));
        let unified_memory = matches!(kind, DeviceKind::Integrated | DeviceKind::Software)
            && has_memory(host_cached)
            && allowed("mapped-memory")
            && !minimal::is_on();
        let sub_group_control =
            SizeControl::new(v11.subgroup_size, &sizes, features.size_control.subgroup_size_control == vk::TRUE);
        let filters_floats = format::FLOATS.into_iter().all(|format| {
            let features = format_properties(instance, physical, format).optimal_tiling_features;
            features.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR)
        });

        let capabilities = Self {
            name: text(core.device_name_as_c_str()),
            driver: format!("{} {}", text(v12.driver_name_as_c_str()), text(v12.driver_info_as_c_str())),
            kind,
            vendor_id: core.vendor_id,
            api_version: [vk::api_version_major, vk::api_version_minor, vk::api_version_patch]
                .map(|part| part(core.api_version)),
            device_uuid: v11.device_uuid,
            driver_uuid: v11.driver_uuid,
            pci_address: has(ext::pci_bus_info::NAME).then_some([
                pci.pci_domain,
                pci.pci_bus,
                pci.pci_device,
                pci.pci_function,
            ]),
            limits: core.limits,
            compute_units: match kind {
                DeviceKind::Software => std::thread::available_parallelism().ok().map(|cores| cores.get() as u32),
                _ => Some(nvidia.shader_sm_count.max(amd.active_compute_unit_count)).filter(|&count| count > 0),
            },
            memory_bytes,
            max_allocation_bytes,
            max_buffer_bytes: if binds_sparsely { sparse_bytes } else { max_allocation_bytes },
            unified_memory,
            mapped_memory: unified_memory
                && allowed("cached-device-memory")
                && has_memory(host_cached | vk::MemoryPropertyFlags::DEVICE_LOCAL),
            target: target::describe(&features, &core, &v11, &v12, sub_group_control, filters_floats),
            sub_group_size: v11.subgroup_size,
            exports_memory: has(khr::external_memory_fd::NAME),
            shares_semaphores: [SemaphoreHandle::OpaqueFd, SemaphoreHandle::SyncFd]
                .map(|kind| has(khr::external_semaphore_fd::NAME) && shares_semaphores(instance, physical, kind)),
            host_import_unit: has(ext::external_memory_host::NAME).then_some(host.min_imported_host_pointer_alignment),
            imports_dma_bufs: !dma_buf_extensions(has).is_empty(),
            compiles_at_dispatch: v12.driver_id == vk::DriverId::MESA_LLVMPIPE,
            miscopies_layers: nvidia_driver,
            remembers_refusals: nvidia_driver,
            sub_group_control,
            calibrated_timestamps: has(ext::calibrated_timestamps::NAME),
            families,
        };
        Ok((capabilities, features))
    }
}

pub(crate) fn format_properties(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    format: vk::Format,
) -> vk::FormatProperties {
    // SAFETY: the physical device belongs to the instance.
    let mut properties = unsafe { instance.get_physical_device_format_properties(physical, format) };
    if minimal::is_on() && format::FLOATS.contains(&format) {
        properties.optimal_tiling_features &= !vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR;
    }
    properties
}

/// All that importing dma-bufs needs, or none. No machine that Clutch is tested on has them, so they need a request.
fn dma_buf_extensions(has: impl Fn(&CStr) -> bool) -> &'static [&'static CStr] {
    const NEEDED: [&CStr; 3] =
        [ext::external_memory_dma_buf::NAME, ext::image_drm_format_modifier::NAME, ext::queue_family_foreign::NAME];
    let is_wanted = settings::GL_ROUTE.text() == Some("dma-buf") || settings::UNPROVEN.has("dma-buf");
    if is_wanted && has(khr::external_memory_fd::NAME) && NEEDED.into_iter().all(has) { &NEEDED } else { &[] }
}

fn shares_semaphores(instance: &ash::Instance, physical: vk::PhysicalDevice, kind: SemaphoreHandle) -> bool {
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(kind.flags());
    let mut properties = vk::ExternalSemaphoreProperties::default();
    // SAFETY: the physical device belongs to the instance.
    unsafe { instance.get_physical_device_external_semaphore_properties(physical, &info, &mut properties) };
    let both_ways = vk::ExternalSemaphoreFeatureFlags::EXPORTABLE | vk::ExternalSemaphoreFeatureFlags::IMPORTABLE;
    properties.external_semaphore_features.contains(both_ways)
}

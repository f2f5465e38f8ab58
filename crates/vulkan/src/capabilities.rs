//! What a physical device can do and what it gets wrong, worked out once.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use clutch_settings as settings;
use clutch_target::Target;

pub use self::chip::Chip;
use self::driver::{Driver, Radeon};
pub(crate) use self::features::{Feature, Features};
pub use self::maker::Maker;
use crate::families::Families;
use crate::sub_group::SizeControl;
use crate::{Error, Result, SemaphoreHandle, format, minimal};

mod chip;
mod driver;
mod features;
mod maker;
mod render_node;
mod shader_fma;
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
    pub device_id: u32,
    /// Set if the device is presented under its maker's name.
    pub maker: Option<Maker>,
    /// The Vulkan version, as major, minor and patch.
    pub api_version: [u32; 3],
    pub device_uuid: [u8; 16],
    pub driver_uuid: [u8; 16],
    /// The PCI domain, bus, device and function.
    pub pci_address: Option<[u32; 4]>,
    /// The device numbers of its DRM nodes, the primary one and the render node.
    pub drm_nodes: Vec<libc::dev_t>,
    pub limits: vk::PhysicalDeviceLimits,
    pub chip: Chip,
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
    /// Memory can be imported from dma-bufs.
    pub imports_dma_bufs: bool,
    /// So can images, whose layouts are then given by DRM modifiers. RADV has none before Vega.
    pub(crate) imports_dma_buf_images: bool,
    /// lavapipe makes a pipeline's machine code during its first dispatch.
    pub compiles_at_dispatch: bool,
    /// Before Vega, RADV and radeonsi lay out about half of all 3D images differently. radeonsi takes some of those and
    /// scrambles them, and corrupts its heap when it refuses the others (Mesa 25.0).
    pub gl_mistiles_volumes: bool,
    /// iris lays out an sRGB 3D texture as one with storage usage, which ANV does not allow it (Mesa 26.2).
    pub gl_mistiles_srgb_volumes: bool,
    /// ANV keeps an image of 64-bit texels to fewer tilings than iris does if its format is mutable (Mesa 26.2).
    pub(crate) retiles_mutable_images: bool,
    /// On NVIDIA 580, `vkCmdCopyImage` between parts of array images gave wrong texels.
    pub(crate) miscopies_layers: bool,
    /// NVIDIA takes 4 microseconds longer over a small copy than over a dispatch. Tests have lavapipe stand in for it.
    pub(crate) slow_small_copies: bool,
    /// NVIDIA 580 takes a refused import for a full heap.
    pub(crate) remembers_refusals: bool,
    /// NVIDIA 580 loses some of its own synchronization if a thread submits while another submits to a second queue, or
    /// makes a pipeline. Writes to a new image then go astray, or the pipeline's first launch runs another's code. Tests
    /// have lavapipe stand in for it.
    pub(crate) submissions_race: bool,
    pub(crate) sub_group_control: SizeControl,
    pub(crate) calibrated_timestamps: bool,
    pub(crate) families: Families,
}

/// Whether `CLUTCH_DISABLE` leaves this capability alone.
fn allowed(capability: &str) -> bool {
    !settings::DISABLE.has(capability)
}

fn text(string: std::result::Result<&CStr, std::ffi::FromBytesUntilNulError>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

impl Capabilities {
    /// Whether binary semaphores can be exported and imported with this kind of handle.
    pub fn shares_semaphores(&self, kind: SemaphoreHandle) -> bool {
        self.shares_semaphores[kind as usize]
    }

    pub(crate) fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<(Self, Features)> {
        // SAFETY: the physical device belongs to the instance.
        let (mut core, extensions, memory, mut all_families) = unsafe {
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
        if !allowed("timestamps") {
            all_families.iter_mut().for_each(|family| family.timestamp_valid_bits = 0);
        }
        let mut families = Families::choose(&all_families)?;

        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let mut amd_cores = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let mut drm = vk::PhysicalDeviceDrmPropertiesEXT::default();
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
        if has(ash::amd::shader_core_properties::NAME) {
            all = all.push_next(&mut amd_cores);
        }
        if has(ext::physical_device_drm::NAME) {
            all = all.push_next(&mut drm);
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
        let name = text(core.device_name_as_c_str());
        let driver = Driver::identify(&name, &v12, &amd_cores);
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
        let can_set_size = features.size_control.subgroup_size_control == vk::TRUE;
        let maker = Maker::to_present(instance, physical, &core, has);
        // AMD's own driver runs kernels on RDNA in waves of 32, where RADV reports 64.
        if can_set_size && matches!(maker, Some(Maker::Amd(_))) {
            v11.subgroup_size = sizes.min_subgroup_size;
        }
        let mut sub_group_control = SizeControl::new(v11.subgroup_size, &sizes, can_set_size);
        let maker = maker.filter(|_| sub_group_control.is_reliable(core.limits.max_compute_work_group_invocations));
        if maker.is_some() {
            sub_group_control.pin_all(features.size_control.compute_full_subgroups == vk::TRUE);
        }
        let filters_floats = format::FLOATS.into_iter().all(|format| {
            let features = format_properties(instance, physical, format).optimal_tiling_features;
            features.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR)
        });

        let capabilities = Self {
            name,
            driver: format!("{} {}", text(v12.driver_name_as_c_str()), text(v12.driver_info_as_c_str())),
            kind,
            vendor_id: core.vendor_id,
            device_id: core.device_id,
            maker,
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
            drm_nodes: [
                (drm.has_primary, drm.primary_major, drm.primary_minor),
                (drm.has_render, drm.render_major, drm.render_minor),
            ]
            .into_iter()
            .filter(|&(exists, ..)| exists == vk::TRUE)
            .map(|(_, major, minor)| libc::makedev(major as u32, minor as u32))
            .collect(),
            limits: core.limits,
            chip: match kind {
                DeviceKind::Software => Chip::of_cpu(),
                _ => Chip::of_gpu(&driver, nvidia.shader_sm_count.max(amd.active_compute_unit_count), &drm),
            },
            memory_bytes,
            max_allocation_bytes,
            max_buffer_bytes: if binds_sparsely { sparse_bytes } else { max_allocation_bytes },
            unified_memory,
            mapped_memory: unified_memory
                && allowed("cached-device-memory")
                && has_memory(host_cached | vk::MemoryPropertyFlags::DEVICE_LOCAL),
            target: target::describe(&driver, &features, &core, &v11, &v12, sub_group_control, filters_floats),
            sub_group_size: v11.subgroup_size,
            exports_memory: has(khr::external_memory_fd::NAME),
            shares_semaphores: [SemaphoreHandle::OpaqueFd, SemaphoreHandle::SyncFd]
                .map(|kind| has(khr::external_semaphore_fd::NAME) && shares_semaphores(instance, physical, kind)),
            host_import_unit: has(ext::external_memory_host::NAME).then_some(host.min_imported_host_pointer_alignment),
            imports_dma_bufs: features.extensions.contains(&ext::external_memory_dma_buf::NAME),
            imports_dma_buf_images: features.extensions.contains(&ext::image_drm_format_modifier::NAME),
            gl_mistiles_volumes: driver.radeon() == Some(Radeon::Gfx8),
            gl_mistiles_srgb_volumes: driver == Driver::Anv,
            retiles_mutable_images: driver == Driver::Anv,
            compiles_at_dispatch: v12.driver_id == vk::DriverId::MESA_LLVMPIPE,
            miscopies_layers: driver == Driver::Nvidia,
            slow_small_copies: driver == Driver::Nvidia || minimal::is_on(),
            remembers_refusals: driver == Driver::Nvidia,
            submissions_race: driver == Driver::Nvidia || minimal::is_on(),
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

fn shares_semaphores(instance: &ash::Instance, physical: vk::PhysicalDevice, kind: SemaphoreHandle) -> bool {
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(kind.flags());
    exports_and_imports_semaphores(instance, physical, &info)
        && (kind != SemaphoreHandle::SyncFd || allowed("sync-files"))
}

pub(crate) fn exports_and_imports_semaphores(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalSemaphoreInfo<'_>,
) -> bool {
    let mut properties = vk::ExternalSemaphoreProperties::default();
    // SAFETY: the physical device belongs to the instance.
    unsafe { instance.get_physical_device_external_semaphore_properties(physical, info, &mut properties) };
    let both_ways = vk::ExternalSemaphoreFeatureFlags::EXPORTABLE | vk::ExternalSemaphoreFeatureFlags::IMPORTABLE;
    properties.external_semaphore_features.contains(both_ways)
}

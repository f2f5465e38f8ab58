//! A Vulkan device as OpenCL sees it.

use std::sync::{Arc, OnceLock};

use clutch_compiler::Target;
use clutch_compiler::abi::{Access, ImageShape};
use clutch_vulkan::format::order;
use clutch_vulkan::{
    Adapter, Buffer, Capabilities, DeviceKind, Format, Gpu, HandleType, ImageKind, Maker, SemaphoreHandle,
};
use opencl_sys::*;

use super::error::{Result, ensure};
use super::object::{Header, object};
use super::storage::{svm, usm};

/// The most bytes that a kernel's arguments may take.
pub const MAX_PARAMETER_BYTES: usize = 4096;
pub const PRINTF_BUFFER_BYTES: u32 = 1 << 20;
/// The pitch and the start of an image that is made from a buffer may be any whole number of texels.
pub const IMAGE_ALIGNMENT_TEXELS: u32 = 1;
pub const MAX_PIPE_PACKET_BYTES: u32 = 1 << 16;
pub const VA_API_SHARING: &str = "cl_intel_va_api_media_sharing";

#[derive(Clone, Copy)]
pub struct Extension {
    pub name: &'static str,
    pub version: cl_version,
}

impl Extension {
    pub const ICD: Self = Self::new("cl_khr_icd");

    const fn new(name: &'static str) -> Self {
        Self { name, version: make_version(1, 0, 0) }
    }

    const fn of_version(name: &'static str, [major, minor, patch]: [u32; 3]) -> Self {
        Self { name, version: make_version(major, minor, patch) }
    }
}

/// The extensions of the API that every device has. The compiler lists those of the language.
const API_EXTENSIONS: &[Extension] = &[
    Extension::ICD,
    Extension::new("cl_khr_create_command_queue"),
    Extension::new("cl_khr_device_uuid"),
    Extension::new("cl_khr_extended_versioning"),
    Extension::new("cl_khr_image2d_from_buffer"),
    Extension::new("cl_khr_il_program"),
    Extension::new("cl_khr_spirv_queries"),
    Extension::new("cl_ext_cxx_for_opencl"),
    Extension::new("cl_ext_immutable_memory_objects"),
    Extension::new("cl_khr_suggested_local_work_size"),
    Extension::new("cl_khr_gl_sharing"),
    Extension::new("cl_khr_gl_depth_images"),
    Extension::new("cl_khr_gl_event"),
    Extension::new("cl_khr_egl_image"),
    Extension::new("cl_khr_egl_event"),
    Extension::new("cl_clutch_gl_allocation"),
    Extension::new("cl_clutch_vulkan_device"),
    Extension::new("cl_khr_semaphore"),
    Extension::new("cl_clutch_timeline_semaphore"),
    Extension::new("cl_khr_priority_hints"),
    Extension::of_version("cl_khr_command_buffer", [0, 9, 8]),
    Extension::of_version("cl_khr_command_buffer_mutable_dispatch", [0, 9, 5]),
    Extension::of_version("cl_ext_buffer_device_address", [1, 0, 2]),
    Extension::of_version("cl_intel_unified_shared_memory", [1, 2, 0]),
];

#[repr(C)]
pub struct Device {
    header: Header,
    pub adapter: &'static Adapter,
    pub target: Target,
    pub extensions: Vec<Extension>,
    /// The optional features of OpenCL C 3.0.
    pub features: Vec<&'static str>,
    svm: OnceLock<cl_device_svm_capabilities>,
    shares_pointers: OnceLock<bool>,
}

object!(Device, CL_INVALID_DEVICE);

impl Device {
    pub fn new(adapter: &'static Adapter) -> Arc<Self> {
        let capabilities = adapter.capabilities();
        let target = capabilities.target.clone();
        let mut extensions = API_EXTENSIONS.to_vec();
        extensions.extend(capabilities.pci_address.map(|_| Extension::new("cl_khr_pci_bus_info")));
        extensions.extend(external_extensions(capabilities));
        extensions.extend(match capabilities.maker {
            Some(Maker::Nvidia(Some(_))) => Some(Extension::new("cl_nv_device_attribute_query")),
            Some(Maker::Amd(Some(_))) => Some(Extension::new("cl_amd_device_attribute_query")),
            _ => None,
        });
        extensions.extend(clutch_compiler::extensions(&target).into_iter().map(|name| match name {
            "cl_khr_integer_dot_product" => Extension { name, version: make_version(2, 0, 0) },
            _ => Extension::new(name),
        }));
        extensions.sort_by_key(|extension| extension.name);
        extensions.dedup_by_key(|extension| extension.name);
        let features = clutch_compiler::features(&target);
        let (header, svm, shares_pointers) = Default::default();
        Arc::new(Self { header, adapter, target, extensions, features, svm, shares_pointers })
    }

    pub fn capabilities(&self) -> &'static Capabilities {
        self.adapter.capabilities()
    }

    pub fn device_type(&self) -> cl_device_type {
        let software = self.capabilities().kind == DeviceKind::Software;
        if software && !clutch_settings::SOFTWARE_AS_GPU.is_on() { CL_DEVICE_TYPE_CPU } else { CL_DEVICE_TYPE_GPU }
    }

    /// The major and minor version of OpenCL that the device meets.
    pub fn version(&self) -> (u32, u32) {
        clutch_compiler::opencl_version(&self.target)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension.name == name)
    }

    /// Checks that the device offers to import memory with this kind of handle.
    pub fn check_imports_memory(&self, kind: HandleType) -> Result<()> {
        self.check_offers(memory_extension(kind))
    }

    /// Checks that the device offers to import and export semaphores with this kind of handle.
    pub fn check_shares_semaphores(&self, kind: SemaphoreHandle) -> Result<()> {
        self.check_offers(semaphore_extension(kind))
    }

    fn check_offers(&self, extension: &str) -> Result<()> {
        let name = &self.capabilities().name;
        ensure!(self.has_extension(extension), CL_INVALID_DEVICE, "{name} lacks {extension}");
        Ok(())
    }

    /// Whether the device has the feature `__opencl_c_NAME`.
    pub fn has_feature(&self, name: &str) -> bool {
        self.features.iter().any(|feature| feature.strip_prefix("__opencl_c_") == Some(name))
    }

    /// How the host can use the device's addresses. Only trying tells.
    pub fn svm_capabilities(&self) -> cl_device_svm_capabilities {
        *self.svm.get_or_init(|| Gpu::open(self.adapter).map_or(0, svm::capabilities))
    }

    /// Whether kernels can reach the host's memory by the host's own pointers. Only trying tells.
    pub fn shares_pointers(&self) -> bool {
        *self.shares_pointers.get_or_init(|| Gpu::open(self.adapter).is_ok_and(usm::shares_pointers))
    }

    /// The largest memory object. One half of the memory at most leaves room for a copy of it.
    pub fn max_allocation_bytes(&self) -> u64 {
        // Buffers are padded, so a limit that is not round, such as 4 GiB less 4 bytes, could not be reached.
        const UNIT: u64 = 64 << 10;
        self.capabilities().max_buffer_bytes.min(self.capabilities().memory_bytes / 2) / UNIT * UNIT
    }

    /// The alignment of a sub-buffer's origin.
    pub fn base_alignment(&self) -> u64 {
        Buffer::ALIGNMENT.max(self.capabilities().limits.min_texel_buffer_offset_alignment)
    }

    pub fn max_work_group_items(&self) -> u32 {
        self.capabilities().limits.max_compute_work_group_invocations
    }

    pub fn max_work_group_size(&self) -> [u32; 3] {
        self.capabilities().limits.max_compute_work_group_size
    }

    /// The size of a sub-group, if kernels have sub-groups.
    pub fn sub_group_size(&self) -> Option<u32> {
        self.target.sub_groups.filter(|_| self.has_feature("subgroups")).map(|sub_groups| sub_groups.size)
    }

    pub fn local_memory_bytes(&self) -> u64 {
        self.capabilities().limits.max_compute_shared_memory_size.into()
    }

    /// The most images that a kernel may read, and the most that it may write.
    pub fn max_image_args(&self) -> (u32, u32) {
        let limits = &self.capabilities().limits;
        (
            limits.max_per_stage_descriptor_sampled_images.min(128),
            limits.max_per_stage_descriptor_storage_images.min(64),
        )
    }

    /// The largest width, height and depth, with an array's layers as its depth.
    pub fn max_image_size(&self, shape: ImageShape) -> [u32; 3] {
        let limits = &self.capabilities().limits;
        let (side, layers) =
            (limits.max_image_dimension2_d.min(limits.max_image_dimension1_d), limits.max_image_array_layers);
        let texels_that_fit = u32::try_from(self.max_allocation_bytes() / 16).unwrap_or(u32::MAX);
        match shape {
            ImageShape::D1 => [side, 1, 1],
            ImageShape::D1Buffer => [limits.max_texel_buffer_elements.min(texels_that_fit), 1, 1],
            ImageShape::D1Array => [side, 1, layers],
            ImageShape::D2 => [side, side, 1],
            ImageShape::D2Array => [side, side, layers],
            ImageShape::D3 => [limits.max_image_dimension3_d; 3],
        }
    }

    /// Whether kernels can access images of this format and shape in this way.
    pub fn supports_image(&self, format: &Format, shape: ImageShape, access: Access) -> bool {
        let kind = vulkan_kind(shape);
        let flat = matches!(shape, ImageShape::D2 | ImageShape::D2Array);
        let in_language = match access {
            Access::Read => true,
            _ if format.order == order::DEPTH_STENCIL => false,
            Access::Write => shape != ImageShape::D3 || self.has_feature("3d_image_writes"),
            // What is read through the view for writing would not be decoded.
            Access::ReadWrite if format.is_srgb() => false,
            // Without that feature a shader must name the format, and SPIR-V has no name for these.
            Access::ReadWrite
                if !self.target.read_without_format
                    && !matches!(format.order, order::R | order::RG | order::RGBA | order::DEPTH) =>
            {
                false
            }
            Access::ReadWrite => self.has_feature("read_write_images"),
        };
        in_language
            && (format.order != order::DEPTH || (flat && self.has_extension("cl_khr_depth_images")))
            && if access == Access::Read {
                self.adapter.can_read(format, kind)
            } else {
                self.adapter.can_write(format, kind)
            }
    }
}

/// The kind of Vulkan image for a shape, or none for a texel buffer.
pub fn vulkan_kind(shape: ImageShape) -> Option<ImageKind> {
    match shape {
        ImageShape::D1 => Some(ImageKind::D1),
        ImageShape::D1Buffer => None,
        ImageShape::D1Array => Some(ImageKind::D1Array),
        ImageShape::D2 => Some(ImageKind::D2),
        ImageShape::D2Array => Some(ImageKind::D2Array),
        ImageShape::D3 => Some(ImageKind::D3),
    }
}

pub fn image_shape(kind: ImageKind) -> ImageShape {
    match kind {
        ImageKind::D1 => ImageShape::D1,
        ImageKind::D1Array => ImageShape::D1Array,
        ImageKind::D2 => ImageShape::D2,
        ImageKind::D2Array => ImageShape::D2Array,
        ImageKind::D3 => ImageShape::D3,
    }
}

fn memory_extension(kind: HandleType) -> &'static str {
    match kind {
        HandleType::OpaqueFd => "cl_khr_external_memory_opaque_fd",
        HandleType::DmaBuf => "cl_khr_external_memory_dma_buf",
    }
}

fn semaphore_extension(kind: SemaphoreHandle) -> &'static str {
    match kind {
        SemaphoreHandle::OpaqueFd => "cl_khr_external_semaphore_opaque_fd",
        SemaphoreHandle::SyncFd => "cl_khr_external_semaphore_sync_fd",
    }
}

/// The extensions for the handle types that Vulkan has.
fn external_extensions(capabilities: &Capabilities) -> impl Iterator<Item = Extension> {
    let (opaque, host) = (capabilities.exports_memory, capabilities.host_import_unit.is_some());
    let dma_buf = capabilities.imports_dma_bufs;
    let opaque_semaphores = capabilities.shares_semaphores(SemaphoreHandle::OpaqueFd);
    let sync_files = capabilities.shares_semaphores(SemaphoreHandle::SyncFd);
    let all = [
        (opaque, Extension::of_version("cl_khr_external_memory", [1, 0, 1])),
        (opaque, Extension::new(memory_extension(HandleType::OpaqueFd))),
        (opaque, Extension::new("cl_clutch_external_memory")),
        (dma_buf, Extension::new(memory_extension(HandleType::DmaBuf))),
        (opaque_semaphores || sync_files, Extension::of_version("cl_khr_external_semaphore", [1, 0, 1])),
        (opaque_semaphores, Extension::new(semaphore_extension(SemaphoreHandle::OpaqueFd))),
        (sync_files, Extension::new(semaphore_extension(SemaphoreHandle::SyncFd))),
        (dma_buf, Extension::new(VA_API_SHARING)),
        (host || dma_buf, Extension::of_version("cl_arm_import_memory", [1, 1, 0])),
        (host, Extension::of_version("cl_arm_import_memory_host", [1, 1, 0])),
        (dma_buf, Extension::of_version("cl_arm_import_memory_dma_buf", [1, 1, 0])),
    ];
    all.into_iter().filter_map(|(is_offered, extension)| is_offered.then_some(extension))
}

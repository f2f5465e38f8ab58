//! Compute pipelines and the descriptors that they read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;
use clutch_float_modes::DefaultModes;

use crate::device::Owned;
use crate::{Capabilities, Device, Error, Image, Result, SamplerDesc, TexelView};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    SampledImage,
    StorageImage,
    SampledTexels,
    StorageTexels,
    Sampler,
}

impl DescriptorKind {
    pub(crate) fn vulkan(self) -> vk::DescriptorType {
        match self {
            Self::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
            Self::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
            Self::SampledTexels => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
            Self::StorageTexels => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
            Self::Sampler => vk::DescriptorType::SAMPLER,
        }
    }
}

/// The value of one binding.
#[derive(Clone, Copy)]
pub enum Descriptor<'a> {
    Image(&'a Image),
    Texels(&'a Arc<TexelView>),
    Sampler(SamplerDesc),
}

pub struct Pipeline {
    pub(crate) handle: Owned<vk::Pipeline>,
    pub(crate) layout: Owned<vk::PipelineLayout>,
    pub(crate) set_layout: Owned<vk::DescriptorSetLayout>,
    pub(crate) bindings: Vec<DescriptorKind>,
    is_used: AtomicBool,
}

/// Code that the driver has compiled, in a form that can be kept on disk.
pub struct PipelineCache(Owned<vk::PipelineCache>);

impl PipelineCache {
    /// A driver ignores the data of other drivers and versions.
    ///
    /// # Safety
    /// `data` must be empty, or exactly what [`Self::data`] once gave.
    pub unsafe fn new(device: &Arc<Device>, data: &[u8]) -> Result<Self> {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        // SAFETY: the caller's promise is Vulkan's rule for the data.
        Ok(Self(device.own(unsafe { device.raw.create_pipeline_cache(&info, None) }?)))
    }

    pub fn data(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is this device's.
        Ok(unsafe { self.0.device.raw.get_pipeline_cache_data(self.0.raw) }?)
    }
}

impl Pipeline {
    /// Builds a pipeline from the entry point `main` of `spirv`. `constants` are its specialization constants, of
    /// which the first three are the work-group's size, and `bindings` is its descriptor set 0. Both go by index.
    ///
    /// # Safety
    /// `spirv` must be valid for this device, and declare no other descriptors than `bindings`.
    pub unsafe fn new(
        device: &Arc<Device>,
        spirv: &[u32],
        constants: &[u32],
        bindings: Vec<DescriptorKind>,
    ) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        unsafe { Self::create(device, spirv, constants, bindings, vk::PipelineCache::null()) }
    }

    /// Like [`Self::new`], with the driver's compiled code in `cache` or else added to it.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn with_cache(
        cache: &PipelineCache,
        spirv: &[u32],
        constants: &[u32],
        bindings: Vec<DescriptorKind>,
    ) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        unsafe { Self::create(&cache.0.device, spirv, constants, bindings, cache.0.raw) }
    }

    unsafe fn create(
        device: &Arc<Device>,
        spirv: &[u32],
        constants: &[u32],
        bindings: Vec<DescriptorKind>,
        cache: vk::PipelineCache,
    ) -> Result<Arc<Self>> {
        check_limits(&bindings, &device.capabilities().limits)?;
        // The driver folds constants on this thread.
        let _modes = DefaultModes::enter();
        let stage = vk::ShaderStageFlags::COMPUTE;
        let entries: Vec<_> = (0..)
            .zip(&bindings)
            .map(|(binding, &kind)| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding)
                    .descriptor_type(kind.vulkan())
                    .descriptor_count(1)
                    .stage_flags(stage)
            })
            .collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
        // SAFETY: `info` is complete, and within the device's descriptor limits.
        let set_layout = device.own(unsafe { device.raw.create_descriptor_set_layout(&info, None) }?);

        let push_bytes = device.capabilities().limits.max_push_constants_size;
        let ranges = [vk::PushConstantRange::default().stage_flags(stage).size(push_bytes)];
        let sets = [set_layout.raw];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
        // SAFETY: `info` is complete and within the device's limits.
        let layout = device.own(unsafe { device.raw.create_pipeline_layout(&info, None) }?);

        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the caller passes valid SPIR-V.
        let module = device.own(unsafe { device.raw.create_shader_module(&info, None) }?);
        let map: Vec<_> = (0..constants.len() as u32)
            .map(|constant_id| vk::SpecializationMapEntry { constant_id, offset: constant_id * 4, size: 4 })
            .collect();
        let data: Vec<_> = constants.iter().flat_map(|constant| constant.to_ne_bytes()).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&map).data(&data);
        let mut shader = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module.raw)
            .name(c"main")
            .specialization_info(&specialization);
        let Capabilities { sub_group_control, sub_group_size, .. } = *device.capabilities();
        let mut pinned =
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(sub_group_size);
        if sub_group_control.pins(spirv, constants[..3].iter().product()) {
            shader = shader.push_next(&mut pinned);
            if sub_group_control.demands_full() && constants[0].is_multiple_of(sub_group_size) {
                shader = shader.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            }
        }
        let infos = [vk::ComputePipelineCreateInfo::default().stage(shader).layout(layout.raw)];
        // SAFETY: the layout matches the shader, as the caller promises.
        let created = unsafe { device.raw.create_compute_pipelines(cache, &infos, None) };
        clutch_process::SHADERS.count();
        let handle = device.own(created.map_err(|(_, error)| error)?[0]);
        Ok(Arc::new(Self { handle, layout, set_layout, bindings, is_used: AtomicBool::new(false) }))
    }

    /// True for the first caller alone.
    pub fn take_first_use(&self) -> bool {
        !self.is_used.load(Ordering::Relaxed) && !self.is_used.swap(true, Ordering::Relaxed)
    }
}

/// Vulkan does not refuse a layout with too many descriptors: what happens then is undefined.
fn check_limits(bindings: &[DescriptorKind], limits: &vk::PhysicalDeviceLimits) -> Result<()> {
    use DescriptorKind::*;
    let classes: [(&[_], _, _); 4] = [
        (&[SampledImage, SampledTexels], limits.max_per_stage_descriptor_sampled_images, "read-only images"),
        (&[StorageImage, StorageTexels], limits.max_per_stage_descriptor_storage_images, "writable images"),
        (&[SampledImage, SampledTexels, StorageImage, StorageTexels], limits.max_per_stage_resources, "images"),
        (&[Sampler], limits.max_per_stage_descriptor_samplers, "samplers"),
    ];
    classes.into_iter().try_for_each(|(kinds, most, name)| {
        match bindings.iter().filter(|kind| kinds.contains(kind)).count() {
            count if count <= most as usize => Ok(()),
            count => Err(Error::Unsupported(format!("room for {count} {name} in a kernel: it takes {most}"))),
        }
    })
}

//! Compute pipelines and the descriptors that they read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;
use clutch_float_modes::DefaultModes;

use crate::device::Owned;
use crate::shared_queue::between_submissions;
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

impl Pipeline {
    /// True for the first caller alone.
    pub fn take_first_use(&self) -> bool {
        !self.is_used.load(Ordering::Relaxed) && !self.is_used.swap(true, Ordering::Relaxed)
    }
}

/// What a pipeline is made from.
#[derive(Clone, Copy)]
pub struct PipelineSource<'a> {
    /// Its entry point is `main`.
    pub spirv: &'a [u32],
    /// The specialization constants by index, of which the first three are the work-group's size.
    pub constants: &'a [u32],
    /// Descriptor set 0, by index.
    pub bindings: &'a [DescriptorKind],
}

/// A pipeline in the making. It is compiled, unless its code is known, and then finished.
pub struct PipelineBuilder<'a> {
    device: &'a Arc<Device>,
    source: PipelineSource<'a>,
    /// What [`Self::compile`] has made, if it is fit to run.
    compiled: Option<Owned<vk::Pipeline>>,
    module: Owned<vk::ShaderModule>,
    layout: Owned<vk::PipelineLayout>,
    set_layout: Owned<vk::DescriptorSetLayout>,
}

impl<'a> PipelineBuilder<'a> {
    /// # Safety
    /// The shader must be valid for this device, and declare no other descriptors than its bindings.
    pub unsafe fn new(device: &'a Arc<Device>, source: PipelineSource<'a>) -> Result<Self> {
        let PipelineSource { spirv, bindings, .. } = source;
        check_limits(bindings, &device.capabilities().limits)?;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let entries: Vec<_> = (0..)
            .zip(bindings)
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
        Ok(Self { device, source, compiled: None, module, layout, set_layout })
    }

    /// Has the driver compile the shader, beside all other work. Returns the code in a form that can be kept on disk.
    pub fn compile(&mut self) -> Result<Vec<u8>> {
        let device = self.device;
        // SAFETY: an empty cache needs nothing.
        let cache = device.own(unsafe { device.raw.create_pipeline_cache(&Default::default(), None) }?);
        let pipeline = self.create(&cache)?;
        self.compiled = (!device.capabilities().submissions_race).then_some(pipeline);
        // SAFETY: the cache is this device's.
        Ok(unsafe { device.raw.get_pipeline_cache_data(cache.raw) }?)
    }

    /// Makes the pipeline from its code, while submissions may have to wait. The driver compiles it again if that is
    /// another driver's or version's.
    ///
    /// # Safety
    /// `code` must be exactly what [`Self::compile`] once gave.
    pub unsafe fn finish(mut self, code: &[u8]) -> Result<Arc<Pipeline>> {
        let (device, info) = (self.device, vk::PipelineCacheCreateInfo::default().initial_data(code));
        let handle = match self.compiled.take() {
            Some(handle) => handle,
            None => {
                // SAFETY: the caller's promise is Vulkan's rule for the data.
                let cache = device.own(unsafe { device.raw.create_pipeline_cache(&info, None) }?);
                between_submissions(&device.raw, device.capabilities(), || self.create(&cache))?
            }
        };
        let Self { layout, set_layout, source, .. } = self;
        let (bindings, is_used) = (source.bindings.to_vec(), AtomicBool::new(false));
        Ok(Arc::new(Pipeline { handle, layout, set_layout, bindings, is_used }))
    }

    fn create(&self, cache: &Owned<vk::PipelineCache>) -> Result<Owned<vk::Pipeline>> {
        let (device, PipelineSource { spirv, constants, .. }) = (self.device, self.source);
        // The driver folds constants on this thread.
        let _modes = DefaultModes::enter();
        let map: Vec<_> = (0..constants.len() as u32)
            .map(|constant_id| vk::SpecializationMapEntry { constant_id, offset: constant_id * 4, size: 4 })
            .collect();
        let data: Vec<_> = constants.iter().flat_map(|constant| constant.to_ne_bytes()).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&map).data(&data);
        let mut shader = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module.raw)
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
        let infos = [vk::ComputePipelineCreateInfo::default().stage(shader).layout(self.layout.raw)];
        // SAFETY: the layout matches the shader, as the caller of `new` has promised.
        let created = unsafe { device.raw.create_compute_pipelines(cache.raw, &infos, None) };
        clutch_process::SHADERS.count();
        Ok(device.own(created.map_err(|(_, error)| error)?[0]))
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

//! Running shaders.

use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;

use super::{Encoder, GENERAL};
use crate::{Descriptor, Pipeline, Result, Staging, Use};

/// One box of work-groups.
pub struct Dispatch<'a> {
    pub pipeline: &'a Arc<Pipeline>,
    pub push_constants: &'a [u8],
    /// One for each of the pipeline's bindings.
    pub descriptors: &'a [Descriptor<'a>],
    pub groups: [u32; 3],
}

/// Dispatches that have their uses in common, and that may run at once.
pub struct Launch<'a>(&'a mut Encoder);

impl Encoder {
    /// Starts a launch that uses these resources. One that `reaches_anywhere` may use others too, and so runs alone.
    pub fn launch<'a>(&mut self, uses: impl Iterator<Item = Use<'a>> + Clone, reaches_anywhere: bool) -> Launch<'_> {
        assert!(self.has_shaders(), "only a compute queue runs shaders");
        self.declare(uses, reaches_anywhere);
        Launch(self)
    }
}

impl Launch<'_> {
    /// As [`Encoder::staging`].
    pub fn staging(&mut self, bytes: u64) -> Result<Staging> {
        self.0.staging(bytes)
    }

    /// # Safety
    /// The shader must reach only live memory, as the launch's uses say. The descriptors and the push constants must be
    /// those that it expects, and the work-groups' number within the device's limit.
    pub unsafe fn dispatch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let Dispatch { pipeline, push_constants, descriptors, groups: [x, y, z] } = *dispatch;
        let set = if descriptors.is_empty() { None } else { Some(self.descriptor_set(pipeline, descriptors)?) };
        let encoder = &mut *self.0;
        let is_bound = encoder.bound.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, pipeline));
        if !is_bound {
            encoder.keep(pipeline.clone());
            encoder.bound = Some(pipeline.clone());
        }
        let has_constants = is_bound && encoder.push_constants == push_constants;
        if !has_constants {
            push_constants.clone_into(&mut encoder.push_constants);
        }
        let (device, commands) = (encoder.raw(), encoder.commands);
        let (layout, compute) = (pipeline.layout.raw, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: see `Encoder`, and the caller's promise. The pipeline's layout spans all push constants.
        unsafe {
            if !is_bound {
                device.cmd_bind_pipeline(commands, compute, pipeline.handle.raw);
            }
            if let Some(set) = set {
                device.cmd_bind_descriptor_sets(commands, compute, layout, 0, &[set], &[]);
            }
            if !has_constants && !push_constants.is_empty() {
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, push_constants);
            }
            device.cmd_dispatch(commands, x, y, z);
        }
        Ok(())
    }

    fn descriptor_set(&mut self, pipeline: &Pipeline, descriptors: &[Descriptor<'_>]) -> Result<vk::DescriptorSet> {
        let encoder = &mut *self.0;
        let set = encoder.descriptors.allocate(&encoder.supplies.device, pipeline)?;
        // Vulkan reads whichever of the two the binding's type calls for.
        let mut contents = SmallVec::<[_; 8]>::new();
        for (&kind, &descriptor) in pipeline.bindings.iter().zip(descriptors) {
            let (mut image, mut texels) = (vk::DescriptorImageInfo::default(), vk::BufferView::null());
            match descriptor {
                Descriptor::Image(source) => {
                    let view = source.view(kind == crate::DescriptorKind::StorageImage);
                    image = image.image_view(view).image_layout(GENERAL);
                }
                Descriptor::Sampler(desc) => image.sampler = encoder.device().samplers.get(encoder.raw(), desc)?,
                Descriptor::Texels(view) => {
                    encoder.keep(view.clone());
                    texels = view.handle.raw;
                }
            }
            contents.push((kind, [image], [texels]));
        }
        let writes = (0..).zip(&contents).map(|(binding, (kind, image, texels))| {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding);
            write.descriptor_type(kind.vulkan()).image_info(image).texel_buffer_view(texels)
        });
        // SAFETY: the set is new, and has these bindings with these types.
        unsafe { encoder.raw().update_descriptor_sets(&SmallVec::<[_; 8]>::from_iter(writes), &[]) };
        Ok(set)
    }
}

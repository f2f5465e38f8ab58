//! A kernel's shader for one variant, and the pipelines that launches have needed of it.

use std::collections::VecDeque;
use std::sync::Arc;

use clutch_compiler::abi::{self, ArgKind, Binding, ImageShape, Input, Shader};
use clutch_compiler::cache::{self, Key};
use clutch_vulkan::{Capabilities, DescriptorKind, Gpu, Pipeline, PipelineBuilder, PipelineSource};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::cost::Costs;
use super::once_map::OnceMap;
use crate::runtime::error::Result;
use crate::runtime::trace;

/// A program that asks for ever new work-group or local sizes starts over after this many, which bounds its memory.
const PIPELINES_PER_SHADER: usize = 256;

/// How many shaders outlive their programs, for each device of a context.
const RECENT_SHADERS: usize = 32;

/// The work-group size, and then the size of each `local` argument.
pub type Constants = SmallVec<[u32; 6]>;

/// The latest shaders of one device, newest first. Many applications build the same source for every call, and a
/// pipeline costs far more than a build from the cache.
#[derive(Default)]
pub struct RecentShaders(Mutex<VecDeque<Arc<ShaderVariant>>>);

impl RecentShaders {
    /// An equal shader that has its pipelines already, or else this one.
    pub(super) fn share(&self, new: ShaderVariant) -> Arc<ShaderVariant> {
        let mut recent = self.0.lock();
        let known = recent.iter().position(|old| old.shader == new.shader && old.descriptors == new.descriptors);
        let variant = known.and_then(|index| recent.remove(index)).unwrap_or_else(|| Arc::new(new));
        recent.push_front(variant.clone());
        recent.truncate(RECENT_SHADERS);
        variant
    }
}

/// A kernel's shader for one variant.
pub struct ShaderVariant {
    pub shader: Shader,
    pub costs: Costs,
    /// Whether it reads the address of the `printf` buffer, and that of the status word.
    pub(super) prints: bool,
    pub(super) has_status: bool,
    descriptors: Vec<DescriptorKind>,
    pipelines: OnceMap<Constants, Arc<Pipeline>>,
}

impl ShaderVariant {
    pub(super) fn new(shader: Shader, args: &[abi::Arg]) -> Self {
        let is_texels =
            |arg: u32| matches!(args[arg as usize].kind, ArgKind::Image { shape: ImageShape::D1Buffer, .. });
        let descriptors = shader.bindings.iter().map(|binding| match *binding {
            Binding::SampledImage(arg, _) if is_texels(arg) => DescriptorKind::SampledTexels,
            Binding::StorageImage(arg, _) if is_texels(arg) => DescriptorKind::StorageTexels,
            Binding::SampledImage(..) => DescriptorKind::SampledImage,
            Binding::StorageImage(..) => DescriptorKind::StorageImage,
            Binding::Sampler { .. } => DescriptorKind::Sampler,
        });
        let reads = |input: Input| shader.inputs.iter().any(|&(_, read)| read == input);
        let (prints, has_status) = (reads(Input::PrintfBuffer), reads(Input::Status));
        let (costs, pipelines) = (Costs::default(), OnceMap::new(PIPELINES_PER_SHADER));
        Self { descriptors: descriptors.collect(), shader, costs, prints, has_status, pipelines }
    }

    /// Whether a launch leaves something for the host to print or to check.
    pub fn has_output(&self) -> bool {
        self.prints || self.has_status
    }

    pub fn pipeline(&self, gpu: &Gpu, constants: Constants) -> Result<Arc<Pipeline>> {
        self.pipelines.get_or_make(&constants, || {
            tracing::debug!("making a pipeline for the sizes {constants:?}");
            Ok(trace::compiling("create a pipeline", Vec::new, || self.create_pipeline(gpu, &constants))?)
        })
    }

    /// What the driver compiles is kept in the disk cache. Its own cache may be off, or too small for large kernels.
    fn create_pipeline(&self, gpu: &Gpu, constants: &[u32]) -> clutch_vulkan::Result<Arc<Pipeline>> {
        let source = PipelineSource { spirv: &self.shader.spirv, constants, bindings: &self.descriptors };
        // SAFETY: the compiler made the shader for this device's target, and listed its descriptors.
        let mut builder = unsafe { PipelineBuilder::new(gpu.device(), source) }?;
        let Capabilities { driver, device_uuid, .. } = gpu.device().capabilities();
        let key = Key::new("pipeline", &(source.spirv, constants, driver, device_uuid));
        let code = cache::get_or_make(key, || builder.compile())?;
        // SAFETY: the code is a driver's own, and the disk cache gives back only entries that are intact.
        unsafe { builder.finish(&code) }
    }
}

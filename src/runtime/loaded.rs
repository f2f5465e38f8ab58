//! An executable on one device: its program-scope variables, and the pipelines that launches have needed.

use std::collections::VecDeque;
use std::sync::Arc;

use clutch_compiler::abi::{self, ArgKind, Binding, ImageShape, Shader, Variant};
use clutch_compiler::{Binary, Executable};
use clutch_vulkan::{Buffer, DescriptorKind, HostAllocation, Layout, Pipeline, Placement, Resource, Stream};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::{Context, Slot};
use super::error::Result;
use super::{launch, timeline};

/// A program that asks for ever new work-group or local sizes starts over after this many, which bounds its memory.
const PIPELINES_PER_SHADER: usize = 256;

/// How many shaders outlive their programs, for each device of a context.
const RECENT_SHADERS: usize = 32;

/// The work-group size, and then the size of each `local` argument.
pub type Constants = SmallVec<[u32; 6]>;

pub struct Loaded {
    pub executable: Executable,
    pub stream: Arc<Stream>,
    /// The program-scope variables, if there are any.
    pub data: Option<Arc<Buffer>>,
    /// For each kernel.
    shaders: Vec<Mutex<FxHashMap<Variant, Arc<Lowered>>>>,
    recent: Arc<RecentShaders>,
}

/// The latest shaders of one device, newest first. Many applications build the same source for every call, and a
/// pipeline costs far more than a build from the cache.
#[derive(Default)]
pub struct RecentShaders(Mutex<VecDeque<Arc<Lowered>>>);

impl RecentShaders {
    /// An equal shader that has its pipelines already, or else this one.
    fn share(&self, new: Lowered) -> Arc<Lowered> {
        let mut recent = self.0.lock();
        let known = recent.iter().position(|old| old.shader == new.shader && old.descriptors == new.descriptors);
        let lowered = known.and_then(|index| recent.remove(index)).unwrap_or_else(|| Arc::new(new));
        recent.push_front(lowered.clone());
        recent.truncate(RECENT_SHADERS);
        lowered
    }
}

/// A kernel's shader for one variant.
pub struct Lowered {
    pub shader: Shader,
    descriptors: Vec<DescriptorKind>,
    pipelines: Mutex<FxHashMap<Constants, Arc<Pipeline>>>,
}

impl Loaded {
    pub fn new(binary: &Binary, context: &Context, slot: Slot) -> Result<Self> {
        let (stream, recent) = (&context.streams[slot], context.recent_shaders[slot].clone());
        let executable = Executable::new(binary, &context.devices[slot].target)?;
        let data = (!executable.data().bytes.is_empty()).then(|| upload(executable.data(), stream)).transpose()?;
        let shaders = executable.kernels().iter().map(|_| Mutex::default()).collect();
        let loaded = Self { executable, stream: stream.clone(), data, shaders, recent };
        if let Some(shader) = loaded.executable.initializer()? {
            launch::run_initializer(&loaded, Lowered::new(shader, &[]))?;
        }
        Ok(loaded)
    }

    pub fn lowered(&self, kernel: usize, variant: Variant) -> Result<Arc<Lowered>> {
        let mut shaders = self.shaders[kernel].lock();
        if let Some(lowered) = shaders.get(&variant) {
            return Ok(lowered.clone());
        }
        let abi::Kernel { name, args, .. } = &self.executable.kernels()[kernel];
        let describe = |_: &_| (format!("generate {name}"), Vec::new());
        let lowered =
            Lowered::new(timeline::show("build", || self.executable.lower(kernel, &variant), describe)?, args);
        Ok(shaders.entry(variant).or_insert(self.recent.share(lowered)).clone())
    }
}

impl Lowered {
    fn new(shader: Shader, args: &[abi::Arg]) -> Self {
        let is_texels =
            |arg: u32| matches!(args[arg as usize].kind, ArgKind::Image { shape: ImageShape::D1Buffer, .. });
        let descriptors = shader.bindings.iter().map(|binding| match *binding {
            Binding::SampledImage(arg) if is_texels(arg) => DescriptorKind::SampledTexels,
            Binding::StorageImage(arg) if is_texels(arg) => DescriptorKind::StorageTexels,
            Binding::SampledImage(_) => DescriptorKind::SampledImage,
            Binding::StorageImage(_) => DescriptorKind::StorageImage,
            Binding::Sampler { .. } => DescriptorKind::Sampler,
        });
        Self { descriptors: descriptors.collect(), shader, pipelines: Mutex::default() }
    }

    pub fn pipeline(&self, stream: &Stream, constants: Constants) -> Result<Arc<Pipeline>> {
        let mut pipelines = self.pipelines.lock();
        if let Some(pipeline) = pipelines.get(&constants) {
            return Ok(pipeline.clone());
        }
        if pipelines.len() == PIPELINES_PER_SHADER {
            pipelines.clear();
        }
        tracing::debug!("making a pipeline for the sizes {constants:?}");
        let create = || Pipeline::new(stream.device(), &self.shader.spirv, &constants, self.descriptors.clone());
        let pipeline = timeline::show("build", create, |_| ("create a pipeline".into(), Vec::new()))?;
        Ok(pipelines.entry(constants).or_insert(pipeline).clone())
    }
}

fn upload(data: &abi::ProgramData, stream: &Stream) -> Result<Arc<Buffer>> {
    let buffer = Buffer::new(stream.device(), data.bytes.len() as u64, Placement::Device)?;
    let contents = HostAllocation::anywhere(buffer.bytes())?;
    contents.write(0, &data.bytes);
    for &offset in &data.relocations {
        let mut pointer = [0; 8];
        contents.read(offset, &mut pointer);
        contents.write(offset, &u64::from_ne_bytes(pointer).wrapping_add(buffer.address()).to_ne_bytes());
    }
    let (place, extent) = Resource::Buffer(buffer.clone()).whole();
    stream.upload(&contents, Layout::packed(0, extent), &place, extent)?;
    Ok(buffer)
}

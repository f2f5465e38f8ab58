//! An executable on one device: its program-scope variables, its shaders, and how a launch of one is recorded.

pub mod cost;
mod dispatch;
mod once_map;
mod output;
mod plan;
pub mod range;
mod variant;

use std::sync::Arc;

use clutch_compiler::abi::{self, Variant};
use clutch_compiler::{Binary, Executable, Target};
use clutch_vulkan::{Buffer, Gpu, HostAllocation, Layout, Placement, Resource, Ticket};
use smallvec::smallvec;

use self::dispatch::Grid;
pub use self::dispatch::{Bound, Value};
use self::once_map::OnceMap;
pub use self::output::Output;
pub use self::plan::{Fact, Plan};
use self::range::Range;
pub use self::variant::RecentShaders;
use self::variant::ShaderVariant;
use super::error::Result;
use super::trace;

pub struct DeviceProgram {
    pub executable: Executable,
    gpu: Arc<Gpu>,
    /// The program-scope variables, if there are any.
    data: Option<Arc<Buffer>>,
    /// The point after their upload, which every launch follows.
    pub uploaded: Option<Ticket>,
    /// For each kernel.
    shaders: Vec<OnceMap<Variant, Arc<ShaderVariant>>>,
    recent: Arc<RecentShaders>,
}

/// A kernel on one device.
#[derive(Clone)]
pub struct Entry {
    pub program: Arc<DeviceProgram>,
    pub index: usize,
}

impl Entry {
    pub fn info(&self) -> &abi::Kernel {
        &self.program.executable.kernels()[self.index]
    }

    /// The local memory that a launch takes, given the sizes of its `local` arguments.
    pub fn local_bytes(&self, sizes: impl Iterator<Item = u64>) -> u64 {
        sizes.fold(self.info().local_bytes, u64::saturating_add)
    }
}

impl DeviceProgram {
    pub fn new(binary: &Binary, target: &Target, gpu: Arc<Gpu>, recent: Arc<RecentShaders>) -> Result<Self> {
        let executable = Executable::new(binary, target)?;
        let data = (!executable.data().bytes.is_empty()).then(|| upload(executable.data(), &gpu)).transpose()?;
        let (data, uploaded) = data.unzip();
        let shaders = executable.kernels().iter().map(|_| OnceMap::new(usize::MAX)).collect();
        let program = Self { executable, gpu, data, uploaded, shaders, recent };
        if let Some(shader) = program.executable.initializer()? {
            program.run_initializer(Arc::new(ShaderVariant::new(shader, &[])))?;
        }
        Ok(program)
    }

    /// Runs the constructors of the program's variables, before any of its kernels.
    fn run_initializer(&self, variant: Arc<ShaderVariant>) -> Result<()> {
        let (range, pipeline) = (Range::SINGLE, variant.pipeline(&self.gpu, smallvec![1; 3])?);
        let mut bound = Bound { reaches_anywhere: variant.shader.follows_stored_pointers, ..Bound::default() };
        let grid = Grid { variant, range, parts: smallvec![(range.whole(), pipeline)] };
        let (output, queue) = (self.bind(&grid, &mut bound)?, self.gpu.spare_queue());
        queue.after(self.uploaded.as_slice())?;
        self.gpu.wait(queue.record(|encoder| self.dispatch(encoder, &grid, (&bound, &output), grid.whole()))?)?;
        output.deliver(&self.executable, "the constructors of program-scope variables")
    }

    fn variant(&self, kernel: usize, variant: Variant) -> Result<Arc<ShaderVariant>> {
        self.shaders[kernel].get_or_make(&variant, || {
            let abi::Kernel { name, args, .. } = &self.executable.kernels()[kernel];
            let lower = || self.executable.lower(kernel, &variant);
            let shader = trace::compiling(format_args!("generate {name}"), Vec::new, lower)?;
            Ok(self.recent.share(ShaderVariant::new(shader, args)))
        })
    }
}

fn upload(data: &abi::ProgramData, gpu: &Gpu) -> Result<(Arc<Buffer>, Ticket)> {
    let buffer = Buffer::new(gpu.device(), data.bytes.len() as u64, Placement::Device)?;
    let contents = HostAllocation::anywhere(buffer.bytes())?;
    contents.write(0, &data.bytes);
    for &offset in &data.relocations {
        let mut pointer = [0; 8];
        contents.read(offset, &mut pointer);
        contents.write(offset, &u64::from_ne_bytes(pointer).wrapping_add(buffer.address()).to_ne_bytes());
    }
    let (place, extent) = Resource::Buffer(buffer.clone()).whole();
    let queue = gpu.spare_queue();
    queue.upload(&contents, Layout::packed(0, extent), &place, extent)?;
    Ok((buffer, queue.mark()?))
}

//! Launching kernels. The enqueue fixes the arguments and builds the pipelines; the command records the dispatches.

mod native;
mod output;
pub mod range;

use std::sync::Arc;

use clutch_compiler::abi::{Access, Addressing, ArgKind, Binding, Input, SamplerState, Variant};
use clutch_vulkan::{AddressMode, Descriptor, Dispatch, Pipeline, Resource, SamplerDesc, Use};
use opencl_sys::*;
use smallvec::{SmallVec, smallvec};

pub use self::native::native_kernel;
use self::output::Output;
use self::range::{Part, Range};
use super::error::{Result, ensure, error};
use super::event::{Finish, Work};
use super::kernel::{Arg, Entry, Kernel};
use super::loaded::{Constants, Loaded, Lowered};
use super::memory::{Mem, Storage};
use super::queue::Queue;
use super::timeline;
use super::witness::{Effect, describe};

/// Ranges of more dispatches than this are refused. It allows at least 2^32 work-groups in each dimension.
const MAX_PARTS: usize = 1 << 17;

type Args = SmallVec<[Arg<Arc<Mem>>; 6]>;

/// The dispatches that cover a range.
struct Grid {
    range: Range,
    parts: SmallVec<[(Part, Arc<Pipeline>); 1]>,
}

struct Launch {
    entry: Entry,
    lowered: Arc<Lowered>,
    grid: Grid,
    args: Args,
    /// The storages behind raw addresses, in arguments or in memory.
    indirect: Vec<Arc<Storage>>,
}

/// What a launch's arguments come to on its device.
#[derive(Default)]
struct Bound {
    uses: SmallVec<[Use; 6]>,
    /// By argument, and 0 for those that are not pointers.
    addresses: SmallVec<[u64; 8]>,
    descriptors: SmallVec<[Descriptor; 4]>,
}

/// The work of running `kernel`, with its present arguments, over a range that suits it.
pub fn launch(queue: &Queue, kernel: &Kernel, range: Range) -> Result<Work> {
    let (entry, device) = (kernel.on(queue.slot)?, queue.device());
    let (needed, available) = (kernel.local_bytes(entry), device.local_memory_bytes());
    ensure!(
        needed <= available,
        CL_OUT_OF_RESOURCES,
        "the kernel needs {needed} bytes of local memory, of {available}"
    );
    let mut args = Args::new();
    let indirect = snapshot(queue, kernel, &mut args)?;

    let max_groups = device.capabilities().limits.max_compute_work_group_count;
    let guarded = !range.is_uniform() && !entry.info().observes_work_groups;
    let plain_range = (guarded || range.is_uniform()) && range.is_plain(max_groups);
    let mut variant = Variant { plain_range, guarded, ..Variant::default() };
    let mut local_sizes = Constants::new();
    for (arg, declared) in args.iter().zip(&entry.info().args) {
        match (arg, declared.kind) {
            (Arg::Local { bytes }, _) => local_sizes.push(*bytes as u32),
            (Arg::Sampler(state), _) => variant.samplers.push(*state),
            (Arg::Mem(mem), ArgKind::Image { access, .. }) => variant.images.extend(
                mem.image()
                    .map(|image| {
                        let supported = device.supports_image(image.format, image.shape, access);
                        ensure!(
                            supported,
                            CL_IMAGE_FORMAT_NOT_SUPPORTED,
                            "the device cannot {access:?} {:?}",
                            image.format.vulkan
                        );
                        Ok(image.abi_format())
                    })
                    .transpose()?,
            ),
            _ => {}
        }
    }

    let lowered = entry.loaded.lowered(entry.index, variant)?;
    let mut parts = SmallVec::new();
    let mut add = |part: Part| {
        ensure!(parts.len() < MAX_PARTS, CL_INVALID_GLOBAL_WORK_SIZE, "the range needs over {MAX_PARTS} dispatches");
        let constants = part.local.iter().chain(&local_sizes).copied().collect();
        parts.push((part, lowered.pipeline(queue.stream(), constants)?));
        Ok(())
    };
    if plain_range { add(range.whole()) } else { range.parts(max_groups, guarded).try_for_each(add) }?;
    tracing::trace!("launching {} on {range:?}", entry.info().name);
    timeline::note_kernel(&entry.info().name);
    let effect = describe(|| {
        let recipe = kernel.program.recipe_on(queue.slot)?;
        Some(Effect::Launch { entry: entry.clone(), recipe, args: args.to_vec(), indirect: indirect.clone(), range })
    });
    let launch = Launch { entry: entry.clone(), lowered, grid: Grid { range, parts }, args, indirect };
    Ok(effect.of(Work::Device(Box::new(move |queue| launch.record(queue)))))
}

/// Runs the constructors of a program's variables, before any of its kernels.
pub(super) fn run_initializer(loaded: &Loaded, lowered: &Lowered) -> Result<()> {
    let (range, pipeline) = (Range::SINGLE, lowered.pipeline(&loaded.stream, smallvec![1; 3])?);
    let grid = Grid { range, parts: smallvec![(range.whole(), pipeline)] };
    let output = dispatch(loaded, lowered, &grid, &[], &mut Bound::default())?;
    loaded.stream.finish()?;
    output.deliver(loaded, "the constructors of program-scope variables")
}

/// Copies the kernel's arguments into `args`, and returns the storages behind raw addresses.
fn snapshot(queue: &Queue, kernel: &Kernel, args: &mut Args) -> Result<Vec<Arc<Storage>>> {
    let settings = kernel.settings.lock();
    let name = &kernel.info().name;
    for (index, arg) in settings.args.iter().enumerate() {
        let arg =
            arg.as_ref().ok_or_else(|| error!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} is not set"))?;
        let released = || error!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} has been released");
        args.push(arg.upgrade().ok_or_else(released)?);
    }
    let direct = args.iter().filter_map(|arg| if let Arg::Address(address @ 1..) = arg { Some(address) } else { None });
    let addresses = direct.chain(settings.indirect.iter().flatten());
    Ok(addresses.filter_map(|&address| queue.context.addresses.find(queue.slot, address)).collect())
}

/// Whether a kernel may write to this argument.
fn writes(kind: ArgKind, mem: &Mem) -> bool {
    match kind {
        ArgKind::Global { read_only } => !read_only,
        ArgKind::Image { access, .. } => access != Access::Read,
        _ => matches!(mem.kind, super::memory::Kind::Pipe { .. }),
    }
}

impl Launch {
    fn memory_args(&self) -> impl Iterator<Item = (usize, &Arc<Mem>, bool)> {
        let declared = &self.entry.info().args;
        self.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Mem(mem) => Some((index, mem, writes(declared[index].kind, mem))),
            _ => None,
        })
    }

    fn record(&self, queue: &Queue) -> Result<Option<Finish>> {
        let mut bound = Bound::default();
        self.bind(queue, &mut bound)?;
        let output = dispatch(&self.entry.loaded, &self.lowered, &self.grid, &self.args, &mut bound)?;
        for (_, mem, writes) in self.memory_args() {
            if let (Some(image), true) = (mem.image(), writes) {
                image.write_back(mem, queue)?;
            }
        }
        Ok((!output.is_empty()).then(|| {
            let entry = self.entry.clone();
            Box::new(move || output.deliver(&entry.loaded, &entry.info().name)) as Finish
        }))
    }

    fn bind(&self, queue: &Queue, bound: &mut Bound) -> Result<()> {
        let addresses = self.args.iter().map(|arg| if let Arg::Address(address) = arg { *address } else { 0 });
        bound.addresses.extend(addresses);
        let mut images = SmallVec::<[_; 4]>::new();
        for (index, mem, writes) in self.memory_args() {
            let resource = match mem.image() {
                Some(image) => {
                    let (resource, descriptor) = image.bind(mem, queue, writes)?;
                    images.push((index as u32, descriptor));
                    resource
                }
                None => mem.storage.use_on(queue.slot, writes)?.clone(),
            };
            if let Resource::Buffer(buffer) = &resource {
                bound.addresses[index] = buffer.address() + mem.offset;
            }
            bound.uses.push(Use { resource, writes });
        }
        for storage in &self.indirect {
            bound.uses.push(Use { resource: storage.use_on(queue.slot, true)?.clone(), writes: true });
        }
        bound.descriptors.extend(self.lowered.shader.bindings.iter().map(|binding| match *binding {
            Binding::Sampler { state, integer } => Descriptor::Sampler(sampler_desc(state, integer)),
            Binding::SampledImage(arg) | Binding::StorageImage(arg) => {
                images.iter().find(|(index, _)| *index == arg).expect("a binding names an image argument").1.clone()
            }
        }));
        Ok(())
    }
}

/// Records every part of a grid.
fn dispatch(
    loaded: &Loaded,
    lowered: &Lowered,
    grid: &Grid,
    args: &[Arg<Arc<Mem>>],
    bound: &mut Bound,
) -> Result<Output> {
    let (stream, shader, range) = (&loaded.stream, &lowered.shader, &grid.range);
    let output = Output::new(stream, shader)?;
    bound.uses.extend(output.uses());
    if let Some(data) = &loaded.data {
        let writes = loaded.executable.data().global_bytes > 0;
        bound.uses.push(Use { resource: Resource::Buffer(data.clone()), writes });
    }

    let mut block: SmallVec<[u8; 256]> = smallvec![0; shader.block_bytes as usize];
    stream.record(|recorder| {
        // Such a shader's conflicts are unknown, so it runs alone.
        if shader.follows_stored_pointers {
            recorder.barrier();
        }
        recorder.declare(&bound.uses);
        for (part, pipeline) in &grid.parts {
            for &(offset, input) in &shader.inputs {
                let mut put = |bytes: &[u8]| block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                match input {
                    Input::Arg(index) => match &args[index as usize] {
                        Arg::Value(bytes) => put(bytes),
                        _ => put(&bound.addresses[index as usize].to_ne_bytes()),
                    },
                    Input::ImageSize(index) => {
                        let image = if let Arg::Mem(mem) = &args[index as usize] { mem.image() } else { None };
                        put(image.expect("the argument is an image").size.map(u32::to_ne_bytes).as_flattened());
                    }
                    Input::WorkDim => put(&range.dimensions.to_ne_bytes()),
                    Input::GlobalOffset => put(range.offset.map(u64::to_ne_bytes).as_flattened()),
                    Input::GlobalSize => put(range.global.map(u64::to_ne_bytes).as_flattened()),
                    Input::EnqueuedLocalSize => put(range.local.map(u32::to_ne_bytes).as_flattened()),
                    Input::GroupCount => put(range.group_count().map(u64::to_ne_bytes).as_flattened()),
                    Input::FirstGroup => put(part.first_group.map(u64::to_ne_bytes).as_flattened()),
                    Input::ProgramData => put(&loaded.data.as_ref().map_or(0, |data| data.address()).to_ne_bytes()),
                    Input::PrintfBuffer => put(&output.printf_address().to_ne_bytes()),
                    Input::Status => put(&output.status_address().to_ne_bytes()),
                }
            }
            let block_address;
            let push_constants = if shader.block_in_buffer {
                let staging = stream.staging(block.len() as u64)?;
                staging.memory().write(0, &block);
                recorder.hold(&staging.used(false).resource);
                block_address = staging.address().to_ne_bytes();
                block_address.as_slice()
            } else {
                block.as_slice()
            };
            recorder.dispatch(&Dispatch {
                pipeline,
                push_constants,
                descriptors: &bound.descriptors,
                groups: part.groups,
            })?;
        }
        if shader.follows_stored_pointers {
            recorder.barrier();
        }
        Ok(())
    })?;
    Ok(output)
}

fn sampler_desc(SamplerState { normalized, addressing, linear }: SamplerState, integer: bool) -> SamplerDesc {
    let address_mode = match addressing {
        Addressing::None | Addressing::ClampToEdge => AddressMode::ClampToEdge,
        Addressing::Clamp => AddressMode::ClampToBorder,
        Addressing::Repeat => AddressMode::Repeat,
        Addressing::MirroredRepeat => AddressMode::MirroredRepeat,
    };
    SamplerDesc { normalized, linear, address_mode, integer }
}

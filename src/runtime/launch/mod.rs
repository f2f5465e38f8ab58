//! Launching kernels. The enqueue fixes the arguments and builds the pipelines; the command records the dispatches.

mod native;
mod output;
mod plan;
pub mod range;

use std::sync::Arc;

use clutch_compiler::abi::{Access, Addressing, ArgKind, Binding, Input, SamplerState};
use clutch_vulkan::{AddressMode, Descriptor, Dispatch, Resource, SamplerDesc, Use};
use opencl_sys::*;
use smallvec::{SmallVec, smallvec};

pub use self::native::native_kernel;
use self::output::Output;
use self::plan::Grid;
pub use self::plan::Plan;
use self::range::Range;
use super::error::{Result, error};
use super::event::{Finish, Work};
use super::kernel::{Arg, Kernel, Settings};
use super::loaded::{Loaded, Lowered};
use super::memory::{Mem, Storage};
use super::queue::Queue;
use super::timeline;
use super::witness::{Effect, describe};

struct Launch {
    plan: Arc<Plan>,
    args: Args,
    /// The storages behind raw addresses, in arguments or in memory.
    indirect: Vec<Arc<Storage>>,
}

type Args = SmallVec<[Arg<Arc<Mem>>; 6]>;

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
    let (entry, mut args) = (kernel.on(queue.slot)?, Args::new());
    let name = &entry.info().name;
    let mut settings = kernel.settings.lock();
    for (index, arg) in settings.args.iter().enumerate() {
        let arg =
            arg.as_ref().ok_or_else(|| error!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} is not set"))?;
        let released = || error!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} has been released");
        args.push(arg.upgrade().ok_or_else(released)?);
    }
    let plan = match &settings.last_plan {
        Some(plan) if plan.suits(queue, &args, &range) => plan.clone(),
        _ => settings.last_plan.insert(Arc::new(Plan::new(queue, entry, &args, range)?)).clone(),
    };
    let indirect = behind_addresses(queue, &settings);
    drop(settings);

    tracing::trace!("launching {name} on {range:?}");
    timeline::note_kernel(name);
    let effect = describe(|| {
        let recipe = kernel.program.recipe_on(queue.slot)?;
        Some(Effect::Launch { entry: entry.clone(), recipe, args: args.to_vec(), indirect: indirect.clone(), range })
    });
    let launch = Launch { plan, args, indirect };
    Ok(effect.of(Work::Device(Box::new(move |queue| launch.record(queue)))))
}

/// Runs the constructors of a program's variables, before any of its kernels.
pub(super) fn run_initializer(loaded: &Loaded, lowered: Lowered) -> Result<()> {
    let output = dispatch(loaded, &Grid::single(loaded, Arc::new(lowered))?, &[], &mut Bound::default())?;
    loaded.stream.finish()?;
    output.deliver(loaded, "the constructors of program-scope variables")
}

/// The storages that a kernel reaches through raw addresses.
fn behind_addresses(queue: &Queue, settings: &Settings) -> Vec<Arc<Storage>> {
    let direct = settings.args.iter().filter_map(|arg| match arg {
        Some(Arg::Address(address @ 1..)) => Some(address),
        _ => None,
    });
    let addresses = direct.chain(settings.indirect.iter().flatten());
    addresses.filter_map(|&address| queue.context.addresses.find(queue.slot, address)).collect()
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
        let declared = &self.plan.entry.info().args;
        self.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Mem(mem) => Some((index, mem, writes(declared[index].kind, mem))),
            _ => None,
        })
    }

    fn record(&self, queue: &Queue) -> Result<Option<Finish>> {
        let mut bound = Bound::default();
        self.bind(queue, &mut bound)?;
        let output = dispatch(&self.plan.entry.loaded, &self.plan.grid, &self.args, &mut bound)?;
        for (_, mem, writes) in self.memory_args() {
            if let (Some(image), true) = (mem.image(), writes) {
                image.write_back(mem, queue)?;
            }
        }
        Ok((!output.is_empty()).then(|| {
            let entry = self.plan.entry.clone();
            Box::new(move || output.deliver(&entry.loaded, &entry.info().name)) as Finish
        }))
    }

    fn bind(&self, queue: &Queue, bound: &mut Bound) -> Result<()> {
        for arg in &self.args {
            bound.addresses.push(if let Arg::Address(address) = arg { *address } else { 0 });
        }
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
        for binding in &self.plan.grid.lowered.shader.bindings {
            bound.descriptors.push(match *binding {
                Binding::Sampler { state, integer } => Descriptor::Sampler(sampler_desc(state, integer)),
                Binding::SampledImage(arg) | Binding::StorageImage(arg) => {
                    images.iter().find(|(index, _)| *index == arg).expect("a binding names an image argument").1.clone()
                }
            });
        }
        Ok(())
    }
}

/// Records every part of a grid.
fn dispatch(loaded: &Loaded, grid: &Grid, args: &[Arg<Arc<Mem>>], bound: &mut Bound) -> Result<Output> {
    let (stream, shader, range) = (&loaded.stream, &grid.lowered.shader, &grid.range);
    let output = Output::new(stream, shader)?;
    if !output.is_empty() {
        bound.uses.extend(output.uses());
    }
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

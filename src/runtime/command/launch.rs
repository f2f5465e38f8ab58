//! Launching kernels. The enqueue fixes the arguments and builds the pipelines; the command records the dispatches.

use std::sync::Arc;

use clutch_compiler::abi::{Access, Addressing, ArgKind, Binding, SamplerState};
use clutch_vulkan::{AddressMode, Descriptor, Encoder, Resource, SamplerDesc, Stopwatch};
use opencl_sys::*;
use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::observer::COMMAND_OBSERVER;
use super::twins::{self, Twinned};
use super::{Command, Execution, Finish};
use crate::runtime::device_program::cost::{Class, Estimate, Sample, class_key};
use crate::runtime::device_program::range::Range;
use crate::runtime::device_program::{Bound, Output, Plan, Value};
use crate::runtime::error::{Result, error};
use crate::runtime::kernel::{Arg, Kernel, Settings};
use crate::runtime::memory::{Kind, Mem};
use crate::runtime::program::recipe::Recipe;
use crate::runtime::storage::{Exposure, Slot, Storage};

pub struct Launch {
    pub plan: Arc<Plan>,
    pub args: Args,
    /// The storages behind raw addresses, in arguments or in memory.
    pub indirect: Vec<Arc<Storage>>,
    /// Kept while commands are observed.
    pub recipe: Option<Arc<Recipe>>,
    class: Arc<Class>,
    /// A raw address need not lie in the storage that the kernel reaches by it, so it counts as a stored pointer does.
    pub(super) reaches_anywhere: bool,
    /// The application has said that the kernel uses memory which no argument points into.
    pub(super) is_indirect: bool,
    pub(super) has_twins: bool,
    /// False if none of its storages is memory that the application can point to.
    pub(super) may_use_exposed: bool,
}

type Args = SmallVec<[Arg<Arc<Mem>>; 6]>;

impl Launch {
    /// A launch of `kernel` with its present arguments, over a range that suits it. It is large, and is made in its box.
    pub fn command(kernel: &Kernel, slot: Slot, range: Range) -> Result<Box<Command>> {
        let (entry, mut settings) = (kernel.on(slot)?, kernel.settings.lock());
        let mut args = Args::new();
        let (mut has_addresses, mut has_twins, mut is_exposed) = (false, false, false);
        for (index, arg) in settings.args.iter().enumerate() {
            let invalid = |why| error!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} {why}", kernel.info().name);
            let arg = arg.as_ref().ok_or_else(|| invalid("is not set"))?;
            let arg = arg.upgrade().ok_or_else(|| invalid("has been released"))?;
            has_addresses |= matches!(arg, Arg::Address(1..));
            if let Arg::Mem(mem) = &arg {
                has_twins |= mem.image().is_some_and(|image| image.twin.is_some());
                is_exposed |= mem.storage.exposure == Exposure::Host;
            }
            args.push(arg);
        }
        let is_indirect =
            settings.indirect_kinds.contains(&true) || settings.indirect.iter().any(|list| !list.is_empty());
        let indirect =
            if has_addresses || is_indirect { behind_addresses(kernel, slot, &settings) } else { Vec::new() };
        let values = args.iter().filter_map(|arg| if let Arg::Value(bytes) = arg { Some(&bytes[..]) } else { None });
        let key = class_key(range.items(), values);
        let (plan, class) = match settings
            .last
            .as_mut()
            .filter(|(plan, _)| plan.suits(entry, |index| args[index].fact(), &range))
        {
            Some(last) => {
                if last.1.key != key {
                    last.1 = last.0.grid.variant.costs.class(key);
                }
                last.clone()
            }
            None => {
                // A new plan may take seconds to compile, so no lock is held meanwhile.
                let new = || {
                    Plan::new(&kernel.program.context.devices[slot], entry, args.iter().map(Arg::fact).collect(), range)
                };
                let plan = Arc::new(MutexGuard::unlocked(&mut settings, new)?);
                let class = plan.grid.variant.costs.class(key);
                settings.last.insert((plan, class)).clone()
            }
        };
        drop(settings);

        tracing::trace!("launching {} on {range:?}", entry.info().name);
        let (recipe, room) = (COMMAND_OBSERVER.get().and_then(|_| kernel.program.recipe_on(slot)), Box::new_uninit());
        let launch = Self {
            class,
            reaches_anywhere: plan.grid.variant.shader.follows_stored_pointers || has_addresses,
            is_indirect,
            has_twins,
            may_use_exposed: is_exposed || !indirect.is_empty(),
            recipe,
            plan,
            args,
            indirect,
        };
        Ok(Box::write(room, Command::Launch(launch)))
    }

    /// The memory objects among the arguments, each with whether the kernel may write to it. A mipmapped image gives
    /// each of its levels in turn.
    pub(super) fn memory_args(&self) -> impl Iterator<Item = (&Arc<Mem>, bool)> + Clone {
        let args = self.args.iter().zip(&self.plan.entry.info().args);
        let objects = args.filter_map(|(arg, declared)| match arg {
            Arg::Mem(mem) => Some((mem, writes(declared.kind, mem))),
            _ => None,
        });
        objects.flat_map(|(mem, writes)| mem.levels().map(move |level| (level, writes)))
    }

    pub(super) fn twinned(&self) -> Vec<Twinned<'_>> {
        twins::among(self.memory_args(), self.reaches_anywhere)
    }

    pub(super) fn for_each_use<'a>(&'a self, mut visit: impl FnMut(&'a Arc<Storage>, bool)) {
        self.indirect.iter().for_each(|storage| visit(storage, true));
        self.memory_args().for_each(|(mem, writes)| {
            visit(&mem.storage, writes);
            if let Some(twin) = mem.image().and_then(|image| image.twin.as_ref()) {
                visit(twin, true);
            }
        });
    }

    pub(super) fn estimate(&self, on: &Execution<'_>) -> Estimate {
        self.class.estimate(self.plan.grid.range.items(), on.queue.gpu().device().capabilities())
    }

    pub(super) fn is_reusable(&self, on: &Execution<'_>) -> bool {
        let (estimate, grid) = (self.estimate(on), &self.plan.grid);
        estimate.is_known && estimate.slice_items >= grid.range.items() && !grid.variant.has_output() && !self.has_twins
    }

    /// Records a launch that [`Self::is_reusable`].
    pub(super) fn encode(&self, encoder: &mut Encoder, slot: Slot) -> Result<()> {
        let (Plan { entry, grid, .. }, mut bound) = (&*self.plan, Bound::default());
        let output = self.bind(slot, &mut bound)?;
        entry.program.dispatch(encoder, grid, (&bound, &output), grid.whole())
    }

    /// Makes room for the launch in its queue, and records it. `is_timed` asks for the device's times.
    pub(super) fn run(
        &self,
        on: &Execution<'_>,
        is_timed: bool,
        finish: &mut Vec<Finish>,
    ) -> Result<Option<Stopwatch>> {
        if let Some(upload) = self.plan.entry.program.uploaded {
            on.queue.after(&[upload])?;
        }
        self.warm_up(on)?;
        let estimate = self.estimate(on);
        let stopwatch = on.reserve_and_record(estimate.slice_cost, is_timed, || self.record(on, estimate, finish))?;
        if self.has_twins {
            twins::order_later_commands(&self.twinned(), on)?;
        }
        Ok(stopwatch)
    }

    /// Records the launch, for whose first slice the queue has room.
    fn record(&self, on: &Execution<'_>, estimate: Estimate, finish: &mut Vec<Finish>) -> Result<()> {
        let (Plan { entry, grid, .. }, mut bound) = (&*self.plan, Bound::default());
        let (queue, items) = (on.queue, grid.range.items());
        let output = self.bind(on.slot, &mut bound)?;
        let dispatch = || -> Result<()> {
            if estimate.slice_items >= items {
                return queue
                    .record(|encoder| entry.program.dispatch(encoder, grid, (&bound, &output), grid.whole()))
                    .map(drop);
            }
            for (index, slice) in grid.pieces(estimate.slice_items).enumerate() {
                if index > 0 {
                    queue.reserve(estimate.slice_cost)?;
                }
                queue.record(|encoder| entry.program.dispatch(encoder, grid, (&bound, &output), [slice]))?;
            }
            Ok(())
        };
        let timed = || {
            if !self.class.is_due(estimate) {
                return dispatch();
            }
            let ((), stopwatch) = Stopwatch::around(queue, dispatch)?;
            queue.gpu().observe_at(queue.end(), Arc::new(Sample { class: self.class.clone(), items, stopwatch }));
            Ok(())
        };
        if self.has_twins { twins::around(&self.twinned(), on, timed) } else { timed() }?;
        if grid.variant.has_output() {
            if output.printf_bytes() > 0 {
                queue.record_plain(|encoder| encoder.count_temporary(output.printf_bytes()))?;
            }
            finish.push(Finish::Deliver(output, entry.clone()));
        }
        Ok(())
    }

    pub(super) fn bind<'a>(&'a self, slot: Slot, bound: &mut Bound<'a>) -> Result<Output> {
        bound.reaches_anywhere = self.reaches_anywhere;
        let mut images = SmallVec::<[_; 4]>::new();
        for (index, (arg, declared)) in (0..).zip(self.args.iter().zip(&self.plan.entry.info().args)) {
            let value = match arg {
                Arg::Value(bytes) => Value::Bytes(bytes),
                Arg::Address(address) => Value::Address(*address),
                Arg::Local { .. } | Arg::Sampler(_) => Value::None,
                Arg::Mem(mem) if let Some(image) = mem.image() => {
                    let writes = writes(declared.kind, mem);
                    for level in mem.levels() {
                        let (resource, descriptor) = level.image().expect("it is a level").bind(level, slot, writes)?;
                        bound.uses.push(resource.used(writes));
                        images.push((index, descriptor));
                    }
                    Value::ImageSize(image.size)
                }
                Arg::Mem(mem) => {
                    let resource = mem.storage.on(slot)?;
                    let Resource::Buffer(buffer) = resource else { unreachable!("it is no image") };
                    bound.uses.push(resource.used(writes(declared.kind, mem)));
                    Value::Address(buffer.address() + mem.offset)
                }
            };
            bound.values.push(value);
        }
        for storage in &self.indirect {
            bound.uses.push(storage.on(slot)?.used(true));
        }
        for binding in &self.plan.grid.variant.shader.bindings {
            bound.descriptors.push(match *binding {
                Binding::Sampler { state, integer } => Descriptor::Sampler(sampler_desc(state, integer)),
                Binding::SampledImage(arg, level) | Binding::StorageImage(arg, level) => {
                    let mut levels = images.iter().filter(|(index, _)| *index == arg);
                    levels.nth(level as usize).expect("a binding names a level of an image argument").1
                }
            });
        }
        self.plan.entry.program.bind(&self.plan.grid, bound)
    }
}

/// The storages that a kernel reaches through raw addresses. One allocation's end may be the next one's start, so such
/// an address stands for both.
fn behind_addresses(kernel: &Kernel, slot: Slot, settings: &Settings) -> Vec<Arc<Storage>> {
    let (addresses, mut storages) = (&kernel.program.context.addresses, Vec::new());
    for arg in &settings.args {
        if let &Some(Arg::Address(address @ 1..)) = arg {
            storages.extend([address, address - 1].into_iter().filter_map(|byte| addresses.holding(slot, byte)));
        }
    }
    for &address in settings.indirect.iter().flatten() {
        storages.extend(addresses.find(slot, address));
    }
    storages.dedup_by(|a, b| Arc::ptr_eq(a, b));
    storages
}

/// Whether a kernel may write to this argument.
fn writes(kind: ArgKind, mem: &Mem) -> bool {
    match kind {
        ArgKind::Global { read_only } => !read_only,
        ArgKind::Image { access, .. } => access != Access::Read,
        _ => matches!(mem.kind, Kind::Pipe { .. }),
    }
}

fn sampler_desc(SamplerState { normalized, addressing, linear, .. }: SamplerState, integer: bool) -> SamplerDesc {
    let address_mode = match addressing {
        Addressing::None | Addressing::ClampToEdge => AddressMode::ClampToEdge,
        Addressing::Clamp => AddressMode::ClampToBorder,
        Addressing::Repeat => AddressMode::Repeat,
        Addressing::MirroredRepeat => AddressMode::MirroredRepeat,
    };
    SamplerDesc { normalized, linear, address_mode, integer }
}

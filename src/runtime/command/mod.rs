//! What a command does, apart from when. The scheduler, command buffers, captures and timelines all read this one type.
//!
//! A command states where it runs, which storages it uses, and what it does to memory that the application can point to.
//! [`Command::run`] then makes those storages current, and does the work or records it.

pub mod application;
pub mod gl;
pub mod handover;
mod launch;
pub mod observer;
mod sequence;
mod transfer;
mod twins;

use std::sync::Arc;
use std::time::Duration;

use clutch_vulkan::{DeviceQueue, Download, Encoder, Extent, Gpu, Semaphore, Stopwatch, copy_cost};
use smallvec::{SmallVec, smallvec};

use self::application::{FreeSvm, Native};
use self::gl::GlHandover;
use self::handover::{ExternalHandover, Turn};
pub use self::launch::Launch;
use self::observer::COMMAND_OBSERVER;
pub use self::sequence::Sequence;
pub use self::transfer::Transfer;
use super::call::Call;
use super::context::Context;
use super::device_program::{Entry, Output};
use super::error::Result;
use super::memory::Mem;
use super::storage::{Exposure, HostRegion, Region, Slot, Storage};
use super::trace::Track;

/// A longer copy or fill is cut into pieces of this size, which even a slow bus moves well within the GPU's watchdog.
const PIECE_BYTES: u64 = 512 << 20;
/// The host copies this much in about the time that it takes to wake another thread.
const QUICK_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub enum Command {
    /// Only orders other commands.
    #[default]
    Marker,
    /// From a storage to host memory. A map is one.
    Read(Transfer),
    /// From host memory to a storage. An unmap is one.
    Write(Transfer),
    /// The two boxes have the same number of bytes, but may differ in shape.
    Copy {
        source: (Region, Extent),
        target: (Region, Extent),
    },
    Fill {
        target: Region,
        extent: Extent,
        pattern: SmallVec<[u8; 16]>,
    },
    HostCopy {
        source: HostRegion,
        target: HostRegion,
        extent: Extent,
    },
    Migrate(Vec<Arc<Mem>>),
    Launch(Launch),
    /// The commands of a command buffer.
    Sequence(Arc<Sequence>),
    External(ExternalHandover),
    /// If it `is_local`, it is recorded in a queue of the device that GL runs on. Otherwise the host does it.
    Gl {
        handover: Arc<GlHandover>,
        is_local: bool,
    },
    WaitSemaphores(Vec<Arc<Semaphore>>),
    SignalSemaphores(Vec<Arc<Semaphore>>),
    Native(Native),
    FreeSvm(FreeSvm),
}

/// Where a command runs, and so when it can start.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// It does nothing, and is complete when all that it waits for is.
    Nowhere,
    /// It is recorded as soon as all that it waits for is complete, or recorded on the same device.
    Device,
    /// The host does it when all that it waits for is complete. A quick one runs on whichever thread finds that out.
    Host { is_quick: bool },
    /// Likewise, but it is the application's code, which may block. It runs where [`application::detach`] sends it.
    Application,
}

/// What a command on the device does to memory that the application can point to. No barrier orders the host's own
/// accesses to that, so the scheduler does.
#[derive(Clone, Copy, Default)]
pub struct HostAccess {
    /// The host reads the command's source when that is recorded, and so before the commands ahead of it have run.
    pub host_reads_early: bool,
    /// The host writes the command's result after the device has run it, and so perhaps after the commands behind it.
    pub host_writes_late: bool,
    pub device_touches: bool,
    pub device_writes: bool,
}

/// A storage, and whether a command may write to it.
pub type Uses<'a> = SmallVec<[(&'a Arc<Storage>, bool); 8]>;

/// Where a command is run, and for whom.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub context: &'a Arc<Context>,
    pub slot: Slot,
    /// A queue of the device in `slot`, which follows all that the command waits for.
    pub queue: DeviceQueue<'a>,
    pub call: Call,
    /// Set while a timeline is written.
    pub track: Option<Track>,
}

/// What is left for the host once the device has done its part, before the command counts as complete.
pub enum Finish {
    Collect(Download, HostRegion),
    /// This may find that the launch has failed, so no command follows it before.
    Deliver(Output, Entry),
    /// Shows one of a command buffer's commands in the timeline.
    Show(Stopwatch, Track, Call, String),
}

impl Finish {
    pub fn run(self, gpu: &Gpu) -> Result<()> {
        match self {
            Self::Collect(download, target) => download.collect(&target.memory, target.layout),
            Self::Deliver(output, entry) => output.deliver(&entry.program.executable, &entry.info().name)?,
            Self::Show(stopwatch, track, call, name) => {
                let [start, end] = stopwatch.read(gpu)?;
                track.show(call, Some(&name), [start, start, end]);
            }
        }
        Ok(())
    }
}

impl Command {
    pub fn copy(source: Region, target: Region, extent: Extent) -> Self {
        Self::Copy { source: (source, extent), target: (target, extent) }
    }

    pub fn fill(target: Region, extent: Extent, pattern: &[u8]) -> Self {
        Self::Fill { target, extent, pattern: pattern.into() }
    }

    /// Undoes what its enqueue has promised. This must precede the news that it will not run.
    pub fn cancel(&self) {
        if let Self::Gl { handover, .. } = self {
            handover.give_up();
        }
    }

    /// The read or write, if this is one.
    pub fn transfer_mut(&mut self) -> Option<&mut Transfer> {
        if let Self::Read(transfer) | Self::Write(transfer) = self { Some(transfer) } else { None }
    }

    pub fn site(&self) -> Site {
        let here = |is_local: bool| if is_local { Site::Device } else { Site::Host { is_quick: false } };
        match self {
            Self::Marker => Site::Nowhere,
            Self::Read(transfer) | Self::Write(transfer) => transfer.site(),
            Self::HostCopy { extent, .. } => Site::Host { is_quick: extent.bytes() <= QUICK_BYTES },
            Self::Copy { .. } | Self::Fill { .. } | Self::Migrate(_) | Self::Launch(_) | Self::Sequence(_) => {
                Site::Device
            }
            Self::WaitSemaphores(_) | Self::SignalSemaphores(_) => Site::Device,
            Self::External(handover) => here(handover.is_local),
            Self::Gl { is_local, .. } => here(*is_local),
            Self::FreeSvm(FreeSvm { callback: None, .. }) => Site::Host { is_quick: true },
            Self::FreeSvm(_) | Self::Native(_) => Site::Application,
        }
    }

    /// The storages that must be current on the command's device. A handover sees to its own, on their home devices.
    pub fn uses(&self) -> Uses<'_> {
        match self {
            Self::Read(transfer) => smallvec![(&transfer.region.storage, false)],
            Self::Write(transfer) => smallvec![(&transfer.region.storage, true)],
            Self::Copy { source, target } => smallvec![(&source.0.storage, false), (&target.0.storage, true)],
            Self::Fill { target, .. } => smallvec![(&target.storage, true)],
            Self::Migrate(objects) => objects.iter().map(|mem| (&mem.storage, false)).collect(),
            Self::Launch(launch) => launch.uses(),
            Self::Sequence(sequence) => sequence.uses(),
            _ => Uses::new(),
        }
    }

    /// Whether a kernel may reach storages that [`Self::uses`] does not list.
    fn reaches_anywhere(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.reaches_anywhere,
            Self::Sequence(sequence) => sequence.reaches_anywhere,
            _ => false,
        }
    }

    /// Whether it copies images to their twins and back.
    pub fn has_twins(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.has_twins,
            Self::Sequence(sequence) => sequence.has_twins,
            _ => false,
        }
    }

    pub fn host_access(&self, context: &Context) -> HostAccess {
        let mut access = match self {
            Self::Read(transfer) | Self::Write(transfer) => transfer.host_access(),
            // The other side's work lies behind these, and it may have mapped what it works on.
            Self::WaitSemaphores(_) | Self::External(ExternalHandover { turn: Turn::Acquire, .. }) => {
                HostAccess { device_touches: true, device_writes: true, ..HostAccess::default() }
            }
            Self::SignalSemaphores(_) | Self::External(_) => {
                HostAccess { device_touches: true, ..HostAccess::default() }
            }
            _ => {
                let anywhere = self.reaches_anywhere() && context.addresses.any();
                HostAccess { device_touches: anywhere, device_writes: anywhere, ..HostAccess::default() }
            }
        };
        for (_, writes) in self.uses().into_iter().filter(|(storage, _)| storage.exposure == Exposure::Host) {
            (access.device_touches, access.device_writes) = (true, access.device_writes || writes);
        }
        access
    }

    /// Whether it is a long copy that a transfer queue can make.
    pub fn suits_transfer_queues(&self) -> bool {
        matches!(self, Self::Read(transfer) | Self::Write(transfer) if transfer.suits_transfer_queues())
    }

    /// What a timeline calls it, unless that is the name of its call.
    pub fn kernel_name(&self) -> Option<&str> {
        if let Self::Launch(launch) = self { Some(&launch.plan.entry.info().name) } else { None }
    }

    /// The objects that pass between OpenCL and another API, with the contents that they then have.
    pub fn handed_over(&self) -> Option<(Turn, Vec<Arc<Mem>>)> {
        let (turn, objects) = match self {
            Self::External(handover) => (handover.turn, handover.whole_objects()),
            Self::Gl { handover, .. } => (handover.turn, handover.objects()),
            _ => return None,
        };
        (!objects.is_empty()).then_some((turn, objects))
    }

    /// The time to expect on the device, of the first piece if it is cut.
    fn cost(&self, on: &Execution<'_>) -> Duration {
        match self {
            Self::Read(Transfer { extent, .. }) | Self::Write(Transfer { extent, .. }) => {
                copy_cost(extent.bytes().min(PIECE_BYTES))
            }
            Self::Copy { source: (_, extent), .. } | Self::Fill { extent, .. } => {
                copy_cost(extent.bytes().min(PIECE_BYTES))
            }
            Self::Launch(launch) => launch.estimate(on).slice_cost,
            _ => Duration::ZERO,
        }
    }

    /// Does the work or records it, and adds to `finish` what is left of it. `is_timed` asks for the device's times.
    pub fn run(&self, on: &Execution<'_>, is_timed: bool, finish: &mut Vec<Finish>) -> Result<Option<Stopwatch>> {
        if let Self::Read(transfer) | Self::Write(transfer) = self
            && !transfer.take_turn()
        {
            return Ok(None);
        }
        let touches_objects = || match self {
            Self::Read(_) | Self::Write(_) | Self::Copy { .. } | Self::Fill { .. } | Self::Launch(_) => true,
            _ => self.handed_over().is_some(),
        };
        let Some(observer) = COMMAND_OBSERVER.get().filter(|_| touches_objects()) else {
            return self.run_unobserved(on, is_timed, finish);
        };
        let mut stopwatch = None;
        observer.command(self, on, &mut || self.run_unobserved(on, is_timed, finish).map(|times| stopwatch = times))?;
        Ok(stopwatch)
    }

    fn run_unobserved(
        &self,
        on: &Execution<'_>,
        is_timed: bool,
        finish: &mut Vec<Finish>,
    ) -> Result<Option<Stopwatch>> {
        if !matches!(self.site(), Site::Device | Site::Nowhere) {
            return self.perform(on, finish).map(|()| None);
        }
        self.uses().into_iter().try_for_each(|(storage, writes)| storage.prepare(on.slot, on.queue, writes))?;
        if self.reaches_anywhere() {
            on.context.gpus.finish_setups(on.slot, on.queue)?;
        }
        if let Self::Launch(launch) = self {
            on.queue.after(launch.plan.entry.program.uploaded.as_slice())?;
            if is_timed {
                launch.warm_up(on)?;
            }
        }
        on.queue.reserve(self.cost(on))?;
        let stopwatch = match is_timed {
            true => Some(Stopwatch::around(on.queue, || self.perform(on, finish))?.1),
            false => self.perform(on, finish).map(|()| None)?,
        };
        if let Self::Launch(launch) = self
            && launch.has_twins
        {
            twins::order_later_commands(&launch.twinned(), on)?;
        }
        Ok(stopwatch)
    }

    fn perform(&self, on: &Execution<'_>, finish: &mut Vec<Finish>) -> Result<()> {
        match self {
            Self::Marker | Self::Migrate(_) => {}
            Self::Read(transfer) | Self::Write(transfer) => transfer.perform(on, finish)?,
            Self::Copy { source: (source, extent), target: (target, target_extent) } if extent == target_extent => {
                let (source, target) = (source.on(on.slot)?, target.on(on.slot)?);
                on.in_pieces(*extent, |encoder, at, piece| encoder.copy(&source.at(at), &target.at(at), piece))?;
            }
            Self::Copy { .. } => drop(on.queue.record(|encoder| self.encode(encoder, on.slot))?),
            Self::Fill { target, extent, pattern } => {
                let target = target.on(on.slot)?;
                on.in_pieces(*extent, |encoder, at, piece| encoder.fill(&target.at(at), piece, pattern))?;
            }
            Self::HostCopy { source, target, extent } => source.copy_to(target, *extent),
            Self::Launch(launch) => launch.record(on, finish)?,
            Self::Sequence(sequence) => sequence.record(on, finish)?,
            Self::External(handover) => handover.record(on)?,
            Self::Gl { handover, is_local } => handover.run(on, *is_local)?,
            Self::WaitSemaphores(semaphores) => on.queue.submit_wait(semaphores)?,
            Self::SignalSemaphores(semaphores) => {
                on.queue.record_plain(|encoder| semaphores.iter().for_each(|one| encoder.signal(one)))?;
            }
            Self::Native(native) => native.run(on)?,
            Self::FreeSvm(free) => free.run(on.context)?,
        }
        Ok(())
    }

    /// Its cost, if [`Self::encode`] can record it once for all runs: it needs no cutting, and nothing of the host.
    fn cost_if_reusable(&self, on: &Execution<'_>) -> Option<Duration> {
        let is_reusable = match self {
            Self::Copy { source: (_, extent), .. } | Self::Fill { extent, .. } => extent.bytes() <= PIECE_BYTES,
            Self::Launch(launch) => launch.is_reusable(on),
            _ => false,
        };
        is_reusable.then(|| self.cost(on))
    }

    /// Records a copy, a fill or a launch with no output, in one piece, for the device in `slot`.
    fn encode(&self, encoder: &mut Encoder, slot: Slot) -> Result<()> {
        match self {
            Self::Copy { source: (source, extent), target: (target, target_extent) } => {
                let (source, target) = (source.on(slot)?, target.on(slot)?);
                match extent == target_extent {
                    true => encoder.copy(&source, &target, *extent)?,
                    false => encoder.copy_reshaped((&source, *extent), (&target, *target_extent))?,
                }
            }
            Self::Fill { target, extent, pattern } => encoder.fill(&target.on(slot)?, *extent, pattern)?,
            Self::Launch(launch) => launch.encode(encoder, slot)?,
            _ => unreachable!("only those commands are encoded alone"),
        }
        Ok(())
    }
}

impl Execution<'_> {
    /// Records a copy or a fill, for whose first piece the queue has room.
    fn in_pieces(
        &self,
        extent: Extent,
        record: impl Fn(&mut Encoder, [u64; 3], Extent) -> clutch_vulkan::Result<()>,
    ) -> Result<()> {
        for (origin, piece) in extent.pieces(PIECE_BYTES) {
            if origin != [0; 3] {
                self.queue.reserve(copy_cost(piece.bytes()))?;
            }
            self.queue.record(|encoder| record(encoder, origin, piece))?;
        }
        Ok(())
    }
}

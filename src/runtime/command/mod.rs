//! What a command does, apart from when. The scheduler, command buffers, captures and timelines all read this one type.
//!
//! A command states where it runs, which storages it uses, and what it does to memory that the application can point to.
//! [`Command::run`] then makes those storages current, and does the work or records it.

pub mod application;
mod finish;
pub mod gl;
pub mod handover;
mod launch;
pub mod observer;
mod run;
mod sequence;
mod transfer;
mod twins;
mod usm;
mod warm_up;

use std::sync::Arc;
use std::time::Duration;

use clutch_vulkan::{DeviceQueue, Encoder, Extent, HostMemory, SemaphoreValue, Stopwatch, Ticket, copy_cost};
use smallvec::SmallVec;

use self::application::{FreeSvm, Native};
pub use self::finish::Finish;
use self::gl::GlHandover;
use self::handover::{ExternalHandover, Turn};
pub use self::launch::Launch;
pub use self::sequence::Sequence;
pub use self::transfer::Transfer;
use super::call::Call;
use super::context::Context;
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
    /// A marker that ends a mapping for reading. The application may read the view until its turn comes.
    Hold {
        _view: HostMemory,
    },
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
    WaitSemaphores(Vec<SemaphoreValue>),
    SignalSemaphores(Vec<SemaphoreValue>),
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
            Self::Marker | Self::Hold { .. } => Site::Nowhere,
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

    /// Visits the storages that must be current on the command's device, each with whether the command may write to it.
    /// A handover sees to its own, on their home devices.
    pub fn for_each_use<'a>(&'a self, mut visit: impl FnMut(&'a Arc<Storage>, bool)) {
        match self {
            Self::Read(transfer) => visit(&transfer.region.storage, false),
            Self::Write(transfer) => visit(&transfer.region.storage, true),
            Self::Copy { source, target } => {
                visit(&source.0.storage, false);
                visit(&target.0.storage, true);
            }
            Self::Fill { target, .. } => visit(&target.storage, true),
            Self::Migrate(objects) => objects.iter().flat_map(Mem::levels).for_each(|mem| visit(&mem.storage, false)),
            Self::Launch(launch) => launch.for_each_use(visit),
            Self::Sequence(sequence) => sequence.uses.iter().for_each(|(storage, writes)| visit(storage, *writes)),
            _ => {}
        }
    }

    /// Like [`Self::for_each_use`], up to the first failure.
    pub fn try_for_each_use(&self, mut visit: impl FnMut(&Arc<Storage>, bool) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        self.for_each_use(|storage, writes| {
            if result.is_ok() {
                result = visit(storage, writes);
            }
        });
        result
    }

    /// Makes those storages current for work in `queue`, which is of the device in `slot`.
    fn prepare(&self, slot: Slot, queue: DeviceQueue<'_>) -> Result<()> {
        self.try_for_each_use(|storage, writes| storage.prepare(slot, queue, writes))
    }

    /// Whether a kernel may reach storages that [`Self::for_each_use`] does not list.
    fn reaches_anywhere(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.reaches_anywhere,
            Self::Sequence(sequence) => sequence.reaches_anywhere,
            _ => false,
        }
    }

    /// The point after the upload of its program's variables, if it is a launch that has any.
    fn upload(&self) -> Option<Ticket> {
        if let Self::Launch(launch) = self { launch.plan.entry.program.uploaded } else { None }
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
        if matches!(self, Self::Launch(launch) if !launch.may_use_exposed) {
            return access;
        }
        self.for_each_use(|storage, writes| {
            if storage.exposure == Exposure::Host {
                (access.device_touches, access.device_writes) = (true, access.device_writes || writes);
            }
        });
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
}

impl Execution<'_> {
    /// Announces work of this cost, and records it. `is_timed` asks for the device's times.
    fn reserve_and_record(
        &self,
        cost: Duration,
        is_timed: bool,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Stopwatch>> {
        self.queue.reserve(cost)?;
        if is_timed { Ok(Some(Stopwatch::around(self.queue, record)?.1)) } else { record().map(|()| None) }
    }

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

//! Doing a command's work, or recording it, once its turn has come.

use std::time::Duration;

use clutch_vulkan::{Encoder, Stopwatch, copy_cost};

use super::observer::COMMAND_OBSERVER;
use super::{Command, Execution, Finish, PIECE_BYTES, Site, Transfer};
use crate::runtime::error::Result;
use crate::runtime::storage::Slot;

impl Command {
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
        self.prepare(on.slot, on.queue)?;
        if self.reaches_anywhere() {
            if on.context.devices.len() > 1 {
                on.context.usm.bring_home(on.slot, on.queue)?;
            }
            on.context.gpus.finish_setups(on.slot, on.queue)?;
        }
        match self {
            Self::Launch(launch) => launch.run(on, is_timed, finish),
            _ => on.reserve_and_record(self.cost(on), is_timed, || self.perform(on, finish)),
        }
    }

    fn perform(&self, on: &Execution<'_>, finish: &mut Vec<Finish>) -> Result<()> {
        match self {
            Self::Marker | Self::Hold { .. } | Self::Migrate(_) => {}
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
            Self::Launch(_) => unreachable!("a launch runs by itself"),
            Self::Sequence(sequence) => sequence.record(on, finish)?,
            Self::External(handover) => handover.record(on)?,
            Self::Gl { handover, is_local } => handover.run(on, *is_local)?,
            Self::WaitSemaphores(semaphores) => on.queue.wait_for_values(semaphores)?,
            Self::SignalSemaphores(semaphores) => on.queue.signal_values(semaphores)?,
            Self::Native(native) => native.run(on)?,
            Self::FreeSvm(free) => free.run(on.context)?,
        }
        Ok(())
    }

    /// Its cost, if [`Self::encode`] can record it once for all runs: it needs no cutting, and nothing of the host.
    pub(super) fn cost_if_reusable(&self, on: &Execution<'_>) -> Option<Duration> {
        let is_reusable = match self {
            Self::Copy { source: (_, extent), .. } | Self::Fill { extent, .. } => extent.bytes() <= PIECE_BYTES,
            Self::Launch(launch) => launch.is_reusable(on),
            _ => false,
        };
        is_reusable.then(|| self.cost(on))
    }

    /// Records a copy, a fill or a launch with no output, in one piece, for the device in `slot`.
    pub(super) fn encode(&self, encoder: &mut Encoder, slot: Slot) -> Result<()> {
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

//! Finding out how far the device has come in a queue, and waiting for it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::vk;
use clutch_process::Visit;
use parking_lot::MutexGuard;

use super::{DeviceQueue, State};
use crate::gpu::batch::{Batch, Ticket};
use crate::gpu::policy;
use crate::gpu::poll::poll;
use crate::{Error, Result};

/// Blocking waits end this often, to notice a device that another thread found lost.
pub(in crate::gpu) const WAIT_SLICE: Duration = Duration::from_millis(100);

impl State {
    /// The serial of the last batch in flight that is beyond the policy's limits, if each counted `weight` times.
    pub fn one_too_many(&self, weight: usize) -> Option<u64> {
        let (mut batches, mut commands, mut staged_bytes) = (0, 0, 0);
        let is_beyond = |batch: &Batch| {
            (batches, commands) = (batches + weight, commands + batch.commands * weight);
            staged_bytes += batch.encoder.staged_bytes * weight as u64;
            policy::is_too_far_ahead(batches, commands, staged_bytes).then_some(batch.serial)
        };
        self.in_flight.iter().rev().map(|batch| &**batch).find_map(is_beyond)
    }

    /// Frees what the last `count` batches up to a complete one hold.
    fn release_up_to(&mut self, serial: u64, count: usize) {
        let complete = self.in_flight.iter_mut().rev().skip_while(|batch| batch.serial > serial);
        complete.take(count).for_each(|batch| batch.encoder.release());
    }
}

impl DeviceQueue<'_> {
    /// Waits until the device has reached a point in this queue. `meanwhile` runs once the work is submitted.
    pub(in crate::gpu) fn wait(self, ticket: Ticket, meanwhile: impl FnOnce()) -> Result<()> {
        let mut state = self.queue.state.lock();
        self.submit_up_to(ticket, &mut state)?;
        state.end_run();
        let _visit = Visit::start();
        self.begin_next(&mut state);
        drop(state);
        meanwhile();
        let is_reached = || self.completed().map(|done| (done >= ticket.serial).then_some(())).transpose();
        poll(self.gpu.device().capabilities(), is_reached).unwrap_or_else(|| self.block(ticket.serial))
    }

    /// Waits for a device that is too far behind, and frees what the awaited batches hold. This may be the thread that
    /// would retire them, which is busy here.
    pub(super) fn keep_pace(self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        let Some(serial) = state.one_too_many(1) else { return Ok(()) };
        MutexGuard::unlocked(state, || self.block(serial))?;
        state.release_up_to(serial, policy::SPARE_BATCHES);
        Ok(())
    }

    /// Waits for all that is recorded, and frees what it holds. It retires nothing, so a command may call it.
    pub fn drain(self) -> Result<()> {
        let end = self.end();
        self.gpu.wait(end)?;
        self.queue.state.lock().release_up_to(end.serial, usize::MAX);
        Ok(())
    }

    pub(super) fn is_running_dry(self) -> bool {
        self.unfinished() < policy::ENOUGH_AHEAD
    }

    /// How many batches the device has yet to complete. A lost one counts as having none.
    pub(super) fn unfinished(self) -> u64 {
        self.completed().map_or(0, |done| self.queue.submitted.load(Relaxed).saturating_sub(done))
    }

    /// The serial of the last complete batch.
    pub(in crate::gpu) fn completed(self) -> Result<u64> {
        self.gpu.check_alive()?;
        // SAFETY: the timeline is this device's.
        let value = unsafe { self.gpu.device().raw.get_semaphore_counter_value(self.queue.timeline.handle.raw) };
        match value {
            // After a reset, a driver may release all waits by a value that was never submitted.
            Ok(u64::MAX) => Err(self.lose(&Error::DeviceLost)),
            value => value.map_err(|error| self.lose(&error.into())),
        }
    }

    fn block(self, serial: u64) -> Result<()> {
        while !self.block_for(serial, WAIT_SLICE)? {}
        Ok(())
    }

    /// Returns whether the batch completed in time.
    pub(in crate::gpu) fn block_for(self, serial: u64, timeout: Duration) -> Result<bool> {
        self.gpu.check_alive()?;
        let (semaphores, values) = ([self.queue.timeline.handle.raw], [serial]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the timeline is this device's.
        match unsafe { self.gpu.device().raw.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Ok(()) => Ok(true),
            Err(vk::Result::TIMEOUT) => Ok(false),
            Err(error) => Err(self.lose(&error.into())),
        }
    }
}

//! One Vulkan queue with its timeline: records commands into batches, and submits them in order.
//!
//! A command makes four calls: [`DeviceQueue::after`], [`DeviceQueue::reserve`], [`DeviceQueue::record`] and
//! [`DeviceQueue::observe`]. Batches are cut before the third and after the fourth, and so between commands.

mod wait;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use ash::vk;
use clutch_process::Visit;
use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

pub(super) use self::wait::WAIT_SLICE;
use super::batch::{Batch, Observer, Ticket};
use super::{Gpu, policy};
use crate::encoder::Purpose;
use crate::{Device, Encoder, Error, Result, Semaphore, SemaphoreValue, SharedQueue, fault};

pub(super) struct Queue {
    pub index: usize,
    purpose: Purpose,
    /// Tests lay several of these over one Vulkan queue. Its lock comes after that of `state`.
    pub raw: SharedQueue,
    timeline: Arc<Semaphore>,
    pub state: Mutex<State>,
    pub wake: Condvar,
    // The rest is written under the lock of `state`, and read without it to choose a queue.
    /// How many commands it has been given, and whose the last was.
    pub commands: AtomicU64,
    pub client: AtomicUsize,
    /// The serial of the last batch that was opened, that was submitted, and whose observers have heard of its end.
    pub opened: AtomicU64,
    pub submitted: AtomicU64,
    pub retired: AtomicU64,
    /// For each queue, the last of its serials that this one has waited for.
    pub waited: Box<[AtomicU64]>,
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "batches are large, and move between these lists")]
pub(super) struct State {
    pub open: Option<Box<Batch>>,
    pub in_flight: VecDeque<Box<Batch>>,
    pub spare: Vec<Box<Batch>>,
    /// The batch to open next, if a thread has had the time to begin it.
    begun: Option<Box<Batch>>,
    /// The commands and the flushes since a thread last waited for the queue, or left a batch to linger.
    run: usize,
    flushes: policy::Flushes,
    /// The serial of the last batch whose observers must hear of it without delay.
    pub notify_up_to: u64,
    pub thread: Thread,
}

impl State {
    pub fn end_run(&mut self) {
        (self.run, self.flushes) = Default::default();
    }
}

/// What the queue's own thread is doing.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Thread {
    #[default]
    NotStarted,
    /// It wakes by itself to look for work.
    Looking,
    Asleep,
}

impl Queue {
    pub fn new(
        device: &Arc<Device>,
        (index, count): (usize, usize),
        purpose: Purpose,
        raw: SharedQueue,
    ) -> Result<Self> {
        let timeline = Semaphore::timeline(device, 0, false)?;
        let (state, wake, commands, client, opened, submitted, retired) = Default::default();
        let waited = (0..count).map(|_| AtomicU64::new(0)).collect();
        Ok(Self { index, purpose, raw, timeline, state, wake, commands, client, opened, submitted, retired, waited })
    }

    pub fn has_open_batch(&self) -> bool {
        self.opened.load(Relaxed) > self.submitted.load(Relaxed)
    }

    /// Whether it has a batch that is not retired.
    pub fn is_busy(&self) -> bool {
        self.retired.load(Acquire) < self.opened.load(Relaxed)
    }
}

/// One of a device's queues. Its commands run as if in the order of their recording.
#[derive(Clone, Copy)]
pub struct DeviceQueue<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) queue: &'a Queue,
    /// Whose commands it is being given. See [`Demand::client`](super::Demand::client).
    pub(super) client: usize,
}

impl<'a> DeviceQueue<'a> {
    pub fn gpu(self) -> &'a Gpu {
        self.gpu
    }

    /// Whether this is a compute queue. The others only copy between buffers for which [`crate::Buffer::is_concurrent`].
    pub fn has_shaders(self) -> bool {
        self.queue.purpose == Purpose::ComputeBatch
    }

    /// Orders all later commands after these points, which may lie in any of the device's queues.
    pub fn after(self, tickets: &[Ticket]) -> Result<()> {
        for &ticket in tickets.iter().filter(|&&ticket| !self.follows(ticket)) {
            // A wait is made only once its signal is submitted, so waits never form a circle.
            let other = self.gpu.queue_of(ticket);
            other.submit_up_to(ticket, &mut other.queue.state.lock())?;
            let mut state = self.queue.state.lock();
            self.submit_before_wait(&mut state)?;
            tracing::trace!("queue {} waits for queue {}", self.queue.index, ticket.queue);
            self.open(&mut state)?.waits.push((ticket, other.queue.timeline.handle.raw));
            self.queue.waited[ticket.queue].fetch_max(ticket.serial, Relaxed);
        }
        Ok(())
    }

    /// Like [`Self::after`], for a point of another `Gpu` that is on the same lent device.
    pub(super) fn after_neighbour(self, gpu: &Gpu, ticket: Ticket) -> Result<()> {
        let other = gpu.queue_of(ticket);
        other.submit_up_to(ticket, &mut other.queue.state.lock())?;
        self.wait_for_values(&[SemaphoreValue { semaphore: other.queue.timeline.clone(), value: ticket.serial }])
    }

    /// A wait holds up all of its batch, so the commands that are recorded already go without it.
    fn submit_before_wait(self, state: &mut State) -> Result<()> {
        if state.open.as_ref().is_some_and(|batch| batch.commands > 0) {
            self.submit(state)?;
        }
        Ok(())
    }

    /// Whether what is recorded from now on comes after this point, with no new wait.
    pub(super) fn follows(self, ticket: Ticket) -> bool {
        ticket.queue == self.queue.index
            || self.queue.waited[ticket.queue].load(Relaxed) >= ticket.serial
            || self.gpu.is_retired(ticket)
    }

    /// Announces work that is expected to take the device so long. The open batch is submitted first if that work
    /// would make it too long, hold up a waiter, or leave the device idle.
    pub fn reserve(self, cost: Duration) -> Result<()> {
        let mut state = self.queue.state.lock();
        let is_new_client = self.queue.client.load(Relaxed) != self.client;
        self.queue.client.store(self.client, Relaxed);
        if let Some(batch) = state.open.as_mut().filter(|batch| batch.commands > 0 || !batch.cost.is_zero()) {
            batch.is_watched |= is_new_client;
            let worth_it = |cost| cost >= policy::WORTH_A_SUBMISSION;
            if batch.cost + cost > policy::MAX_BATCH_COST
                || batch.would_hold_up_a_waiter(cost)
                || (worth_it(batch.cost) && worth_it(cost) && self.is_running_dry())
            {
                self.submit(&mut state)?;
            }
        }
        self.open(&mut state)?.cost += cost;
        Ok(())
    }

    /// Records commands, and returns the point after them. A batch that signals a semaphore is submitted at once.
    pub fn record<E: From<Error>>(
        self,
        commands: impl FnOnce(&mut Encoder) -> std::result::Result<(), E>,
    ) -> std::result::Result<Ticket, E> {
        let mut state = self.queue.state.lock();
        let batch = self.open(&mut state)?;
        commands(&mut batch.encoder)?;
        let ticket = self.ticket(batch.serial);
        if !batch.encoder.signals.is_empty() {
            self.submit(&mut state)?;
            self.begin_next(&mut state);
        }
        Ok(ticket)
    }

    /// As [`Self::record`], for commands that cannot fail.
    pub fn record_plain(self, commands: impl FnOnce(&mut Encoder)) -> Result<Ticket> {
        self.record(|encoder| {
            commands(encoder);
            Ok(())
        })
    }

    /// Ends work that has no observer, and that other queues may come to wait for. Returns the point after it.
    pub fn mark(self) -> Result<Ticket> {
        self.end_command(|batch| batch.is_watched = true)
    }

    /// Ends a command, and has `observer` told when all that is recorded so far is complete. If it is `urgent`, and
    /// watched when the next command comes, nothing more joins its batch.
    pub fn observe(self, observer: Arc<dyn Observer>, urgent: bool) -> Result<Ticket> {
        self.end_command(|batch| {
            batch.observers.push(observer);
            if urgent {
                batch.cost_since_look = policy::WORTH_A_SUBMISSION;
            }
        })
    }

    fn end_command(self, note: impl FnOnce(&mut Batch)) -> Result<Ticket> {
        let mut state = self.queue.state.lock();
        if state.in_flight.is_empty() {
            self.open(&mut state)?;
        }
        let State { open, in_flight, run, .. } = &mut *state;
        let is_open = open.is_some();
        let batch = open.as_mut().or(in_flight.back_mut()).ok_or(Error::DeviceLost)?;
        note(batch);
        (batch.commands, *run) = (batch.commands + 1, *run + 1);
        self.queue.commands.store(self.queue.commands.load(Relaxed) + 1, Relaxed);
        let ticket = self.ticket(batch.serial);
        let is_wanted = || policy::is_enough_for_a_dry_device(batch.commands, *run) && self.is_running_dry();
        if is_open && (policy::is_full(batch.commands, batch.encoder.staged_bytes, batch.cost) || is_wanted()) {
            // A failure reaches the batch's observers.
            let _ = self.submit(&mut state);
        }
        Ok(ticket)
    }

    /// The point after all that is recorded.
    pub fn end(self) -> Ticket {
        self.ticket(self.queue.opened.load(Relaxed))
    }

    fn ticket(self, serial: u64) -> Ticket {
        Ticket { queue: self.queue.index, serial, commands: self.queue.commands.load(Relaxed) }
    }

    /// Holds all later commands back until another API has signalled `semaphores`. Those signals must be submitted
    /// already, and on return so is this wait, after which that API may signal again.
    ///
    /// The wait goes ahead with no command buffer, since it makes a GPU start to change over from the other API. It may
    /// run before the points that [`Self::after`] has named, so no other queue may still be waiting for these semaphores.
    pub fn submit_wait(self, semaphores: &[Arc<Semaphore>]) -> Result<()> {
        let mut state = self.queue.state.lock();
        self.submit_before_wait(&mut state)?;
        let next = self.open(&mut state)?;
        semaphores.iter().for_each(|semaphore| next.encoder.keep(semaphore.clone()));
        let (waits, stages): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            semaphores.iter().map(|semaphore| (semaphore.handle.raw, vk::PipelineStageFlags::ALL_COMMANDS)).unzip();
        let info = vk::SubmitInfo::default().wait_semaphores(&waits).wait_dst_stage_mask(&stages);
        let _visit = Visit::start();
        // SAFETY: the queue is locked, and the next batch holds the semaphores.
        let submit = |raw| unsafe { self.gpu.device().raw.queue_submit(raw, &[info], vk::Fence::null()) };
        fault::DEVICE_LOST.check().and_then(|()| self.queue.raw.with(submit)).map_err(|error| self.lose(&error.into()))
    }

    /// Like [`Self::submit_wait`], for semaphores of either kind, which other queues may be using too.
    ///
    /// A wait for a binary one takes whichever signal is there, so it follows the points that [`Self::after`] has named.
    /// One for a timeline takes nothing, so it goes with the next batch, and saves a submission.
    pub fn wait_for_values(self, waits: &[SemaphoreValue]) -> Result<()> {
        let (timelines, binaries): (Vec<_>, Vec<_>) = waits.iter().partition(|wait| wait.semaphore.is_timeline());
        if !binaries.is_empty() {
            self.submit_waits_for_queues()?;
            self.submit_wait(&Vec::from_iter(binaries.into_iter().map(|wait| wait.semaphore.clone())))?;
        }
        if !timelines.is_empty() {
            let mut state = self.queue.state.lock();
            self.submit_before_wait(&mut state)?;
            self.open(&mut state)?.encoder.waits.extend(timelines.into_iter().cloned());
        }
        Ok(())
    }

    fn submit_waits_for_queues(self) -> Result<()> {
        let mut state = self.queue.state.lock();
        if state.open.as_ref().is_some_and(|batch| !batch.waits.is_empty()) { self.submit(&mut state) } else { Ok(()) }
    }

    /// Submits what is recorded. A failure reaches the batch's observers.
    pub fn submit_open(self) {
        if self.queue.has_open_batch() {
            let _ = self.submit(&mut self.queue.state.lock());
        }
    }

    /// Like [`Self::submit_open`], but a short batch is left to linger while the device has enough to do.
    pub(super) fn flush(self, state: &mut State) {
        let State { open: Some(open), flushes, .. } = state else { return };
        if open.cost >= policy::WORTH_A_SUBMISSION || flushes.submits(self.unfinished()) {
            let _ = self.submit(state);
        }
    }

    pub(super) fn submit_up_to(self, ticket: Ticket, state: &mut State) -> Result<()> {
        if ticket.serial > self.queue.submitted.load(Relaxed) { self.submit(state) } else { Ok(()) }
    }

    fn begin(self, state: &mut State) -> Result<Box<Batch>> {
        let new = || Encoder::new(&self.gpu.supplies, self.queue.purpose).map(Batch::new);
        let mut batch = state.spare.pop().map_or_else(new, Ok)?;
        batch.begin()?;
        Ok(batch)
    }

    /// Begins the next batch while the device is at work, to keep that off the next launch. A failure will recur there.
    fn begin_next(self, state: &mut State) {
        if state.begun.is_none() {
            state.begun = self.begin(state).ok();
        }
    }

    fn open<'s>(self, state: &'s mut MutexGuard<'_, State>) -> Result<&'s mut Batch> {
        self.gpu.check_alive()?;
        if state.open.is_none() {
            self.keep_pace(state)?;
        }
        // Another thread may have opened one meanwhile.
        if state.open.is_none() {
            self.gpu.wake_thread(self.queue, state)?;
            let mut batch = state.begun.take().map_or_else(|| self.begin(state), Ok)?;
            (batch.serial, batch.opened) = (self.queue.submitted.load(Relaxed) + 1, Instant::now());
            // Submitting after all earlier batches were seen to be complete is as good as a barrier.
            let may_be_running = |last: &Batch| self.completed().map_or(true, |done| done < last.serial);
            if state.in_flight.back().is_some_and(|last| !last.encoder.ends_in_barrier() && may_be_running(last)) {
                batch.encoder.follow_earlier_batches();
            }
            self.queue.opened.store(batch.serial, Relaxed);
            state.open = Some(batch);
        }
        Ok(state.open.as_mut().expect("just opened"))
    }

    pub(super) fn submit(self, state: &mut State) -> Result<()> {
        self.gpu.check_alive()?;
        let Some(mut batch) = state.open.take() else { return Ok(()) };
        let Batch { commands, cost, encoder: Encoder { barriers, .. }, .. } = *batch;
        tracing::trace!(
            "queue {} submits {commands} commands and {barriers} barriers, for about {cost:?}",
            self.queue.index
        );
        // SAFETY: the queue is of the family for which the batch was made.
        let result = unsafe { batch.submit(&self.queue.raw, self.queue.timeline.handle.raw) };
        clutch_process::SUBMISSIONS.count();
        self.queue.submitted.store(batch.serial, Relaxed);
        state.in_flight.push_back(batch);
        // An earlier batch may be complete by now.
        if state.in_flight.len() > 1 {
            self.gpu.wants_retiring.store(true, Relaxed);
        }
        result.map_err(|error| self.lose(&error))
    }

    /// Gives the device up. After any failure to submit or wait, it is unknown which commands ran.
    fn lose(self, cause: &Error) -> Error {
        if self.gpu.lose(cause) {
            self.queue.wake.notify_one();
        }
        Error::DeviceLost
    }
}

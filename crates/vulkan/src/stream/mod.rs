//! A device's queue: records commands into batches, submits them and retires them, all in order.
//!
//! The thread that needs something done does it: it records, submits, waits and retires. The stream's own thread
//! covers the rest, so that flushed or lingering work completes while no caller is looking.

mod retire;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ash::vk;
use clutch_process::{Drain, Visit};
use parking_lot::{Condvar, Mutex, MutexGuard};

pub use self::retire::{LossObserver, Observer};
use crate::batch::{self, Batch};
use crate::clock::Clock;
use crate::device::Owned;
use crate::staging::StagingPool;
use crate::{Device, Error, Recorder, Result, Semaphore, Staging, policy};

/// Blocking waits end this often, to notice a device that another thread found lost.
const WAIT_SLICE: Duration = Duration::from_millis(100);

/// A point in a stream. It is reached when all that was recorded before it is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

pub struct Stream {
    device: Arc<Device>,
    queue: vk::Queue,
    timeline: Owned<vk::Semaphore>,
    state: Mutex<State>,
    wake: Condvar,
    /// Held while observers hear that their points were reached.
    retiring: Mutex<()>,
    /// A batch has filled up since the last [`Stream::tidy`].
    untidy: AtomicBool,
    lost: AtomicBool,
    loss_observers: Mutex<Vec<Weak<dyn LossObserver>>>,
    staging: Mutex<StagingPool>,
    pub(crate) clock: Mutex<Clock>,
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "batches are large, and move between these lists")]
struct State {
    open: Option<Box<Batch>>,
    in_flight: VecDeque<Box<Batch>>,
    spare: Vec<Box<Batch>>,
    /// The batch to open next, if a waiting thread has had the time to begin it.
    begun: Option<Box<Batch>>,
    /// The serial of the last batch that was submitted.
    submitted: u64,
    /// The serial of the last batch whose observers must hear of it without delay.
    hurried: u64,
    /// Counts barriers, from 1.
    epoch: u64,
    /// The stream's thread sleeps with no timeout.
    asleep: bool,
}

impl Drain for Stream {
    fn is_idle(&self) -> bool {
        self.state.try_lock().is_some_and(|state| state.open.is_none() && state.in_flight.is_empty())
    }
}

impl Stream {
    pub(crate) fn start(device: Arc<Device>) -> Result<Arc<Self>> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the device was opened with timeline semaphores and one queue of this family.
        let (timeline, queue) = unsafe {
            (
                device.raw.create_semaphore(&info, None)?,
                device.raw.get_device_queue(device.capabilities().queue_family, 0),
            )
        };
        let stream = Arc::new(Self {
            timeline: device.own(timeline),
            clock: Mutex::new(Clock::new(&device)),
            device,
            queue,
            state: Mutex::new(State { epoch: 1, asleep: true, ..State::default() }),
            wake: Condvar::new(),
            retiring: Mutex::new(()),
            untidy: AtomicBool::new(false),
            lost: AtomicBool::new(false),
            loss_observers: Mutex::default(),
            staging: Mutex::default(),
        });
        let served = stream.clone();
        let thread = std::thread::Builder::new().name("clutch-stream".into());
        thread.spawn(move || served.serve()).map_err(|_| Error::OutOfHostMemory)?;
        clutch_process::drain_at_exit(Arc::<Self>::downgrade(&stream));
        Ok(stream)
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Acquire)
    }

    /// Host memory for the commands of the near future, with undefined contents. At most 4 MiB.
    pub fn staging(&self, bytes: u64) -> Result<Staging> {
        self.staging.lock().take(&self.device, bytes)
    }

    /// Records commands, and returns the point after them. A batch that signals a semaphore is submitted at once.
    pub fn record(&self, commands: impl FnOnce(&mut Recorder<'_>) -> Result<()>) -> Result<Ticket> {
        let mut state = self.state.lock();
        self.keep_pace(&mut state)?;
        self.open(&mut state)?;
        let State { open: Some(batch), epoch, .. } = &mut *state else { unreachable!("just opened") };
        commands(&mut Recorder::new(self, batch, epoch))?;
        batch.commands += 1;
        let serial = batch.serial;
        let batches_ahead = || self.completed().map_or(0, |completed| serial - 1 - completed);
        if !batch.signals.is_empty() {
            self.submit(&mut state)?;
        } else if policy::is_full(batch.commands, batch.copied_bytes, batches_ahead) {
            self.submit(&mut state)?;
            self.untidy.store(state.in_flight.front().is_some_and(|old| old.serial > state.hurried), Ordering::Relaxed);
        }
        Ok(Ticket(serial))
    }

    /// Holds all later commands back until another API has signalled `semaphores`. Those signals must be submitted
    /// already, and on return so is this wait, after which that API may signal again.
    ///
    /// The wait goes ahead with no command buffer, since it makes a GPU start to change over from the other API.
    pub fn submit_wait(&self, semaphores: &[Arc<Semaphore>]) -> Result<()> {
        let mut state = self.state.lock();
        self.submit(&mut state)?;
        self.keep_pace(&mut state)?;
        self.open(&mut state)?;
        let next = state.open.as_mut().expect("just opened");
        next.other_objects.extend(semaphores.iter().map(|semaphore| semaphore.clone() as _));
        let _visit = Visit::start();
        // SAFETY: the state's lock gives exclusive use of the queue, and the next batch holds the semaphores.
        unsafe { batch::submit_wait(&self.device, self.queue, semaphores) }.map_err(|error| self.lose(&error))
    }

    /// Before a new batch, waits for a device that is too far behind, and frees what the awaited batches hold. This may
    /// be the thread that would retire them, which is busy here.
    fn keep_pace(&self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        if state.open.is_some() || state.in_flight.len() <= policy::MAX_BATCHES_AHEAD {
            return Ok(());
        }
        let serial = state.submitted - policy::MAX_BATCHES_AHEAD as u64;
        MutexGuard::unlocked(state, || self.block(serial))?;
        let complete = state.in_flight.iter_mut().rev().skip_while(|batch| batch.serial > serial);
        complete.take(policy::MAX_BATCHES_AHEAD).for_each(|batch| batch.release());
        Ok(())
    }

    /// Submits what is recorded. Observers hear of its completion when a thread waits for it, or else a little late.
    pub fn flush(&self) {
        // A failure reaches the batch's observers.
        let _ = self.submit(&mut self.state.lock());
    }

    /// Submits what is recorded, and sees to it that observers hear of its completion without delay.
    pub fn hurry(&self) {
        let mut state = self.state.lock();
        // A failure reaches the batch's observers.
        let _ = self.submit(&mut state);
        state.hurried = state.submitted;
        if !state.in_flight.is_empty() {
            self.wake.notify_one();
        }
    }

    /// Waits until the device has reached `ticket`. Observers may not have heard of it yet.
    pub fn wait(&self, Ticket(serial): Ticket) -> Result<()> {
        let mut state = self.state.lock();
        if serial > state.submitted {
            self.submit(&mut state)?;
        }
        let _visit = Visit::start();
        // This time is free, and that before the next submission is not. A failure will recur there.
        if state.begun.is_none() {
            state.begun = self.begin(&mut state).ok();
        }
        drop(state);
        let deadline = Instant::now() + policy::polling_time(self.device.capabilities());
        while Instant::now() < deadline {
            if self.completed()? >= serial {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.block(serial)
    }

    /// Waits until the device has reached all that is recorded.
    pub fn finish(&self) -> Result<()> {
        let state = self.state.lock();
        let last = Ticket(state.open.as_ref().map_or(state.submitted, |batch| batch.serial));
        drop(state);
        self.wait(last)
    }

    fn begin(&self, state: &mut State) -> Result<Box<Batch>> {
        let mut batch = state.spare.pop().map_or_else(|| Batch::new(&self.device), Ok)?;
        batch.begin()?;
        Ok(batch)
    }

    fn open(&self, state: &mut State) -> Result<()> {
        self.check_alive()?;
        if state.open.is_none() {
            let mut batch = state.begun.take().map_or_else(|| self.begin(state), Ok)?;
            (batch.serial, batch.opened) = (state.submitted + 1, Instant::now());
            state.open = Some(batch);
            // Submitting after all earlier batches were seen to be complete is as good as a barrier.
            state.epoch += u64::from(state.in_flight.is_empty());
            if std::mem::take(&mut state.asleep) {
                self.device.pool.lock().keep_spares(true);
                self.wake.notify_one();
            }
        }
        Ok(())
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        self.check_alive()?;
        let Some(mut batch) = state.open.take() else { return Ok(()) };
        Recorder::new(self, &mut batch, &mut state.epoch).publish();
        // SAFETY: the state's lock gives exclusive use of the queue.
        let result = unsafe { batch.submit(self.queue, self.timeline.raw) };
        state.submitted = batch.serial;
        state.in_flight.push_back(batch);
        result.map_err(|error| self.lose(&error))
    }

    /// The serial of the last complete batch.
    fn completed(&self) -> Result<u64> {
        self.check_alive()?;
        // SAFETY: the timeline is this device's.
        unsafe { self.device.raw.get_semaphore_counter_value(self.timeline.raw) }.map_err(|e| self.lose(&e.into()))
    }

    fn block(&self, serial: u64) -> Result<()> {
        while !self.block_for(serial, WAIT_SLICE)? {}
        Ok(())
    }

    /// Returns whether the batch completed in time.
    fn block_for(&self, serial: u64, timeout: Duration) -> Result<bool> {
        self.check_alive()?;
        let (semaphores, values) = ([self.timeline.raw], [serial]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the timeline is this device's.
        match unsafe { self.device.raw.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Ok(()) => Ok(true),
            Err(vk::Result::TIMEOUT) => Ok(false),
            Err(error) => Err(self.lose(&error.into())),
        }
    }

    fn check_alive(&self) -> Result<()> {
        if self.is_lost() { Err(Error::DeviceLost) } else { Ok(()) }
    }

    /// Gives the stream up. After any failure to submit or wait, it is unknown which commands ran.
    fn lose(&self, cause: &Error) -> Error {
        if !self.lost.swap(true, Ordering::AcqRel) {
            tracing::error!("giving up on {}: {cause}", self.device.capabilities().name);
            self.wake.notify_one();
        }
        Error::DeviceLost
    }
}

//! Retiring a stream's complete batches and telling their observers, by the thread that asks or by the stream's own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Instant;

use clutch_process::Visit;
use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::{State, Stream, Ticket, WAIT_SLICE};
use crate::batch::Batch;
use crate::{Error, Result, policy};

/// Something that waits for a point in a stream.
pub trait Observer: Send + Sync {
    /// The point was reached, or never will be. Observers hear this in the order in which they were added, one at a
    /// time, so this must not call [`Stream::retire`]. Returns whether there is something to follow up.
    fn reached(&self, result: Result<()>) -> bool;

    /// Follows an [`Observer::reached`] that returned true or panicked, with no lock held.
    fn follow_up(&self);
}

/// Something that must hear of a lost device even if it has nothing in the stream.
pub trait LossObserver: Send + Sync {
    fn device_lost(&self);
}

impl Stream {
    /// Has `observer` told when all that is recorded so far is complete.
    pub fn observe(&self, observer: Arc<dyn Observer>) -> Result<Ticket> {
        let mut state = self.state.lock();
        if state.in_flight.is_empty() {
            self.open(&mut state)?;
        }
        let State { open, in_flight, .. } = &mut *state;
        let batch = open.as_mut().or(in_flight.back_mut()).ok_or(Error::DeviceLost)?;
        batch.observers.push(observer);
        Ok(Ticket(batch.serial))
    }

    /// Has `observer` told if the device is lost from now on.
    pub fn observe_loss(&self, observer: Weak<dyn LossObserver>) {
        let mut observers = self.loss_observers.lock();
        observers.retain(|observer| observer.strong_count() > 0);
        observers.push(observer);
    }

    /// Tells the observers of every point that has been reached. On return, all of those have heard.
    pub fn retire(&self) {
        self.retire_in(self.retiring.lock());
    }

    /// Whether it is time for a thread that records a long run of commands to call [`Stream::tidy`]. Leaving its
    /// objects to another thread would cost it more, in cache misses and in the allocator's locks.
    pub fn is_untidy(&self) -> bool {
        self.untidy.load(Ordering::Relaxed)
    }

    /// Retires what is complete, unless another thread is at it.
    pub fn tidy(&self) {
        if let Some(in_order) = self.retiring.try_lock() {
            self.untidy.store(false, Ordering::Relaxed);
            self.retire_in(in_order);
        }
    }

    fn retire_in(&self, in_order: MutexGuard<'_, ()>) {
        let _visit = Visit::start();
        let (mut retired, mut unfinished) = (SmallVec::<[_; 4]>::new(), Vec::new());
        let completed = self.completed();
        while let Some(mut batch) = self.take_if_complete(&completed) {
            batch.release();
            for observer in &batch.observers {
                if contain(|| observer.reached(completed.clone().map(drop))).unwrap_or(true) {
                    unfinished.push(observer.clone());
                }
            }
            retired.push(batch);
        }
        drop(in_order);
        for observer in unfinished {
            contain(move || observer.follow_up());
        }
        for mut batch in retired {
            contain(|| batch.observers.clear());
            let mut state = self.state.lock();
            if state.spare.len() <= policy::MAX_BATCHES_AHEAD {
                state.spare.push(batch);
            }
        }
    }

    fn take_if_complete(&self, completed: &Result<u64>) -> Option<Box<Batch>> {
        let mut state = self.state.lock();
        match *completed {
            Ok(serial) => state.in_flight.pop_front_if(|batch| batch.serial <= serial),
            Err(_) => {
                // Objects may be destroyed only after a wait, which on a lost device ends in finite time.
                // SAFETY: the state's lock gives exclusive use of the queue.
                let _ = unsafe { self.device.raw.queue_wait_idle(self.queue) };
                state.in_flight.pop_front().or_else(|| state.open.take())
            }
        }
    }

    /// The stream's thread.
    pub(super) fn serve(&self) {
        let mut state = self.state.lock();
        let (mut last_seen, mut last_activity) = (0, Instant::now());
        while !self.is_lost() {
            if state.open.as_ref().is_some_and(|batch| batch.opened.elapsed() >= policy::LINGER) {
                let _ = self.submit(&mut state);
            }
            if state.open.is_some() || last_seen != state.submitted {
                (last_seen, last_activity) = (state.submitted, Instant::now());
            }
            let is_due = |batch: &Batch| batch.serial <= state.hurried || batch.opened.elapsed() >= policy::LINGER;
            if let Some(oldest) = state.in_flight.front().filter(|batch| is_due(batch)).map(|batch| batch.serial) {
                // Another thread may retire the batch, and go on to exit, before this one is back from its wait.
                let _visit = Visit::start();
                MutexGuard::unlocked(&mut state, || {
                    if self.block_for(oldest, WAIT_SLICE).is_ok_and(|complete| complete) {
                        self.retire();
                    }
                });
            } else if last_activity.elapsed() < policy::VIGIL {
                self.wake.wait_for(&mut state, policy::LINGER);
            } else {
                if let Some(_visit) = Visit::unless_exiting() {
                    self.device.pool.lock().keep_spares(false);
                }
                state.asleep = true;
                self.wake.wait(&mut state);
            }
        }
        drop(state);
        self.retire();
        let observers = std::mem::take(&mut *self.loss_observers.lock());
        for observer in observers.iter().filter_map(Weak::upgrade) {
            contain(|| observer.device_lost());
        }
    }
}

/// Keeps one observer's panic from stranding the others.
fn contain<T>(notify: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(notify)).inspect_err(|_| tracing::error!("a stream observer panicked")).ok()
}

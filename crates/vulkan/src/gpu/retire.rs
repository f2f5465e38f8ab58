//! Retiring complete batches and telling their observers, by the thread that asks or by a queue's own.
//!
//! A batch is retired after those that it waited for in other queues. So when an observer hears that its command is
//! complete, those of all that the command followed have heard too.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use clutch_process::Visit;
use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::batch::{Batch, Observer, Ticket};
use super::poll::poll;
use super::queue::{DeviceQueue, Queue, State, Thread, WAIT_SLICE};
use super::{Gpu, policy};
use crate::{Error, Result};

/// What is left to do for retired batches once no lock is held.
#[derive(Default)]
struct Retired {
    batches: SmallVec<[(usize, Box<Batch>); 4]>,
    to_follow_up: Vec<Arc<dyn Observer>>,
}

impl Gpu {
    /// Waits for `ticket`. On return, the observers up to that point have heard of their success or failure.
    pub fn wait_and_retire(&self, ticket: Ticket) {
        let _ = self.wait_beside(ticket, || self.retire_if_due());
        // Another thread that is retiring is likely to get to this point too, and in less time than a sleep takes.
        let retire = |in_order| self.retire_in(in_order, [ticket.queue]);
        let attempt = || self.is_retired(ticket).then_some(()).or_else(|| self.retiring.try_lock().map(retire));
        poll(self.device().capabilities(), attempt).unwrap_or_else(|| retire(self.retiring.lock()));
    }

    /// Retires what is complete, if a batch has just been submitted behind another. The recording thread calls it while
    /// the device is at work. Leaving its objects to another thread would cost it more, in cache misses and in the
    /// allocator's locks.
    pub fn retire_if_due(&self) {
        if self.wants_retiring.load(Relaxed) {
            self.retire_completed();
        }
    }

    /// Retires what is complete in every queue, unless another thread is at it and keeps up. If that one does not,
    /// the caller must wait for it, as complete batches still hold staging memory.
    pub fn retire_completed(&self) {
        let is_overdue = |queue: DeviceQueue<'_>| {
            let serial = queue.queue.state.try_lock().and_then(|state| state.one_too_many(1));
            serial.is_some_and(|serial| queue.completed().is_ok_and(|completed| completed >= serial))
        };
        let take_turn = || self.busy_queues().any(is_overdue).then(|| self.retiring.lock());
        if let Some(in_order) = self.retiring.try_lock().or_else(take_turn) {
            self.wants_retiring.store(false, Relaxed);
            self.retire_in(in_order, (0..self.queues.len()).filter(|&index| self.queues[index].is_busy()));
        }
    }

    fn retire_in(&self, in_order: MutexGuard<'_, ()>, queues: impl IntoIterator<Item = usize>) {
        let (_visit, mut retired) = (Visit::start(), Retired::default());
        self.retirers.fetch_add(1, SeqCst);
        for queue in queues.into_iter().map(|index| self.queue(index, 0)) {
            queue.retire_up_to(&queue.completed(), &mut retired);
        }
        drop(in_order);
        for observer in retired.to_follow_up {
            contain(move || observer.follow_up());
        }
        for (queue, mut batch) in retired.batches {
            contain(|| batch.observers.clear());
            let mut state = self.queues[queue].state.lock();
            if state.spare.len() <= policy::SPARE_BATCHES {
                state.spare.push(batch);
            }
        }
        self.retirers.fetch_sub(1, SeqCst);
    }

    /// Takes each queue's lock, so that a thread that is about to sleep cannot miss it.
    pub(super) fn wake_all_threads(&self) {
        for queue in &self.queues {
            let _state = queue.state.lock();
            queue.wake.notify_one();
        }
    }

    /// Has a queue's thread look after the batch that is about to be opened. It is started on first need.
    pub(super) fn wake_thread(&self, queue: &Queue, state: &mut State) -> Result<()> {
        match state.thread {
            Thread::Looking => return Ok(()),
            Thread::Asleep => drop(queue.wake.notify_one()),
            Thread::NotStarted => {
                let (gpu, index) = (self.this.upgrade().ok_or(Error::DeviceLost)?, queue.index);
                let thread = std::thread::Builder::new().name("clutch-queue".into());
                let thread = thread.spawn(move || gpu.queue(index, 0).serve());
                self.threads.lock().push(thread.map_err(|_| Error::OutOfHostMemory)?);
            }
        }
        state.thread = Thread::Looking;
        self.count_active_queues(1);
        Ok(())
    }

    fn idle_timeout(&self) -> Duration {
        if self.queues.iter().any(Queue::is_busy) { policy::IDLE_TIMEOUT_BESIDE_WORK } else { policy::IDLE_TIMEOUT }
    }

    /// Freed memory is kept for reuse only while some queue is in use.
    fn count_active_queues(&self, change: isize) {
        let mut active = self.active_queues.lock();
        *active += change;
        if let Some(_visit) = Visit::unless_exiting() {
            self.device().pool.lock().keep_spares(*active > 0);
        }
    }

    /// Fails all that is in the queues of a lost device, and ends their threads.
    fn wind_up(&self) {
        self.retire_in(self.retiring.lock(), 0..self.queues.len());
        self.wake_all_threads();
        let observers = std::mem::take(&mut *self.loss_observers.lock());
        for observer in observers.iter().filter_map(Weak::upgrade) {
            contain(|| observer.device_lost());
        }
    }
}

impl DeviceQueue<'_> {
    /// Each level of recursion is in another queue, since a batch waits only for batches that were submitted before it.
    fn retire_up_to(self, completed: &Result<u64>, retired: &mut Retired) {
        while let Some(mut batch) = self.take_if_complete(completed) {
            // On a lost device every command fails, in any order.
            for (ticket, _) in batch.waits.iter().filter(|_| completed.is_ok()) {
                self.gpu.queue_of(*ticket).retire_up_to(&Ok(ticket.serial), retired);
            }
            batch.encoder.release();
            for observer in &batch.observers {
                if contain(|| observer.reached(completed.clone().map(drop))).unwrap_or(true) {
                    retired.to_follow_up.push(observer.clone());
                }
            }
            self.queue.retired.store(batch.serial, Release);
            retired.batches.push((self.queue.index, batch));
        }
    }

    fn take_if_complete(self, completed: &Result<u64>) -> Option<Box<Batch>> {
        let mut state = self.queue.state.lock();
        match *completed {
            Ok(serial) => state.in_flight.pop_front_if(|batch| batch.serial <= serial),
            Err(_) => {
                // Objects may be destroyed only after a wait, which on a lost device ends in finite time.
                // SAFETY: the queue is locked.
                let _ = self.queue.raw.with(|queue| unsafe { self.gpu.device().raw.queue_wait_idle(queue) });
                state.in_flight.pop_front().or_else(|| state.open.take())
            }
        }
    }

    /// The queue's thread.
    fn serve(self) {
        let Self { gpu, queue, .. } = self;
        let mut state = queue.state.lock();
        let (mut last_seen, mut last_activity) = (0, Instant::now());
        while !gpu.is_lost() {
            if state.open.as_ref().is_some_and(|batch| batch.opened.elapsed() >= policy::LINGER) {
                let _ = self.submit(&mut state);
                state.end_run();
            }
            if state.open.is_some() || last_seen != queue.submitted.load(Relaxed) {
                (last_seen, last_activity) = (queue.submitted.load(Relaxed), Instant::now());
            }
            let is_due = |batch: &Batch| batch.serial <= state.notify_up_to || batch.opened.elapsed() >= policy::LINGER;
            if let Some(oldest) = state.in_flight.front().filter(|batch| is_due(batch)).map(|batch| batch.serial) {
                // Another thread may retire the batch, and go on to exit, before this one is back from its wait.
                let _visit = Visit::start();
                MutexGuard::unlocked(&mut state, || {
                    if self.block_for(oldest, WAIT_SLICE).is_ok_and(|complete| complete) {
                        gpu.retire_in(gpu.retiring.lock(), [queue.index]);
                    }
                });
            } else if gpu.is_closing.load(SeqCst) && !queue.is_busy() {
                return;
            } else if last_activity.elapsed() < gpu.idle_timeout() {
                queue.wake.wait_for(&mut state, policy::LINGER);
            } else {
                gpu.count_active_queues(-1);
                state.thread = Thread::Asleep;
                queue.wake.wait(&mut state);
            }
        }
        drop(state);
        gpu.wind_up();
    }
}

/// Keeps one observer's panic from stranding the others.
fn contain<T>(notify: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(notify)).inspect_err(|_| tracing::error!("a queue's observer panicked")).ok()
}

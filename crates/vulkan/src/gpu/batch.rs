//! One submission: an encoder, what it waits for, and who waits for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use smallvec::SmallVec;

use super::policy;
use crate::{Encoder, Result, SemaphoreValue, SharedQueue, fault};

type List<T> = SmallVec<[T; 4]>;

/// A point in one of a device's queues. It is reached when all that was recorded there before it is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(super) queue: usize,
    /// The value that the queue's timeline reaches when the batch is complete.
    pub(super) serial: u64,
    /// How many commands the queue had been given.
    pub(super) commands: u64,
}

/// Points to follow, of which only the latest in each queue is kept.
#[derive(Default)]
pub struct Tickets(SmallVec<[Ticket; 2]>);

impl Tickets {
    /// Adds a point. One that `leads` goes first.
    #[inline]
    pub fn add(&mut self, ticket: Ticket, leads: bool) {
        let index = match self.0.iter_mut().enumerate().find(|(_, known)| known.queue == ticket.queue) {
            Some((index, known)) => {
                *known = std::cmp::max_by_key(*known, ticket, |ticket| (ticket.serial, ticket.commands));
                index
            }
            None => {
                self.0.push(ticket);
                self.0.len() - 1
            }
        };
        if leads && index > 0 {
            self.0.swap(0, index);
        }
    }

    pub fn as_slice(&self) -> &[Ticket] {
        &self.0
    }
}

/// Something that waits for a point in a queue.
pub trait Observer: Send + Sync {
    /// The point was reached, or never will be. Observers hear this one at a time, and after those of every point that
    /// theirs follows, so this must not retire anything. Returns whether there is something to follow up.
    fn reached(&self, result: Result<()>) -> bool;

    /// Follows an [`Observer::reached`] that returned true or panicked, with no lock held.
    fn follow_up(&self) {}

    /// Whether someone may come to wait for this very point. It is asked under a queue's lock, and must take none.
    fn is_watched(&self) -> bool {
        false
    }
}

pub(super) struct Batch {
    pub serial: u64,
    pub opened: Instant,
    pub encoder: Encoder,
    /// Points in other queues, each with that queue's timeline. They are submitted already.
    pub waits: SmallVec<[(Ticket, vk::Semaphore); 2]>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub commands: usize,
    pub cost: Duration,
    /// Something that is no observer may come to wait for the commands so far.
    pub is_watched: bool,
    /// How many observers were found to be unwatched, and the cost of the work since then.
    unwatched: usize,
    pub cost_since_look: Duration,
}

impl Batch {
    pub fn new(encoder: Encoder) -> Box<Self> {
        Box::new(Self {
            serial: 0,
            opened: Instant::now(),
            encoder,
            waits: SmallVec::new(),
            observers: Vec::new(),
            commands: 0,
            cost: Duration::ZERO,
            is_watched: false,
            unwatched: 0,
            cost_since_look: Duration::ZERO,
        })
    }

    /// Makes a batch that is new or retired ready for recording.
    pub fn begin(&mut self) -> Result<()> {
        self.waits.clear();
        (self.commands, self.is_watched, self.unwatched) = (0, false, 0);
        (self.cost, self.cost_since_look) = Default::default();
        self.encoder.begin()
    }

    /// Whether more work of this cost would keep someone waiting who needs only the commands so far. Each observer is
    /// asked once, and only when the work behind it is worth a submission.
    pub fn would_hold_up_a_waiter(&mut self, cost: Duration) -> bool {
        self.cost_since_look += cost;
        if self.cost_since_look < policy::WORTH_A_SUBMISSION {
            return false;
        }
        self.cost_since_look = Duration::ZERO;
        let first = std::mem::replace(&mut self.unwatched, self.observers.len());
        self.is_watched || self.observers[first..].iter().any(|observer| observer.is_watched())
    }

    /// Ends the recording and submits it. `timeline` reaches the batch's serial when it is complete.
    ///
    /// # Safety
    /// `queue` must be of the encoder's family.
    pub unsafe fn submit(&mut self, queue: &SharedQueue, timeline: vk::Semaphore) -> Result<()> {
        fault::DEVICE_LOST.check()?;
        let buffers = [self.encoder.end()?];
        let raw = |it: &SemaphoreValue| (it.semaphore.handle.raw, it.value);
        let tickets = self.waits.iter().map(|(point, line)| (*line, point.serial));
        let (waits, awaited): (List<_>, List<_>) = tickets.chain(self.encoder.waits.iter().map(raw)).unzip();
        let stages = List::from_elem(vk::PipelineStageFlags::ALL_COMMANDS, waits.len());
        let (signals, signalled): (List<_>, List<_>) =
            self.encoder.signals.iter().map(raw).chain([(timeline, self.serial)]).unzip();
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&awaited)
            .signal_semaphore_values(&signalled);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&buffers)
            .signal_semaphores(&signals)
            .push_next(&mut values);
        // SAFETY: the encoder holds all that its commands refer to, and the queue is locked.
        Ok(queue.with(|queue| unsafe { self.encoder.device().raw.queue_submit(queue, &[info], vk::Fence::null()) })?)
    }
}

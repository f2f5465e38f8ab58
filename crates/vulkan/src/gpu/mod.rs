//! An open device with its queues, its staging memory and its clock.
//!
//! The thread that needs something done does it: it records, submits, waits and retires. Each queue's own thread covers
//! the rest, so that flushed or lingering work completes while no caller is looking.
//!
//! Locks are taken in this order: a succession's, `retiring`, an observer's own, one queue's `state`, and then any other.

mod batch;
mod choose;
mod lent;
mod policy;
mod poll;
mod queue;
mod retire;
mod stopwatch;
mod succession;
#[cfg(test)]
mod tests;
mod transfer;

use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use clutch_process::Drain;
use parking_lot::Mutex;

pub use self::batch::{Observer, Ticket, Tickets};
pub use self::choose::{Demand, Priority};
pub use self::policy::MAX_BATCH_COST;
pub use self::queue::DeviceQueue;
use self::queue::Queue;
pub use self::stopwatch::Stopwatch;
pub(crate) use self::succession::Succession;
pub use self::transfer::{Download, copy_cost};
use crate::clock::Clock;
use crate::encoder::{Purpose, Supplies};
use crate::families::Families;
use crate::{Adapter, Device, Encoder, Error, Recording, Resource, Result, SharedQueue, Staging};

/// Something that must hear of a lost device even if it has nothing in its queues.
pub trait LossObserver: Send + Sync {
    fn device_lost(&self);
}

pub struct Gpu {
    this: Weak<Self>,
    supplies: Arc<Supplies>,
    clock: Mutex<Clock>,
    /// The compute queues, and then the transfer queues.
    queues: Box<[Queue]>,
    families: Families,
    /// How many queues have had work of late.
    active_queues: Mutex<isize>,
    /// Held while observers hear that their points were reached.
    retiring: Mutex<()>,
    /// The threads that are retiring batches, or following that up.
    retirers: AtomicUsize,
    wants_retiring: AtomicBool,
    /// The queues' threads, which end when the device is lost or closed.
    threads: Mutex<Vec<JoinHandle<()>>>,
    is_closing: AtomicBool,
    lost: AtomicBool,
    loss_observers: Mutex<Vec<Weak<dyn LossObserver>>>,
}

impl Gpu {
    /// Opening a device is slow, so all callers share one, until it is lost.
    pub fn open(adapter: &'static Adapter) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<Gpu>>> = Mutex::new(Vec::new());
        Self::open_among(&OPEN, adapter)
    }

    /// The same device, opened a second time. It has none of the application's work in its queues.
    pub fn open_aside(adapter: &'static Adapter) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<Gpu>>> = Mutex::new(Vec::new());
        Self::open_among(&OPEN, adapter)
    }

    fn open_among(open: &Mutex<Vec<Arc<Self>>>, adapter: &'static Adapter) -> Result<Arc<Self>> {
        let mut open = open.lock();
        open.retain(|gpu| !gpu.is_lost());
        match open.iter().find(|gpu| std::ptr::eq(gpu.device().adapter, adapter)) {
            Some(gpu) => Ok(gpu.clone()),
            None => Ok(open.push_mut(Self::new(Device::new(adapter)?, adapter.capabilities().families)?).clone()),
        }
    }

    fn new(device: Arc<Device>, families: Families) -> Result<Arc<Self>> {
        let count = (families.compute.count + families.transfer.count) as usize;
        let mut queues = Vec::<Queue>::new();
        for (group, purpose) in [(families.compute, Purpose::ComputeBatch), (families.transfer, Purpose::TransferBatch)]
        {
            for index in 0..group.count {
                let raw = match index < group.hardware {
                    true if let Some(lender) = &device.lender => lender.queues[index as usize].clone(),
                    // SAFETY: the device was opened with so many queues of this family.
                    true => unsafe { SharedQueue::get(&device.raw, device.capabilities(), group.family, index) },
                    false => queues[queues.len() - 1].raw.clone(),
                };
                queues.push(Queue::new(&device, (queues.len(), count), purpose, raw)?);
            }
        }
        let gpu = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            clock: Mutex::new(Clock::new(&device)),
            supplies: Supplies::new(device),
            queues: queues.into(),
            families,
            active_queues: Mutex::new(0),
            retiring: Mutex::new(()),
            retirers: AtomicUsize::new(0),
            wants_retiring: AtomicBool::new(false),
            threads: Mutex::default(),
            is_closing: AtomicBool::new(false),
            lost: AtomicBool::new(false),
            loss_observers: Mutex::default(),
        });
        clutch_process::drain_at_exit(Arc::<Self>::downgrade(&gpu));
        Ok(gpu)
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.supplies.device
    }

    /// Host memory for the commands of the near future, with undefined contents. At most 4 MiB.
    pub fn staging(&self, bytes: u64) -> Result<Staging> {
        self.supplies.staging(bytes)
    }

    /// Records commands once, for [`Encoder::execute`].
    pub fn recording<E: From<Error>>(
        &self,
        commands: impl FnOnce(&mut Encoder) -> std::result::Result<(), E>,
    ) -> std::result::Result<Arc<Recording>, E> {
        Recording::new(&self.supplies, commands)
    }

    fn queue(&self, index: usize, client: usize) -> DeviceQueue<'_> {
        DeviceQueue { gpu: self, queue: &self.queues[index], client }
    }

    fn queue_of(&self, ticket: Ticket) -> DeviceQueue<'_> {
        self.queue(ticket.queue, 0)
    }

    fn busy_queues(&self) -> impl Iterator<Item = DeviceQueue<'_>> {
        self.queues.iter().filter(|queue| queue.is_busy()).map(|queue| self.queue(queue.index, 0))
    }

    fn open_queues(&self) -> impl Iterator<Item = DeviceQueue<'_>> {
        self.queues.iter().filter(|queue| queue.has_open_batch()).map(|queue| self.queue(queue.index, 0))
    }

    /// Sees to it that all that is recorded will run. Observers hear of its completion when a thread waits for it, or
    /// else a little late.
    pub fn flush(&self) {
        self.open_queues().for_each(|queue| queue.flush(&mut queue.queue.state.lock()));
    }

    /// Submits the work before `ticket`, and sees to it that its observers hear of its completion without delay.
    pub fn flush_and_notify(&self, ticket: Ticket) {
        let queue = self.queue_of(ticket);
        let mut state = queue.queue.state.lock();
        // A failure reaches the batch's observers.
        let _ = queue.submit_up_to(ticket, &mut state);
        if state.notify_up_to < ticket.serial {
            state.notify_up_to = ticket.serial;
            queue.queue.wake.notify_one();
        }
    }

    /// Waits until the device has reached `ticket`. Observers may not have heard of it yet.
    pub fn wait(&self, ticket: Ticket) -> Result<()> {
        self.wait_beside(ticket, || ())
    }

    fn wait_beside(&self, ticket: Ticket, meanwhile: impl FnOnce()) -> Result<()> {
        // The other queues' work is to run meanwhile. One that is locked is left to linger, rather than waited for.
        for other in self.open_queues().filter(|other| other.queue.index != ticket.queue) {
            if let Some(mut state) = other.queue.state.try_lock() {
                other.flush(&mut state);
            }
        }
        self.queue_of(ticket).wait(ticket, meanwhile)
    }

    /// Waits until the device has reached all that is recorded, in every queue.
    pub fn finish(&self) -> Result<()> {
        self.busy_queues().try_for_each(|queue| self.wait(queue.end()))
    }

    /// Has `observer` told when `ticket` is reached. Returns false, and does nothing, if that point is being retired.
    pub fn observe_at(&self, ticket: Ticket, observer: Arc<dyn Observer>) -> bool {
        let mut state = self.queues[ticket.queue].state.lock();
        let queue::State { open, in_flight, .. } = &mut *state;
        let batch = open.iter_mut().chain(in_flight.iter_mut().rev()).find(|batch| batch.serial == ticket.serial);
        batch.map(|batch| batch.observers.push(observer)).is_some()
    }

    /// Whether `ticket` has been reached, and its observers know.
    pub fn is_retired(&self, ticket: Ticket) -> bool {
        self.queues[ticket.queue].retired.load(Acquire) >= ticket.serial
    }

    /// Gives a new exportable image its layout, hands it to the API that will share it, and waits for both.
    pub fn release_new(&self, resource: &Resource) -> Result<()> {
        let release = |encoder: &mut Encoder| encoder.release_external(std::slice::from_ref(resource));
        self.wait(self.spare_queue().record_plain(release)?)
    }

    /// Keeps an object alive until all that is recorded so far is complete.
    pub fn hold_for_work_so_far(&self, object: Arc<dyn Send + Sync>) {
        for queue in self.busy_queues() {
            let mut state = queue.queue.state.lock();
            let queue::State { open, in_flight, .. } = &mut *state;
            open.as_mut().or(in_flight.back_mut()).into_iter().for_each(|batch| batch.encoder.keep(object.clone()));
        }
    }

    /// Whether some queue is halfway to where recording stalls.
    pub fn is_about_to_stall(&self) -> bool {
        self.busy_queues().any(|queue| queue.queue.state.lock().one_too_many(2).is_some())
    }

    /// Whether any work is recorded, running or being retired.
    pub fn is_busy(&self) -> bool {
        // A retirer may record more, and a queue stops being busy only while there is a retirer.
        let any_queue = || self.queues.iter().any(Queue::is_busy);
        any_queue() || self.retirers.load(SeqCst) > 0 || any_queue()
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    fn check_alive(&self) -> Result<()> {
        if self.is_lost() { Err(Error::DeviceLost) } else { Ok(()) }
    }

    /// Returns whether this is news.
    fn lose(&self, cause: &Error) -> bool {
        let is_news = !self.lost.swap(true, AcqRel);
        if is_news {
            tracing::error!("giving up on {}: {cause}", self.device().capabilities().name);
        }
        is_news
    }

    /// Has `observer` told if the device is lost from now on.
    pub fn observe_loss(&self, observer: Weak<dyn LossObserver>) {
        let mut observers = self.loss_observers.lock();
        if !observers.iter().any(|known| known.ptr_eq(&observer)) {
            observers.push(observer);
        }
    }
}

impl Drain for Gpu {
    fn is_idle(&self) -> bool {
        !self.queues.iter().any(Queue::is_busy)
    }
}

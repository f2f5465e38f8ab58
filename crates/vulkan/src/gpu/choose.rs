//! Which queue a command goes to.
//!
//! Work that follows other work stays on its queue, since a wait across queues doubles the time of a small launch.
//! Independent work takes an idle queue. With kernel K on queue 0, and clients a and b:
//!
//! ```text
//! command           goes to    because
//! a1, after K       queue 0    it follows that queue's last command
//! b1, after K       queue 1    a1 has come in between and is long, so b1 takes an idle queue and waits for K
//! a2, after a1      queue 0    it follows that queue's last command
//! b2, after b1, a2  queue 1    either queue would need one wait, and b1 is named first
//! ```

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::batch::Ticket;
use super::queue::DeviceQueue;
use super::{Gpu, policy};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Priority {
    /// All such work shares one queue.
    Low,
    #[default]
    Medium,
    /// It has a queue to itself, if the device has more than two.
    High,
}

/// What a command needs of its queue.
#[derive(Clone, Copy, Default)]
pub struct Demand<'a> {
    /// The points that it must follow. Its client's own last command comes first.
    pub after: &'a [Ticket],
    /// Tells the sources of commands apart. 0 is Clutch itself.
    pub client: usize,
    pub priority: Priority,
    /// It is a long copy that a transfer queue can make.
    pub is_transfer: bool,
}

impl Gpu {
    /// The queue for a command, on which it follows the points that it names.
    pub fn queue_for(&self, demand: Demand<'_>) -> crate::Result<DeviceQueue<'_>> {
        let transfer = self.compute_queues()..self.queues.len();
        let queue = (demand.is_transfer.then(|| self.prompt_queue(transfer, demand)).flatten()).unwrap_or_else(|| {
            let compute = self.compute_range(demand.priority);
            let prompt = if compute.len() > 1 { self.prompt_queue(compute.clone(), demand) } else { None };
            prompt.unwrap_or_else(|| self.least_busy(compute, demand.client))
        });
        queue.after(demand.after).map(|()| queue)
    }

    /// A compute queue for short work of Clutch's own, which must not wait for the application's.
    pub fn spare_queue(&self) -> DeviceQueue<'_> {
        self.least_busy((0..self.compute_queues()).rev(), 0)
    }

    /// Whether [`Self::spare_queue`] would start on work at once.
    pub fn has_idle_queue(&self) -> bool {
        self.spare_queue().backlog().is_zero()
    }

    fn compute_queues(&self) -> usize {
        self.families.compute.count as usize
    }

    fn compute_range(&self, priority: Priority) -> Range<usize> {
        let ordinary = self.compute_queues() - usize::from(self.families.has_high_priority_queue());
        match priority {
            Priority::High if ordinary < self.compute_queues() => ordinary..self.compute_queues(),
            Priority::Low => ordinary - 1..ordinary,
            _ => 0..ordinary,
        }
    }

    /// A queue on which the command would wait for little or nothing that it need not wait for.
    fn prompt_queue(&self, range: Range<usize>, Demand { after, client, .. }: Demand<'_>) -> Option<DeviceQueue<'_>> {
        let queue = |index: usize| self.queue(index, client);
        let followed = || after.iter().filter(|ticket| range.contains(&ticket.queue));
        let new_waits = |queue: &DeviceQueue<'_>| after.iter().filter(|&&ticket| !queue.follows(ticket)).count();
        let is_last = |ticket: &&Ticket| self.queues[ticket.queue].commands.load(Relaxed) == ticket.commands;
        let own = || range.clone().filter(|&index| self.queues[index].client.load(Relaxed) == client);
        let is_short = |queue: &DeviceQueue<'_>| queue.backlog() < policy::SHORT_BACKLOG;
        (followed().filter(is_last).map(|ticket| queue(ticket.queue)).min_by_key(new_waits))
            .or_else(|| followed().map(|ticket| ticket.queue).chain(own()).map(queue).find(is_short))
            .or_else(|| range.clone().map(queue).find(|queue| queue.backlog().is_zero()))
    }

    fn least_busy(&self, indices: impl ExactSizeIterator<Item = usize>, client: usize) -> DeviceQueue<'_> {
        let has_choice = indices.len() > 1;
        let queues = indices.map(|index| self.queue(index, client));
        queues.min_by_key(|queue| has_choice.then(|| queue.backlog())).expect("there is a compute queue")
    }
}

impl DeviceQueue<'_> {
    /// The cost of the work that is not complete. Each batch counts for something, since it may wait for other work.
    fn backlog(self) -> Duration {
        if !self.queue.is_busy() {
            return Duration::ZERO;
        }
        // A thread that holds the lock may be stalled in the driver.
        let Some(state) = self.queue.state.try_lock() else { return policy::SHORT_BACKLOG };
        let completed = if state.in_flight.is_empty() { 0 } else { self.completed().unwrap_or(0) };
        let unfinished = state.in_flight.iter().rev().take_while(|batch| batch.serial > completed);
        unfinished.chain(&state.open).map(|batch| batch.cost + Duration::from_nanos(1)).sum()
    }
}

//! Command queues. A queue only adds dependencies to its commands; the device's stream runs them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use clutch_vulkan::Stream;
use opencl_sys::*;
use parking_lot::Mutex;

use super::context::{Context, Slot};
use super::device::Device;
use super::error::{Error, Result};
use super::event::{Event, Events, Work};
use super::object::{Header, object};

#[repr(C)]
pub struct Queue {
    header: Header,
    pub context: Arc<Context>,
    pub slot: Slot,
    flags: AtomicU64,
    /// As the application gave them.
    pub properties: Vec<cl_queue_properties>,
    order: Mutex<Order>,
    /// The failures that the application has not seen, each with its event's address. The next blocking call returns
    /// the first, so that nobody takes such a command's output for a result.
    unseen_failures: Mutex<Vec<(usize, Error)>>,
}

object!(Queue, CL_INVALID_COMMAND_QUEUE);

/// The commands that later ones may have to follow. An unfinished command is kept alive by what it waits for.
#[derive(Default)]
struct Order {
    /// The command that all later ones follow: the last barrier. In an in-order queue, every command is one.
    barrier: Weak<Event>,
    /// The commands that `barrier` does not follow.
    loose: Vec<Weak<Event>>,
}

impl Order {
    fn predecessors(&self, all: bool) -> Events {
        let mut events = Events::new();
        if all && !self.loose.is_empty() {
            events.extend(self.loose.iter().filter_map(Weak::upgrade));
        }
        if let Some(barrier) = self.barrier.upgrade() {
            events.push(barrier);
        }
        events
    }

    fn add_loose(&mut self, event: Weak<Event>) {
        if self.loose.len() == self.loose.capacity() {
            self.loose.retain(|event| event.upgrade().is_some_and(|event| !event.is_settled()));
            self.loose.reserve(self.loose.len());
        }
        self.loose.push(event);
    }
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        slot: Slot,
        flags: cl_command_queue_properties,
        properties: Vec<cl_queue_properties>,
    ) -> Arc<Self> {
        let (header, flags) = (Header::default(), AtomicU64::new(flags));
        Arc::new(Self {
            header,
            context,
            slot,
            flags,
            properties,
            order: Mutex::default(),
            unseen_failures: Mutex::default(),
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.context.devices[self.slot]
    }

    pub fn stream(&self) -> &Arc<Stream> {
        &self.context.streams[self.slot]
    }

    pub fn flags(&self) -> cl_command_queue_properties {
        self.flags.load(Ordering::Relaxed)
    }

    /// Changes the flags for the commands to come.
    pub fn set_flags(&self, flags: cl_command_queue_properties) {
        self.flags.store(flags, Ordering::Relaxed);
    }

    fn is_in_order(&self) -> bool {
        self.flags() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// Adds a command. If all that it waits for is far enough along, its work has started on return.
    pub fn enqueue(self: &Arc<Self>, command: cl_command_type, work: Work, wait_list: &[Arc<Event>]) -> Arc<Event> {
        let event = Event::for_command(self, command, work);
        let follows_all =
            self.is_in_order() || (wait_list.is_empty() && matches!(command, CL_COMMAND_MARKER | CL_COMMAND_BARRIER));
        let mut order = self.order.lock();
        let predecessors = order.predecessors(follows_all);
        if follows_all {
            order.loose.clear();
        }
        if self.is_in_order() || command == CL_COMMAND_BARRIER {
            order.barrier = Arc::downgrade(&event);
        } else {
            order.add_loose(Arc::downgrade(&event));
        }
        drop(order);
        event.schedule(&predecessors, wait_list);
        event
    }

    /// Whether device work that is enqueued now would be recorded within the call.
    pub fn would_record_now(&self, wait_list: &[Arc<Event>]) -> bool {
        let predecessors = self.order.lock().predecessors(self.is_in_order());
        predecessors.iter().chain(wait_list).all(|event| event.lets_record_on(self.stream()))
    }

    pub fn flush(&self) {
        self.stream().flush();
    }

    /// Waits for every command that is enqueued so far.
    pub fn finish(&self) -> Result<()> {
        let commands = self.order.lock().predecessors(true);
        commands.iter().rev().for_each(|event| event.wait_until_settled());
        self.check_health()
    }

    pub(super) fn note_failure(&self, event: &Event, error: &Error) {
        self.unseen_failures.lock().push((std::ptr::from_ref(event).addr(), error.clone()));
    }

    /// Notes that the application has seen the failure of `event`.
    pub(super) fn forget_failure(&self, event: &Event) {
        let mut failures = self.unseen_failures.lock();
        // An older entry may be that of a released event, whose address this one has taken over.
        let own = (std::ptr::from_ref(event).addr(), event.status());
        if let Some(index) = failures.iter().rposition(|(address, error)| (*address, error.code) == own) {
            failures.remove(index);
        }
    }

    /// Returns the failure of an earlier command that the application has not seen, or that of the device.
    pub fn check_health(&self) -> Result<()> {
        match self.unseen_failures.lock().drain(..).next() {
            Some((_, error)) => Err(error),
            None if self.stream().is_lost() => Err(clutch_vulkan::Error::DeviceLost.into()),
            None => Ok(()),
        }
    }
}

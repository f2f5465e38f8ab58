//! Command queues. A queue only adds dependencies to its commands; [`event`] starts them, in the device's own queues.

pub mod event;
mod fault;
pub mod lent;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use clutch_vulkan::{Gpu, Priority};
use opencl_sys::*;
use parking_lot::Mutex;

use self::event::{Event, Events};
use self::fault::Faults;
use super::call::Call;
use super::callbacks;
use super::command::observer::COMMAND_OBSERVER;
use super::command::{Command, Site};
use super::context::Context;
use super::device::Device;
use super::error::Result;
use super::object::{Header, object};
use super::storage::Slot;
use super::storage::usm::User;
use super::trace::Track;

#[repr(C)]
pub struct Queue {
    header: Header,
    pub context: Arc<Context>,
    pub slot: Slot,
    flags: AtomicU64,
    priority: Priority,
    /// As the application gave them.
    pub properties: Vec<cl_queue_properties>,
    order: Mutex<Order>,
    faults: Faults,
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

    fn forget_settled(&mut self) {
        self.loose.retain(|event| event.upgrade().is_some_and(|event| !event.is_settled()));
    }

    fn add_loose(&mut self, event: Weak<Event>) {
        if self.loose.len() == self.loose.capacity() {
            self.forget_settled();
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
        priority: Priority,
        properties: Vec<cl_queue_properties>,
    ) -> Arc<Self> {
        let (header, order, faults) = Default::default();
        let queue =
            Arc::new(Self { header, context, slot, flags: AtomicU64::new(flags), priority, properties, order, faults });
        lent::note(&queue);
        queue
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.context.devices[self.slot]
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.context.gpus[self.slot]
    }

    fn track(&self) -> Track {
        Track { address: std::ptr::from_ref(self).addr(), device: &self.device().capabilities().name }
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
    pub fn enqueue(
        self: &Arc<Self>,
        kind: cl_command_type,
        command: impl Into<Box<Command>>,
        wait_list: &[Arc<Event>],
    ) -> Arc<Event> {
        self.enqueue_boxed(kind, command.into(), wait_list)
    }

    /// A command is large, so it is boxed once and for all.
    fn enqueue_boxed(
        self: &Arc<Self>,
        kind: cl_command_type,
        mut command: Box<Command>,
        wait_list: &[Arc<Event>],
    ) -> Arc<Event> {
        if let Some(transfer) = command.transfer_mut() {
            let is_ready = self.dependencies(wait_list).iter().all(|event| event.status() == CL_COMPLETE);
            transfer.choose_route(self.gpu(), is_ready);
        }
        let usm = &self.context.usm;
        let usm_uses = usm.is_in_use().then(|| command.usm_uses(usm));
        let event = Event::for_command(self, kind, command);
        usm_uses.into_iter().for_each(|uses| uses.note(usm, &event));
        let follows_all =
            self.is_in_order() || (wait_list.is_empty() && matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER));
        let mut order = self.order.lock();
        let predecessors = order.predecessors(follows_all);
        if follows_all {
            order.loose.clear();
        }
        if self.is_in_order() || kind == CL_COMMAND_BARRIER {
            order.barrier = Arc::downgrade(&event);
        } else {
            order.add_loose(Arc::downgrade(&event));
        }
        drop(order);
        event.schedule(&predecessors, wait_list);
        event
    }

    /// Adds a command, and waits for its end.
    pub fn enqueue_and_wait(
        self: &Arc<Self>,
        kind: cl_command_type,
        mut command: Box<Command>,
        wait_list: &[Arc<Event>],
    ) -> Arc<Event> {
        // If the host would do the work once it is ready, this thread waits for that, and no other has to be woken.
        if let Some(transfer) = command.transfer_mut() {
            transfer.choose_route(self.gpu(), true);
            if transfer.site() != Site::Device {
                self.dependencies(wait_list).iter().for_each(|event| event.wait_if_recorded());
            }
        }
        let shows_results = matches!(&*command, Command::Read(transfer) if transfer.shows_results());
        let event = self.enqueue(kind, command, wait_list);
        event.wait_until_ended();
        callbacks::await_destructors();
        if shows_results && event.status() == CL_COMPLETE {
            COMMAND_OBSERVER.get().inspect(|observer| observer.has_waited(Call::current()));
        }
        event
    }

    /// What a command other than a marker or a barrier would wait for, if it were enqueued now.
    fn dependencies(&self, wait_list: &[Arc<Event>]) -> Events {
        let mut events = self.order.lock().predecessors(self.is_in_order());
        events.extend(wait_list.iter().cloned());
        events
    }

    /// Whether device work that is enqueued now would be recorded within the call.
    pub fn would_record_now(&self, wait_list: &[Arc<Event>]) -> bool {
        self.dependencies(wait_list).iter().all(|event| event.lets_record_on(self))
    }

    /// Waits until a command that is enqueued now would no longer be held up by a shared timeline. Returns at once if it
    /// would fail, or wait for the application.
    pub fn await_other_side(&self, wait_list: &[Arc<Event>]) -> Result<()> {
        let dependencies = self.dependencies(wait_list);
        let would_fail = wait_list.iter().any(|event| event.status() < CL_COMPLETE);
        if would_fail || dependencies.iter().any(Event::awaiting_application()) {
            return Ok(());
        }
        dependencies.iter().try_for_each(Event::await_other_side)
    }

    /// Waits for every command that is enqueued so far.
    pub fn finish(&self) -> Result<()> {
        let commands = self.order.lock().predecessors(true);
        commands.iter().rev().for_each(|event| event.wait_until_settled());
        self.order.lock().forget_settled();
        callbacks::await_destructors();
        self.check_health()?;
        COMMAND_OBSERVER.get().inspect(|observer| observer.has_waited(Call::current()));
        Ok(())
    }

    /// Returns the failure of an earlier command that the application has not seen, or that of the device.
    pub fn check_health(&self) -> Result<()> {
        match self.faults.report() {
            Some(error) => Err(error),
            None if self.gpu().is_lost() => Err(clutch_vulkan::Error::DeviceLost.into()),
            None => Ok(()),
        }
    }
}

impl User for Event {
    fn is_over(&self) -> bool {
        self.is_settled()
    }

    fn wait(&self) {
        self.wait_until_settled();
    }
}

//! Binary and timeline semaphores.
//!
//! Within Clutch, a binary semaphore is only a way to pair commands: the Nth wait depends on the Nth signal as on an event.
//! A Vulkan semaphore takes part where a signal comes from outside or goes there. A timeline semaphore always has one.

mod counter;

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Weak};

use clutch_vulkan::{Semaphore as VulkanSemaphore, SemaphoreHandle, SemaphoreValue, is_signalled, vk};
use opencl_sys::*;
use parking_lot::Mutex;

use self::counter::Counter;
use super::command::Command;
use super::context::Context;
use super::error::{Result, bail, error};
use super::object::{Header, object};
use super::queue::Queue;
use super::queue::event::{Event, Events, Until};
use super::storage::Slot;

#[repr(C)]
pub struct Semaphore {
    header: Header,
    pub context: Arc<Context>,
    pub slot: Slot,
    /// As the application gave them.
    pub properties: Vec<cl_semaphore_properties_khr>,
    pub reach: Reach,
    /// Set for a binary semaphore that is lent or has an opaque descriptor: the one that both sides use.
    opaque: Option<Arc<VulkanSemaphore>>,
    /// Set for a timeline semaphore.
    counter: Option<Arc<Counter>>,
    state: Mutex<State>,
}

object!(Semaphore, CL_INVALID_SEMAPHORE_KHR);

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Private,
    Imported(SemaphoreHandle),
    Exportable(SemaphoreHandle),
    /// It is the application's own, of the device that it has lent.
    Lent(vk::Semaphore),
}

#[derive(Clone, Copy, PartialEq)]
pub enum SemaphoreType {
    Binary,
    Timeline { initial_value: u64, signals_come_first: bool },
}

/// A semaphore of a command, and the value that the application gave for it.
pub type Operand = (Arc<Semaphore>, u64);

#[derive(Default)]
struct State {
    /// The signals that no wait has taken yet, oldest first.
    signals: VecDeque<Signal>,
    /// The placeholders of the waits that were enqueued before their signals, oldest first.
    early_waits: VecDeque<Arc<Event>>,
    /// The commands on an opaque semaphore that may not have ended, oldest first. The next one follows the last of those
    /// that have not, so that Vulkan sees them in their order.
    commands: VecDeque<Weak<Event>>,
}

enum Signal {
    /// Imported as having happened.
    Past,
    /// An imported sync file, and its copy for the device to wait for.
    File(OwnedFd, Arc<VulkanSemaphore>),
    /// A command, and what it signals on the device if the signal may be exported.
    Command(Arc<Event>, Option<Arc<VulkanSemaphore>>),
}

impl Semaphore {
    /// `fd` is what an imported semaphore is made from. It stays the caller's. A signalled sync file may have none.
    pub fn new(
        context: Arc<Context>,
        slot: Slot,
        properties: Vec<cl_semaphore_properties_khr>,
        (kind, reach): (SemaphoreType, Reach),
        fd: Option<BorrowedFd<'_>>,
    ) -> Result<Self> {
        let device = context.gpus[slot].device();
        let vulkan = match (kind, reach, fd) {
            (_, Reach::Lent(raw), _) => {
                // SAFETY: the extension has the application lend a semaphore of this device and type, and keep it.
                Some(unsafe { VulkanSemaphore::lent(device, raw, kind != SemaphoreType::Binary) }?)
            }
            (SemaphoreType::Timeline { .. }, _, Some(fd)) => Some(VulkanSemaphore::import_timeline(device, fd)?),
            (SemaphoreType::Timeline { initial_value, .. }, ..) => {
                Some(VulkanSemaphore::timeline(device, initial_value, reach != Reach::Private)?)
            }
            (_, Reach::Exportable(kind @ SemaphoreHandle::OpaqueFd), _) => {
                Some(VulkanSemaphore::exportable(device, kind)?)
            }
            (_, Reach::Imported(kind @ SemaphoreHandle::OpaqueFd), Some(fd)) => {
                Some(VulkanSemaphore::import(device, kind, fd)?)
            }
            _ => None,
        };
        let (opaque, counter) = match kind {
            SemaphoreType::Binary => (vulkan, None),
            SemaphoreType::Timeline { signals_come_first, .. } => {
                (None, vulkan.map(|vulkan| Counter::new(vulkan, signals_come_first, reach == Reach::Private)))
            }
        };
        let (header, state) = (Header::default(), Mutex::default());
        let semaphore = Self { header, context, slot, properties, reach, opaque, counter, state };
        if reach == Reach::Imported(SemaphoreHandle::SyncFd) {
            semaphore.import_sync_file(fd)?;
        }
        Ok(semaphore)
    }

    /// Makes the semaphore as new, with the signal in a sync file. The descriptor stays the caller's.
    pub fn import_sync_file(&self, fd: Option<BorrowedFd<'_>>) -> Result<()> {
        let signal = match fd {
            None => Signal::Past,
            Some(fd) => {
                let copy = VulkanSemaphore::import(self.context.gpus[self.slot].device(), SemaphoreHandle::SyncFd, fd)?;
                Signal::File(fd.try_clone_to_owned().map_err(|cause| error!(CL_OUT_OF_RESOURCES, "{cause}"))?, copy)
            }
        };
        // Dropping a placeholder fails its wait, which must not happen under the lock.
        let old = std::mem::replace(&mut *self.state.lock(), State { signals: [signal].into(), ..State::default() });
        drop(old);
        Ok(())
    }

    /// A new descriptor. For a sync file this takes the signal, and there may be no file for one that has happened.
    pub fn export(&self) -> Result<Option<OwnedFd>> {
        if let Some(vulkan) = self.vulkan() {
            return Ok(Some(vulkan.export()?));
        }
        let first = match self.state.lock().signals.front() {
            Some(Signal::Command(event, _)) => Some(event.clone()),
            _ => None,
        };
        let is_recorded = first.map_or(Ok(false), |event| event.record_for_other_side())?;
        let mut state = self.state.lock();
        let exportable = |signal: &mut Signal| is_recorded && matches!(signal, Signal::Command(..));
        let Some(Signal::Command(event, Some(on_device))) = state.signals.pop_front_if(exportable) else {
            bail!(CL_INVALID_OPERATION, "a sync file needs a signal that is enqueued, and waits for no user event");
        };
        drop(state);
        event.wait_until_recorded();
        match event.status() {
            ..CL_COMPLETE => bail!(CL_INVALID_OPERATION, "the command that was to signal the semaphore has failed"),
            CL_COMPLETE => Ok(None),
            _ => Ok(on_device.export_signal()?),
        }
    }

    /// The Vulkan semaphore that all its waits and signals use, if there is one.
    fn vulkan(&self) -> Option<&Arc<VulkanSemaphore>> {
        self.opaque.as_ref().or(self.counter.as_ref().map(|counter| &counter.vulkan))
    }

    pub fn is_timeline(&self) -> bool {
        self.counter.is_some()
    }

    /// The counter of a timeline semaphore, and 0 or 1 for a binary one.
    pub fn payload(&self) -> Result<u64> {
        Ok(self.counter.as_ref().map_or_else(|| Ok(self.is_signalled().into()), |counter| counter.vulkan.value())?)
    }

    /// Whether a signal has happened that no enqueued wait has taken. Vulkan does not tell of the other side's.
    fn is_signalled(&self) -> bool {
        let state = self.state.lock();
        state.signals.front().is_some_and(|signal| match signal {
            Signal::Past => true,
            Signal::File(fd, _) => is_signalled(fd.as_fd()),
            Signal::Command(event, _) => event.poll() == CL_COMPLETE,
        })
    }

    /// The command on an opaque semaphore that a new one must follow.
    fn unfinished(&self) -> Option<Arc<Event>> {
        let unfinished = |command: &Weak<Event>| command.upgrade().filter(|event| event.status() > CL_COMPLETE);
        let commands = &mut self.state.lock().commands;
        while commands.pop_front_if(|command| unfinished(command).is_none()).is_some() {}
        commands.iter().rev().find_map(unfinished)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        self.counter.iter().for_each(|counter| counter.release());
    }
}

/// Enqueues a command that waits for a signal of each semaphore.
pub fn wait(queue: &Arc<Queue>, operands: &[Operand], wait_list: &[Arc<Event>]) -> Result<Arc<Event>> {
    let (mut after, mut on_device) = (Events::from(wait_list), Vec::new());
    // Only these can fail, so they come before any binary semaphore gives its signal up.
    for (counter, value) in counters(operands) {
        after.extend(counter.before_wait(queue, value)?);
        on_device.push(SemaphoreValue { semaphore: counter.vulkan.clone(), value });
    }
    for (semaphore, _) in operands.iter().filter(|(semaphore, _)| !semaphore.is_timeline()) {
        after.extend(semaphore.unfinished());
        let mut state = semaphore.state.lock();
        match (state.signals.pop_front(), &semaphore.opaque) {
            (_, Some(opaque)) => on_device.push(SemaphoreValue { semaphore: opaque.clone(), value: 0 }),
            (Some(Signal::Past), _) => {}
            (Some(Signal::File(_, copy)), _) => on_device.push(SemaphoreValue { semaphore: copy, value: 0 }),
            (Some(Signal::Command(event, _)), _) => after.push(event),
            (None, _) => after.push(state.early_waits.push_back_mut(Event::placeholder(queue)).clone()),
        }
    }
    let command = if on_device.is_empty() { Command::Marker } else { Command::WaitSemaphores(on_device) };
    let event = queue.enqueue(CL_COMMAND_SEMAPHORE_WAIT_KHR, command, &after);
    submit_if_shared(operands, &event)?;
    Ok(event)
}

/// Enqueues a command that signals each semaphore.
pub fn signal(queue: &Arc<Queue>, operands: &[Operand], wait_list: &[Arc<Event>]) -> Result<Arc<Event>> {
    let on_device = operands.iter().map(|(semaphore, _)| match semaphore.reach {
        Reach::Exportable(kind @ SemaphoreHandle::SyncFd) => {
            Ok(Some(VulkanSemaphore::exportable(queue.gpu().device(), kind)?))
        }
        _ => Ok(semaphore.vulkan().cloned()),
    });
    let on_device = on_device.collect::<Result<Vec<_>>>()?;
    let with_value = |(semaphore, &(_, value)): (&Option<_>, &Operand)| {
        Some(SemaphoreValue { semaphore: semaphore.clone()?, value })
    };
    let signals: Vec<_> = on_device.iter().zip(operands).filter_map(with_value).collect();
    let command = if signals.is_empty() { Command::Marker } else { Command::SignalSemaphores(signals) };
    let earlier = operands.iter().filter_map(|(semaphore, _)| semaphore.unfinished());
    let mut after: Events = wait_list.iter().cloned().chain(earlier).collect();
    for (counter, value) in counters(operands) {
        after.extend(counter.before_signal(value)?);
    }
    let event = queue.enqueue(CL_COMMAND_SEMAPHORE_SIGNAL_KHR, command, &after);

    for ((semaphore, value), on_device) in operands.iter().zip(on_device) {
        if let Some(counter) = &semaphore.counter {
            counter.note_signal(*value, &event);
            continue;
        }
        let mut state = semaphore.state.lock();
        if let Some(placeholder) = state.early_waits.pop_front() {
            drop(state);
            placeholder.stand_for(std::slice::from_ref(&event));
        } else {
            // The other side takes an opaque semaphore's signals unseen, so only the last is worth keeping.
            if semaphore.opaque.is_some() {
                state.signals.clear();
            }
            state.signals.push_back(Signal::Command(event.clone(), on_device));
        }
    }
    submit_if_shared(operands, &event)?;
    Ok(event)
}

/// The timeline semaphores among the operands.
fn counters(operands: &[Operand]) -> impl Iterator<Item = (&Arc<Counter>, u64)> {
    operands.iter().filter_map(|(semaphore, value)| Some((semaphore.counter.as_ref()?, *value)))
}

/// Once the call returns, the other side of an opaque semaphore may submit its next step, and Vulkan requires this
/// command to be submitted before that. A timeline whose signals come first gets the same service.
fn submit_if_shared(operands: &[Operand], event: &Arc<Event>) -> Result<()> {
    let mut is_due = event.command_type == CL_COMMAND_SEMAPHORE_SIGNAL_KHR
        && counters(operands).any(|(counter, _)| counter.signals_come_first);
    for (semaphore, _) in operands.iter().filter(|(semaphore, _)| semaphore.opaque.is_some()) {
        semaphore.state.lock().commands.push_back(Arc::downgrade(event));
        is_due = true;
    }
    if is_due { event.precede_other_side(Until::Recorded) } else { Ok(()) }
}

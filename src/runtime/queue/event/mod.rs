//! Events: the status of a command, or of something outside the queues.
//!
//! Events form a graph on the host, which `graph` drives. An event has two lives. Its *status* is what the application
//! sees, and turns negative as soon as it is known that the command will not run. Its *phase* is what ordering relies
//! on: even a failed command is *settled* only after the commands that its queue put before it.
//!
//! ```text
//!                          +--> Recorded --> Finishing --+       a command on the device
//! Waiting --> Started -----+                             +--> Settled
//!                          +-----------------------------+       one on the host, or an external event
//! ```

mod graph;
mod held;
mod owed;
mod run;
mod timing;

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};

use clutch_vulkan::{Ticket, Tickets};
use opencl_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

pub use self::owed::Until;
use self::timing::{Times, Timing};
use super::Queue;
use super::fault::Fault;
use crate::runtime::call::Call;
use crate::runtime::callbacks;
use crate::runtime::command::{Command, Finish, HostAccess, Site};
use crate::runtime::context::Context;
use crate::runtime::error::{Error, Result, ensure};
use crate::runtime::object::{Header, object};

/// What a new command's counts of awaited events start from, so that none reaches 0 while it is being linked.
const UNLINKED: usize = usize::MAX / 2;

pub type Events = SmallVec<[Arc<Event>; 2]>;

/// Is given the status that it asked for, or the error that came instead.
pub type StatusCallback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    header: Header,
    owner: Owner,
    pub command_type: cl_command_type,
    /// The call that enqueued the command.
    call: Call,
    /// A device's own order can put the command after one that is recorded there.
    is_for_device: bool,
    access: HostAccess,
    /// Written only under the lock of `state`. It only ever falls, and stops at `CL_COMPLETE` or an error.
    status: AtomicI32,
    state: Mutex<State>,
    changed: Condvar,
}

object!(Event, CL_INVALID_EVENT);

enum Owner {
    Queue(Arc<Queue>),
    /// The event is no command's.
    Context(Arc<Context>),
}

impl Owner {
    fn context(&self) -> &Arc<Context> {
        match self {
            Self::Queue(queue) => &queue.context,
            Self::Context(context) => context,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Waiting,
    /// Some thread is at work on it, or will say when it is done.
    Started,
    /// It is in one of its device's queues, before this point.
    Recorded(Ticket),
    /// The device has reached that point, and the host is doing the rest.
    Finishing(Ticket),
    Settled,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// How many of its queue's commands, and of the events in its wait list, it still waits for.
    awaited_predecessors: usize,
    awaited_events: usize,
    /// The points after those that it waited for which are recorded, but may not be complete.
    after: Tickets,
    /// It is a placeholder that has no command yet.
    is_placeholder: bool,
    /// It is the placeholder of a timeline signal that may come from another API.
    is_for_other_side: bool,
    /// Kept until it is complete, since it holds memory objects.
    command: Option<Box<Command>>,
    finish: Vec<Finish>,
    /// Some of `finish` may find that the command has failed.
    may_fail_late: bool,
    /// Why it has failed, if that began with a command.
    fault: Option<Arc<Fault>>,
    dependants: SmallVec<[Edge; 1]>,
    callbacks: Vec<(cl_int, StatusCallback)>,
    timing: Option<Box<Timing>>,
}

impl State {
    /// The point after the command, if later ones on its device need wait no longer.
    fn followable(&self) -> Option<Ticket> {
        match self.phase {
            Phase::Recorded(ticket) | Phase::Finishing(ticket) if !self.may_fail_late => Some(ticket),
            _ => None,
        }
    }
}

/// A dependant, as the event that it waits for knows it.
struct Edge {
    dependant: Arc<Event>,
    /// It waits because of its queue's order, not its wait list.
    is_successor: bool,
    /// False for a successor that was enqueued after this event had failed.
    shares_failure: bool,
}

impl Event {
    /// Inlined, the state is made where it stays.
    #[inline(always)]
    fn new(owner: Owner, command_type: cl_command_type, status: cl_int, state: State) -> Arc<Self> {
        let site = state.command.as_ref().map_or(Site::Nowhere, |command| command.site());
        let on_device = state.command.as_ref().filter(|_| site == Site::Device);
        let access = on_device.map(|command| command.host_access(owner.context())).unwrap_or_default();
        Arc::new(Self {
            header: Header::default(),
            owner,
            command_type,
            call: Call::current(),
            is_for_device: matches!(site, Site::Device | Site::Nowhere),
            access,
            status: AtomicI32::new(status),
            state: Mutex::new(state),
            changed: Condvar::new(),
        })
    }

    pub(super) fn for_command(queue: &Arc<Queue>, command_type: cl_command_type, command: Box<Command>) -> Arc<Self> {
        let state = State {
            awaited_predecessors: UNLINKED,
            awaited_events: UNLINKED,
            timing: Timing::new(queue, &command),
            command: Some(command),
            ..State::default()
        };
        Self::new(Owner::Queue(queue.clone()), command_type, CL_QUEUED, state)
    }

    /// An event that belongs to no queue. Its maker calls [`Event::complete`].
    pub fn external(context: &Arc<Context>, command_type: cl_command_type) -> Arc<Self> {
        let state = State { phase: Phase::Started, ..State::default() };
        Self::new(Owner::Context(context.clone()), command_type, CL_SUBMITTED, state)
    }

    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        let event = Self::external(context, CL_COMMAND_USER);
        event.await_application();
        event
    }

    /// Stands for a command that the application has yet to enqueue. It has no place in the order of `queue`.
    /// If it is dropped first, all that waits for it fails.
    pub fn placeholder(queue: &Arc<Queue>) -> Arc<Self> {
        let event = Self::for_command(queue, CL_COMMAND_MARKER, Command::Marker.into());
        event.state.lock().is_placeholder = true;
        event.await_application();
        event
    }

    /// A placeholder for a timeline semaphore's signal, which `is_shared` if another API may give it.
    pub fn signal_placeholder(queue: &Arc<Queue>, is_shared: bool) -> Arc<Self> {
        let event = Self::placeholder(queue);
        event.state.lock().is_for_other_side = is_shared;
        event
    }

    /// Gives a placeholder its commands. With none, it ends at once.
    pub fn stand_for(self: &Arc<Self>, commands: &[Arc<Self>]) {
        self.state.lock().is_placeholder = false;
        self.schedule(&[], commands);
    }

    /// Completes a user event, or fails it with a negative status.
    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        let is_new = self.settle(&mut self.state.lock(), status);
        ensure!(is_new, CL_INVALID_OPERATION, "the user event's status is already set");
        self.release_dependants();
        Ok(())
    }

    pub fn context(&self) -> &Arc<Context> {
        self.owner.context()
    }

    pub fn queue(&self) -> Option<&Arc<Queue>> {
        if let Owner::Queue(queue) = &self.owner { Some(queue) } else { None }
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    /// The status, for an application that may be polling: asking makes sure that the command gets under way.
    pub fn poll(&self) -> cl_int {
        let status = self.status();
        if status > CL_COMPLETE {
            self.flush_and_notify();
        } else if status < CL_COMPLETE {
            self.state.lock().fault.iter().for_each(|fault| fault.mark_seen());
        }
        status
    }

    /// Whether the command was recorded, and its result is checked once the device has run it.
    pub fn may_fail_late(&self) -> bool {
        self.state.lock().may_fail_late
    }

    /// The error with which this event's failure began, if that was a command's.
    pub fn cause(&self) -> Option<Error> {
        self.state.lock().fault.as_ref().map(|fault| fault.error.clone())
    }

    /// Sees to it that a recorded command ends without delay. One that still waits has had its dependencies do so.
    fn flush_and_notify(&self) {
        let phase = self.state.lock().phase;
        if let Phase::Recorded(ticket) = phase {
            self.command_queue().gpu().flush_and_notify(ticket);
        }
    }

    fn command_queue(&self) -> &Arc<Queue> {
        self.queue().expect("only commands are scheduled")
    }

    fn is_on_lost_device(&self) -> bool {
        self.queue().is_some_and(|queue| queue.gpu().is_lost())
    }

    /// Whether the device's own order is enough to put this command after `recorded`. It is not if the host would touch
    /// memory out of turn. Any recorded command may be among those that `recorded` follows, so all of them count.
    fn can_follow(&self, recorded: &Self) -> bool {
        let (access, pending) = (self.access, &self.context().host_writes);
        let any = |count: &AtomicUsize| count.load(Ordering::SeqCst) > 0;
        self.is_for_device
            && self.command_queue().slot == recorded.command_queue().slot
            && !(access.host_reads_early && any(&pending.by_device))
            && !((access.host_reads_early || access.device_touches) && any(&pending.by_host))
    }

    /// Whether a command on the device of `queue`, which touches none of the host's memory, could follow this now.
    pub(super) fn lets_record_on(&self, queue: &Queue) -> bool {
        let state = self.state.lock();
        state.phase == Phase::Settled || (state.followable().is_some() && self.command_queue().slot == queue.slot)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.state.lock().phase == Phase::Settled
    }

    /// The times of a profiled command that is complete.
    pub fn times(&self) -> Option<Times> {
        self.state.lock().timing.as_ref()?.profile().filter(|_| self.status() == CL_COMPLETE)
    }

    /// Has `callback` run once the status has reached `wanted`.
    pub fn on_status(&self, wanted: cl_int, callback: StatusCallback) {
        let mut state = self.state.lock();
        if self.status() <= wanted {
            self.post_callback(state.fault.clone(), wanted, callback);
        } else {
            state.callbacks.push((wanted, callback));
        }
        drop(state);
        self.flush_and_notify();
    }

    /// Gives the event a negative status. Its queue knows of the fault first.
    fn fail(&self, state: &mut State, status: cl_int, fault: Option<Arc<Fault>>) {
        if let Some((queue, fault)) = self.queue().zip(fault) {
            queue.faults.add(&fault);
            state.fault.get_or_insert(fault);
        }
        self.advance(state, status);
    }

    /// Lowers the status, unless it is final.
    fn advance(&self, state: &mut State, status: cl_int) {
        if self.status() > status.max(CL_COMPLETE) {
            self.status.store(status, Ordering::Release);
            if !state.callbacks.is_empty() {
                self.post_due_callbacks(state);
            }
        }
        self.changed.notify_all();
    }

    fn post_due_callbacks(&self, state: &mut State) {
        let status = self.status();
        state.callbacks.sort_by_key(|(wanted, _)| std::cmp::Reverse(*wanted));
        for (wanted, callback) in state.callbacks.extract_if(.., |(wanted, _)| status <= *wanted) {
            self.post_callback(state.fault.clone(), wanted, callback);
        }
    }

    fn post_callback(&self, fault: Option<Arc<Fault>>, wanted: cl_int, callback: StatusCallback) {
        let status = self.status();
        callbacks::post(Box::new(move || {
            fault.iter().for_each(|fault| fault.mark_seen());
            callback(if status < CL_COMPLETE { status } else { wanted });
        }));
    }

    /// Waits for the final status.
    pub fn wait_until_ended(&self) {
        self.wait_until(|_| self.status() <= CL_COMPLETE);
    }

    /// Waits until the command is recorded, or has ended.
    pub fn wait_until_recorded(&self) {
        self.wait_until(|state| {
            !matches!(state.phase, Phase::Waiting | Phase::Started) || self.status() <= CL_COMPLETE
        });
    }

    pub(super) fn wait_until_settled(&self) {
        self.wait_until(|state| state.phase == Phase::Settled);
    }

    /// Waits for a command that needs nothing but its device.
    pub(super) fn wait_if_recorded(&self) {
        self.wait_until(|state| !matches!(state.phase, Phase::Recorded(_) | Phase::Finishing(_)));
    }

    fn wait_until(&self, is_over: impl Fn(&State) -> bool) {
        let mut state = self.state.lock();
        while !is_over(&state) {
            match (state.phase, self.queue()) {
                // Retiring on this thread saves a hop through the queue's own. A failure arrives as the status.
                (Phase::Recorded(ticket), Some(queue)) => {
                    MutexGuard::unlocked(&mut state, || queue.gpu().wait_and_retire(ticket))
                }
                _ => clutch_process::while_blocked(|| self.changed.wait(&mut state)),
            }
        }
    }
}

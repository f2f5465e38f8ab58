//! Events: the status of a command, or of something outside the queues.
//!
//! Events form a graph on the host, which `graph` drives. An event has two lives. Its *status* is what the application
//! sees, and turns negative as soon as it is known that the command will not run. Its *phase* is what ordering relies
//! on: even a failed command is *settled* only after the commands that its queue put before it.

mod graph;
mod work;

use std::collections::HashSet;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Weak};

use clutch_vulkan::{Stopwatch, Ticket, host_time};
use opencl_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

use self::graph::{Edge, UNLINKED};
pub use self::work::{Finish, Work};
use super::callbacks;
use super::context::Context;
use super::error::{Result, ensure};
use super::object::{Header, object};
use super::queue::Queue;
use super::timeline::Label;

pub type Events = SmallVec<[Arc<Event>; 2]>;

/// Is given the status that it asked for, or the error that came instead.
pub type StatusCallback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    header: Header,
    pub context: Arc<Context>,
    pub queue: Option<Arc<Queue>>,
    pub command: cl_command_type,
    /// The stream's own order is enough to put its work after a recorded command.
    can_follow_in_stream: bool,
    /// Written only under the lock of `state`. It only ever falls, and stops at `CL_COMPLETE` or an error.
    status: AtomicI32,
    state: Mutex<State>,
    changed: Condvar,
}

object!(Event, CL_INVALID_EVENT);

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Waiting,
    /// Some thread is at work on it, or will say when it is done.
    Started,
    /// Its work is in the stream of its queue's device, before this point.
    Recorded(Ticket),
    /// The stream has reached it, and the host is doing the rest.
    Finishing,
    Settled,
}

/// When a profiled command was queued, was submitted, started and ended, in [`host_time`].
pub type Times = [u64; 4];

#[derive(Default)]
struct State {
    phase: Phase,
    /// How many of its queue's commands, and of the events in its wait list, it still waits for.
    awaited_predecessors: usize,
    awaited_events: usize,
    /// Something that it waited for is recorded, but may not be complete.
    follows_recorded: bool,
    /// It is a placeholder that has no command yet.
    is_placeholder: bool,
    /// Kept until the command is complete, since it holds the command's memory objects.
    work: Work,
    finish: Option<Finish>,
    dependants: SmallVec<[Edge; 1]>,
    callbacks: Vec<(cl_int, StatusCallback)>,
    times: Option<Times>,
    stopwatch: Option<Stopwatch>,
    /// Whether `times` are the application's to ask for. A timeline has every command timed.
    is_profiled: bool,
    label: Option<Box<Label>>,
}

impl Event {
    fn new(
        context: Arc<Context>,
        queue: Option<Arc<Queue>>,
        command: cl_command_type,
        status: cl_int,
        state: State,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            context,
            queue,
            command,
            can_follow_in_stream: state.work.can_follow_in_stream(),
            status: AtomicI32::new(status),
            state: Mutex::new(state),
            changed: Condvar::new(),
        })
    }

    pub(super) fn for_command(queue: &Arc<Queue>, command: cl_command_type, work: Work) -> Arc<Self> {
        let (is_profiled, label) = (queue.flags() & CL_QUEUE_PROFILING_ENABLE != 0, Label::new());
        let times = (is_profiled || label.is_some()).then(|| [host_time(); 4]);
        let state = State {
            awaited_predecessors: UNLINKED,
            awaited_events: UNLINKED,
            work,
            times,
            is_profiled,
            label,
            ..State::default()
        };
        Self::new(queue.context.clone(), Some(queue.clone()), command, CL_QUEUED, state)
    }

    /// An event that belongs to no queue. Its maker calls [`Event::complete`].
    pub fn external(context: &Arc<Context>, command: cl_command_type) -> Arc<Self> {
        Self::new(context.clone(), None, command, CL_SUBMITTED, State { phase: Phase::Started, ..State::default() })
    }

    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        let event = Self::external(context, CL_COMMAND_USER);
        context.await_application(&event);
        event
    }

    /// Stands for a command that the application has yet to enqueue. It has no place in the order of `queue`.
    /// If it is dropped first, all that waits for it fails.
    pub(super) fn placeholder(queue: &Arc<Queue>) -> Arc<Self> {
        let event = Self::for_command(queue, CL_COMMAND_MARKER, Work::Marker);
        event.state.lock().is_placeholder = true;
        queue.context.await_application(&event);
        event
    }

    /// Gives a placeholder its command.
    pub(super) fn stand_for(self: &Arc<Self>, command: &Arc<Self>) {
        self.state.lock().is_placeholder = false;
        self.schedule(&[], std::slice::from_ref(command));
    }

    /// Completes a user event, or fails it with a negative status.
    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(self.settle(status), CL_INVALID_OPERATION, "the user event's status is already set");
        self.release_dependants();
        Ok(())
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    /// The status, for an application that may be polling: asking makes sure that the command gets under way.
    pub fn poll(&self) -> cl_int {
        let status = self.status();
        match &self.queue {
            Some(queue) if status > CL_COMPLETE => queue.stream().hurry(),
            _ => self.mark_seen(),
        }
        status
    }

    /// Notes that the application knows of this command's failure, if it failed by itself.
    fn mark_seen(&self) {
        if let Some(queue) = &self.queue
            && self.status() < CL_COMPLETE
        {
            queue.forget_failure(self);
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.state.lock().phase == Phase::Settled
    }

    /// Whether this is a user event that is not set, or a placeholder that has no command.
    fn needs_application(&self) -> bool {
        let state = self.state.lock();
        state.phase != Phase::Settled && (self.queue.is_none() || state.is_placeholder)
    }

    /// The times of a profiled command that is complete.
    pub fn times(&self) -> Option<Times> {
        let state = self.state.lock();
        state.times.filter(|_| state.is_profiled && self.status() == CL_COMPLETE)
    }

    /// Has `callback` run once the status has reached `wanted`.
    pub fn on_status(&self, wanted: cl_int, callback: StatusCallback) {
        let mut state = self.state.lock();
        state.callbacks.push((wanted, callback));
        self.post_due_callbacks(&mut state);
        drop(state);
        if let Some(queue) = &self.queue {
            queue.stream().hurry();
        }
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
            callbacks::post(Box::new(move || callback(if status < CL_COMPLETE { status } else { wanted })));
        }
    }

    /// Waits for the final status.
    pub fn wait_until_ended(&self) {
        self.wait_until(|_| self.status() <= CL_COMPLETE);
    }

    /// Waits until the command is in its stream, or has ended.
    pub(super) fn wait_until_recorded(&self) {
        self.wait_until(|state| {
            !matches!(state.phase, Phase::Waiting | Phase::Started) || self.status() <= CL_COMPLETE
        });
    }

    pub(super) fn wait_until_settled(&self) {
        self.wait_until(|state| state.phase == Phase::Settled);
    }

    fn wait_until(&self, is_over: impl Fn(&State) -> bool) {
        let mut state = self.state.lock();
        while !is_over(&state) {
            match (state.phase, &self.queue) {
                // Retiring on this thread saves a hop through the stream's own. A failure arrives as the status.
                (Phase::Recorded(ticket), Some(queue)) => MutexGuard::unlocked(&mut state, || {
                    let _ = queue.stream().wait(ticket);
                    queue.stream().retire();
                }),
                _ => clutch_process::while_blocked(|| self.changed.wait(&mut state)),
            }
        }
    }

    /// Whether the event can only complete after the application has set some user event, or enqueued a signal.
    pub fn awaits_user_event(self: &Arc<Self>) -> bool {
        self.context.held_by_user_events().iter().any(|held| Arc::ptr_eq(held, self))
    }
}

impl Context {
    /// Notes an event that only the application can bring to its end.
    fn await_application(self: &Arc<Self>, event: &Arc<Event>) {
        let mut unset = self.unset_user_events.lock();
        if unset.is_empty() {
            self.streams.iter().for_each(|stream| stream.observe_loss(Arc::<Self>::downgrade(self)));
        } else if unset.len() == unset.capacity() {
            unset.retain(|event| event.strong_count() > 0);
            let live = unset.len();
            unset.reserve(live);
        }
        unset.push(Arc::downgrade(event));
    }

    /// The user events that are not set, and all that waits for them.
    fn held_by_user_events(&self) -> Vec<Arc<Event>> {
        let unset = self.unset_user_events.lock().clone();
        let mut held: Vec<_> =
            unset.iter().filter_map(Weak::upgrade).filter(|event| event.needs_application()).collect();
        let (mut seen, mut visited) = (HashSet::new(), 0);
        while let Some(event) = held.get(visited).cloned() {
            let state = event.state.lock();
            let dependants = state.dependants.iter().map(|edge| &edge.dependant);
            held.extend(dependants.filter(|dependant| seen.insert(Arc::as_ptr(dependant))).cloned());
            visited += 1;
        }
        held
    }
}

//! Starting commands when their dependencies allow, and passing completion and failure on.
//!
//! A command reaches a stream only once all that it waits for is in that stream or complete, so the device never waits
//! for the host. No thread holds the locks of two events, and an event's lock comes before its stream's. Chains are
//! followed by lists, not recursion.

use std::collections::VecDeque;
use std::sync::Arc;

use clutch_vulkan::{LossObserver, Observer, Stopwatch, Stream, host_time};
use opencl_sys::*;
use parking_lot::MutexGuard;

use super::{Event, Phase, State, Work};
use crate::runtime::context::Context;
use crate::runtime::error::{Error, Result, contain};
use crate::runtime::queue::Queue;

/// The status of a command that did not run because of another's failure.
const ABANDONED: cl_int = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

/// What a new command's counts of awaited events start from, so that none reaches 0 while it is being linked.
pub(super) const UNLINKED: usize = usize::MAX / 2;

/// A dependant, as the event that it waits for knows it.
pub(super) struct Edge {
    pub dependant: Arc<Event>,
    /// It waits because of its queue's order, not its wait list.
    is_successor: bool,
    /// It may start once this event is recorded.
    follows_in_stream: bool,
    /// False for a successor that was enqueued after this event had failed.
    shares_failure: bool,
}

/// The commands that one thread has found ready, and has yet to start.
#[derive(Default)]
struct Ready(VecDeque<Arc<Event>>);

impl Ready {
    /// Starts them, and those that follow from them. Nobody may flush again, so this does.
    fn start_all(mut self) {
        if self.0.is_empty() {
            return;
        }
        let mut streams = Vec::<Arc<Stream>>::new();
        while let Some(event) = self.0.pop_front() {
            event.start(event.state.lock(), &mut self);
            let stream = event.command_queue().stream();
            if !streams.iter().any(|known| Arc::ptr_eq(known, stream)) {
                streams.push(stream.clone());
            }
        }
        streams.iter().for_each(|stream| stream.hurry());
    }

    /// Queues `event` if it waits for nothing more. A failed command keeps only its place in its queue.
    fn offer(&mut self, event: &Arc<Event>, state: &mut State) {
        if event.claim(state) {
            self.0.push_back(event.clone());
        }
    }

    fn satisfy(&mut self, edge: &Edge, by_recording: bool) {
        let mut state = edge.dependant.state.lock();
        *state.awaited(edge.is_successor) -= 1;
        state.follows_recorded |= by_recording;
        self.offer(&edge.dependant, &mut state);
    }

    /// Fails commands that have not started, and all that wait for them.
    fn abandon(&mut self, mut doomed: Vec<Arc<Event>>) {
        while let Some(event) = doomed.pop() {
            let mut state = event.state.lock();
            if event.status() <= CL_COMPLETE || state.phase != Phase::Waiting {
                continue;
            }
            event.advance(&mut state, ABANDONED);
            let work = std::mem::take(&mut state.work);
            doomed.extend(state.doomed_by(&event));
            self.offer(&event, &mut state);
            // Dropping memory objects runs the application's callbacks.
            drop(state);
            drop(work);
        }
    }

    /// Lets those dependants of a recorded command go on that can follow it in its stream.
    fn follow(&mut self, event: &Event, mut state: MutexGuard<'_, State>) {
        // Another thread may have failed the command, and not have got to its dependants yet.
        let doomed = state.doomed_by(event);
        let followable = state.is_followable();
        let (followers, others): (Vec<_>, Vec<_>) =
            state.dependants.drain(..).partition(|edge| followable && edge.follows_in_stream);
        state.dependants.extend(others);
        drop(state);
        self.abandon(doomed);
        followers.iter().for_each(|edge| self.satisfy(edge, true));
    }

    /// Lets the dependants of a settled event go on.
    fn release(&mut self, event: &Event) {
        let mut state = event.state.lock();
        let doomed = state.doomed_by(event);
        let edges = std::mem::take(&mut state.dependants);
        drop(state);
        self.abandon(doomed);
        edges.iter().for_each(|edge| self.satisfy(edge, false));
    }
}

impl State {
    fn awaited(&mut self, predecessors: bool) -> &mut usize {
        if predecessors { &mut self.awaited_predecessors } else { &mut self.awaited_events }
    }

    /// The dependants that fail with `event`, whose state this is, if it has failed.
    fn doomed_by(&self, event: &Event) -> Vec<Arc<Event>> {
        let failed = event.status() < CL_COMPLETE;
        self.dependants.iter().filter(|edge| failed && edge.shares_failure).map(|edge| edge.dependant.clone()).collect()
    }

    /// Whether later commands in the same stream need wait no longer.
    fn is_followable(&self) -> bool {
        matches!(self.phase, Phase::Recorded(_)) && self.finish.is_none()
    }
}

impl Event {
    fn command_queue(&self) -> &Arc<Queue> {
        self.queue.as_ref().expect("only commands are scheduled")
    }

    fn is_on(&self, stream: &Arc<Stream>) -> bool {
        self.queue.as_ref().is_some_and(|queue| Arc::ptr_eq(queue.stream(), stream))
    }

    fn is_on_lost_device(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.stream().is_lost())
    }

    /// Whether device work that waits for this event could be recorded in `stream` now.
    pub(in crate::runtime) fn lets_record_on(&self, stream: &Arc<Stream>) -> bool {
        let state = self.state.lock();
        state.phase == Phase::Settled || (state.is_followable() && self.is_on(stream))
    }

    /// Makes a new command wait, and starts it if it need not.
    pub(in crate::runtime) fn schedule(self: &Arc<Self>, predecessors: &[Arc<Self>], wait_list: &[Arc<Self>]) {
        let (mut ready, stream) = (Ready::default(), self.command_queue().stream());
        let (mut awaited, mut follows_recorded) = ([0; 2], false);
        for (dependencies, is_successor) in [(predecessors, true), (wait_list, false)] {
            for dependency in dependencies {
                let mut other = dependency.state.lock();
                let (failed, phase) = (dependency.status() < CL_COMPLETE, other.phase);
                let follows_in_stream = self.can_follow_in_stream && dependency.is_on(stream);
                if phase == Phase::Settled || (follows_in_stream && other.is_followable()) {
                    drop(other);
                    follows_recorded |= phase != Phase::Settled;
                } else {
                    let dependant = self.clone();
                    other.dependants.push(Edge { dependant, is_successor, follows_in_stream, shares_failure: !failed });
                    drop(other);
                    awaited[usize::from(is_successor)] += 1;
                    if matches!(phase, Phase::Recorded(_)) {
                        dependency.command_queue().stream().hurry();
                    }
                }
                if failed && !is_successor {
                    ready.abandon(vec![self.clone()]);
                }
            }
        }

        if self.is_on_lost_device() {
            ready.abandon(vec![self.clone()]);
        }

        let mut state = self.state.lock();
        for is_successor in [true, false] {
            *state.awaited(is_successor) -= UNLINKED - awaited[usize::from(is_successor)];
        }
        state.follows_recorded |= follows_recorded;
        if self.claim(&mut state) {
            self.start(state, &mut ready);
        } else {
            drop(state);
        }
        ready.start_all();
    }

    /// Whether the caller is the one to start the command.
    fn claim(&self, state: &mut State) -> bool {
        let may_start = state.phase == Phase::Waiting
            && state.awaited_predecessors == 0
            && (state.awaited_events == 0 || self.status() < CL_COMPLETE);
        if may_start {
            state.phase = Phase::Started;
        }
        may_start
    }

    fn start(self: &Arc<Self>, mut state: MutexGuard<'_, State>, ready: &mut Ready) {
        let work = std::mem::take(&mut state.work);
        let in_stream = matches!(work, Work::Device(_)) || state.follows_recorded;
        if let Some(times) = &mut state.times {
            times[1..].fill(host_time());
        }
        let profiled = state.times.is_some();
        self.advance(&mut state, if in_stream { CL_SUBMITTED } else { CL_RUNNING });
        drop(state);

        let result = match work {
            Work::Detached(hand_over) => return hand_over(self.clone()),
            Work::Host(mut run) => contain(|| {
                let _migration = self.context.lock_migration();
                run(self.command_queue())
            }),
            work if in_stream => match self.record(work, profiled, ready) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            _ => Ok(()),
        };
        self.settle(self.status_for(result));
        ready.release(self);
    }

    /// Puts the command into its stream. Fails only if the stream cannot even keep its place.
    fn record(self: &Arc<Self>, mut work: Work, profiled: bool, ready: &mut Ready) -> Result<()> {
        let queue = self.command_queue();
        let stream = queue.stream();
        let recorded = contain(|| {
            let _migration = self.context.lock_migration();
            let stopwatch = profiled.then(|| Stopwatch::start(stream)).transpose()?;
            let finish = if let Work::Device(record) = &mut work { record(queue)? } else { None };
            stopwatch.iter().try_for_each(|stopwatch| stopwatch.stop(stream))?;
            Ok((finish, stopwatch))
        });

        let failure = recorded.as_ref().err().map(|error| self.report(error));
        let mut state = self.state.lock();
        state.work = work;
        (state.finish, state.stopwatch) = recorded.unwrap_or_default();
        if let Some(code) = failure {
            self.advance(&mut state, code);
        }
        // The stream may reach the command at once, but finds it locked until it counts as recorded.
        state.phase = Phase::Recorded(stream.observe(self.clone())?);
        self.changed.notify_all();
        if !state.dependants.is_empty() {
            ready.follow(self, state);
        }
        Ok(())
    }

    /// Makes the command's own failure known, and returns its code.
    fn report(&self, error: &Error) -> cl_int {
        self.context.report(error);
        if let Some(queue) = &self.queue {
            queue.note_failure(self, error);
        }
        error.code
    }

    fn status_for(&self, result: Result<()>) -> cl_int {
        result.map_or_else(|error| self.report(&error), |()| CL_COMPLETE)
    }

    /// Ends the event with `status`, unless it has ended. Its dependants have yet to be released.
    pub(super) fn settle(&self, status: cl_int) -> bool {
        self.settle_in(&mut self.state.lock(), status)
    }

    fn settle_in(&self, state: &mut State, status: cl_int) -> bool {
        if std::mem::replace(&mut state.phase, Phase::Settled) == Phase::Settled {
            return false;
        }
        if state.stopwatch.take().is_none()
            && let Some(times) = &mut state.times
        {
            times[3] = host_time();
        }
        if let (Some(label), Some(times), CL_COMPLETE) = (&state.label, state.times, status.min(self.status())) {
            label.show(self.command_queue(), times);
        }
        self.advance(state, status);
        true
    }

    pub(super) fn release_dependants(&self) {
        let mut ready = Ready::default();
        ready.release(self);
        ready.start_all();
    }

    /// Ends an external event, or a command with [`Work::Detached`].
    pub fn complete(&self, result: Result<()>) {
        self.settle(self.status_for(result));
        self.release_dependants();
    }
}

impl Observer for Event {
    fn reached(&self, result: clutch_vulkan::Result<()>) -> bool {
        let mut state = self.state.lock();
        state.phase = Phase::Finishing;
        self.advance(&mut state, CL_RUNNING);
        let (work, finish) = (std::mem::take(&mut state.work), state.finish.take());
        let mut result = result.map_err(Error::from);
        if let (Ok(()), State { stopwatch: Some(stopwatch), times: Some(times), .. }) = (&result, &mut *state) {
            match stopwatch.read(self.command_queue().stream()) {
                Ok([start, end]) => (times[2], times[3]) = (start.max(times[1]), end.max(times[1])),
                Err(error) => result = Err(error.into()),
            }
        }
        drop(state);
        let result = result.and_then(|()| finish.map_or(Ok(()), contain));
        drop(work);
        let status = self.status_for(result);
        let mut state = self.state.lock();
        self.settle_in(&mut state, status);
        !state.dependants.is_empty()
    }

    fn follow_up(&self) {
        self.release_dependants();
    }
}

impl LossObserver for Context {
    /// The stream has failed the commands that reached it. This fails those that still wait for the application.
    fn device_lost(&self) {
        let mut ready = Ready::default();
        ready.abandon(self.held_by_user_events().into_iter().filter(|event| event.is_on_lost_device()).collect());
        ready.start_all();
    }
}

impl Drop for Event {
    /// Only a user event or a placeholder that was given up still has dependants. They can never run.
    fn drop(&mut self) {
        if !self.state.get_mut().dependants.is_empty() {
            self.settle(ABANDONED);
            self.release_dependants();
        }
    }
}

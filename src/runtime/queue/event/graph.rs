//! Starting commands when their dependencies allow, and passing completion and failure on.
//!
//! A command reaches a device only once all that it waits for is recorded there or complete, so the device never waits
//! for the host. Each command counts what it still waits for, and each event lists its dependants. An example, in one
//! in-order queue, with a user event U:
//!
//! ```text
//! the application         kernel A (after U)   kernel B        large read C
//! enqueues all three      waits for U          waits for A     waits for B
//! sets U                  is recorded          is recorded     waits for B: the host needs it complete
//! (the batch is retired)  is settled           is settled      goes to the host executor
//! ```
//!
//! Had U failed, all three would have got a negative status at once. Each is still settled only after its predecessor.
//!
//! No thread holds the locks of two events. Chains are followed by lists, not recursion.

use std::collections::VecDeque;
use std::sync::Arc;

use clutch_vulkan::Ticket;
use opencl_sys::*;
use parking_lot::MutexGuard;
use rustc_hash::FxHashSet;

use super::{Edge, Event, Phase, State, UNLINKED};
use crate::runtime::error::Result;
use crate::runtime::host_executor;
use crate::runtime::queue::fault::Fault;

/// The status of a command that did not run because of another's failure.
const ABANDONED: cl_int = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

/// The commands that one thread has found ready, and has yet to start.
#[derive(Default)]
struct Ready(VecDeque<Arc<Event>>);

impl Ready {
    /// Starts them, and those that follow from them. Nobody may flush again, so this does.
    fn start_all(self) {
        self.start_some(false);
    }

    /// Recording stalls when the device is far behind. The thread that happens to release a long chain has other duties,
    /// so unless it `may_stall` it leaves the rest to the host executor.
    fn start_some(mut self, may_stall: bool) {
        let mut recorded = Vec::new();
        while let Some(event) = self.0.pop_front() {
            let gpu = event.command_queue().gpu();
            if may_stall {
                gpu.retire_if_due();
            } else if event.is_for_device && gpu.is_about_to_stall() {
                self.0.push_front(event);
                host_executor::post(Box::new(move || self.start_some(true)));
                break;
            }
            recorded.extend(self.start(&event, event.state.lock(), false).map(|ticket| (event, ticket)));
        }
        recorded.iter().for_each(|(event, ticket)| event.command_queue().gpu().flush_and_notify(*ticket));
    }

    /// Starts a command that this thread has claimed. Returns the point after it, if it is recorded.
    fn start(&mut self, event: &Arc<Event>, state: MutexGuard<'_, State>, is_own_call: bool) -> Option<Ticket> {
        let state = event.start(state, is_own_call)?;
        match state.phase {
            Phase::Recorded(ticket) => {
                self.follow(event, state, ticket);
                return Some(ticket);
            }
            _ => self.release(event, state),
        }
        None
    }

    /// Queues `event` if it waits for nothing more. A failed command keeps only its place in its queue.
    fn offer(&mut self, event: &Arc<Event>, state: &mut State) {
        if event.claim(state) {
            self.0.push_back(event.clone());
        }
    }

    /// `recorded` is the point after the dependency, unless that is settled.
    fn satisfy(&mut self, edge: &Edge, recorded: Option<Ticket>) {
        let mut state = edge.dependant.state.lock();
        *state.awaited(edge.is_successor) -= 1;
        recorded.into_iter().for_each(|ticket| state.after.add(ticket, edge.is_successor));
        self.offer(&edge.dependant, &mut state);
    }

    /// Fails commands that have not started, and all that wait for them. `fault` is the cause, if that is a command's.
    fn abandon(&mut self, mut doomed: Vec<Arc<Event>>, fault: Option<Arc<Fault>>) {
        let mut passed = FxHashSet::default();
        while let Some(event) = doomed.pop() {
            let mut state = event.state.lock();
            if state.phase != Phase::Waiting {
                continue;
            }
            if event.status() < CL_COMPLETE {
                // Later commands of its queue did not share its earlier failure, but they do follow this one.
                if let Some(fault) = fault.as_ref().filter(|fault| fault.is_news_after(state.fault.as_ref()))
                    && passed.insert(Arc::as_ptr(&event))
                {
                    event.command_queue().faults.add(fault);
                    doomed.extend(state.dependants.iter().map(|edge| edge.dependant.clone()));
                }
                continue;
            }
            state.command.iter().for_each(|command| command.cancel());
            event.fail(&mut state, ABANDONED, fault.clone());
            let command = state.command.take();
            doomed.extend(state.doomed_by(&event));
            self.offer(&event, &mut state);
            // Dropping memory objects takes other locks.
            drop(state);
            drop(command);
        }
    }

    /// Lets those dependants of a recorded command go on that can follow it on its device.
    fn follow(&mut self, event: &Event, mut state: MutexGuard<'_, State>, ticket: Ticket) {
        // The usual command is recorded within its own call, and has none.
        if state.dependants.is_empty() {
            return;
        }
        // Another thread may have failed the command, and not have got to its dependants yet.
        let (doomed, fault) = (state.doomed_by(event), state.fault.clone());
        let is_followable = state.followable().is_some();
        let (followers, others): (Vec<_>, Vec<_>) =
            state.dependants.drain(..).partition(|edge| is_followable && edge.dependant.can_follow(event));
        state.dependants.extend(others);
        drop(state);
        self.abandon(doomed, fault);
        followers.iter().for_each(|edge| self.satisfy(edge, Some(ticket)));
    }

    /// Lets the dependants of a settled event go on.
    fn release(&mut self, event: &Event, mut state: MutexGuard<'_, State>) {
        let (doomed, fault) = (state.doomed_by(event), state.fault.clone());
        let edges = std::mem::take(&mut state.dependants);
        drop(state);
        self.abandon(doomed, fault);
        edges.iter().for_each(|edge| self.satisfy(edge, None));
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
}

impl Event {
    /// Makes a new command wait, and starts it if it need not.
    pub(in crate::runtime::queue) fn schedule(self: &Arc<Self>, predecessors: &[Arc<Self>], wait_list: &[Arc<Self>]) {
        let (mut ready, mut awaited, mut after) = (Ready::default(), [0; 2], clutch_vulkan::Tickets::default());
        for (dependencies, is_successor) in [(predecessors, true), (wait_list, false)] {
            for dependency in dependencies {
                let mut other = dependency.state.lock();
                let (failed, phase) = (dependency.status() < CL_COMPLETE, other.phase);
                let fault = other.fault.clone();
                match other.followable().filter(|_| self.can_follow(dependency)) {
                    _ if phase == Phase::Settled => drop(other),
                    Some(ticket) => {
                        drop(other);
                        after.add(ticket, is_successor);
                    }
                    None => {
                        other.dependants.push(Edge { dependant: self.clone(), is_successor, shares_failure: !failed });
                        drop(other);
                        awaited[usize::from(is_successor)] += 1;
                        if let Phase::Recorded(ticket) = phase {
                            dependency.command_queue().gpu().flush_and_notify(ticket);
                        }
                    }
                }
                if failed && !is_successor {
                    ready.abandon(vec![self.clone()], fault);
                }
            }
        }

        // A fault is noted in its queue before its event fails, so one that the edges above have missed is found here.
        let fault = self.command_queue().faults.unseen();
        if fault.is_some() || self.is_on_lost_device() {
            ready.abandon(vec![self.clone()], fault);
        }

        let mut state = self.state.lock();
        for is_successor in [true, false] {
            *state.awaited(is_successor) -= UNLINKED - awaited[usize::from(is_successor)];
        }
        let by_edges = std::mem::replace(&mut state.after, after);
        by_edges.as_slice().iter().for_each(|&ticket| state.after.add(ticket, false));
        if self.claim(&mut state) {
            ready.start(self, state, true);
        } else {
            drop(state);
        }
        if !ready.0.is_empty() {
            ready.start_all();
        }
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

    pub(super) fn release_dependants(&self) {
        let mut ready = Ready::default();
        ready.release(self, self.state.lock());
        ready.start_all();
    }

    pub(super) fn abandon_all(events: Vec<Arc<Self>>) {
        let mut ready = Ready::default();
        ready.abandon(events, None);
        ready.start_all();
    }

    /// Ends an external event, or a command that another thread has run.
    pub fn complete(&self, result: Result<()>) {
        drop(self.settle_with(result));
        self.release_dependants();
    }
}

impl Drop for Event {
    /// Only a user event or a placeholder that was given up still has dependants. They can never run.
    fn drop(&mut self) {
        if !self.state.get_mut().dependants.is_empty() {
            self.settle(&mut self.state.lock(), ABANDONED);
            self.release_dependants();
        }
    }
}

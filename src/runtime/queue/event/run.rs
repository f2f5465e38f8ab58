//! Running one command whose turn has come, and ending its event.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use clutch_process::Visit;
use clutch_vulkan::{Demand, DeviceQueue, Observer, Ticket, Tickets};
use opencl_sys::*;
use parking_lot::MutexGuard;

use super::{Event, Phase, State};
use crate::runtime::command::{Command, Execution, Finish, Site, application};
use crate::runtime::error::{Error, Result, contain};
use crate::runtime::queue::fault::Fault;
use crate::runtime::{host_executor, trace};

type Guard<'a> = MutexGuard<'a, State>;

impl Event {
    /// Starts a claimed command. Returns its state once it is recorded or settled, or none if another thread has it.
    ///
    /// Long work on the host is done here only in the call that enqueues it.
    pub(super) fn start<'a>(self: &'a Arc<Self>, mut state: Guard<'a>, is_own_call: bool) -> Option<Guard<'a>> {
        let (command, after) = (state.command.take().unwrap_or_default(), std::mem::take(&mut state.after));
        let site = command.site();
        let is_recorded = site == Site::Device || !after.as_slice().is_empty();
        state.timing.iter_mut().for_each(|timing| timing.note_start());
        let is_timed = state.timing.is_some();
        self.advance(&mut state, if is_recorded { CL_SUBMITTED } else { CL_RUNNING });
        drop(state);

        let is_native = matches!(*command, Command::Native(_));
        let job = |command| {
            let event = self.clone();
            Box::new(move || {
                let _visit = Visit::start();
                event.complete(event.run_on_host(command));
            })
        };
        let result = match site {
            _ if is_recorded => match self.record(command, &after, is_timed) {
                Ok(state) => return Some(state),
                Err(error) => Err(error),
            },
            Site::Host { is_quick: false } if !is_own_call => {
                host_executor::post(job(command));
                return None;
            }
            Site::Host { .. } => self.run_on_host(command),
            Site::Application => Err(application::detach(is_native, job(command)).err()?),
            Site::Nowhere | Site::Device => Ok(()),
        };
        Some(self.settle_with(result))
    }

    /// The Vulkan queue for the command, in which it follows `after`.
    fn choose_queue(&self, command: &Command, after: &[Ticket]) -> Result<DeviceQueue<'_>> {
        let queue = self.command_queue();
        let (client, priority) = (Arc::as_ptr(queue).addr(), queue.priority);
        Ok(queue.gpu().queue_for(Demand { after, client, priority, is_transfer: command.suits_transfer_queues() })?)
    }

    fn execution<'a>(&'a self, queue: DeviceQueue<'a>) -> Execution<'a> {
        let (owner, context) = (self.command_queue(), self.context());
        Execution { context, slot: owner.slot, queue, call: self.call, track: trace::is_on().then(|| owner.track()) }
    }

    /// The command is dropped on return, and so before it counts as complete.
    fn run_on_host(&self, command: Box<Command>) -> Result<()> {
        contain(move || {
            let _migration = (command.site() != Site::Application).then(|| self.context().lock_migration(false));
            command.run(&self.execution(self.choose_queue(&command, &[])?), false, &mut Vec::new()).map(drop)
        })
    }

    /// Puts the command into one of its device's queues. Fails only if that cannot even keep the command's place.
    fn record(self: &Arc<Self>, command: Box<Command>, after: &Tickets, is_timed: bool) -> Result<Guard<'_>> {
        // A marker behind one point ends with that point, and not with what was recorded since.
        if let (Command::Marker, &[ticket], false) = (&*command, after.as_slice(), is_timed) {
            let state = self.state.lock();
            if self.command_queue().gpu().observe_at(ticket, self.clone()) {
                return Ok(self.note_recorded(ticket, state));
            }
        }

        let (queue, mut finish) = (self.choose_queue(&command, after.as_slice())?, Vec::new());
        let recorded = contain(|| {
            let _migration = self.context().lock_migration(command.has_twins());
            command.run(&self.execution(queue), is_timed, &mut finish)
        });
        // A program that has the event of a read will wait for it, and may enqueue more first to keep the device busy.
        let is_urgent = matches!(*command, Command::Read(_));
        let recorded = recorded.map_err(|error| self.report(error));
        let mut state = self.state.lock();
        state.may_fail_late = finish.iter().any(|finish| matches!(finish, Finish::Deliver(..)));
        (state.command, state.finish) = (Some(command), finish);
        match (recorded, &mut state.timing) {
            (Ok(stopwatch), Some(timing)) => timing.stopwatch = stopwatch,
            (Ok(_), None) => {}
            (Err(fault), _) => self.fail(&mut state, fault.error.code, Some(fault)),
        }
        // The queue may reach the command at once, but finds it locked until it counts as recorded.
        let ticket = queue.observe(self.clone(), is_urgent)?;
        Ok(self.note_recorded(ticket, state))
    }

    fn note_recorded<'a>(&self, ticket: Ticket, mut state: Guard<'a>) -> Guard<'a> {
        self.count_host_writes(1);
        state.phase = Phase::Recorded(ticket);
        self.changed.notify_all();
        state
    }

    fn count_host_writes(&self, change: isize) {
        let counts = &self.context().host_writes;
        for (writes, count) in
            [(self.access.device_writes, &counts.by_device), (self.access.host_writes_late, &counts.by_host)]
        {
            if writes {
                count.fetch_add(change as usize, SeqCst);
            }
        }
    }

    /// Tells the log and the application's callback of the command's own failure.
    fn report(&self, error: Error) -> Arc<Fault> {
        self.context().report(&error);
        Fault::new(error)
    }

    /// Ends the event with the result of its work, unless it has ended. Its dependants have yet to be released.
    pub(super) fn settle_with(&self, result: Result<()>) -> Guard<'_> {
        let fault = result.err().map(|error| self.report(error));
        let mut state = self.state.lock();
        if let Some(fault) = fault {
            self.fail(&mut state, fault.error.code, Some(fault));
        }
        self.settle(&mut state, CL_COMPLETE);
        state
    }

    /// Ends the event with `status`, and returns whether it had not ended before.
    pub(super) fn settle(&self, state: &mut State, status: cl_int) -> bool {
        if std::mem::replace(&mut state.phase, Phase::Settled) == Phase::Settled {
            return false;
        }
        if let Some(timing) = &mut state.timing {
            timing.note_end();
            if status.min(self.status()) == CL_COMPLETE {
                timing.show(self.command_queue(), self.call);
            }
        }
        self.advance(state, status);
        true
    }
}

impl Observer for Event {
    fn reached(&self, result: clutch_vulkan::Result<()>) -> bool {
        let mut state = self.state.lock();
        let command = state.command.take();
        if let Phase::Recorded(ticket) = state.phase {
            state.phase = Phase::Finishing(ticket);
        }
        self.advance(&mut state, CL_RUNNING);
        let finish = std::mem::take(&mut state.finish);
        let mut result = result.map_err(Error::from);
        if let Some(timing) = &mut state.timing {
            result = result.and_then(|()| timing.read_stopwatch(self.command_queue().gpu()));
        }
        drop(state);
        if !finish.is_empty() {
            let gpu = self.command_queue().gpu();
            result = result.and_then(|()| finish.into_iter().try_for_each(|finish| contain(|| finish.run(gpu))));
        }
        self.count_host_writes(-1);
        if let (Err(_), Some(command)) = (&result, &command) {
            command.for_each_use(|storage, writes| {
                if writes {
                    storage.note_failed_write();
                }
            });
        }
        drop(command);
        !self.settle_with(result).dependants.is_empty()
    }

    fn follow_up(&self) {
        self.release_dependants();
    }

    fn is_watched(&self) -> bool {
        self.header.references.load(Relaxed) > 0
    }
}

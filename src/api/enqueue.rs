//! What all `clEnqueue...` calls share: the queue, the wait list, the event, and blocking.

use std::any::Any;

use super::prelude::*;
use crate::runtime::gl::Loan;
use crate::runtime::queue::event::Events;
use crate::runtime::storage::mapping::{Mapping, Mappings};

pub type EventOut = Out<Handle<Event>>;

/// A memory object of this context.
pub fn mem_of(context: &Arc<Context>, handle: Handle<Mem>) -> Result<Arc<Mem>> {
    let mem = handle.get()?;
    ensure!(Arc::ptr_eq(&mem.context, context), CL_INVALID_CONTEXT, "{handle:?} is of another context");
    Ok(mem)
}

/// A command whose common arguments are checked.
pub struct Enqueue {
    pub queue: Arc<Queue>,
    pub wait_list: Events,
    event: EventOut,
}

impl Enqueue {
    pub fn new(queue: Handle<Queue>, wait_list: List<Handle<Event>>, event: EventOut) -> Result<Self> {
        let queue = queue.get()?;
        let handles = wait_list.consistent();
        let handles =
            handles.ok_or_else(|| error!(CL_INVALID_EVENT_WAIT_LIST, "the wait list does not match its count"))?;
        let mut wait_list = Events::with_capacity(handles.len());
        for handle in handles {
            let event = handle.get().map_err(|cause| error!(CL_INVALID_EVENT_WAIT_LIST, "{}", cause.message))?;
            ensure!(Arc::ptr_eq(event.context(), &queue.context), CL_INVALID_CONTEXT, "an event is of another context");
            wait_list.push(event);
        }
        Ok(Self { queue, wait_list, event })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.queue.context
    }

    pub fn mem(&self, handle: Handle<Mem>) -> Result<Arc<Mem>> {
        mem_of(self.context(), handle)
    }

    /// For the commands that must refuse a failed event even though they do not block.
    pub fn check_wait_list_has_not_failed(&self) -> Result<()> {
        let has_failed = self.wait_list.iter().any(|event| event.status() < CL_COMPLETE);
        ensure!(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list failed");
        Ok(())
    }

    pub fn submit(self, kind: cl_command_type, command: impl Into<Box<Command>>) -> Result<()> {
        self.submit_boxed(kind, command.into(), CL_FALSE)
    }

    /// Enqueues the command, and waits for it if `blocking` is set.
    pub fn submit_and_wait(self, kind: cl_command_type, command: Command, blocking: cl_bool) -> Result<()> {
        self.submit_boxed(kind, Box::new(command), blocking)
    }

    fn submit_boxed(self, kind: cl_command_type, command: Box<Command>, blocking: cl_bool) -> Result<()> {
        if let Some(video) = &self.context().video {
            command.try_for_each_use(|storage, _| video.check_acquired(storage))?;
        }
        let enqueue = if blocking == CL_FALSE { Queue::enqueue } else { Queue::enqueue_and_wait };
        let event = match Loan::take(&self.queue, &command, &self.wait_list)? {
            None => enqueue(&self.queue, kind, command, &self.wait_list),
            Some(loan) => {
                let event = enqueue(&self.queue, kind, command, std::slice::from_ref(&loan.acquired));
                let event = loan.give_back(&self.queue, event, self.wants_event() || blocking != CL_FALSE);
                if blocking == CL_FALSE {
                    return self.conclude_sharing(event);
                }
                event.wait_until_ended();
                event
            }
        };
        // A command that fails by itself within the call fails the call. A kernel's result goes by its event, however soon.
        let (status, abandoned) = (event.status(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        let is_own_failure = || self.queue.gpu().is_lost() || (status != abandoned && !event.may_fail_late());
        if blocking != CL_FALSE || (status < CL_COMPLETE && is_own_failure()) {
            let listed = self.wait_list.iter().any(|event| event.poll() < CL_COMPLETE);
            ensure!(!listed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list failed");
            self.queue.check_health()?;
            ensure!(status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an earlier command failed");
        }
        self.conclude(event);
        Ok(())
    }

    /// Starts `mapping` of one of `mappings`' regions, and returns its address. The command keeps `owner` alive.
    pub fn map(
        self,
        kind: cl_command_type,
        (mappings, owner): (&Mappings, Option<Arc<dyn Any + Send + Sync>>),
        mapping: Mapping,
        blocking: cl_bool,
    ) -> Result<*mut u8> {
        let (address, mapping) = (mapping.host.as_ptr(), Arc::new(mapping));
        self.submit_and_wait(kind, Command::map(mapping.clone(), owner), blocking)?;
        mappings.add(mapping);
        Ok(address)
    }

    /// Ends a call that hands objects or a signal to another API. The program may go on there with no other call, so a
    /// failure that has kept the command from running fails this one, unless the program knows of it.
    pub fn conclude_sharing(self, event: Arc<Event>) -> Result<()> {
        if event.status() < CL_COMPLETE {
            self.queue.check_health()?;
        }
        self.conclude(event);
        Ok(())
    }

    pub fn wants_event(&self) -> bool {
        !self.event.is_null()
    }

    /// Ends a call that has succeeded. The application gets the command's event, if it asked for it.
    pub fn conclude(&self, event: Arc<Event>) {
        self.queue.gpu().retire_if_due();
        if self.wants_event() {
            self.event.set(Handle::give(event));
        }
    }
}

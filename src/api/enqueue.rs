//! What all `clEnqueue...` calls share: the queue, the wait list, the event, and blocking.

use super::gl_commands::check_fence;
use super::prelude::*;
use crate::runtime::callbacks;
use crate::runtime::event::Events;

pub type EventOut = Out<Handle<Event>>;

/// A command whose common arguments are checked.
pub struct Enqueue {
    pub queue: Arc<Queue>,
    pub wait_list: Events,
    event: EventOut,
}

impl Enqueue {
    pub fn new(queue: Handle<Queue>, wait_list: List<Handle<Event>>, event: EventOut) -> Result<Self> {
        Self::with_fences(queue, wait_list, event, &[])
    }

    /// For a command that may wait for the events of these kinds of fence.
    pub fn with_fences(
        queue: Handle<Queue>,
        wait_list: List<Handle<Event>>,
        event: EventOut,
        fences: &[cl_command_type],
    ) -> Result<Self> {
        let queue = queue.get()?;
        let handles = wait_list.consistent();
        let handles =
            handles.ok_or_else(|| error!(CL_INVALID_EVENT_WAIT_LIST, "the wait list does not match its count"))?;
        let mut wait_list = Events::with_capacity(handles.len());
        for handle in handles {
            let event = handle.get().map_err(|cause| error!(CL_INVALID_EVENT_WAIT_LIST, "{}", cause.message))?;
            ensure!(Arc::ptr_eq(&event.context, &queue.context), CL_INVALID_CONTEXT, "an event is of another context");
            check_fence(&event, fences)?;
            wait_list.push(event);
        }
        Ok(Self { queue, wait_list, event })
    }

    /// A memory object of the queue's context.
    pub fn mem(&self, handle: Handle<Mem>) -> Result<Arc<Mem>> {
        let mem = handle.get()?;
        ensure!(Arc::ptr_eq(&mem.context, &self.queue.context), CL_INVALID_CONTEXT, "{handle:?} is of another context");
        Ok(mem)
    }

    /// For the commands that must refuse a failed event even though they do not block.
    pub fn check_wait_list_has_not_failed(&self) -> Result<()> {
        let has_failed = self.wait_list.iter().any(|event| event.status() < CL_COMPLETE);
        ensure!(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list failed");
        Ok(())
    }

    pub fn submit(self, command: cl_command_type, work: Work) -> Result<()> {
        self.submit_and_wait(command, work, CL_FALSE)
    }

    /// Enqueues the command, and waits for it if `blocking` is set.
    pub fn submit_and_wait(self, command: cl_command_type, work: Work, blocking: cl_bool) -> Result<()> {
        let event = self.queue.enqueue(command, work, &self.wait_list);
        if blocking != CL_FALSE {
            event.wait_until_ended();
        } else if self.queue.stream().is_untidy() {
            callbacks::unannounced(|| self.queue.stream().tidy());
        }
        // A command that fails by itself within the call fails the call.
        let (status, abandoned) = (event.status(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        if blocking != CL_FALSE || (status < CL_COMPLETE && (status != abandoned || self.queue.stream().is_lost())) {
            let listed = self.wait_list.iter().any(|event| event.poll() < CL_COMPLETE);
            ensure!(!listed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list failed");
            self.queue.check_health()?;
            ensure!(status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an earlier command failed");
        }
        self.give_event(event);
        Ok(())
    }

    pub fn wants_event(&self) -> bool {
        !self.event.is_null()
    }

    /// Hands the command's event to the application, if it asked for it.
    pub fn give_event(&self, event: Arc<Event>) {
        if self.wants_event() {
            self.event.set(Handle::give(event));
        }
    }
}

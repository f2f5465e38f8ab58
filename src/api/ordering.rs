//! Markers and barriers, in their present and their OpenCL 1.1 forms.

use super::event::events_of_one_context;
use super::prelude::*;

#[entry_point(clEnqueueMarkerWithWaitList)]
fn enqueue_marker_with_wait_list(queue: Handle<Queue>, wait_list: List<Handle<Event>>, event: EventOut) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.submit(CL_COMMAND_MARKER, Command::Marker)
}

#[entry_point(clEnqueueBarrierWithWaitList)]
fn enqueue_barrier_with_wait_list(queue: Handle<Queue>, wait_list: List<Handle<Event>>, event: EventOut) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.submit(CL_COMMAND_BARRIER, Command::Marker)
}

#[entry_point(clEnqueueMarker)]
fn enqueue_marker(queue: Handle<Queue>, event: EventOut) -> Result<()> {
    let queue = queue.get()?;
    ensure!(!event.is_null(), CL_INVALID_VALUE, "event is null");
    event.set(Handle::give(queue.enqueue(CL_COMMAND_MARKER, Command::Marker, &[])));
    Ok(())
}

#[entry_point(clEnqueueBarrier)]
fn enqueue_barrier(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.enqueue(CL_COMMAND_BARRIER, Command::Marker, &[]);
    Ok(())
}

#[entry_point(clEnqueueWaitForEvents)]
fn enqueue_wait_for_events(queue: Handle<Queue>, events: List<Handle<Event>>) -> Result<()> {
    let (queue, events) = (queue.get()?, events_of_one_context(events)?);
    ensure!(Arc::ptr_eq(events[0].context(), &queue.context), CL_INVALID_CONTEXT, "the events are of another context");
    queue.enqueue(CL_COMMAND_BARRIER, Command::Marker, &events);
    Ok(())
}

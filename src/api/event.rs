//! Waiting for, querying and setting events.

use super::handle::reference_count;
use super::params::require_callback;
use super::prelude::*;
use crate::runtime::callbacks;

/// The events of a list that must have some, all of one context.
pub fn events_of_one_context(events: List<Handle<Event>>) -> Result<Vec<Arc<Event>>> {
    let events = events.required("the event list")?.iter().map(|event| event.get()).collect::<Result<Vec<_>>>()?;
    let one_context = events.iter().all(|event| Arc::ptr_eq(event.context(), events[0].context()));
    ensure!(one_context, CL_INVALID_CONTEXT, "the events are of different contexts");
    Ok(events)
}

#[entry_point(clWaitForEvents)]
fn wait_for_events(events: List<Handle<Event>>) -> Result<()> {
    let events = events_of_one_context(events)?;
    events.iter().for_each(|event| event.wait_until_ended());
    callbacks::await_destructors();
    let worst = events.iter().map(|event| event.poll()).fold(CL_COMPLETE, cl_int::min);
    let cause =
        || events.iter().find_map(|event| event.cause()).map_or(String::new(), |cause| format!(", after {cause}"));
    ensure!(
        worst == CL_COMPLETE,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "an event has the status {worst}{}",
        cause()
    );
    Ok(())
}

#[entry_point(clGetEventInfo)]
fn get_event_info(event: Handle<Event>, name: cl_event_info, info: Info) -> Result<Answered> {
    let event = event.get()?;
    match name {
        CL_EVENT_COMMAND_QUEUE => info.value(Handle::of_some(event.queue())),
        CL_EVENT_CONTEXT => info.value(Handle::of(event.context())),
        CL_EVENT_COMMAND_TYPE => info.value::<cl_command_type>(event.command_type),
        CL_EVENT_COMMAND_EXECUTION_STATUS => info.value::<cl_int>(event.poll()),
        CL_EVENT_REFERENCE_COUNT => info.value(reference_count(&event)),
        _ => info.unknown(name),
    }
}

#[entry_point(clGetEventProfilingInfo)]
fn get_event_profiling_info(event: Handle<Event>, name: cl_profiling_info, info: Info) -> Result<Answered> {
    let Some([queued, submitted, started, ended]) = event.get()?.times() else {
        return Err(error!(
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "the event is not that of a complete command in a profiling queue"
        )
        .into_answer());
    };
    match name {
        CL_PROFILING_COMMAND_QUEUED => info.value::<cl_ulong>(queued),
        CL_PROFILING_COMMAND_SUBMIT => info.value::<cl_ulong>(submitted),
        CL_PROFILING_COMMAND_START => info.value::<cl_ulong>(started),
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => info.value::<cl_ulong>(ended),
        _ => info.unknown(name),
    }
}

#[entry_point(clRetainEvent)]
fn retain_event(event: Handle<Event>) -> Result<()> {
    event.retain()
}

#[entry_point(clReleaseEvent)]
fn release_event(event: Handle<Event>) -> Result<()> {
    event.release()
}

#[entry_point(clCreateUserEvent)]
fn create_user_event(context: Handle<Context>) -> Result<Handle<Event>> {
    Ok(Handle::give(Event::user(&context.get()?)))
}

#[entry_point(clSetUserEventStatus)]
fn set_user_event_status(event: Handle<Event>, status: cl_int) -> Result<()> {
    let event = event.get()?;
    ensure!(event.command_type == CL_COMMAND_USER, CL_INVALID_EVENT, "the event is not a user event");
    ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "{status} is neither CL_COMPLETE nor negative");
    event.set_user_status(status).map(|()| Event::make_up_waits())
}

#[entry_point(clSetEventCallback)]
fn set_event_callback(
    event: Handle<Event>,
    status: cl_int,
    callback: Option<extern "C" fn(Handle<Event>, cl_int, UserData)>,
    user_data: UserData,
) -> Result<()> {
    let (event, callback) = (event.get()?, require_callback(callback)?);
    ensure!(
        matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
        CL_INVALID_VALUE,
        "{status} cannot have a callback"
    );
    // The callback keeps its event alive, since the application may release it first.
    let kept = event.clone();
    event.on_status(status, Box::new(move |status| callback(Handle::of(&kept), status, user_data)));
    Ok(())
}

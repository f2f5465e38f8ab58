//! Enqueueing the acquires and releases of shared objects, and events for GL's fences.
//!
//! A handover runs within the application's call where it can, which orders it with that thread's GL work at no cost.
//! Otherwise it is a command on the host.

use std::sync::Arc;

use clutch_interop::Fence;
use opencl_sys::cl_egl::CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR;
use opencl_sys::*;

use super::command::Command;
use super::command::gl::{Entry, GlHandover};
use super::command::handover::Turn;
use super::context::Context;
use super::error::Result;
use super::memory::Mem;
use super::memory::gl::Link;
use super::queue::Queue;
use super::queue::event::{Event, Until};
use super::storage::custody::Request;

fn distinct(mut objects: Vec<Arc<Mem>>) -> Vec<Arc<Mem>> {
    objects.sort_by_key(Arc::as_ptr);
    objects.dedup_by(|a, b| Arc::ptr_eq(a, b));
    objects
}

fn entries(objects: Vec<Arc<Mem>>, request: fn(&Link) -> Request) -> Vec<Entry> {
    distinct(objects).into_iter().map(|mem| (mem.clone(), request(mem.link()))).collect()
}

/// Returns the command's event, and whether it has run within this call. Unless it `may_block`, it is left to the host.
fn enqueue(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    handover: &Arc<GlHandover>,
    wait_list: &[Arc<Event>],
    may_block: bool,
) -> (Arc<Event>, bool) {
    let is_home = handover.groups().all(|group| Arc::ptr_eq(group.gpu(), queue.gpu()));
    let is_local = may_block && is_home && queue.would_record_now(wait_list);
    let event = queue.enqueue(kind, Command::Gl { handover: handover.clone(), is_local }, wait_list);
    (event, handover.leave_call())
}

pub fn acquire(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    objects: Vec<Arc<Mem>>,
    wait_list: &[Arc<Event>],
) -> Arc<Event> {
    enqueue(queue, kind, &GlHandover::new(Turn::Acquire, entries(objects, Link::claim)), wait_list, true).0
}

/// If `is_observed`, the event completes only once GL's copies have. Otherwise it may complete before them, and only
/// [`ShareGroups::finish_releases`](super::share_groups::ShareGroups::finish_releases) waits for those.
pub fn release(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    objects: Vec<Arc<Mem>>,
    wait_list: &[Arc<Event>],
    is_observed: bool,
) -> Result<Arc<Event>> {
    await_other_side(queue, &objects, wait_list)?;
    Ok(hand_back(queue, kind, entries(objects, Link::unclaim), wait_list, is_observed))
}

/// Precedes a release that the caller's GL work will follow. Until the signals of shared timelines have come, it cannot
/// be submitted. A failure here leaves nothing enqueued, and the objects as they were.
fn await_other_side(queue: &Queue, objects: &[Arc<Mem>], wait_list: &[Arc<Event>]) -> Result<()> {
    let is_followed = || objects.iter().any(|mem| mem.link().shared.group().caller_has_context());
    if !queue.would_record_now(wait_list) && is_followed() { queue.await_other_side(wait_list) } else { Ok(()) }
}

fn hand_back(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    entries: Vec<Entry>,
    wait_list: &[Arc<Event>],
    is_observed: bool,
) -> Arc<Event> {
    let handover = GlHandover::new(Turn::Release, entries);
    if !handover.groups().any(|group| group.caller_has_context()) {
        return enqueue(queue, kind, &handover, wait_list, false).0;
    }
    // The caller's later GL work must follow, and GL can wait only for what is submitted. Waiting for that here is safe
    // unless the application has yet to act.
    let turn = (!queue.would_record_now(wait_list)).then(|| queue.enqueue(kind, Command::Marker, wait_list));
    turn.iter().filter(|turn| !turn.awaits_user_event()).for_each(|turn| turn.wait_until_recorded());
    let (event, has_run) = enqueue(queue, kind, &handover, turn.as_ref().map_or(wait_list, std::slice::from_ref), true);
    if has_run && is_observed && event.status() >= CL_COMPLETE {
        return enqueue(queue, kind, &handover.behind_gl(), &[event], true).0;
    }
    if !has_run && event.awaits_user_event() {
        event.owe_wait(Until::Ended);
    } else if !has_run {
        event.wait_until_ended();
    }
    event
}

/// Shared objects that are acquired for one command, because the application has not acquired them. A driver whose
/// kernels work on GL's own memory needs no acquire, so programs leave it out.
pub struct Loan {
    /// The command must wait for this.
    pub acquired: Arc<Event>,
    releases: Vec<Entry>,
}

impl Loan {
    /// `None` if the command needs none.
    pub fn take(queue: &Arc<Queue>, command: &Command, wait_list: &[Arc<Event>]) -> Result<Option<Self>> {
        let mut objects = Vec::new();
        if queue.context.gl.has_shared() {
            command.find_unacquired(&mut objects);
        }
        if objects.is_empty() {
            return Ok(None);
        }
        await_other_side(queue, &objects, wait_list)?;
        tracing::info!("acquiring {} shared objects for one command, as the program has not", objects.len());
        let borrow = |mem: Arc<Mem>| {
            let [acquire, release] = mem.link().borrow();
            ((mem.clone(), acquire), (mem, release))
        };
        let (acquires, releases) = distinct(objects).into_iter().map(borrow).unzip();
        let handover = GlHandover::new(Turn::Acquire, acquires);
        let (acquired, _) = enqueue(queue, CL_COMMAND_ACQUIRE_GL_OBJECTS, &handover, wait_list, true);
        Ok(Some(Self { acquired, releases }))
    }

    /// Releases the objects after the command. Returns the event that stands for both.
    pub fn give_back(self, queue: &Arc<Queue>, command: Arc<Event>, is_observed: bool) -> Arc<Event> {
        hand_back(queue, command.command_type, self.releases, &[command], is_observed)
    }
}

/// An event that completes when the application's fence has passed.
pub fn event_for_fence(context: &Arc<Context>, fence: Fence) -> Result<Arc<Event>> {
    /// Completes the event even if GL goes away first, when nothing is left to wait for.
    struct Completion(Arc<Event>);
    impl Drop for Completion {
        fn drop(&mut self) {
            self.0.complete(Ok(()));
        }
    }
    let kind = match fence {
        Fence::Gl { .. } => CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR,
        Fence::Egl { .. } => CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR,
    };
    let event = Event::external(context, kind);
    let completion = Completion(event.clone());
    context.gl.group()?.watch(fence, move || drop(completion))?;
    Ok(event)
}

//! The commands that acquire and release shared objects: when each half of an [`Exchange`] runs.
//!
//! The Vulkan half is always a command in the queue. The GL half runs within the application's call where it can, which
//! orders it with that thread's GL work at no cost. Otherwise it is a second command, on the host.

use std::sync::Arc;

use clutch_interop::{CopyDirection, Exchange, ShareGroup, Shared};
use opencl_sys::cl_command_type;

use crate::runtime::command::handover::{GlHandover, Turn};
use crate::runtime::command::{Command, Execution};
use crate::runtime::context::Context;
use crate::runtime::error::Result;
use crate::runtime::memory::Mem;
use crate::runtime::queue::Queue;
use crate::runtime::queue::event::Event;
use crate::runtime::storage::Slot;
use crate::runtime::trace;

/// The objects of one call.
struct Handover {
    direction: CopyDirection,
    /// One for each share group. Only EGL images of several displays make it more than one.
    parts: Vec<(Exchange, Vec<Arc<Mem>>)>,
}

fn shared(mem: &Mem) -> &Arc<Shared> {
    &mem.gl.as_ref().expect("`api` lets only shared objects through").shared
}

impl Handover {
    fn new(objects: &[Arc<Mem>], direction: CopyDirection) -> Result<Arc<Self>> {
        let mut objects = objects.to_vec();
        objects.sort_by_key(|mem| (Arc::as_ptr(shared(mem).group()), Arc::as_ptr(mem)));
        objects.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let parts = objects.chunk_by(|a, b| Arc::ptr_eq(shared(a).group(), shared(b).group())).map(|objects| {
            let listed = objects.iter().map(|mem| shared(mem).clone()).collect();
            Ok((Exchange::new(shared(&objects[0]).group(), listed, direction)?, objects.to_vec()))
        });
        Ok(Arc::new(Self { direction, parts: parts.collect::<Result<_>>()? }))
    }

    /// An acquire of nothing, which waits for the GL work so far.
    fn behind_gl(groups: impl Iterator<Item = Arc<ShareGroup>>) -> Result<Arc<Self>> {
        let parts = groups.map(|group| Ok((Exchange::new(&group, Vec::new(), CopyDirection::FromGl)?, Vec::new())));
        Ok(Arc::new(Self { direction: CopyDirection::FromGl, parts: parts.collect::<Result<_>>()? }))
    }

    fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.parts.iter().map(|(exchange, _)| exchange)
    }

    /// Leaves out the copies back of objects that no command wrote to. An acquire leaves out the opposite: the program
    /// has acquired twice or written too early, which costs it nothing on drivers that share the memory itself.
    fn choose_copies(&self) {
        for (exchange, objects) in &self.parts {
            let is_needless = |mem: &&Arc<Mem>| mem.storage.is_written() == (self.direction == CopyDirection::FromGl);
            objects.iter().filter(is_needless).for_each(|mem| exchange.skip_copy(shared(mem)));
        }
    }

    fn is_local(&self, context: &Context, slot: Slot) -> bool {
        self.exchanges().all(|exchange| context.home(exchange.group()) == slot)
    }

    fn vulkan_half(self: &Arc<Self>, queue: &Queue) -> Command {
        Command::VulkanHalf { handover: self.clone(), is_local: self.is_local(&queue.context, queue.slot) }
    }

    fn gl_half(&self, run: fn(&Exchange) -> clutch_interop::Result<()>) -> Result<()> {
        if self.direction == CopyDirection::FromGl {
            self.choose_copies();
        }
        for (exchange, objects) in &self.parts {
            trace::show("sharing", || run(exchange), |_| self.show(exchange, objects))?;
        }
        Ok(())
    }

    /// A GL half as the timeline shows it.
    fn show(&self, exchange: &Exchange, objects: &[Arc<Mem>]) -> (String, trace::Details) {
        let copies = objects.iter().filter_map(|mem| Some((exchange.copy_route(shared(mem))?.to_string(), mem)));
        let (mut routes, copies): (Vec<_>, Vec<_>) =
            copies.map(|(route, mem)| (route.clone(), format!("{:p}: {} bytes by {route}", *mem, mem.bytes))).unzip();
        routes.sort();
        routes.dedup();
        let way = if self.direction == CopyDirection::FromGl { "from GL" } else { "to GL" };
        let name =
            if routes.is_empty() { format!("no copy {way}") } else { format!("copy {way}: {}", routes.join(", ")) };
        (name, vec![("objects", copies.join("; "))])
    }

    fn acquire(
        self: &Arc<Self>,
        queue: &Arc<Queue>,
        command: cl_command_type,
        wait_list: &[Arc<Event>],
    ) -> Result<Arc<Event>> {
        if queue.would_record_now(wait_list) {
            self.gl_half(Exchange::run_in_order)?;
            return Ok(queue.enqueue(command, self.vulkan_half(queue), wait_list));
        }
        // Until the wait is over, the objects are GL's, and earlier commands may still use their twins.
        self.exchanges().for_each(Exchange::follow_caller);
        let copied = queue.enqueue(command, Command::GlHalf(self.clone()), wait_list);
        Ok(queue.enqueue(command, self.vulkan_half(queue), &[copied]))
    }
}

impl GlHandover for Handover {
    fn turn(&self) -> Turn {
        if self.direction == CopyDirection::FromGl { Turn::Acquire } else { Turn::Release }
    }

    fn objects(&self) -> Vec<Arc<Mem>> {
        self.parts.iter().flat_map(|(_, objects)| objects).cloned().collect()
    }

    fn record_vulkan_half(&self, on: &Execution<'_>) -> Result<()> {
        let is_acquire = self.direction == CopyDirection::FromGl;
        if !is_acquire {
            self.choose_copies();
        }
        for (exchange, objects) in &self.parts {
            let home = on.context.home(exchange.group());
            on.at_home(home, self.is_local(on.context, on.slot), |queue| {
                for storage in objects.iter().map(|mem| &mem.storage) {
                    let gl_lacks_writes = is_acquire && storage.is_written();
                    storage.prepare(home, queue, is_acquire)?;
                    if !gl_lacks_writes {
                        storage.forget_writes();
                    }
                }
                Ok(exchange.record(queue)?)
            })?;
        }
        Ok(())
    }

    fn run_gl_half(&self) -> Result<()> {
        self.gl_half(Exchange::run_deferred)
    }
}

pub fn acquire(
    queue: &Arc<Queue>,
    command: cl_command_type,
    objects: &[Arc<Mem>],
    wait_list: &[Arc<Event>],
) -> Result<Arc<Event>> {
    Handover::new(objects, CopyDirection::FromGl)?.acquire(queue, command, wait_list)
}

/// If `is_observed`, the event completes only once GL's copies have. Otherwise it completes before them, and only
/// [`Context::finish_releases`](crate::runtime::context::Context::finish_releases) waits for those.
pub fn release(
    queue: &Arc<Queue>,
    command: cl_command_type,
    objects: &[Arc<Mem>],
    wait_list: &[Arc<Event>],
    is_observed: bool,
) -> Result<Arc<Event>> {
    let handover = Handover::new(objects, CopyDirection::ToGl)?;
    let recorded = queue.enqueue(command, handover.vulkan_half(queue), wait_list);
    let is_recorded = || handover.exchanges().all(Exchange::is_recorded);
    let has_gl = handover.exchanges().any(|exchange| exchange.group().caller_has_context());
    // GL can wait only for what is submitted. Waiting for that here is safe unless the application has yet to act.
    if has_gl && !is_recorded() && !recorded.awaits_user_event() {
        recorded.wait_until_ended();
    }
    if !(has_gl && is_recorded()) {
        return Ok(queue.enqueue(command, Command::GlHalf(handover), &[recorded]));
    }
    handover.gl_half(Exchange::run_in_order)?;
    if !is_observed {
        return Ok(recorded);
    }
    let groups = handover.exchanges().map(|exchange| exchange.group().clone());
    Handover::behind_gl(groups)?.acquire(queue, command, &[recorded])
}

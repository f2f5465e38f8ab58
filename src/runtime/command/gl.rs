//! The command that passes shared objects between GL and OpenCL.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use clutch_interop::{Item, Mark, ShareGroup, Timing};
use clutch_vulkan::DeviceQueue;

use super::handover::Turn;
use super::{Command, Execution};
use crate::runtime::error::Result;
use crate::runtime::memory::Mem;
use crate::runtime::storage::custody::Request;
use crate::runtime::storage::{Region, Slot};
use crate::runtime::trace;

/// A shared object, and what the command does to its claims.
pub type Entry = (Arc<Mem>, Request);

/// One acquire or release, with both its GL half and its Vulkan half.
pub struct GlHandover {
    pub turn: Turn,
    /// Only EGL images of several displays make it more than one.
    parts: Vec<Part>,
    caller: ThreadId,
    has_run_in_call: AtomicBool,
    /// Set when the call that enqueued it returns: for each part, the GL work that it must follow.
    marks: OnceLock<Vec<Option<Mark>>>,
}

struct Part {
    group: Arc<ShareGroup>,
    /// Sorted by custody.
    entries: Vec<Entry>,
}

impl GlHandover {
    pub fn new(turn: Turn, mut entries: Vec<Entry>) -> Arc<Self> {
        entries.sort_by_key(|(mem, _)| (Arc::as_ptr(mem.link().shared.group()), Arc::as_ptr(&mem.link().custody)));
        let mut parts = Vec::<Part>::new();
        for entry in entries {
            let group = entry.0.link().shared.group();
            match parts.last_mut().filter(|part| Arc::ptr_eq(&part.group, group)) {
                Some(part) => part.entries.push(entry),
                None => parts.push(Part { group: group.clone(), entries: vec![entry] }),
            }
        }
        Self::of_parts(turn, parts)
    }

    /// An acquire of nothing, which waits for the GL work so far in the same groups.
    pub fn behind_gl(&self) -> Arc<Self> {
        let parts = self.groups().map(|group| Part { group: group.clone(), entries: Vec::new() });
        Self::of_parts(Turn::Acquire, parts.collect())
    }

    fn of_parts(turn: Turn, parts: Vec<Part>) -> Arc<Self> {
        let (has_run_in_call, marks) = Default::default();
        Arc::new(Self { turn, parts, caller: thread::current().id(), has_run_in_call, marks })
    }

    pub fn groups(&self) -> impl Iterator<Item = &Arc<ShareGroup>> {
        self.parts.iter().map(|part| &part.group)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.parts.iter().flat_map(|part| &part.entries)
    }

    pub(super) fn objects(&self) -> Vec<Arc<Mem>> {
        self.entries().map(|(mem, _)| mem.clone()).collect()
    }

    /// Must follow the enqueue, on the same thread. Returns whether the command has run within it.
    pub fn leave_call(&self) -> bool {
        let has_run = self.has_run_in_call.load(Relaxed);
        let must_follow = !has_run && self.turn == Turn::Acquire;
        let _ = self.marks.set(self.groups().map(|group| must_follow.then(|| group.mark_caller()).flatten()).collect());
        has_run
    }

    /// Leaves the objects to GL, as the command will not run or has failed.
    pub fn give_up(&self) {
        for (_, request) in self.entries() {
            request.new.as_ref().map_or(&request.old[..], std::slice::from_ref).iter().for_each(|claim| claim.end());
        }
    }

    /// `is_local` says that this is a command on the device, which is that of every group.
    pub(super) fn run(&self, on: &Execution<'_>, is_local: bool) -> Result<()> {
        let is_in_call = thread::current().id() == self.caller && self.marks.get().is_none();
        self.has_run_in_call.store(is_in_call, Relaxed);
        let run_part = |(index, part): (usize, &Part)| {
            let timing = if is_in_call { Timing::InCall } else { Timing::Deferred(self.marks.wait()[index].as_ref()) };
            let home = on.context.gl.home(&part.group);
            on.at_home(home, is_local, |queue| part.run(self.turn, home, queue, timing))
        };
        self.parts.iter().enumerate().try_for_each(run_part).inspect_err(|_| self.give_up())
    }
}

impl Part {
    fn run(&self, turn: Turn, home: Slot, queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        let (mut twins, mut items) = (Vec::new(), Vec::new());
        for entries in self.entries.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(&a.storage, &b.storage)) {
            let (mem, requests) = (&entries[0].0, entries.iter().map(|(_, request)| request).collect::<Vec<_>>());
            let custody = mem.link().custody.lock();
            // Both bring other devices' writes home, and an acquire then makes their copies stale.
            mem.storage.prepare(home, queue, false)?;
            let ranges = match turn {
                Turn::Acquire => {
                    mem.storage.outdate_all_but(home);
                    custody.ranges_to_fetch(&requests)
                }
                Turn::Release => custody.ranges_to_deliver(&requests),
            };
            items.push(Item::new(&mem.link().shared, ranges));
            twins.push((custody, requests));
        }
        let exchange = if turn == Turn::Acquire { ShareGroup::acquire } else { ShareGroup::release };
        trace::show("sharing", || exchange(&self.group, &items, queue, timing), |_| show(turn, &items))?;
        let mut still_held = Vec::new();
        for ((custody, requests), item) in twins.iter_mut().zip(&items) {
            match turn {
                Turn::Acquire => custody.note_acquired(requests),
                Turn::Release if custody.note_released(requests) => still_held.push(item.without_copies()),
                Turn::Release => {}
            }
        }
        // A twin changes hands as a whole, so those that commands may yet use come straight back.
        if !still_held.is_empty() {
            self.group.acquire(&still_held, queue, timing)?;
        }
        Ok(())
    }
}

/// An exchange as the timeline shows it.
fn show(turn: Turn, items: &[Item]) -> (String, trace::Details) {
    let describe = |item: &Item| {
        item.traffic().map(|(route, bytes)| (route.to_string(), format!("{item}: {bytes} bytes by {route}")))
    };
    let (mut routes, copies): (Vec<_>, Vec<_>) = items.iter().filter_map(describe).unzip();
    routes.sort();
    routes.dedup();
    let way = if turn == Turn::Acquire { "from GL" } else { "to GL" };
    let name = if routes.is_empty() { format!("no copy {way}") } else { format!("copy {way}: {}", routes.join(", ")) };
    (name, vec![("objects", copies.join("; "))])
}

impl Command {
    /// Adds the shared objects that this command uses, and that the application has not acquired.
    pub fn find_unacquired(&self, found: &mut Vec<Arc<Mem>>) {
        let mut note = |mem: &Arc<Mem>| found.extend(mem.shared_root().filter(|it| !it.link().is_acquired()).cloned());
        let owner = |region: &Region| region.owner.clone()?.downcast::<Mem>().ok();
        match self {
            Self::Read(transfer) | Self::Write(transfer) => owner(&transfer.region).iter().for_each(note),
            Self::Copy { source, target } => [owner(&source.0), owner(&target.0)].iter().flatten().for_each(note),
            Self::Fill { target, .. } => owner(target).iter().for_each(note),
            Self::Launch(launch) => launch.memory_args().for_each(|(mem, _)| note(mem)),
            Self::Native(native) => native.buffers.iter().for_each(note),
            Self::Sequence(sequence) => sequence.commands_on_gl().for_each(|command| command.find_unacquired(found)),
            _ => {}
        }
    }
}

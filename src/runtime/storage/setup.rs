//! Work on a storage that the application has no event for: first contents, an image's first layout, and small writes
//! that counted as complete at once.
//!
//! Events order commands across a device's queues, so such work needs an order of its own. Where it can, it waits on the
//! host until a command uses the storage, and is then recorded just before that command, in the same queue. The storage
//! remembers the point after it, which later commands in other queues wait for until it is retired.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};

use clutch_vulkan::{DeviceQueue, Extent, HostMemory, Layout, Place, Resource, Ticket};
use parking_lot::{Mutex, MutexGuard};

use super::{Corner, Exposure, Gpus, HostRegion, Region, Slot, Storage};
use crate::runtime::error::Result;

/// The largest write that waits on the host, and how many may wait for one storage.
pub const MAX_DEFERRED_BYTES: u64 = 16 << 10;
const MAX_DEFERRED_WRITES: usize = 8;

pub(super) struct Setup {
    /// False once `state` is known to hold nothing.
    may_be_unfinished: AtomicBool,
    state: Mutex<State>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { may_be_unfinished: true.into(), state: Mutex::default() }
    }
}

#[derive(Default)]
struct State {
    /// Each with its offset in the buffer, oldest first.
    writes: Vec<(u64, Box<[u8]>)>,
    recorded: Option<Ticket>,
    /// The storage is in the list of its [`Gpus`].
    is_listed: bool,
}

impl Storage {
    /// Sets the contents of new storage. `source` is free again on return.
    pub fn initialize(self: &Arc<Self>, source: &HostRegion, extent: Extent) -> Result<()> {
        let (slot, (target, _)) = (self.current_slot(), self.whole());
        match target.in_place() {
            Some(target) => source.copy_to(&target, extent),
            None => target.write_ahead(slot, self.gpus[slot].spare_queue(), source, extent)?,
        }
        Ok(())
    }

    /// Whether a write may count as complete before the device has made it, since only commands can tell.
    pub fn can_write_ahead(&self) -> bool {
        self.exposure == Exposure::Private && self.copies.len() == 1 && !self.has_unseen_uses()
    }

    /// Completes the set-up and leaves no more for later, as the application's own Vulkan commands would not follow it.
    pub fn open_to_unseen_uses(self: &Arc<Self>, slot: Slot, writes: bool) -> Result<()> {
        let gpu = &self.gpus[slot];
        self.is_used_unseen.store(true, Relaxed);
        self.prepare(slot, gpu.spare_queue(), writes)?;
        let recorded = self.copies[slot].setup.state.lock().recorded;
        Ok(recorded.map_or(Ok(()), |ticket| gpu.wait(ticket))?)
    }

    /// Has every later command on this storage follow all that is recorded in `queue`, which is on the device in `slot`.
    pub fn follow(self: &Arc<Self>, slot: Slot, queue: DeviceQueue<'_>) -> Result<()> {
        let mut state = self.unfinished(slot);
        queue.after(state.recorded.as_slice())?;
        state.recorded = Some(queue.mark()?);
        Ok(())
    }

    /// The state of a set-up that is about to gain work.
    fn unfinished(self: &Arc<Self>, slot: Slot) -> MutexGuard<'_, State> {
        let setup = &self.copies[slot].setup;
        let mut state = setup.state.lock();
        setup.may_be_unfinished.store(true, Release);
        // Only a buffer can be reached by its address.
        if self.is_buffer() && !std::mem::replace(&mut state.is_listed, true) {
            self.gpus.unfinished[slot].lock().insert(std::ptr::from_ref(&**self).addr(), Arc::downgrade(self));
        }
        state
    }

    /// Puts the set-up before the command that is recorded next in `queue`.
    pub(super) fn finish_setup(&self, slot: Slot, queue: DeviceQueue<'_>) -> Result<()> {
        let setup = &self.copies[slot].setup;
        if !setup.may_be_unfinished.load(Acquire) {
            return Ok(());
        }
        self.finish_locked(slot, queue, &mut setup.state.lock())
    }

    fn finish_locked(&self, slot: Slot, queue: DeviceQueue<'_>, state: &mut State) -> Result<()> {
        state.recorded.take_if(|ticket| queue.gpu().is_retired(*ticket));
        queue.after(state.recorded.as_slice())?;
        match self.copies[slot].resource.get() {
            Some(resource @ Resource::Image(image)) if image.is_unused() => {
                queue.record_plain(|encoder| encoder.hold(resource))?;
                state.recorded = Some(queue.mark()?);
            }
            Some(Resource::Buffer(buffer)) if !state.writes.is_empty() => {
                queue.record(|encoder| {
                    state.writes.iter_mut().try_for_each(|(offset, bytes)| {
                        let extent = Extent::linear(bytes.len() as u64);
                        let target = Place::Buffer(buffer.clone(), Layout::packed(*offset, extent));
                        // SAFETY: the bytes are borrowed for as long as this lasts.
                        let source = unsafe { HostMemory::new(bytes.as_mut_ptr(), bytes.len()) };
                        encoder.write(&source, Layout::packed(0, extent), &target, extent)
                    })
                })?;
                state.writes.clear();
                state.recorded = Some(queue.mark()?);
            }
            _ => {}
        }
        if state.recorded.is_none() {
            self.copies[slot].setup.may_be_unfinished.store(false, Release);
            self.unlist(slot, state);
        }
        Ok(())
    }

    fn unlist(&self, slot: Slot, state: &mut State) {
        if std::mem::take(&mut state.is_listed) {
            self.gpus.unfinished[slot].lock().remove(&std::ptr::from_ref(self).addr());
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        (0..self.copies.len()).for_each(|slot| self.unlist(slot, &mut self.copies[slot].setup.state.lock()));
    }
}

impl Region {
    /// Takes the bytes from `source`, and has every later command on the storage see them. The copy on the device in
    /// `slot` is the only current one, and `queue` is of that device.
    pub fn write_ahead(&self, slot: Slot, queue: DeviceQueue<'_>, source: &HostRegion, extent: Extent) -> Result<()> {
        let mut state = self.storage.unfinished(slot);
        if let (Corner::Bytes(Layout { offset, .. }), Extent([len @ ..=MAX_DEFERRED_BYTES, 1, 1])) =
            (self.corner, extent)
        {
            state.writes.retain(|(start, old)| *start < offset || start + old.len() as u64 > offset + len);
            if state.writes.len() < MAX_DEFERRED_WRITES {
                let mut bytes = vec![0; len as usize].into_boxed_slice();
                source.memory.read(source.layout.offset, &mut bytes);
                state.writes.push((offset, bytes));
                return Ok(());
            }
        }
        drop(state);
        self.storage.finish_setup(slot, queue)?;
        queue.upload(&source.memory, source.layout, &self.on(slot)?, extent)?;
        self.storage.follow(slot, queue)
    }
}

impl Gpus {
    /// Puts the set-up of every buffer before a kernel that may reach any of them, and that is recorded next in `queue`.
    pub fn finish_setups(&self, slot: Slot, queue: DeviceQueue<'_>) -> Result<()> {
        let listed: Vec<_> = self.unfinished[slot].lock().values().filter_map(Weak::upgrade).collect();
        listed.iter().try_for_each(|storage| storage.finish_setup(slot, queue))
    }
}

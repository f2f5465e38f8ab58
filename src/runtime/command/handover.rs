//! Passing memory objects between OpenCL and another API.

use std::iter::successors;
use std::sync::Arc;

use clutch_vulkan::{DeviceQueue, Resource};

use super::Execution;
use crate::runtime::error::Result;
use crate::runtime::memory::Mem;
use crate::runtime::storage::Slot;

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Acquire,
    Release,
}

/// One acquire or release of external memory. On its home device that is one barrier, and a dma-buf's fences.
pub struct ExternalHandover {
    pub turn: Turn,
    /// Each with the slot of its home, and sorted by that.
    objects: Vec<(Slot, Arc<Mem>)>,
    /// Every home is the queue's device.
    pub(super) is_local: bool,
}

impl ExternalHandover {
    /// For a queue on the device in `slot`.
    pub fn new(slot: Slot, turn: Turn, mut objects: Vec<(Slot, Arc<Mem>)>) -> Self {
        objects.sort_by_key(|(home, mem)| (*home, Arc::as_ptr(&mem.storage)));
        objects.dedup_by(|(_, a), (_, b)| Arc::ptr_eq(&a.storage, &b.storage));
        Self { turn, is_local: objects.iter().all(|(home, _)| *home == slot), objects }
    }

    /// Whether it gives a dma-buf a fence, which other drivers wait for with no further word from the application.
    pub fn leaves_fences(&self) -> bool {
        self.turn == Turn::Release && self.objects.iter().any(|(_, mem)| mem.storage.model().is_dma_buf())
    }

    /// All of the memory changes hands, even if only a part of it is named.
    pub(super) fn whole_objects(&self) -> Vec<Arc<Mem>> {
        let roots = self.objects.iter().filter_map(|(_, mem)| successors(Some(mem), |mem| mem.parent.as_ref()).last());
        roots.cloned().collect()
    }

    pub(super) fn record(&self, on: &Execution<'_>) -> Result<()> {
        let is_acquire = self.turn == Turn::Acquire;
        for objects in self.objects.chunk_by(|(a, _), (b, _)| a == b) {
            let home = objects[0].0;
            on.at_home(home, self.is_local, |queue| {
                // An acquire makes the other devices' copies stale, and a release brings their writes home.
                let current = objects.iter().map(|(_, mem)| {
                    mem.storage.prepare(home, queue, is_acquire)?;
                    mem.storage.on(home).cloned()
                });
                let resources = current.collect::<Result<Vec<Resource>>>()?;
                if is_acquire {
                    queue.follow_implicit_fences(&resources)?;
                    queue.hand_over(&resources, true)?;
                } else {
                    queue.hand_over(&resources, false)?;
                    queue.add_implicit_fences(&resources)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Execution<'_> {
    /// Records the work of a handover on the device in `home`. Unless all of that handover `is_local`, it is the host's
    /// command, and this waits for the work.
    pub fn at_home(
        &self,
        home: Slot,
        is_local: bool,
        record: impl FnOnce(DeviceQueue<'_>) -> Result<()>,
    ) -> Result<()> {
        if is_local {
            return record(self.queue);
        }
        let queue = self.context.gpus[home].spare_queue();
        record(queue)?;
        Ok(queue.gpu().wait(queue.end())?)
    }
}

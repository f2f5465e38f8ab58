//! The host memory in which an object appears while it is mapped, where its storage is not in place.
//!
//! Pinning memory takes longer than copying it, so an object that is mapped again and again must keep its shadow. But
//! pinned memory is scarce, so one that was mapped long ago must not. Only the shadows that were used last are kept.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use clutch_vulkan::{Gpu, HostAllocation, HostMemory};
use parking_lot::Mutex;

use crate::runtime::error::Result;
use crate::runtime::storage::pinned::Pinned;

/// The recent shadows take at most this part of a device's memory, unless they are only so few: an input and an output.
const FRACTION: u64 = 16;
const ALWAYS_KEPT: usize = 2;

/// It serves all contexts, since they share the host's memory.
static RECENT: Mutex<Recent> = Mutex::new(Recent { by_turn: BTreeMap::new(), bytes: 0, turns: 0 });

struct Recent {
    /// The latest is last.
    by_turn: BTreeMap<u64, Arc<Pinned>>,
    bytes: u64,
    turns: u64,
}

impl Recent {
    fn remove(&mut self, turn: u64) -> Option<Arc<Pinned>> {
        self.by_turn.remove(&turn).inspect(|pinned| self.bytes -= pinned.memory().bytes())
    }

    /// Returns the new shadow's turn, and those that make way for it.
    fn add(&mut self, pinned: Arc<Pinned>, limit: u64) -> (u64, Vec<Arc<Pinned>>) {
        (self.turns, self.bytes) = (self.turns + 1, self.bytes + pinned.memory().bytes());
        self.by_turn.insert(self.turns, pinned);
        let mut evicted = Vec::new();
        while self.bytes > limit && self.by_turn.len() > ALWAYS_KEPT {
            let oldest = *self.by_turn.keys().next().expect("there are several");
            evicted.extend(self.remove(oldest));
        }
        (self.turns, evicted)
    }
}

/// Which memory an object gets, if it has none.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Pageable,
    Pinned,
    PinnedForLife,
}

#[derive(Default)]
pub struct Shadow(Mutex<State>);

#[derive(Default)]
struct State {
    for_life: Option<HostMemory>,
    /// Every view holds this, so the address stays the same while any mapping is open.
    pinned: Weak<Pinned>,
    /// Its key among the recent shadows.
    turn: Option<u64>,
}

impl Shadow {
    /// A view of all `bytes` of it. It is pageable if `gpu` cannot pin so much.
    pub fn view(&self, gpu: &Gpu, bytes: u64, wanted: Wanted) -> Result<HostMemory> {
        let mut state = self.0.lock();
        if let Some(memory) = &state.for_life {
            return Ok(memory.clone());
        }
        let pin = || Pinned::new(gpu, bytes).map(Arc::new);
        let Some(pinned) = state.pinned.upgrade().or_else(|| (wanted != Wanted::Pageable).then(pin)?) else {
            return Ok(state.for_life.insert(HostAllocation::anywhere(bytes)?).clone());
        };
        let view = pinned.memory().clone().holding(pinned.clone());
        if wanted == Wanted::PinnedForLife {
            return Ok(state.for_life.insert(view).clone());
        }
        state.pinned = Arc::downgrade(&pinned);
        let mut recent = RECENT.lock();
        state.turn.and_then(|turn| recent.remove(turn));
        let (turn, evicted) = recent.add(pinned, gpu.device().capabilities().memory_bytes / FRACTION);
        state.turn = Some(turn);
        drop((recent, state, evicted));
        Ok(view)
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        // The memory is freed once the lock is given up.
        drop(self.0.get_mut().turn.and_then(|turn| RECENT.lock().remove(turn)));
    }
}

//! The events that only the application can bring to their end, and all that waits for them.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Weak};

use clutch_vulkan::LossObserver;
use opencl_sys::CL_COMPLETE;
use parking_lot::Mutex;

use super::{Event, Phase};

/// The user events whose status is not set yet, and the placeholders that stand for no command yet.
static UNSET: Mutex<Vec<Weak<Event>>> = Mutex::new(Vec::new());

impl Event {
    /// Notes that only the application can bring this event to its end.
    pub(super) fn await_application(self: &Arc<Self>) {
        static ON_LOSS: LazyLock<Arc<FailHeld>> = LazyLock::new(|| Arc::new(FailHeld));
        self.context.gpus.iter().for_each(|gpu| gpu.observe_loss(Arc::<FailHeld>::downgrade(&ON_LOSS)));
        let mut unset = UNSET.lock();
        if unset.len() == unset.capacity() {
            unset.retain(|event| event.strong_count() > 0);
            let live = unset.len();
            unset.reserve(live);
        }
        unset.push(Arc::downgrade(self));
    }

    /// Whether the event can only complete after the application has set some user event, or enqueued a signal.
    pub fn awaits_user_event(self: &Arc<Self>) -> bool {
        let has_started = self.queue.is_some() && self.state.lock().phase != Phase::Waiting;
        !has_started && held().iter().any(|held| Arc::ptr_eq(held, self))
    }

    /// Whether a command that has not failed waits for this event.
    pub fn is_awaited(&self) -> bool {
        self.state.lock().dependants.iter().any(|edge| edge.dependant.status() > CL_COMPLETE)
    }

    /// Those of `events` for which [`Self::awaits_user_event`] holds, and the rest.
    pub fn split_by_awaiting(events: Vec<Arc<Self>>) -> (Vec<Arc<Self>>, Vec<Arc<Self>>) {
        let held = LazyCell::new(|| held().iter().map(Arc::as_ptr).collect::<HashSet<_>>());
        events.into_iter().partition(|event| held.contains(&Arc::as_ptr(event)))
    }

    /// Whether this is a user event that is not set, or a placeholder that has no command.
    fn needs_application(&self) -> bool {
        let state = self.state.lock();
        state.phase != Phase::Settled && (self.queue.is_none() || state.is_placeholder)
    }
}

/// The user events that are not set, and all that waits for them.
fn held() -> Vec<Arc<Event>> {
    let unset = UNSET.lock().clone();
    let mut held: Vec<_> = unset.iter().filter_map(Weak::upgrade).filter(|event| event.needs_application()).collect();
    let (mut seen, mut visited) = (HashSet::new(), 0);
    while let Some(event) = held.get(visited).cloned() {
        let state = event.state.lock();
        let dependants = state.dependants.iter().map(|edge| &edge.dependant);
        held.extend(dependants.filter(|dependant| seen.insert(Arc::as_ptr(dependant))).cloned());
        visited += 1;
    }
    held
}

/// A lost device has failed the commands that reached it. This fails those that still wait for the application.
struct FailHeld;

impl LossObserver for FailHeld {
    fn device_lost(&self) {
        Event::abandon_all(held().into_iter().filter(|event| event.is_on_lost_device()).collect());
    }
}

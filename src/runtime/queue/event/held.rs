//! The events that only the application can bring to their end, and all that waits for them.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use clutch_vulkan::LossObserver;
use opencl_sys::{CL_COMPLETE, CL_INVALID_OPERATION};
use parking_lot::Mutex;

use super::{Event, Phase};
use crate::runtime::error::{Error, Result, error};

/// How long a call waits for the other side to signal a timeline semaphore. Its signal is usually submitted and merely
/// unfinished, but it may also be the calling thread's next step.
const OTHER_SIDES_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

/// The user events whose status is not set yet, and the placeholders that stand for no command yet.
static UNSET: Mutex<Vec<Weak<Event>>> = Mutex::new(Vec::new());

/// Who has yet to act before a command can run.
enum Holdup {
    None,
    Application,
    OtherSide,
}

impl Event {
    /// Notes that only the application can bring this event to its end.
    pub(super) fn await_application(self: &Arc<Self>) {
        static ON_LOSS: LazyLock<Arc<FailHeld>> = LazyLock::new(|| Arc::new(FailHeld));
        self.context().gpus.iter().for_each(|gpu| gpu.observe_loss(Arc::<FailHeld>::downgrade(&ON_LOSS)));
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
        let has_started = self.queue().is_some() && self.state.lock().phase != Phase::Waiting;
        !has_started && held().iter().any(|held| Arc::ptr_eq(held, self))
    }

    /// Blocks until the command is recorded or has ended, as it must be when another API may take its next step. Returns
    /// false at once if it waits for the application. If a shared timeline's signal does not come, the command fails.
    pub fn record_for_other_side(self: &Arc<Self>) -> Result<bool> {
        match self.await_shared_timelines() {
            Holdup::Application => return Ok(false),
            Holdup::OtherSide => {
                Self::abandon_all(vec![self.clone()]);
                if self.status() < CL_COMPLETE {
                    return Err(no_signal());
                }
            }
            Holdup::None => {}
        }
        self.wait_until_recorded();
        Ok(true)
    }

    /// Waits for the signals of shared timelines that hold this up. If one does not come, the command goes on waiting.
    pub(in crate::runtime::queue) fn await_other_side(self: &Arc<Self>) -> Result<()> {
        if let Holdup::OtherSide = self.await_shared_timelines() { Err(no_signal()) } else { Ok(()) }
    }

    /// Waits for the command's end, unless it waits for the application. If a shared timeline's signal does not come, all
    /// of the context that waits for one fails.
    pub fn settle_before_teardown(self: &Arc<Self>) {
        match self.await_shared_timelines() {
            Holdup::Application => return,
            Holdup::OtherSide => {
                let is_root = |event: &Self| Arc::ptr_eq(event.context(), self.context()) && event.is_for_other_side();
                Self::abandon_all(held_by(is_root));
            }
            Holdup::None => {}
        }
        self.wait_until_settled();
    }

    /// Gives the other side some time for the timeline signals that this waits for, and returns what it still waits for.
    fn await_shared_timelines(self: &Arc<Self>) -> Holdup {
        let start = Instant::now();
        while self.awaits_user_event() {
            if held_by(|root| !root.is_for_other_side()).iter().any(|held| Arc::ptr_eq(held, self)) {
                return Holdup::Application;
            } else if start.elapsed() >= OTHER_SIDES_PATIENCE {
                return Holdup::OtherSide;
            }
            let mut state = self.state.lock();
            if state.phase == Phase::Waiting {
                clutch_process::while_blocked(|| self.changed.wait_for(&mut state, POLL));
            }
        }
        Holdup::None
    }

    fn is_for_other_side(&self) -> bool {
        self.state.lock().is_for_other_side
    }

    /// Whether a command that has not failed waits for this event.
    pub fn is_awaited(&self) -> bool {
        self.state.lock().dependants.iter().any(|edge| edge.dependant.status() > CL_COMPLETE)
    }

    /// Tells whether an event waits for the application itself, as things stand when the first is asked about.
    pub(in crate::runtime::queue) fn awaiting_application() -> impl Fn(&Arc<Self>) -> bool {
        let held =
            LazyCell::new(|| held_by(|root| !root.is_for_other_side()).iter().map(Arc::as_ptr).collect::<HashSet<_>>());
        move |event| held.contains(&Arc::as_ptr(event))
    }

    /// Whether this is a user event that is not set, or a placeholder that has no command.
    fn needs_application(&self) -> bool {
        let state = self.state.lock();
        state.phase != Phase::Settled && (self.queue().is_none() || state.is_placeholder)
    }
}

fn no_signal() -> Error {
    error!(
        CL_INVALID_OPERATION,
        "the command must be submitted before the call returns, and follows a wait for a timeline semaphore that has had \
         no signal in {OTHER_SIDES_PATIENCE:?}. Submit that signal first; CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH then \
         saves the waiting"
    )
}

/// The user events that are not set, and all that waits for them.
fn held() -> Vec<Arc<Event>> {
    held_by(|_| true)
}

/// Like [`held`], for some of those events.
fn held_by(counts: impl Fn(&Event) -> bool) -> Vec<Arc<Event>> {
    let unset = UNSET.lock().clone();
    let mut held: Vec<_> =
        unset.iter().filter_map(Weak::upgrade).filter(|event| event.needs_application() && counts(event)).collect();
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

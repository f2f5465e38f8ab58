//! Commands that another API's work must follow, and that a user event kept their calls from waiting for.
//!
//! The thread that enqueued such a command makes up for that wait when it sets the event.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use opencl_sys::CL_COMPLETE;

use super::Event;
use crate::runtime::error::Result;

/// How far a command must have come.
#[derive(Clone, Copy)]
pub enum Until {
    Recorded,
    Ended,
}

thread_local!(static OWED: RefCell<Vec<(Weak<Event>, Until)>> = const { RefCell::new(Vec::new()) });

impl Event {
    /// Waits for a command that another API may follow as soon as the call returns, or else owes that wait.
    pub fn precede_other_side(self: &Arc<Self>, until: Until) -> Result<()> {
        match (self.record_for_other_side()?, until) {
            (false, _) => self.owe_wait(until),
            (true, Until::Recorded) => {}
            (true, Until::Ended) => self.wait_until_ended(),
        }
        Ok(())
    }

    /// Notes that this thread has yet to wait for the command.
    pub fn owe_wait(self: &Arc<Self>, until: Until) {
        let _ = OWED.try_with(|owed| {
            let mut owed = owed.borrow_mut();
            if owed.len() == owed.capacity() {
                owed.retain(|(event, _)| event.upgrade().is_some_and(|event| event.status() > CL_COMPLETE));
            }
            owed.push((Arc::downgrade(self), until));
        });
    }

    /// Does those of this thread's waits that no user event holds up any longer.
    pub fn make_up_waits() {
        let _ = OWED.try_with(|owed| {
            let is_held = Self::awaiting_application();
            for (event, until) in owed.take().into_iter().filter_map(|(event, until)| Some((event.upgrade()?, until))) {
                if is_held(&event) {
                    event.owe_wait(until);
                } else if let Err(error) = event.precede_other_side(until) {
                    event.context().report(&error);
                }
            }
        });
    }
}

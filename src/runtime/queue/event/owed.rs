//! Commands that another API's work must follow, and that a user event kept their calls from waiting for.
//!
//! The thread that enqueued such a command makes up for that wait when it sets the event.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use opencl_sys::CL_COMPLETE;

use super::Event;

/// How far a command must have come.
#[derive(Clone, Copy)]
pub enum Until {
    Recorded,
    Ended,
}

thread_local!(static OWED: RefCell<Vec<(Weak<Event>, Until)>> = const { RefCell::new(Vec::new()) });

impl Event {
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
            let awaits_user_event = Self::awaiting_user_events();
            for (event, until) in owed.take().into_iter().filter_map(|(event, until)| Some((event.upgrade()?, until))) {
                match until {
                    _ if awaits_user_event(&event) => owed.borrow_mut().push((Arc::downgrade(&event), until)),
                    Until::Recorded => event.wait_until_recorded(),
                    Until::Ended => event.wait_until_ended(),
                }
            }
        });
    }
}

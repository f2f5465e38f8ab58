//! What a command does.

use std::sync::Arc;

use super::Event;
use crate::runtime::error::Result;
use crate::runtime::queue::Queue;

/// Runs on the host once the device has done its part, before the command counts as complete.
pub type Finish = Box<dyn FnOnce() -> Result<()> + Send>;

type Step<T> = Box<dyn FnMut(&Queue) -> Result<T> + Send>;

/// Each step is called once, and dropped when the command is complete.
#[derive(Default)]
pub enum Work {
    /// Only orders other commands.
    #[default]
    Marker,
    /// Records into the queue's stream, as soon as all that it waits for is complete or recorded in the same stream.
    Device(Step<Option<Finish>>),
    /// Runs when all that it waits for is complete, on whichever thread finds that out. It must not wait for events.
    Host(Step<()>),
    /// Is called when all that it waits for is complete, and has some other thread call [`Event::complete`].
    Detached(Box<dyn FnOnce(Arc<Event>) + Send>),
}

impl Work {
    /// Device work that leaves nothing for the host to finish.
    pub fn device(mut record: impl FnMut(&Queue) -> Result<()> + Send + 'static) -> Self {
        Self::Device(Box::new(move |queue| record(queue).map(|()| None)))
    }

    pub fn host(run: impl FnMut(&Queue) -> Result<()> + Send + 'static) -> Self {
        Self::Host(Box::new(run))
    }

    /// The same device or host work, done only if `condition` holds when its turn comes.
    pub fn only_if(self, condition: impl Fn() -> bool + Send + 'static) -> Self {
        match self {
            Self::Device(mut step) => {
                Self::Device(Box::new(move |queue| if condition() { step(queue) } else { Ok(None) }))
            }
            Self::Host(mut step) => Self::host(move |queue| if condition() { step(queue) } else { Ok(()) }),
            other => other,
        }
    }

    /// Whether the stream's own order is enough to put this after a recorded command.
    pub(super) fn can_follow_in_stream(&self) -> bool {
        matches!(self, Self::Marker | Self::Device(_))
    }
}

//! Showing commands to whoever captures them. With no observer, that costs a command one load.

use super::{Command, Execution};
use crate::runtime::call::{Call, Hook};
use crate::runtime::error::Result;

pub trait CommandObserver: Sync {
    /// The turn of a command that touches memory objects has come. This must call `run` once, which does the work or
    /// records it, and return its result.
    fn command(&self, command: &Command, on: &Execution<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// This call has waited for results, as `clFinish` and a blocking read do.
    fn has_waited(&self, call: Call);
}

pub static COMMAND_OBSERVER: Hook<dyn CommandObserver> = Hook::new();

//! When a batch is submitted without being asked, and how a thread waits for one.

use std::time::Duration;

use crate::{Capabilities, DeviceKind};

/// An open batch is submitted once it is this old, so that work starts even if nobody flushes. One that is
/// in no hurry is left until that age to the thread that may wait for it, before the stream's thread takes it on.
pub const LINGER: Duration = Duration::from_millis(1);

/// The stream's thread looks for lingering batches until this long after the last one. Then it sleeps until woken.
/// While it looks by itself, a busy program pays for no wake-up call.
pub const VIGIL: Duration = Duration::from_millis(50);

/// Recording stalls while the device is this many batches behind, which bounds memory.
pub const MAX_BATCHES_AHEAD: usize = 16;

/// Whether a batch should be submitted now. A small one keeps the device busy; a large one spreads the cost.
/// `batches_ahead` asks the device how many it has yet to complete.
pub fn is_full(commands: usize, copied_bytes: u64, batches_ahead: impl FnOnce() -> u64) -> bool {
    copied_bytes >= 8 << 20 || commands >= 256 || (commands.is_multiple_of(32) && batches_ahead() < 2)
}

/// How long a waiting thread polls before it blocks. Waking from a blocking wait adds about 30 microseconds on a GPU.
/// A software device needs the core more than the waiter does.
pub fn polling_time(capabilities: &Capabilities) -> Duration {
    if capabilities.kind == DeviceKind::Software { Duration::ZERO } else { Duration::from_millis(2) }
}

//! When a batch is submitted without being asked, and how a thread waits for one.

use std::time::Duration;

use crate::{Capabilities, DeviceKind};

/// An open batch is submitted once it is this old, so that work starts even if nobody flushes.
pub const LINGER: Duration = Duration::from_millis(1);

/// The stream's thread looks for lingering batches until this long after the last one. Then it sleeps until woken.
/// While it looks by itself, a busy program pays for no wake-up call.
pub const VIGIL: Duration = Duration::from_millis(50);

/// Recording stalls while the device is this many batches behind, which bounds memory.
pub const MAX_BATCHES_AHEAD: usize = 16;

/// Whether a batch should be submitted now. A small one keeps the device busy; a large one spreads the cost.
pub fn is_full(commands: usize, copied_bytes: u64, batches_in_flight: usize) -> bool {
    let most_commands = if batches_in_flight < 2 { 32 } else { 256 };
    commands >= most_commands || copied_bytes >= 8 << 20
}

/// How long a waiting thread polls before it blocks. Waking from a blocking wait adds about 30 microseconds on a GPU.
/// A software device needs the core more than the waiter does.
pub fn polling_time(capabilities: &Capabilities) -> Duration {
    if capabilities.kind == DeviceKind::Software { Duration::ZERO } else { Duration::from_millis(2) }
}

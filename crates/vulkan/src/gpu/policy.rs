//! When a batch is submitted without being asked, and how a thread waits for one.
//!
//! A *cost* is the time that work is expected to take on the device. A submission itself takes a GPU about 10
//! microseconds, so batches are cut only where that is small beside what the cut gains.

use std::time::Duration;

use crate::{Capabilities, DeviceKind};

/// An open batch is submitted once it is this old, so that work starts even if nobody flushes. One that is
/// in no hurry is left until that age to the thread that may wait for it, before the queue's thread takes it on.
pub const LINGER: Duration = Duration::from_millis(1);

/// A queue's thread looks for lingering batches until this long after the last one. Then it sleeps until woken.
/// While it looks by itself, a busy program pays for no wake-up call.
pub const IDLE_TIMEOUT: Duration = Duration::from_millis(50);

/// The same while another queue is at work. Small commands beside long ones are those whose delay counts most.
pub const IDLE_TIMEOUT_BESIDE_WORK: Duration = Duration::from_secs(1);

/// A batch takes no more work past this cost. Kernels reset a GPU whose job runs for seconds, the soonest being amdgpu
/// after 2, so this leaves room for costs that are a hundred times too low.
pub const MAX_BATCH_COST: Duration = Duration::from_millis(20);

/// Work of this cost is worth a submission of its own. A command that someone may wait for has less than twice as much
/// behind it in its batch.
pub const WORTH_A_SUBMISSION: Duration = Duration::from_micros(100);

/// Waiting behind this much work is quicker than moving to another queue, which takes a semaphore.
pub const SHORT_BACKLOG: Duration = Duration::from_micros(30);

/// A device with this many unfinished batches in a queue will not run dry before the next is submitted.
pub const ENOUGH_AHEAD: u64 = 2;

/// This many retired batches are kept for reuse, and a thread that stalls frees what as many hold.
pub const SPARE_BATCHES: usize = 16;

/// Whether a batch should be submitted now. A small one keeps the device busy; a large one spreads the cost.
/// `is_running_dry` asks the device how far it has come.
pub fn is_full(commands: usize, staged_bytes: u64, cost: Duration, is_running_dry: impl FnOnce() -> bool) -> bool {
    staged_bytes >= 8 << 20
        || cost >= MAX_BATCH_COST
        || commands >= 256
        || (commands.is_multiple_of(32) && is_running_dry())
}

/// Whether recording must stall, with so much in flight in one queue. This bounds memory.
pub fn is_too_far_ahead(batches: usize, commands: usize, staged_bytes: u64) -> bool {
    batches > 256 || commands > 4096 || staged_bytes > 128 << 20
}

/// How long a waiting thread polls before it blocks. Waking from a blocking wait adds 30 microseconds on a GPU, and up to
/// 250 in a virtual machine. A software device needs the core more than the waiter does.
pub fn polling_time(capabilities: &Capabilities) -> Duration {
    if capabilities.kind == DeviceKind::Software { Duration::ZERO } else { Duration::from_millis(5) }
}

//! When a batch is submitted without being asked.
//!
//! A *cost* is the time that work is expected to take on the device. A submission itself takes a GPU about 10
//! microseconds, so batches are cut only where that is small beside what the cut gains.

use std::time::Duration;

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

/// Whether a batch must be submitted now.
pub fn is_full(commands: usize, staged_bytes: u64, cost: Duration) -> bool {
    staged_bytes >= 8 << 20 || cost >= MAX_BATCH_COST || commands >= 256
}

/// Whether a batch should go to a device that is running dry, `run` commands after the last wait. Small batches get the
/// device going. If it still runs dry later, the host is the slower of the two, and gains by fewer submissions.
pub fn is_enough_for_a_dry_device(commands: usize, run: usize) -> bool {
    commands.is_multiple_of(if run <= 128 { 32 } else { 64 })
}

/// Whether recording must stall, with so much in flight in one queue. This bounds memory.
pub fn is_too_far_ahead(batches: usize, commands: usize, staged_bytes: u64) -> bool {
    batches > 256 || commands > 4096 || staged_bytes > 128 << 20
}

/// Decides whether a flush submits a short batch.
///
/// It does unless [`ENOUGH_AHEAD`] batches are unfinished. But a program that flushes after each small launch may submit
/// so slowly that the device never has that many, and then it pays for a submission each time. So once several flushes
/// in a row have found the device at work, one unfinished batch is enough.
#[derive(Default)]
pub struct Flushes {
    in_a_row: u32,
}

impl Flushes {
    const STREAK: u32 = 8;

    pub fn submits(&mut self, unfinished: u64) -> bool {
        if self.in_a_row == Self::STREAK {
            return unfinished == 0;
        }
        self.in_a_row = if unfinished == 0 { 0 } else { self.in_a_row + 1 };
        unfinished < ENOUGH_AHEAD
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many flushes submit, if they find so many unfinished batches in turn.
    fn submissions(found: &[u64], flushes: usize) -> usize {
        let mut policy = Flushes::default();
        found.iter().cycle().take(flushes).filter(|&&unfinished| policy.submits(unfinished)).count()
    }

    #[test]
    fn only_a_streak_of_flushes_is_left_to_linger_behind_one_batch() {
        assert_eq!(submissions(&[0, 1, 1, 1], 100), 100, "frames of four flushes");
        assert_eq!(submissions(&[1], 100), 8, "a device that is always at work");
        assert_eq!(submissions(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 0], 100), 8 + 10, "one that runs dry now and then");
        assert_eq!(submissions(&[2], 100), 0);
    }
}

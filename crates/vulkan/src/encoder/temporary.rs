//! Memory that lasts as long as an encoder's commands. Its sum decides when a batch is full, and when recording stalls.

use std::sync::Arc;

use super::{Encoder, Purpose};
use crate::staging::BLOCK_BYTES;
use crate::{Buffer, Placement, Result, Staging};

/// The least that a recording allocates for itself.
const FIRST_OWN_BYTES: u64 = 4096;

impl Encoder {
    /// Host memory with undefined contents. At most 4 MiB.
    pub fn staging(&mut self, bytes: u64) -> Result<Staging> {
        let staging = if self.purpose == Purpose::Recording {
            // A recording lasts, and would tie up a whole block of the pool. Its own buffers double, so they are few.
            let size = self.staged_bytes.clamp(FIRST_OWN_BYTES, BLOCK_BYTES).max(bytes);
            self.own_staging.take(bytes, || Buffer::new(&self.supplies.device, size, Placement::Host))?
        } else {
            self.supplies.staging(bytes)?
        };
        self.count_temporary(bytes);
        self.add_use(staging.used(false));
        Ok(staging)
    }

    /// Device memory with undefined contents, which the commands that use it hold.
    pub fn scratch(&mut self, bytes: u64) -> Result<Arc<Buffer>> {
        Buffer::new(self.device(), bytes, Placement::Device).inspect(|_| self.count_temporary(bytes))
    }

    /// Counts memory that was taken elsewhere, and that is freed when the commands are complete.
    pub fn count_temporary(&mut self, bytes: u64) {
        self.staged_bytes += bytes;
    }
}

//! Memory that the application has released, and that commands still hold.
//!
//! A program that makes a temporary buffer for each step never has more than one, but may be hundreds of steps ahead of
//! the device. So an allocation waits for such memory to be freed: when it fails, and when there is a lot of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};

use super::Gpus;
use crate::runtime::error::Result;
use crate::runtime::host_executor;

/// Released memory may take this part of a device's before allocations wait, and twice the new object's size, so that
/// the device has work while the host prepares more.
const FRACTION: u64 = 16;
/// How long to wait for the next object to be freed: by choice, and to save an allocation from failing. Only objects
/// behind a user event or a very long kernel take so long.
const PATIENCE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(30)];
const POLL: Duration = Duration::from_micros(200);

/// These count for the whole process, since its contexts share the devices' memory.
static HELD_BYTES: AtomicU64 = AtomicU64::new(0);
static FREED_OBJECTS: AtomicU64 = AtomicU64::new(0);

/// Stands for a released object's memory until that is freed.
pub struct Released(u64);

impl Released {
    pub fn new(bytes: u64) -> Self {
        HELD_BYTES.fetch_add(bytes, SeqCst);
        Self(bytes)
    }
}

impl Drop for Released {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, SeqCst);
        FREED_OBJECTS.fetch_add(1, SeqCst);
    }
}

impl Gpus {
    /// Makes an object of about `bytes`. Only a call of the application's may do this, as it waits for commands.
    pub fn with_room<T>(&self, bytes: u64, mut make: impl FnMut() -> Result<T>) -> Result<T> {
        let limit = (self[0].device().capabilities().memory_bytes / FRACTION).max(bytes.saturating_mul(2));
        while HELD_BYTES.load(SeqCst) > limit && self.await_freeing(FREED_OBJECTS.load(SeqCst), PATIENCE[0]) {}
        loop {
            let freed = FREED_OBJECTS.load(SeqCst);
            match make() {
                Err(error)
                    if matches!(error.code, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY)
                        && self.await_freeing(freed, PATIENCE[1]) => {}
                result => return result,
            }
        }
    }

    /// Returns whether more than `freed` objects have been freed, once that is so or nothing is left to bring it about.
    fn await_freeing(&self, freed: u64, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        // Work passes from the queues to the executor and back, and one of them has it at any time.
        let is_busy = || self.iter().any(|gpu| gpu.is_busy()) || host_executor::is_busy();
        while FREED_OBJECTS.load(SeqCst) == freed && (is_busy() || is_busy()) && Instant::now() < deadline {
            self.iter().for_each(|gpu| gpu.flush());
            std::thread::sleep(POLL);
            self.iter().for_each(|gpu| gpu.retire_completed());
        }
        FREED_OBJECTS.load(SeqCst) != freed
    }
}

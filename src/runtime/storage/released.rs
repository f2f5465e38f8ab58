//! Memory that the application has released, and that commands still hold.
//!
//! A program that makes a temporary buffer for each step never has more than one, but may be hundreds of steps ahead of
//! the device. So an allocation waits for such memory to be freed: when it fails, and when there is a lot of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opencl_sys::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};
use parking_lot::Mutex;

use super::{Gpus, Storage};
use crate::runtime::error::Result;
use crate::runtime::host_executor;

/// Released memory may take this part of a device's before allocations wait, and twice the new object's size, so that
/// the device has work while the host prepares more.
const FRACTION: u64 = 16;
/// How long to wait for the next storage to be freed. It takes so long only behind a very long kernel, or behind a user
/// event while another thread keeps the device busy.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_micros(200);

/// It counts for the whole process, since its contexts share the devices' memory.
static LEDGER: Ledger = Ledger::new();

/// A hold on a storage that lasts for as long as the application likes: a handle of its own, or a command buffer.
pub struct Keeper(Arc<Storage>);

/// How many keepers a storage has. Once it has had some and has none, it is released.
#[derive(Default)]
pub(super) struct Keepers {
    count: usize,
    pub released: Option<Arc<Released>>,
}

impl Keeper {
    pub fn new(storage: &Arc<Storage>) -> Self {
        let mut keepers = storage.keepers.lock();
        (keepers.count, keepers.released) = (keepers.count + 1, None);
        Self(storage.clone())
    }
}

impl Clone for Keeper {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let mut keepers = self.0.keepers.lock();
        keepers.count -= 1;
        if keepers.count == 0 {
            keepers.released = Some(Arc::new(LEDGER.enter(self.0.model.whole().1.bytes())));
        }
    }
}

/// Stands for a released storage's memory until that is freed.
pub(super) struct Released {
    ledger: &'static Ledger,
    serial: u64,
}

impl Drop for Released {
    fn drop(&mut self) {
        let mut entries = self.ledger.0.lock();
        let bytes = entries.bytes.remove(&self.serial).unwrap_or(0);
        if self.serial >= entries.first_expected {
            entries.expected_bytes -= bytes;
        }
        entries.freed += 1;
    }
}

struct Ledger(Mutex<Entries>);

struct Entries {
    /// Of each released storage that is not yet freed, by serial.
    bytes: BTreeMap<u64, u64>,
    next_serial: u64,
    freed: u64,
    /// A wait for those before this serial was in vain, so only an allocation that fails waits for them again.
    first_expected: u64,
    expected_bytes: u64,
}

impl Ledger {
    const fn new() -> Self {
        let bytes = BTreeMap::new();
        Self(Mutex::new(Entries { bytes, next_serial: 0, freed: 0, first_expected: 0, expected_bytes: 0 }))
    }

    fn enter(&'static self, bytes: u64) -> Released {
        let mut entries = self.0.lock();
        let serial = entries.next_serial;
        entries.bytes.insert(serial, bytes);
        (entries.next_serial, entries.expected_bytes) = (serial + 1, entries.expected_bytes + bytes);
        Released { ledger: self, serial }
    }

    /// Waits until at most `limit` bytes are expected to be freed. `advance` lets the work go on for a moment, and
    /// returns whether there was any.
    fn await_at_most(&self, limit: u64, advance: &mut impl FnMut() -> bool) {
        loop {
            let Entries { expected_bytes, freed, next_serial, .. } = *self.0.lock();
            if expected_bytes <= limit {
                return;
            }
            if !self.await_that(|entries| entries.freed > freed || entries.expected_bytes <= limit, advance) {
                let mut entries = self.0.lock();
                entries.first_expected = entries.first_expected.max(next_serial);
                entries.expected_bytes = entries.bytes.range(entries.first_expected..).map(|(_, bytes)| bytes).sum();
                return;
            }
        }
    }

    /// While `make` lacks memory, tries it again as storages are freed, until those released before the first try are.
    fn retry<T>(&self, mut make: impl FnMut() -> Result<T>, advance: &mut impl FnMut() -> bool) -> Result<T> {
        let lacks_memory = |result: &Result<T>| matches!(result, Err(error) if matches!(error.code, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY));
        let Entries { next_serial: end, freed, .. } = *self.0.lock();
        let mut result = make();
        if !lacks_memory(&result) {
            return result;
        }
        let count = |entries: &Entries| entries.bytes.range(..end).count();
        let mut left = count(&self.0.lock());
        if self.0.lock().freed > freed {
            result = make();
        }
        while lacks_memory(&result) && left > 0 && self.await_that(|entries| count(entries) < left, advance) {
            left = count(&self.0.lock());
            result = make();
        }
        result
    }

    /// Returns whether `is_met`, once that is so or nothing is left to bring it about.
    fn await_that(&self, is_met: impl Fn(&Entries) -> bool, advance: &mut impl FnMut() -> bool) -> bool {
        let (deadline, is_met) = (Instant::now() + PATIENCE, || is_met(&self.0.lock()));
        while !is_met() && Instant::now() < deadline && advance() {}
        is_met()
    }
}

impl Gpus {
    /// Makes an object of about `bytes`. Only a call of the application's may do this, as it waits for commands.
    pub fn with_room<T>(&self, bytes: u64, make: impl FnMut() -> Result<T>) -> Result<T> {
        let limit = (self[0].device().capabilities().memory_bytes / FRACTION).max(bytes.saturating_mul(2));
        LEDGER.await_at_most(limit, &mut || self.advance());
        LEDGER.retry(make, &mut || self.advance())
    }

    fn advance(&self) -> bool {
        // Work passes from the queues to the executor and back, and one of them has it at any time.
        let is_busy = || self.iter().any(|gpu| gpu.is_busy()) || host_executor::is_busy();
        let has_work = is_busy() || is_busy();
        if has_work {
            self.iter().for_each(|gpu| gpu.flush());
            std::thread::sleep(POLL);
            self.iter().for_each(|gpu| gpu.retire_completed());
        }
        has_work
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::error::error;

    fn full() -> Result<()> {
        Err(error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device is full"))
    }

    #[test]
    fn a_failing_allocation_waits_only_for_what_was_released_before_it() {
        static LEDGER: Ledger = Ledger::new();
        assert!(LEDGER.retry(full, &mut || panic!("nothing is released")).is_err());

        // Meanwhile, another thread releases objects without end.
        let (mut earlier, mut later, mut steps) = (vec![LEDGER.enter(1), LEDGER.enter(1)], Vec::new(), 0);
        let mut advance = || {
            later.push(LEDGER.enter(1));
            drop(earlier.pop().or_else(|| later.pop()));
            steps += 1;
            steps < 100
        };
        assert!(LEDGER.retry(full, &mut advance).is_err());
        assert_eq!(steps, 2);
    }

    #[test]
    fn memory_that_no_work_will_free_is_awaited_once() {
        static LEDGER: Ledger = Ledger::new();
        let stuck = LEDGER.enter(10);
        LEDGER.await_at_most(5, &mut || false);
        LEDGER.await_at_most(5, &mut || panic!("that wait was in vain"));

        let mut later = vec![LEDGER.enter(4), LEDGER.enter(4)];
        drop(stuck);
        LEDGER.await_at_most(5, &mut || later.pop().is_some());
        assert_eq!(later.len(), 1);
    }
}

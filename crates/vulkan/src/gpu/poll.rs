//! The first part of a wait, for which a thread keeps its core.
//!
//! Waking from a blocking wait adds 30 microseconds on a GPU, and up to 250 in a virtual machine.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::{Capabilities, DeviceKind};

const POLLING_TIME: Duration = Duration::from_millis(5);

/// How many cores the process may use.
pub static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static POLLERS: AtomicUsize = AtomicUsize::new(0);

/// A thread that counts among [`POLLERS`].
struct Poller;

impl Poller {
    fn new() -> Self {
        POLLERS.fetch_add(1, Relaxed);
        Self
    }

    /// Where pollers have more than half the cores, they let others run: those may hold a lock that all need. A lone
    /// one does not, since a busy neighbour would then keep the core for its whole turn.
    fn pause(&self) {
        match POLLERS.load(Relaxed) {
            pollers @ 2.. if pollers > *CORES / 2 => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        POLLERS.fetch_sub(1, Relaxed);
    }
}

/// Polls for a result, and gives none once it is time to block instead. A software device needs the core more than the
/// waiter does.
pub fn poll<T>(capabilities: &Capabilities, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut result = attempt();
    if result.is_none() && capabilities.kind != DeviceKind::Software {
        let (poller, start) = (Poller::new(), Instant::now());
        while result.is_none() && start.elapsed() < POLLING_TIME {
            poller.pause();
            result = attempt();
        }
    }
    result
}

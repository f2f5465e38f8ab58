//! Ending the process while work is in flight.
//!
//! `exit` runs the Vulkan driver's destructors while its threads and ours may still be at work. So the streams are
//! drained first, and from then on nothing is handed back to the driver.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Stream;

/// A kernel that never ends must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(10);

static STREAMS: Mutex<Vec<(u32, Weak<Stream>)>> = Mutex::new(Vec::new());
static EXITING: AtomicBool = AtomicBool::new(false);

/// Whether the process is running its exit handlers. Objects must then be leaked, not dropped.
pub fn is_exiting() -> bool {
    EXITING.load(Ordering::Relaxed)
}

/// Has `stream` drained when the process exits.
pub(crate) fn register(stream: &Arc<Stream>) {
    STREAMS.lock().push((std::process::id(), Arc::downgrade(stream)));
    // Handlers run in reverse order, so this one precedes those that the driver has registered by now.
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(at_exit) };
    watch_this_thread();
}

/// Drivers register more handlers as they compile their first shaders. The destructors of the exiting thread's locals
/// run before any handler, so the main thread drains from one of those.
pub(crate) fn watch_this_thread() {
    struct Watch;
    impl Drop for Watch {
        fn drop(&mut self) {
            // SAFETY: `gettid` has no preconditions.
            if unsafe { libc::gettid() } as u32 == std::process::id() {
                drain();
            }
        }
    }
    thread_local!(static WATCH: Watch = const { Watch });
    let _ = WATCH.try_with(|_| ());
}

extern "C" fn at_exit() {
    drain();
    EXITING.store(true, Ordering::Relaxed);
}

fn drain() {
    let deadline = Instant::now() + PATIENCE;
    let streams = STREAMS.lock().clone();
    // A forked child inherits the list, but neither the threads nor the work.
    for (_, stream) in streams.iter().filter(|(process, _)| *process == std::process::id()) {
        while stream.upgrade().is_some_and(|stream| !stream.is_idle()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

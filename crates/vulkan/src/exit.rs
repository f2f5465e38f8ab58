//! Ending the process while work is in flight.
//!
//! `exit` runs the Vulkan driver's destructors while its threads and ours may still be at work. So the streams are
//! drained first, every thread is seen out of the driver, and from then on nothing is handed back to it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Stream;

/// A kernel that never ends must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(10);

static STREAMS: Mutex<Vec<(u32, Weak<Stream>)>> = Mutex::new(Vec::new());
static EXITING: AtomicBool = AtomicBool::new(false);
static VISITS: AtomicUsize = AtomicUsize::new(0);

/// Calls into the driver that no unfinished batch accounts for. An exit waits until this is dropped.
pub(crate) struct Visit(());

impl Visit {
    pub fn start() -> Self {
        VISITS.fetch_add(1, Ordering::SeqCst);
        Self(())
    }

    /// For destroying an object, which any thread may come to do at any time.
    pub fn unless_exiting() -> Option<Self> {
        Some(Self::start()).filter(|_| !is_exiting())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        VISITS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Whether the process is running its exit handlers. Objects must then be leaked, not dropped.
pub fn is_exiting() -> bool {
    EXITING.load(Ordering::SeqCst)
}

/// Has `stream` drained when the process exits.
pub(crate) fn register(stream: &Arc<Stream>) {
    STREAMS.lock().push((std::process::id(), Arc::downgrade(stream)));
    // Handlers run in reverse order, so this one precedes those that the driver has registered by now.
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(at_exit) };
    watch_this_thread();
}

/// Drivers register more handlers as they compile shaders, and those would run before the one above. The destructors
/// of the exiting thread's locals run earlier still, so one of them registers a handler that is sure to come first.
pub(crate) fn watch_this_thread() {
    struct Watch;
    impl Drop for Watch {
        fn drop(&mut self) {
            // It may be only this thread that ends, so the entry is made only where it would have work to do.
            if is_busy() {
                // SAFETY: the library is never unloaded, so the handler stays valid.
                unsafe { libc::atexit(drain) };
            }
        }
    }
    // Clutch's own threads never call `exit`.
    fn is_ours() -> bool {
        std::thread::current().name().is_some_and(|name| name.starts_with("clutch-"))
    }
    thread_local!(static WATCH: Option<Watch> = (!is_ours()).then(|| Watch));
    let _ = WATCH.try_with(|_| ());
}

extern "C" fn at_exit() {
    EXITING.store(true, Ordering::SeqCst);
    drain();
}

extern "C" fn drain() {
    static DEADLINE: OnceLock<Instant> = OnceLock::new();
    let deadline = *DEADLINE.get_or_init(|| Instant::now() + PATIENCE);
    while is_busy() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn is_busy() -> bool {
    // A forked child inherits the list, but neither the threads nor the work.
    let streams = STREAMS.lock();
    let mut ours = streams.iter().filter(|(process, _)| *process == std::process::id()).peekable();
    // A visit starts before the batch that led to it is gone, so the batches must be looked at first.
    ours.peek().is_some()
        && (ours.filter_map(|(_, stream)| stream.upgrade()).any(|stream| !stream.is_idle())
            || VISITS.load(Ordering::SeqCst) > 0)
}

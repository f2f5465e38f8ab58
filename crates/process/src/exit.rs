//! The shutdown.
//!
//! `exit` runs the drivers' own handlers while their threads, ours and the application's may still be at work. Handlers
//! run in the reverse order of their registration, and the application's lie anywhere among them. So the shutdown is
//! one sequence of steps, which four handlers each take a little further:
//!
//! | Handler | Registered | So it runs | Goes as far as |
//! |---|---|---|---|
//! | `from_callback` | as a thread of Clutch's that runs callbacks ends | before all others | step 1 |
//! | `first` | as a busy thread ends, and as a driver is used | before what it registers late | step 1, if work is under way or another thread made the last call |
//! | `before_drivers` | once a driver has been set up | before that driver's handlers | step 3 |
//! | `last` | as Clutch is loaded | after all of those | step 4 |
//!
//! 1. Hold the calls of other threads, and wait until all work is complete and every visit has ended.
//! 2. From here on leak objects instead of destroying them, and wait for the visits that began meanwhile.
//! 3. [`Stage::Gl`].
//! 4. [`Stage::Files`].

use std::cell::Cell;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::fork;
use crate::visit::{self, Visit};

/// A kernel that never ends must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long other threads' calls are held after step 1. The process is gone by then, unless one of the application's
/// handlers is waiting for such a thread.
const HOLD: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(1);

static DRAINS: Mutex<Vec<Weak<dyn Drain>>> = Mutex::new(Vec::new());
static HOOKS: Mutex<Vec<(Stage, Hook)>> = Mutex::new(Vec::new());
static HOLDS_CALLS: AtomicBool = AtomicBool::new(false);
/// The [`this_thread`] that made the last call.
static LAST_CALLER: AtomicUsize = AtomicUsize::new(0);
/// None while step 1 is under way.
static HOLD_ENDS: Mutex<Option<Instant>> = Mutex::new(None);

thread_local!(static CALLED_EXIT: Cell<bool> = const { Cell::new(false) });

type Hook = fn();

/// Something that runs work in a driver, with no thread of ours there.
pub trait Drain: Send + Sync {
    /// Whether all its work is complete. This must not block, since the exiting thread may hold any lock.
    fn is_idle(&self) -> bool;
}

/// The steps of the shutdown that other crates take part in, in their order. No work is in flight by then.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Clutch's threads let go of their GL contexts, while the GL driver is still whole.
    Gl,
    /// Files are completed, after the application's last call.
    Files,
}

/// Has the exit wait for `work`. Call it once the driver that does the work has been set up.
pub fn drain_at_exit(work: Weak<dyn Drain>) {
    let mut drains = DRAINS.lock();
    drains.retain(|drain| drain.strong_count() > 0);
    drains.push(work);
    precede_driver();
}

/// Has `hook` run once, at `stage`. For [`Stage::Gl`], call it once the GL driver has been set up.
pub fn at_exit(stage: Stage, hook: fn()) {
    HOOKS.lock().push((stage, hook));
    if stage == Stage::Gl {
        precede_driver();
    }
}

fn precede_driver() {
    fork::forbid_children();
    register(before_drivers);
}

/// Counts one kind of use of a driver. Drivers and layers set up some of their state on first need, and register more
/// handlers for it.
pub struct DriverUses(AtomicU64);

pub static SHADERS: DriverUses = DriverUses(AtomicU64::new(0));
pub static SUBMISSIONS: DriverUses = DriverUses(AtomicU64::new(0));

impl DriverUses {
    /// Call it after the use.
    pub fn count(&self) {
        // Nearly all of those handlers come with the first uses, and each registration takes memory for good. A count
        // that is lost in a race does no harm.
        let uses = self.0.load(Ordering::Relaxed) + 1;
        self.0.store(uses, Ordering::Relaxed);
        if uses.is_power_of_two() {
            register(first);
        }
    }
}

impl Visit {
    /// For an OpenCL call. If another thread is ending the process, this waits for that end.
    pub fn for_call() -> Self {
        let _ = WATCH.try_with(|_| ());
        LAST_CALLER.store(this_thread(), Ordering::Relaxed);
        loop {
            // The visit starts first, so either this thread sees the exit or the exit sees this thread.
            let visit = Self::start();
            if !HOLDS_CALLS.load(Ordering::SeqCst) || visit.is_nested() || !is_held() {
                return visit;
            }
            drop(visit);
            std::thread::sleep(POLL);
        }
    }
}

fn this_thread() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() as usize }
}

/// Whether this thread must keep out of the drivers, now that one is ending the process.
#[cold]
fn is_held() -> bool {
    !CALLED_EXIT.get() && HOLD_ENDS.lock().is_none_or(|end| Instant::now() < end)
}

/// The destructors of a thread's locals run before any exit handler, so this one can register a handler that is sure to
/// come first if its thread calls `exit`.
struct Watch {
    ends_only_by_exit: Cell<bool>,
}

thread_local!(static WATCH: Watch = const { Watch { ends_only_by_exit: Cell::new(false) } });

impl Drop for Watch {
    fn drop(&mut self) {
        if self.ends_only_by_exit.get() {
            register(from_callback);
        // It may be only this thread that ends, so the entry is made only where it would have work to do.
        } else if !fork::is_forbidden_child() && is_busy() {
            register(first);
        }
    }
}

/// For a thread of Clutch's that runs the application's code and never ends, unless that code calls `exit`.
pub fn watch_for_exit_in_callbacks() {
    WATCH.with(|watch| watch.ends_only_by_exit.set(true));
}

pub(crate) fn install() {
    register(last);
}

fn register(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(handler) };
}

extern "C" fn from_callback() {
    shut_down(wait_for_rest);
}

extern "C" fn first() {
    shut_down(|| {
        // Holding calls delays a handler that waits for one, so it takes a sign that another thread is still at work.
        if is_busy() || LAST_CALLER.load(Ordering::Relaxed) != this_thread() {
            wait_for_rest();
        }
    });
}

extern "C" fn before_drivers() {
    shut_down(leave_drivers);
}

extern "C" fn last() {
    shut_down(|| {
        leave_drivers();
        run_hooks(Stage::Files);
    });
}

fn shut_down(steps: impl FnOnce() + std::panic::UnwindSafe) {
    if !fork::is_forbidden_child() {
        CALLED_EXIT.set(true);
        // The panic hook has logged any panic, and the exit goes on.
        let _ = std::panic::catch_unwind(steps);
    }
}

fn leave_drivers() {
    wait_for_rest();
    visit::note_exiting();
    wait_for_rest();
    run_hooks(Stage::Gl);
}

fn wait_for_rest() {
    static GAVE_UP: AtomicBool = AtomicBool::new(false);
    *HOLD_ENDS.lock() = None;
    HOLDS_CALLS.store(true, Ordering::SeqCst);
    let start = Instant::now();
    while !GAVE_UP.load(Ordering::Relaxed) && is_busy() {
        std::thread::sleep(POLL);
        if start.elapsed() >= PATIENCE {
            tracing::warn!("the process exits with work that has not ended within {PATIENCE:?}");
            GAVE_UP.store(true, Ordering::Relaxed);
        }
    }
    *HOLD_ENDS.lock() = Some(Instant::now() + HOLD);
}

fn is_busy() -> bool {
    // There is no work before a device is open, and a child that is forked until then must find the lock free.
    if !fork::children_are_forbidden() {
        return visit::any_other();
    }
    let has_work = |drain: &Weak<dyn Drain>| drain.upgrade().is_some_and(|drain| !drain.is_idle());
    // A visit starts before the work that led to it is gone, so the work must be looked at first.
    DRAINS.try_lock().is_none_or(|drains| drains.iter().any(has_work)) || visit::any_other()
}

fn run_hooks(stage: Stage) {
    let hooks: Vec<_> = HOOKS.lock().extract_if(.., |(wanted, _)| *wanted == stage).collect();
    hooks.into_iter().for_each(|(_, hook)| hook());
}

//! Running the application's callbacks. None runs under a lock of Clutch's, or in a call that the application may make
//! while it holds a lock that the callback takes.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub type Callback = Box<dyn FnOnce() + Send>;

/// A thread that runs callbacks in the order of their posting.
struct Thread(Sender<Callback>);

impl Thread {
    fn start(name: &str) -> Self {
        let (sender, receiver) = mpsc::channel::<Callback>();
        let serve = move || {
            clutch_process::watch_for_exit_in_callbacks();
            receiver.into_iter().for_each(|callback| callback());
        };
        if let Err(error) = std::thread::Builder::new().name(name.into()).spawn(serve) {
            tracing::error!("callbacks will run on the threads that cause them: {error}");
        }
        Self(sender)
    }

    fn post(&self, callback: Callback) {
        if let Err(SendError(callback)) = self.0.send(callback) {
            callback();
        }
    }
}

/// Runs `callback` on the callback thread, after those posted earlier. It may call the API.
pub fn post(callback: Callback) {
    static THREAD: LazyLock<Thread> = LazyLock::new(|| Thread::start("clutch-callback"));
    THREAD.post(callback);
}

thread_local!(static IS_RELEASING: Cell<bool> = const { Cell::new(false) });

/// Runs a call that releases an object with destructor callbacks. Those that fall due run within it, as expected.
pub fn releasing<T>(release: impl FnOnce() -> T) -> T {
    let outer = IS_RELEASING.replace(true);
    let result = release();
    IS_RELEASING.set(outer);
    result
}

/// The destructor callbacks that their thread has yet to finish.
static POSTED_DESTRUCTORS: Mutex<usize> = Mutex::new(0);
static DESTRUCTOR_RETURNED: Condvar = Condvar::new();

/// An object's destructor callbacks. They run when this is dropped, the last added first.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Callback>>);

impl Destructors {
    pub fn add(&self, callback: Callback) {
        self.0.lock().push(callback);
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        // They have a thread of their own, since the lock that one waits for may be held until an event's callback.
        static THREAD: LazyLock<Thread> = LazyLock::new(|| Thread::start("clutch-destroy"));
        for callback in self.0.get_mut().drain(..).rev() {
            if IS_RELEASING.replace(false) {
                callback();
                IS_RELEASING.set(true);
            } else {
                *POSTED_DESTRUCTORS.lock() += 1;
                THREAD.post(Box::new(move || {
                    callback();
                    *POSTED_DESTRUCTORS.lock() -= 1;
                    DESTRUCTOR_RETURNED.notify_all();
                }));
            }
        }
    }
}

/// Ends a call that has waited for commands. A program may go on to free what the destructors of their objects use, so
/// this waits for those. But it may also hold a lock that one of them takes: once such a wait has been in vain, the
/// program is taken to be of that kind, and no call waits again.
pub fn await_destructors() {
    const PATIENCE: Duration = Duration::from_millis(250);
    static IS_IN_VAIN: AtomicBool = AtomicBool::new(false);
    let mut posted = POSTED_DESTRUCTORS.lock();
    if *posted > 0 && !IS_IN_VAIN.load(Relaxed) {
        let has_timed_out = DESTRUCTOR_RETURNED.wait_while_for(&mut posted, |posted| *posted > 0, PATIENCE).timed_out();
        IS_IN_VAIN.fetch_or(has_timed_out, Relaxed);
    }
}

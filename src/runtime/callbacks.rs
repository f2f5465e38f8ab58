//! Running the application's callbacks.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::mpsc::{self, SendError, Sender};

use parking_lot::Mutex;

pub type Callback = Box<dyn FnOnce() + Send>;

/// Runs `callback` on the callback thread, after those posted earlier. No lock is held there, so it may call the API.
pub fn post(callback: Callback) {
    static QUEUE: LazyLock<Sender<Callback>> = LazyLock::new(|| {
        let (sender, receiver) = mpsc::channel::<Callback>();
        let serve = move || receiver.into_iter().for_each(|callback| callback());
        if let Err(error) = std::thread::Builder::new().name("clutch-callback".into()).spawn(serve) {
            tracing::error!("callbacks will run on the threads that cause them: {error}");
        }
        sender
    });
    if let Err(SendError(callback)) = QUEUE.send(callback) {
        callback();
    }
}

thread_local!(static POSTS_DESTRUCTORS: Cell<bool> = const { Cell::new(false) });

/// Runs `work` within a call in which the application expects no callback, and so may hold locks that one would take.
pub fn unannounced(work: impl FnOnce()) {
    let outer = POSTS_DESTRUCTORS.replace(true);
    work();
    POSTS_DESTRUCTORS.set(outer);
}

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
        for callback in self.0.get_mut().drain(..).rev() {
            if POSTS_DESTRUCTORS.get() { post(callback) } else { callback() }
        }
    }
}

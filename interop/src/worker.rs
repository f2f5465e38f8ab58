//! A thread that keeps a context of Clutch's current, in the application's share group.
//!
//! A context that is current on one thread cannot be bound on another, and binding ours on the application's thread
//! would flush and disturb its own. So work for our context is sent here.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Once, Weak};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use clutch_process::{Stage, Visit};
use glutin_glx_sys::{Display, XExtCodes};
use parking_lot::Mutex;

use crate::gl::live::LiveObjects;
use crate::gl::{Current, Features, Functions};
use crate::window::{Handles, Sibling, WindowSystem, glx};
use crate::{Error, Result};

/// Clutch's own context, where GL's state and errors are ours to use. Jobs leave nothing bound.
pub struct Own<'a> {
    gl: Current<'a>,
    pub handles: Handles,
    pub mailbox: &'a Mailbox,
    pub objects: LiveObjects,
}

impl<'a> Deref for Own<'a> {
    type Target = Current<'a>;

    fn deref(&self) -> &Current<'a> {
        &self.gl
    }
}

enum Message {
    Job(Box<dyn FnOnce(&Own<'_>) + Send>),
    Stop,
    /// The process exits, and waits until this is dropped.
    Exit(Sender<()>),
}

/// Sends jobs to a worker. They run in order, or are dropped if its context is gone.
#[derive(Clone)]
pub struct Mailbox(Sender<Message>);

impl Mailbox {
    pub fn post(&self, job: impl FnOnce(&Own<'_>) + Send + 'static) {
        let _ = self.0.send(Message::Job(Box::new(job)));
    }

    /// Runs a job and waits for its result. Not for use within a job.
    pub fn call<T: Send + 'static>(&self, job: impl FnOnce(&Own<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        let (reply, result) = mpsc::sync_channel(1);
        self.post(move |own| {
            let panicked = |_| Err(Error::Gl("an internal error on Clutch's GL thread".into()));
            drop(reply.send(catch_unwind(AssertUnwindSafe(|| job(own))).unwrap_or_else(panicked)));
        });
        result.recv().unwrap_or(Err(Error::Closed))
    }
}

pub struct Worker {
    /// Those of the worker's own context.
    pub handles: Handles,
    pub functions: Functions,
    thread: Arc<Thread>,
    creator: ThreadId,
}

impl Worker {
    /// The calling thread waits while the context is made, so the two never use the display at once.
    pub fn start(share: Handles) -> Result<Self> {
        let (sender, messages) = mpsc::channel();
        let (reply, started) = mpsc::sync_channel(1);
        let mailbox = Mailbox(sender);
        let own_mailbox = mailbox.clone();
        let run = move || match share.bind_sibling() {
            Ok(context) => {
                let functions = context.functions();
                // SAFETY: the context was just bound.
                let features = unsafe { Features::query(&functions) };
                let _ = reply.send(Ok((context.handles(), functions.clone())));
                // SAFETY: the context stays bound until `serve` has run its last job.
                let gl = unsafe { Current::new(&functions, &features) };
                let own =
                    Own { gl, handles: context.handles(), mailbox: &own_mailbox, objects: LiveObjects::default() };
                serve(context, &own, messages);
            }
            Err(error) => drop(reply.send(Err(error))),
        };
        let handle = thread::Builder::new()
            .name("clutch-gl".into())
            .spawn(run)
            .map_err(|error| Error::Gl(format!("cannot start a thread for GL: {error}")))?;
        let (handles, functions) = started.recv().unwrap_or(Err(Error::Closed))?;

        let thread = Arc::new(Thread { mailbox, handle: Mutex::new(Some(handle)) });
        if handles.system() == WindowSystem::Glx {
            match X_THREADS.lock().entry(handles.display()) {
                Entry::Occupied(threads) => threads.into_mut().push(thread.clone()),
                Entry::Vacant(threads) => {
                    threads.insert(vec![thread.clone()]);
                    glx::on_close(&handles, display_closes);
                }
            }
        }
        watch_exit(&thread, handles.system());
        Ok(Self { handles, functions, thread, creator: thread::current().id() })
    }
}

impl Deref for Worker {
    type Target = Mailbox;

    fn deref(&self) -> &Mailbox {
        &self.thread.mailbox
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Destroying a GLX context uses the display. Where that could race, it is left until the display closes.
        let is_glx = self.handles.system() == WindowSystem::Glx;
        if is_glx && !glx::is_thread_safe() && thread::current().id() != self.creator {
            return;
        }
        self.thread.stop();
        if let Some(threads) = X_THREADS.lock().get_mut(&self.handles.display()) {
            threads.retain(|thread| thread.handle.try_lock().is_none_or(|handle| handle.is_some()));
        }
    }
}

struct Thread {
    mailbox: Mailbox,
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl Thread {
    /// Lets the jobs posted so far run. Unless one of them is the caller, returns once the context is destroyed.
    fn stop(&self) {
        let _ = self.mailbox.0.send(Message::Stop);
        if let Some(handle) = self.handle.lock().take_if(|handle| handle.thread().id() != thread::current().id()) {
            let _ = handle.join();
        }
    }
}

fn serve(context: Box<dyn Sibling>, own: &Own<'_>, messages: Receiver<Message>) {
    let visit = || Visit::unless_exiting().filter(|_| context.is_alive());
    own.pixel_store(glow::PACK_ALIGNMENT, 1);
    own.pixel_store(glow::UNPACK_ALIGNMENT, 1);
    own.disable(glow::DITHER);
    let run = |job: Box<dyn FnOnce(&Own<'_>) + Send>| {
        if let Some(_visit) = visit() {
            // An error that an earlier job left unread must not be blamed on this one.
            own.get_error();
            if catch_unwind(AssertUnwindSafe(|| job(own))).is_err() {
                tracing::error!("a job on the GL thread panicked");
            }
        }
    };
    let exit = loop {
        match messages.recv() {
            Ok(Message::Job(job)) => run(job),
            Ok(Message::Exit(done)) => break Some(done),
            Ok(Message::Stop) | Err(_) => break None,
        }
    };
    // The last jobs may have dropped GL objects, and the share group can outlive this context.
    for message in messages.try_iter().collect::<Vec<_>>() {
        if let Message::Job(job) = message {
            run(job);
        }
    }
    let _visit = Visit::start();
    if exit.is_some() && context.is_alive() && own.features.imports_crash_exit {
        own.objects.delete_imports(own);
    }
    let may_end =
        if exit.is_some() { own.handles.system() == WindowSystem::Egl } else { !clutch_process::is_exiting() };
    if may_end && context.is_alive() {
        drop(context);
    } else {
        // Destroying it would reach into a driver that may be gone, or a display that the application may be using.
        std::mem::forget(context);
    }
}

/// The workers on each X display that has our hook.
static X_THREADS: LazyLock<Mutex<HashMap<usize, Vec<Arc<Thread>>>>> = LazyLock::new(Mutex::default);

/// Closing a display unloads its GL driver, so our contexts on it go first.
unsafe extern "C" fn display_closes(display: *mut Display, _: *mut XExtCodes) -> c_int {
    let threads = X_THREADS.lock().remove(&(display as usize));
    threads.iter().flatten().for_each(|thread| thread.stop());
    0
}

/// All workers.
static THREADS: Mutex<Vec<Weak<Thread>>> = Mutex::new(Vec::new());

/// Has the shutdown precede the exit handlers of the GL driver, which is set up by now.
fn watch_exit(thread: &Arc<Thread>, system: WindowSystem) {
    static WATCHED: [Once; 2] = [const { Once::new() }; 2];
    WATCHED[system as usize].call_once(|| clutch_process::at_exit(Stage::Gl, process_exits));
    let mut threads = THREADS.lock();
    threads.retain(|thread| thread.strong_count() > 0);
    threads.push(Arc::downgrade(thread));
}

/// Deletes the imports and ends the EGL contexts, for the sake of NVIDIA's exit handler: see
/// [`Features::imports_crash_exit`].
fn process_exits() {
    let (done, all_done) = mpsc::channel();
    for thread in THREADS.lock().drain(..).filter_map(|thread| thread.upgrade()) {
        let _ = thread.mailbox.0.send(Message::Exit(done.clone()));
    }
    drop(done);
    // The worker may be the very thread that called `exit`, from a signal handler.
    let _ = all_done.recv_timeout(Duration::from_secs(1));
}

//! `CLUTCH_CAPTURE`: writes what the program does to a file.
//!
//! Calls are noted as they return. Commands are captured when their turn comes in the event graph, one at a time. So
//! the file has them in an order that satisfies every queue, wait list and user event, and each has the data that it
//! met. An object enters the file with its contents when a command first needs it.

mod actions;
mod describe;
mod elements;
mod objects;
mod session;
mod store;

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clutch_capture_format::Frames;
use clutch_process::{Process, Stage};
use clutch_settings::CAPTURE_FRAMES;
use parking_lot::ReentrantMutex;

use self::session::Session;
use crate::runtime::call::Call;
use crate::runtime::command::observer::{COMMAND_OBSERVER, CommandObserver};
use crate::runtime::command::{Command, Execution};
use crate::runtime::error::{Result, contain};
use crate::runtime::memory::Mem;
use crate::runtime::program::recipe::{BUILD_OBSERVER, BuildObserver, Recipe};

/// How long an exit waits for a command that another thread is capturing.
const PATIENCE: Duration = Duration::from_secs(5);

static CAPTURE: OnceLock<Capture> = OnceLock::new();

struct Capture {
    /// A forked child must leave the file alone.
    process: Process,
    /// None once the capture has ended. A signal handler may come back here on the thread that has it borrowed.
    session: ReentrantMutex<RefCell<Option<Session>>>,
}

/// An API call that has returned.
pub struct Returned<'a> {
    pub call: Call,
    /// Gives its arguments and its outcome.
    pub text: &'a dyn Fn() -> (String, String),
    pub made: Option<&'a Arc<Mem>>,
}

pub fn start(path: &Path) {
    let frames = CAPTURE_FRAMES.raw().map_or(Ok(Frames::ALL), |text| text.to_string_lossy().parse());
    let frames = frames.map_err(|cause| io::Error::other(format!("{}: {cause}", CAPTURE_FRAMES.name)));
    match frames.and_then(|frames| Session::new(path, frames)) {
        Ok(session) => {
            let capture = Capture { process: Process::current(), session: RefCell::new(Some(session)).into() };
            let capture = CAPTURE.get_or_init(|| capture);
            COMMAND_OBSERVER.install(capture);
            BUILD_OBSERVER.install(capture);
            clutch_process::at_exit(Stage::Files, finish);
        }
        Err(error) => complain(path, &error),
    }
}

pub fn returned(call: Returned<'_>) {
    if let Some(capture) = CAPTURE.get().filter(|capture| capture.is_running()) {
        attempt(&capture.session.lock(), |session| session.returned(&call));
    }
}

/// Makes the file whole. The process is exiting.
fn finish() {
    let capture = CAPTURE.get().filter(|capture| capture.is_running());
    if let Some(session) = capture.and_then(|capture| capture.session.try_lock_for(PATIENCE)) {
        attempt(&session, Session::finish);
    }
}

impl Capture {
    fn is_running(&self) -> bool {
        COMMAND_OBSERVER.get().is_some() && self.process == Process::current()
    }
}

impl CommandObserver for Capture {
    fn command(&self, command: &Command, on: &Execution<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.is_running() {
            return run();
        }
        let session = self.session.lock();
        let known = attempt(&session, |session| session.before(command, on));
        run()?;
        if let Some(known) = known {
            attempt(&session, |session| session.after(command, on, known));
        }
        Ok(())
    }

    fn has_waited(&self, call: Call) {
        if self.is_running() {
            attempt(&self.session.lock(), |session| {
                session.has_waited(call);
                Ok(())
            });
        }
    }
}

impl BuildObserver for Capture {
    fn build(&self, recipe: &Arc<Recipe>) {
        if self.is_running() {
            attempt(&self.session.lock(), |session| session.build(recipe));
        }
    }
}

/// Lets the session act, if there is one. Whatever goes wrong ends the capture, and never the program's own work.
fn attempt<T>(slot: &RefCell<Option<Session>>, act: impl FnOnce(&mut Session) -> io::Result<T>) -> Option<T> {
    let mut slot = slot.try_borrow_mut().ok()?;
    let session = slot.as_mut()?;
    let result = contain(|| Ok(act(session))).unwrap_or_else(|panic| Err(io::Error::other(panic.message)));
    if let Err(error) = &result {
        complain(session.path(), error);
        session.abandon();
    }
    if session.has_ended() {
        *slot = None;
        COMMAND_OBSERVER.remove();
        BUILD_OBSERVER.remove();
    }
    result.ok()
}

fn complain(path: &Path, error: &io::Error) {
    let _ = writeln!(io::stderr(), "clutch: stopped capturing to {}: {error}", path.display());
}

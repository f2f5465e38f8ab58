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
mod trigger;

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clutch_capture_format::{Frames, Signal};
use clutch_process::{Process, Stage};
use clutch_settings::{CAPTURE_EXIT, CAPTURE_FRAMES, CAPTURE_SIGNAL, Setting};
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
    match new_session(path) {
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

fn new_session(path: &Path) -> io::Result<Session> {
    fn parse<T: FromStr<Err = &'static str>>(setting: &Setting) -> io::Result<Option<T>> {
        let value = setting.raw().map(|text| text.to_string_lossy().parse()).transpose();
        value.map_err(|cause| io::Error::other(format!("{}: {cause}", setting.name)))
    }
    let (frames, signal) = (parse(&CAPTURE_FRAMES)?.unwrap_or(Frames::ALL), parse::<Signal>(&CAPTURE_SIGNAL)?);
    if let Some(signal) = signal {
        trigger::listen(signal)?;
        say(format_args!("`kill -{signal} {}` starts the capture", std::process::id()));
    }
    Session::new(path, frames, signal.is_some())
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
    let result = contain(|| Ok(act(session))).unwrap_or_else(|panic| Err(io::Error::other(panic.message.clone())));
    if let Err(error) = &result {
        complain(session.path(), error);
        session.abandon();
    }
    if session.has_ended() {
        if let Some(frames) = session.completed().filter(|_| result.is_ok()) {
            announce(session.path(), frames);
        }
        *slot = None;
        COMMAND_OBSERVER.remove();
        BUILD_OBSERVER.remove();
    }
    result.ok()
}

/// The last wanted frame is in the file, and the program is still running.
fn announce(path: &Path, Frames { first, last }: Frames) {
    if CAPTURE_SIGNAL.raw().is_some() || CAPTURE_EXIT.is_on() {
        say(format_args!("the capture {} is complete, with frames {first} to {last}", path.display()));
    }
    if CAPTURE_EXIT.is_on() {
        // The program is in the middle of a call, where its exit handlers may wait for locks that it holds.
        // SAFETY: a null stream means all of them.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(0)
        }
    }
}

fn complain(path: &Path, error: &io::Error) {
    say(format_args!("stopped capturing to {}: {error}", path.display()));
}

fn say(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "clutch: {line}");
}

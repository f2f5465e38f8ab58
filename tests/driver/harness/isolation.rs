//! Runs the body of a test in a child process.
//!
//! That gives each body its own settings, caches and time limit, and turns a crash, a hang or a validation finding
//! into the failure of one test. The child is this binary, told to run only the current test. The code around the
//! bodies therefore runs in the child too, up to the body whose turn it is; earlier bodies are skipped there, and
//! yield the output that they gave before.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{self, ExitStatus};
use std::time::Duration;
use std::{env, fs, thread};

use clutch_test_support::{Output, Running, TIME_LIMIT, TempDir, Xvfb, command, scratch_dir};

use super::Cl;

/// Tells a child which of its test's bodies to run.
const TURN: &str = "TEST_TURN";
/// Tells a child where its test's folder is.
const SCRATCH: &str = "TEST_SCRATCH";
/// Multiplies the time limits, on an emulated machine.
const SLOWNESS: &str = "TEST_SLOWNESS";
/// Printed by a child just before the body, to part its output from the test runner's.
const BODY_STARTS: &str = "--- body\n";

thread_local! {
    static BODIES_SEEN: Cell<usize> = const { Cell::new(0) };
    static FOLDER: TempDir = scratch_dir();
}

/// A folder that lasts as long as the current test and is shared by its bodies. It holds their caches, in `cache`.
pub fn scratch() -> PathBuf {
    env::var_os(SCRATCH).map_or_else(|| FOLDER.with(|folder| folder.path().to_owned()), PathBuf::from)
}

/// What to multiply a time limit by.
pub fn slowness() -> u32 {
    env::var(SLOWNESS).map_or(1, |factor| factor.parse().unwrap())
}

/// How to run a body.
#[derive(Default)]
pub struct Process {
    variables: Vec<(OsString, OsString)>,
    display: bool,
    limit: Option<Duration>,
}

impl Process {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Gives the body an X display: the user's, or else an Xvfb of its own. Other bodies have none.
    pub fn display(mut self) -> Self {
        self.display = true;
        self
    }

    /// Replaces the default time limit.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        self
    }

    /// Like [`Self::run`], with a context and a queue on the first device.
    #[track_caller]
    pub fn with_cl(self, body: impl FnOnce(&Cl)) -> Output {
        self.run(|| body(&Cl::first()))
    }

    /// Runs `body`, fails the test unless its process ends cleanly, and returns what that printed.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) -> Output {
        let turn = BODIES_SEEN.replace(BODIES_SEEN.get() + 1);
        let record = |stream: &str| scratch().join(format!("{stream}.{turn}"));
        match env::var(TURN) {
            Ok(wanted) if wanted == turn.to_string() => {
                print!("{BODY_STARTS}");
                body();
                process::exit(0)
            }
            Ok(_) => {
                let [stdout, stderr] = ["stdout", "stderr"].map(|stream| fs::read_to_string(record(stream)).unwrap());
                Output { status: ExitStatus::default(), stdout, stderr }
            }
            Err(_) => {
                let output = self.spawn(turn);
                fs::write(record("stdout"), &output.stdout).unwrap();
                fs::write(record("stderr"), &output.stderr).unwrap();
                output
            }
        }
    }

    #[track_caller]
    fn spawn(self, turn: usize) -> Output {
        let mut child = command(env::current_exe().unwrap(), &scratch());
        // The test runner names each test's thread after the test.
        child.args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        child.env(TURN, turn.to_string()).env(SCRATCH, scratch());

        let users_display = env::var("DISPLAY").ok().filter(|display| self.display && !display.is_empty());
        let xvfb = (self.display && users_display.is_none()).then(Xvfb::start);
        child.envs(users_display.as_deref().or(xvfb.as_ref().map(Xvfb::display)).map(|display| ("DISPLAY", display)));

        let limit = self.limit.unwrap_or(TIME_LIMIT) * slowness();
        let mut output = Running::start(child.envs(self.variables)).wait(limit).success();
        let Some((_, stdout)) = output.stdout.split_once(BODY_STARTS) else { panic!("the body never ran\n{output}") };
        output.stdout = stdout.to_owned();
        // For `--nocapture`, and for a check of this output that fails.
        print!("{}", output.stdout);
        eprint!("{}", output.stderr);
        output
    }
}

mod tests {
    use super::*;

    #[test]
    fn bodies_have_their_own_settings_and_share_a_folder() {
        let note = scratch().join("note");
        let first = Process::new().env("WORD", "one").run(|| {
            fs::write(&note, env::var("WORD").unwrap()).unwrap();
            println!("written");
        });
        assert_eq!(first.stdout, "written\n");
        let second =
            Process::new().run(|| println!("{} {}", fs::read_to_string(&note).unwrap(), env::var("WORD").is_ok()));
        assert_eq!(second.stdout, "one false\n");
    }

    #[test]
    #[should_panic(expected = "Vulkan validation failed")]
    fn a_validation_finding_fails_the_test() {
        Process::new().run(|| eprintln!("clutch: Vulkan validation: a finding"));
    }

    #[test]
    #[should_panic(expected = "still running")]
    fn a_hang_fails_the_test() {
        Process::new().limit(Duration::from_millis(100)).run(|| thread::sleep(TIME_LIMIT));
    }

    #[test]
    fn a_display_is_there_only_on_request() {
        Process::new().display().run(|| assert!(env::var("DISPLAY").unwrap().contains(':')));
        Process::new().run(|| assert_eq!(env::var_os("DISPLAY"), None));
    }
}

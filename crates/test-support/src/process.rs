//! Child processes with a time limit, whose output is kept and searched for validation findings.

use std::fmt;
use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// How long a program may run unless its test says otherwise. This catches hangs; it is no speed target.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

/// How the driver starts each line that reports a finding of the Vulkan validation layer.
const FINDING: &str = "clutch: Vulkan validation:";
/// How the layer itself starts one, for an instance of the program's own.
const LAYER_FINDING: &str = "Validation Error:";

/// Runs a program to its end, whatever its exit status.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Running::start(command).wait(TIME_LIMIT)
}

/// What a program printed, and how it ended.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Fails the test unless the program exited with status 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}

/// A started program, killed when dropped. Its output goes to files, so it never blocks on a full pipe.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        match command.spawn() {
            Ok(child) => Self { child, stdout, stderr },
            Err(error) => panic!("cannot start {}: {error}", command.get_program().display()),
        }
    }

    /// Waits for the program's end. Passing `limit` fails the test, as does a validation finding.
    #[track_caller]
    pub fn wait(mut self, limit: Duration) -> Output {
        let deadline = Instant::now() + limit;
        while !self.has_ended() {
            assert!(Instant::now() < deadline, "still running after {limit:?}\n{}", self.stop());
            thread::sleep(Duration::from_millis(10));
        }
        self.stop()
    }

    /// Asks `probe` a few times a second until it has an answer. The program must stay alive until then.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let deadline = Instant::now() + TIME_LIMIT;
        loop {
            assert!(!self.has_ended() && Instant::now() < deadline, "never saw {what}\n{}", self.stop());
            if let Some(answer) = probe() {
                return answer;
            }
            thread::sleep(Duration::from_millis(200));
        }
    }

    /// Ends the program if it still runs. A validation finding fails the test.
    #[track_caller]
    pub fn stop(&mut self) -> Output {
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        let text = |file: &NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        let output = Output { status, stdout: text(&self.stdout), stderr: text(&self.stderr) };
        let is_silent = !output.stderr.contains(FINDING) && !output.stdout.contains(LAYER_FINDING);
        assert!(is_silent, "Vulkan validation failed\n{output}");
        output
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

//! Runs a program from inside an application whose signal handling is unknown.
//!
//! The three standard streams are files in memory. Unlike pipes they raise no `SIGPIPE`, cannot fill up, and are not
//! held open by a process that the application forks meanwhile.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use rustix::fs::{MemfdFlags, memfd_create};

/// A running program.
pub struct Process {
    child: Child,
    output: File,
    errors: File,
}

/// What a program left behind.
pub struct Finished {
    pub output: Vec<u8>,
    pub errors: String,
    /// Unknown if the application ignores `SIGCHLD` or reaps every child itself.
    pub status: Option<ExitStatus>,
}

impl Process {
    pub fn start(program: &Path, arguments: &[OsString], input: &[u8]) -> io::Result<Process> {
        let (mut stdin, output, errors) = (memory_file()?, memory_file()?, memory_file()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let child = Command::new(program)
            .args(arguments)
            // Tools that are preloaded into the application are not meant for the compiler.
            .env_remove("LD_PRELOAD")
            .stdin(stdin)
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?)
            .spawn()?;
        Ok(Process { child, output, errors })
    }

    /// Waits for the program to end.
    pub fn finish(mut self) -> io::Result<Finished> {
        // Even where the status is lost, the wait fails only once the child is gone.
        let status = self.child.wait().ok();
        let errors = String::from_utf8_lossy(&contents(self.errors)?).into_owned();
        Ok(Finished { output: contents(self.output)?, errors, status })
    }
}

fn memory_file() -> io::Result<File> {
    Ok(memfd_create("clutch-clang", MemfdFlags::CLOEXEC)?.into())
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

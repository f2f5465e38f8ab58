//! `clutch capture` and `clutch trace`: run a program while the driver writes a file about it.

use std::fs;
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clutch_capture_format::{Frames, Signal, Timeline};
use clutch_settings::{CAPTURE, CAPTURE_EXIT, CAPTURE_FRAMES, CAPTURE_SIGNAL, Setting, TRACE};

use crate::run;

#[derive(clap::Args)]
pub struct TraceArgs {
    /// The file to write. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    program: run::Args,
}

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// Capture only these frames, counted from 1 with both ends included: 2..5, 2.., ..5 or 2
    #[arg(long, value_name = "A..B")]
    frames: Option<Frames>,
    /// Wait for this signal, USR1 or USR2, and count the frames from there
    #[arg(long, value_name = "NAME")]
    signal: Option<Signal>,
    /// End the program once the last of the frames is captured
    #[arg(long, requires = "frames")]
    exit: bool,
    #[command(flatten)]
    rest: TraceArgs,
}

pub fn capture(CaptureArgs { frames, signal, exit, rest }: CaptureArgs) -> ExitCode {
    run::start(rest.program, |program| {
        program.envs(frames.map(|frames| (CAPTURE_FRAMES.name, frames.to_string())));
        program.envs(exit.then_some((CAPTURE_EXIT.name, "1")));
        if let Some(signal) = signal {
            program.env(CAPTURE_SIGNAL.name, signal.to_string());
            // The program inherits this, and so survives a signal that comes before it has loaded the driver.
            // SAFETY: no handler is involved.
            unsafe { libc::signal(signal.number(), libc::SIG_IGN) };
        }
        direct(program, &CAPTURE, rest.output, "")
    })
}

pub fn trace(args: TraceArgs) -> ExitCode {
    run::start(args.program, |program| direct(program, &TRACE, args.output, Timeline::BLANK))
}

/// The driver takes only a `blank` file. Making it here also shows a bad path before the program has run.
fn direct(program: &mut Command, setting: &Setting, file: PathBuf, blank: &str) -> Result<()> {
    if file.symlink_metadata().is_ok_and(|earlier| earlier.is_file() && earlier.len() > 0) {
        let kept = file.with_added_extension("old");
        fs::rename(&file, &kept).with_context(|| format!("cannot make {}", kept.display()))?;
    }
    fs::write(&file, blank).with_context(|| format!("cannot create {}", file.display()))?;
    program.env(setting.name, path::absolute(file)?);
    Ok(())
}

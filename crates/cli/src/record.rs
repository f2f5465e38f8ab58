//! `clutch capture` and `clutch trace`: run a program while the driver writes a file about it.

use std::fs::{self, File};
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clutch_capture_format::Frames;
use clutch_settings::{CAPTURE, CAPTURE_FRAMES, Setting, TRACE};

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
    #[command(flatten)]
    rest: TraceArgs,
}

pub fn capture(CaptureArgs { frames, rest }: CaptureArgs) -> ExitCode {
    run::start(rest.program, |program| {
        program.envs(frames.map(|frames| (CAPTURE_FRAMES.name, frames.to_string())));
        direct(program, &CAPTURE, rest.output)
    })
}

pub fn trace(args: TraceArgs) -> ExitCode {
    run::start(args.program, |program| direct(program, &TRACE, args.output))
}

/// The driver takes only an empty file. Making it here also shows a bad path before the program has run.
fn direct(program: &mut Command, setting: &Setting, file: PathBuf) -> Result<()> {
    if file.symlink_metadata().is_ok_and(|earlier| earlier.is_file() && earlier.len() > 0) {
        let kept = file.with_added_extension("old");
        fs::rename(&file, &kept).with_context(|| format!("cannot make {}", kept.display()))?;
    }
    File::create(&file).with_context(|| format!("cannot create {}", file.display()))?;
    program.env(setting.name, path::absolute(file)?);
    Ok(())
}

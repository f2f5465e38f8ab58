//! `clutch run`: starts a program with the OpenCL loader pointed at Clutch.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clutch_compiler::Clang;
use clutch_settings::SOFTWARE_AS_GPU;
use clutch_vulkan::DeviceKind;

use crate::{install, vendors};

// These are the statuses of env(1), which programs seldom use themselves.
const CLUTCH_FAILED: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Replaces this process with the program, which so keeps its exit status and signals. Returns only on failure.
pub fn start(args: Args, prepare: impl FnOnce(&mut Command) -> Result<()>) -> ExitCode {
    let mut program = Command::new(&args.command[0]);
    if let Err(error) = select_clutch(program.args(&args.command[1..])).and_then(|()| prepare(&mut program)) {
        eprintln!("clutch: {error:#}");
        return CLUTCH_FAILED.into();
    }
    // A program may bring its own loader, and needs no clang to load binaries.
    for lack in install::loader().err().into_iter().chain(Clang::find().err().map(anyhow::Error::msg)) {
        eprintln!("clutch: warning: {lack}");
    }

    let error = program.exec();
    eprintln!("clutch: cannot run {}: {error}", args.command[0].display());
    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into()
}

fn select_clutch(program: &mut Command) -> Result<()> {
    vendors::select_clutch(program)?;

    // Most programs ask for a GPU, and would give up.
    let only_software =
        clutch_vulkan::adapters()?.iter().all(|device| device.capabilities().kind == DeviceKind::Software);
    if only_software && SOFTWARE_AS_GPU.raw().is_none() {
        program.env(SOFTWARE_AS_GPU.name, "1");
    }
    Ok(())
}

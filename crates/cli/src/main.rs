//! The `clutch` command.

mod build;
mod doctor;
mod info;
mod inspect;
mod install;
mod manuals;
mod record;
mod replay;
mod run;
mod vendors;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// An OpenCL 3.1 driver on Vulkan that shares memory with OpenGL
#[derive(Parser)]
#[command(name = "clutch", version)]
enum Command {
    /// Run a program with Clutch as its only OpenCL driver
    Run(run::Args),
    /// Show the devices, the compiler, and how GL can share with each device
    Info,
    /// Try a kernel, GL sharing and a Vulkan import, and say how to mend what fails
    Doctor(doctor::Args),
    /// Make a program binary, or print a program at a stage of the compiler
    Build(build::Args),
    /// Run a program, and record all that it does with OpenCL in one file
    Capture(record::CaptureArgs),
    /// Repeat a capture with no application or display, and compare the results
    Replay(replay::Args),
    /// List the frames, calls, objects and sources of a capture
    Inspect(inspect::Args),
    /// Turn a capture into a stand-alone C program
    Export(replay::ExportArgs),
    /// Run a program, and write a timeline of its calls and commands for Perfetto
    Trace(record::TraceArgs),
    /// Write the man pages and the shell completions
    Manuals(manuals::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(args) => Ok(run::start(args, |_| Ok(()))),
        Command::Info => info::main(),
        Command::Doctor(args) => doctor::main(args),
        Command::Build(args) => build::main(args),
        Command::Capture(args) => Ok(record::capture(args)),
        Command::Replay(args) => Ok(replay::main(args)),
        Command::Inspect(args) => inspect::main(args),
        Command::Export(args) => replay::export(args),
        Command::Trace(args) => Ok(record::trace(args)),
        Command::Manuals(args) => manuals::main(args, Command::command()),
    };
    result.unwrap_or_else(|error| {
        eprintln!("clutch: {error:#}");
        ExitCode::FAILURE
    })
}

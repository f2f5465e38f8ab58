//! The `clutch` command.

mod build;
mod info;
mod install;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// An OpenCL 3.0 driver on Vulkan that shares memory with OpenGL
#[derive(Parser)]
#[command(name = "clutch", version)]
enum Command {
    /// Run a program with Clutch as its only OpenCL driver
    Run(run::Args),
    /// Show the devices, the compiler, and how GL can share with each device
    Info,
    /// Make a program binary, or print a program at a stage of the compiler
    Build(build::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(args) => Ok(run::main(args)),
        Command::Info => info::main(),
        Command::Build(args) => build::main(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("clutch: {error:#}");
        ExitCode::FAILURE
    })
}

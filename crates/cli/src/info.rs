//! `clutch info`: what Clutch finds on this machine.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clutch_compiler::Clang;
use clutch_interop::WindowSystem;
use clutch_vulkan::{Capabilities, DeviceKind};

use crate::install;

/// Prints all that it can find, and fails if something that Clutch needs is missing.
pub fn main() -> Result<ExitCode> {
    let out = &mut io::stdout().lock();
    let clang = Clang::find().map(|clang| format!("clang {} at {}", clang.version(), clang.path().display()));
    let adapters = clutch_vulkan::adapters();
    let parts = [
        ("Driver", install::driver().map(|path| path.display().to_string())),
        ("Loader", install::loader().map(str::to_owned)),
        ("Compiler", clang.map_err(anyhow::Error::msg)),
        ("Devices", adapters.clone().map(|adapters| adapters.len().to_string()).map_err(Into::into)),
    ];

    writeln!(out, "Clutch {}", env!("CARGO_PKG_VERSION"))?;
    for (name, part) in &parts {
        match part {
            Ok(found) => field(out, name, found)?,
            Err(error) => field(out, name, error)?,
        }
    }
    for skipped in clutch_vulkan::skipped_devices() {
        field(out, "Skipped", skipped)?;
    }
    for setting in clutch_settings::ALL {
        if let Some(value) = setting.raw() {
            field(out, "Setting", format_args!("{}={}", setting.name, value.display()))?;
        }
    }
    for (index, adapter) in adapters.unwrap_or_default().iter().enumerate() {
        writeln!(out, "\nDevice {index}: {}", adapter.capabilities().name)?;
        device(out, adapter.capabilities())?;
        sharing(out, adapter.capabilities())?;
    }
    Ok(if parts.iter().all(|(_, part)| part.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn device(out: &mut impl Write, device: &Capabilities) -> io::Result<()> {
    let kind = match device.kind {
        DeviceKind::Discrete => "discrete GPU",
        DeviceKind::Integrated => "integrated GPU",
        DeviceKind::Other => "GPU",
        DeviceKind::Software => "software",
    };
    field(out, "Type", format_args!("{kind}, {} MiB", device.memory_bytes >> 20))?;
    let [major, minor, patch] = device.api_version;
    field(out, "Vulkan", format_args!("{major}.{minor}.{patch}, {}", device.driver))?;
    if device.target.caps_loops {
        field(out, "Limit", "this driver stops a kernel's loops after 65,535 iterations; Mesa 25 does not")?;
    }
    Ok(())
}

/// The route that each window system's GL gets, and why.
fn sharing(out: &mut impl Write, device: &Capabilities) -> io::Result<()> {
    for system in [WindowSystem::Glx, WindowSystem::Egl] {
        match clutch_interop::probe(system, device) {
            Ok((gl, verdict)) => {
                field(out, system, format_args!("{}, OpenGL {}", gl.renderer, gl.version))?;
                field(out, "", format_args!("{} route: {}", verdict.route, verdict.reason))?;
            }
            Err(error) => field(out, system, error)?,
        }
    }
    Ok(())
}

fn field(out: &mut impl Write, name: impl Display, value: impl Display) -> io::Result<()> {
    writeln!(out, "  {:<10}{value}", name.to_string())
}

//! `clutch doctor`: tries what programs do, and says how to mend what fails.
//!
//! Each trial has a process of its own, so that a driver which crashes or hangs costs one line of the report.

mod full;
mod trials;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clutch_compiler::Clang;
use clutch_settings::{DEVICES, GL_CONTEXT, GL_ROUTE, LOG, Setting};

use self::trials::Trial;
use crate::install;

const TRIAL_SECONDS: u32 = 200;

/// Settings that get around faults of a GL driver, the cheapest first.
static GL_REMEDIES: [(&Setting, &str); 3] =
    [(&GL_CONTEXT, "own"), (&GL_ROUTE, "bridge-host-waits"), (&GL_ROUTE, "host")];

#[derive(clap::Args)]
pub struct Args {
    /// Go on to test the GPU for a few minutes, and end with a summary for a bug report
    #[arg(long, conflicts_with = "only")]
    full: bool,
    /// Run one trial in this process, on whichever driver the OpenCL loader finds
    #[arg(long, value_name = "TRIAL")]
    only: Option<Trial>,
}

/// A line of the report.
enum Finding {
    Works(String),
    Skipped(String),
    Fails(String),
}

impl Finding {
    fn verdict(&self) -> &'static str {
        match self {
            Self::Works(_) => "ok",
            Self::Skipped(_) => "-",
            Self::Fails(_) => "FAILED",
        }
    }
}

impl From<Result<String>> for Finding {
    fn from(result: Result<String>) -> Self {
        result.map_or_else(|error| Self::Fails(format!("{error:#}")), Self::Works)
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    if is_set("DISPLAY") {
        gl_sharing::hold_x_display();
    }
    if let Some(trial) = args.only {
        // SAFETY: `alarm` has no preconditions. Its signal ends the process.
        unsafe { libc::alarm(TRIAL_SECONDS) };
        writeln!(io::stdout(), "{}", trial.run()?)?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut is_well = true;
    for (name, part) in parts() {
        is_well &= report(name, part.into())?;
    }
    if is_well {
        for skipped in clutch_vulkan::skipped_devices() {
            report("Not usable", Finding::Skipped(skipped.to_string()))?;
        }
        report("Registration", registration()?)?;
        let (mut verdicts, mut sharing) = (Vec::new(), None);
        for &trial in Trial::value_variants().iter().filter(|trial| args.full || !trial.is_long()) {
            // A long trial of GL runs on the best route, and on each that programs may be left with.
            let routes = GL_REMEDIES.into_iter().filter(|(setting, _)| setting.name == GL_ROUTE.name);
            for route in [None].into_iter().chain(routes.filter(|_| trial.is_long() && trial.uses_gl()).map(Some)) {
                let finding = examine(trial, route);
                if let (Trial::Textures, None, Finding::Works(text)) = (trial, route, &finding) {
                    sharing = Some(text.clone());
                }
                let label = route.map(|(_, value)| format!(" by {value}")).unwrap_or_default();
                verdicts.push((finding.verdict(), format!("{}{label}", trial.title())));
                is_well &= report(trial.title(), finding)?;
            }
        }
        if args.full {
            summarize(&verdicts, sharing)?;
        }
    }
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints a finding, and returns whether all is well with it.
fn report(name: &str, finding: Finding) -> io::Result<bool> {
    let (verdict, Finding::Works(text) | Finding::Skipped(text) | Finding::Fails(text)) = (finding.verdict(), &finding);
    writeln!(io::stdout(), "{name:<16}{verdict:<8}{}", text.replace('\n', &format!("\n{:24}", "")))?;
    Ok(!matches!(finding, Finding::Fails(_)))
}

/// Prints the versions and the verdicts. It leaves out the texts of failures, whose paths may name the user.
fn summarize(verdicts: &[(&str, String)], sharing: Option<String>) -> Result<()> {
    let (out, device) = (&mut io::stdout().lock(), clutch_vulkan::adapters()?[0].capabilities());
    let (clang, [major, minor, _]) = (Clang::find().map_err(anyhow::Error::msg)?.version(), device.api_version);
    writeln!(out, "\nFor a bug report:\n")?;
    writeln!(out, "    Clutch {} on {}, with clang {clang}", env!("CARGO_PKG_VERSION"), env::consts::ARCH)?;
    writeln!(out, "    {}, {}, Vulkan {major}.{minor}", device.name, device.driver)?;
    sharing.iter().try_for_each(|sharing| writeln!(out, "    {sharing}"))?;
    for (wanted, heading) in [("FAILED", "Failed"), ("ok", "Passed"), ("-", "Not tried")] {
        let names =
            Vec::from_iter(verdicts.iter().filter(|(verdict, _)| *verdict == wanted).map(|(_, name)| &name[..]));
        writeln!(out, "    {heading}: {}", if names.is_empty() { "none".into() } else { names.join(", ") })?;
    }
    Ok(())
}

/// What every trial needs. Each error names its cure.
fn parts() -> [(&'static str, Result<String>); 4] {
    let device = || {
        let adapters = clutch_vulkan::adapters()?;
        let first = adapters.first().with_context(|| format!("no device matches {}: unset it", DEVICES.name))?;
        Ok(format!("{}, {}", first.capabilities().name, first.capabilities().driver))
    };
    [
        ("Driver", install::driver().map(|path| path.display().to_string())),
        ("Loader", install::loader().map(str::to_owned)),
        ("Compiler", Clang::find().map(|clang| clang.path().display().to_string()).map_err(anyhow::Error::msg)),
        ("Device", device()),
    ]
}

/// Whether programs find this driver without `clutch run`.
fn registration() -> Result<Finding> {
    let driver = install::driver()?;
    let mut files = fs::read_dir("/etc/OpenCL/vendors").into_iter().flatten().flatten().map(|entry| entry.path());
    let ours = files.find(|file| {
        fs::read_to_string(file).and_then(|library| fs::canonicalize(library.trim())).is_ok_and(|named| named == driver)
    });
    // A driver that is not installed yet gets the default prefix, which is registered anyway.
    let prefix = driver.parent().filter(|folder| folder.ends_with("lib")).and_then(Path::parent);
    let escaped = prefix.map(|prefix| prefix.to_string_lossy().replace('\'', r"'\''"));
    let options = escaped.map(|prefix| format!(" --prefix '{prefix}' --register")).unwrap_or_default();
    Ok(match ours {
        Some(file) => Finding::Works(file.display().to_string()),
        None => Finding::Skipped(format!("none, so start programs with `clutch run`, or use `./install{options}`")),
    })
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn examine(trial: Trial, route: Option<(&Setting, &str)>) -> Finding {
    if let Some(variable) = trial.display().filter(|name| !is_set(name)) {
        return Finding::Skipped(format!("not tried, as {variable} is not set"));
    }
    if let Some((setting, value)) = route {
        let label = format!("with {}={value}", setting.name);
        return attempt(trial, route).map(|summary| format!("{label}: {summary}")).context(label).into();
    }
    let error = match attempt(trial, None) {
        Ok(summary) if summary.starts_with(full::NOT_TRIED) => return Finding::Skipped(summary),
        Ok(summary) => return Finding::Works(summary),
        Err(error) => error,
    };
    let mut remedies = GL_REMEDIES.iter().filter(|_| trial.uses_gl());
    let advice = match remedies.find(|&&remedy| attempt(trial, Some(remedy)).is_ok()) {
        // The setting is the cure only if the trial still fails without it.
        Some(_) if attempt(trial, None).is_ok() => "It passed when tried again, so it fails only at times.".into(),
        Some((setting, value)) => format!("Set {}={value}, with which this works.", setting.name),
        None => trial.advice(&error.to_string()).into(),
    };
    Finding::Fails(format!("{error:#}\n{advice}"))
}

fn attempt(trial: Trial, remedy: Option<(&Setting, &str)>) -> Result<String> {
    let name = trial.to_possible_value().expect("no trial is hidden");
    let mut child = Command::new(env::current_exe()?);
    child.args(["doctor", "--only", name.get_name()]).envs(install::selection()?);
    // The driver's log has the cause behind an error code, and warns of each object that cannot take the bridge.
    child
        .env(LOG.name, if trial == Trial::Textures { "warn" } else { "error" })
        .envs(remedy.map(|(setting, value)| (setting.name, value)));
    let output = child.output().context("cannot start the trial")?;

    let [summary, mut complaints] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    match output.status.signal() {
        Some(libc::SIGALRM) => complaints += &format!("it did not end in {TRIAL_SECONDS} seconds"),
        Some(_) => complaints += &format!("it crashed ({})", output.status),
        None => {}
    }
    ensure!(output.status.success(), "{}", complaints.replace("clutch: ", "").trim());
    Ok(match complaints.matches("goes by the host").count() {
        0 => summary.trim().into(),
        count => format!("{}, {count} of them by the host", summary.trim()),
    })
}

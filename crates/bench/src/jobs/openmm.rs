//! Molecular dynamics in OpenMM: some twenty kernels a step, most of them short.

use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::{Job, Kind};
use crate::meter::{Meter, Refused};

pub const JOBS: &[Job] = &[
    Job::new("openmm-single", "OpenMM: a step of a {} nm box of water, single precision", [6, 0], |meter, side| {
        simulate(meter, side, "single")
    })
    .of_kind(Kind::Once),
    Job::new("openmm-mixed", "OpenMM: a step of a {} nm box of water, mixed precision", [6, 0], |meter, side| {
        simulate(meter, side, "mixed")
    })
    .of_kind(Kind::Once),
];

fn simulate(meter: &Meter, side: usize, precision: &str) -> Result<()> {
    if meter.is_small {
        return Err(anyhow!("OpenMM has no sizes for a CPU").context(Refused));
    }
    let python = |script: &str| Command::new("python3").args(["-c", script, &side.to_string(), precision]).output();
    if !python("import openmm").is_ok_and(|output| output.status.success()) {
        return Err(anyhow!("python3 cannot import openmm").context(Refused));
    }
    let output = python(include_str!("../../programs/water.py"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "OpenMM failed: {}", stderr.lines().last().unwrap_or_default());
    meter.report(stdout.lines().last().context("OpenMM gave no time")?.parse()?);
    Ok(())
}

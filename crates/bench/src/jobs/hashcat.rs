//! hashcat's own benchmark, for kernels that are large and were tuned for other drivers. It tests each before timing it.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Job, Kind};
use crate::meter::{Meter, Refused};

macro_rules! job {
    ($mode:literal, $hash:literal) => {
        Job::new(concat!("hashcat-", $mode), concat!("hashcat: a million of ", $hash), [0; 2], |meter, _| {
            benchmark(meter, $mode)
        })
        .of_kind(Kind::Once)
    };
}

pub const JOBS: &[Job] = &[
    job!("500", "md5crypt"),
    job!("1400", "SHA-256"),
    job!("1700", "SHA-512"),
    job!("1800", "sha512crypt"),
    job!("3200", "bcrypt"),
];

fn benchmark(meter: &Meter, mode: &str) -> Result<()> {
    if meter.is_small {
        return Err(anyhow::anyhow!("hashcat has no sizes for a CPU").context(Refused));
    }
    let options = ["--benchmark", "--machine-readable", "--force", "--backend-ignore-cuda", "--backend-ignore-hip"];
    let output = Command::new("hashcat").args(options).args(["--hash-type", mode]).output();
    let output = output.map_err(|cause| anyhow::anyhow!("cannot run hashcat: {cause}")).context(Refused)?;
    ensure!(output.status.success(), "hashcat ended with {}", output.status);
    meter.report(1e6 / rate(&String::from_utf8_lossy(&output.stdout), mode).context("hashcat gave no rate")?);
    Ok(())
}

/// The hashes a second, which end the line that starts with the first device and the mode.
fn rate(report: &str, mode: &str) -> Option<f64> {
    let line = report.lines().find(|line| line.starts_with(&format!("1:{mode}:")))?;
    line.rsplit(':').next()?.parse().ok()
}

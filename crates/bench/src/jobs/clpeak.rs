//! The peak rates as `clpeak` measures them. It checks no results, which the jobs in [`super::peaks`] do.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Job, Kind};
use crate::meter::{Meter, Refused};

macro_rules! job {
    ($name:literal, $work:literal, $option:literal, $type:literal) => {
        Job::new(concat!("clpeak-", $name), concat!("clpeak, slowest width: ", $work), [0; 2], |meter, _| {
            slowest_width(meter, $option, $type)
        })
        .of_kind(Kind::Once)
    };
}

pub const JOBS: &[Job] = &[
    job!("read", "read 1 GB", "--global-bandwidth", "float"),
    job!("float", "1 G operations on float", "--compute-sp", "float"),
    job!("double", "1 G operations on double", "--compute-dp", "double"),
    job!("int", "1 G operations on int", "--compute-integer", "int"),
];

fn slowest_width(meter: &Meter, option: &str, scalar: &str) -> Result<()> {
    if meter.is_small {
        return Err(anyhow::anyhow!("clpeak has no sizes for a CPU").context(Refused));
    }
    let output = Command::new("clpeak").args(["--platform", "0", "--device", "0", option]).output();
    let output = output.map_err(|cause| anyhow::anyhow!("cannot run clpeak: {cause}")).context(Refused)?;
    ensure!(output.status.success(), "clpeak ended with {}", output.status);
    meter.report(1.0 / lowest_rate(&String::from_utf8_lossy(&output.stdout), scalar)?);
    Ok(())
}

/// The lowest of the five rates that a report gives for the vectors of `scalar`, in billions a second.
fn lowest_rate(report: &str, scalar: &str) -> Result<f64> {
    ["", "2", "4", "8", "16"].iter().try_fold(f64::INFINITY, |lowest, width| {
        let name = format!("{scalar}{width}");
        let rate = report.lines().filter_map(|line| line.split_once(':')).find(|(label, _)| label.trim() == name);
        Ok(lowest.min(rate.with_context(|| format!("clpeak gave no rate for {name}"))?.1.trim().parse()?))
    })
}

#[test]
fn the_lowest_rate_needs_every_width() {
    let report = "  Compute units : 1\n  int   : 30.5\n  int2  : 31\n  int4  : 29.25\n  int8  : 32\n";
    assert!(lowest_rate(report, "int").is_err());
    assert_eq!(lowest_rate(&format!("{report}  int16 : 33\n"), "int").unwrap(), 29.25);
}

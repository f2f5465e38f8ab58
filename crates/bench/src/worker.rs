//! The process that runs one job on one driver.
//!
//! It answers on standard output, a line at a time: `ready` once the job is set up, a figure for each line that it
//! reads, and `done` once its input has ended and the result has been checked. `refused` or `failed`, with a reason,
//! may take the place of any of these, and a `note` may come before any.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use gl_sharing::Cl;
use opencl3::device::CL_DEVICE_TYPE_CPU;
use opencl3::platform::Platform;

use crate::jobs::JOBS;
use crate::meter::{Meter, Refused, answer};

/// The task that answers with the platform's name, whether the device is a CPU, and the device's name.
pub const DESCRIBE: &str = "describe";

/// Runs `task`, which is [`DESCRIBE`] or the name of a job.
pub fn main(task: &str, small: bool, round_time: Duration) -> ExitCode {
    let result = match JOBS.iter().copied().flatten().find(|job| job.name == task) {
        Some(job) => (job.run)(&Meter { round_time, is_small: small }, job.size(small)),
        None => describe(),
    };
    match result {
        Ok(()) => answer("done"),
        Err(error) if error.is::<Refused>() => answer(format!("refused {}", error.root_cause())),
        Err(error) => answer(format!("failed {error:#}").replace('\n', " ")),
    }
    ExitCode::SUCCESS
}

fn describe() -> Result<()> {
    let device = Cl::first()?.device;
    answer(Platform::new(device.platform()?).name()?);
    answer(device.dev_type()? & CL_DEVICE_TYPE_CPU != 0);
    answer(format!("{}, driver {}", device.name()?, device.driver_version()?));
    Ok(())
}

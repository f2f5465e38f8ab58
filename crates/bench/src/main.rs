//! Runs the same checked jobs on several OpenCL drivers and prints their times side by side.
//!
//! Each driver runs each job in a process of its own ([`worker`]), which this one starts and paces ([`driver`]). The
//! drivers take turns round by round, so that a change of clocks or load meets them all alike.

mod chart;
mod driver;
mod jobs;
mod meter;
mod table;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use driver::{Driver, Outcome, Plan};
use jobs::{JOBS, Job};
use table::{Row, Table};

/// Runs the same checked jobs on several OpenCL drivers and prints their times side by side.
///
/// A figure is the median of the rounds. A ratio is the first driver's figure divided by another's.
#[derive(Parser)]
#[command(version)]
struct Args {
    /// Run only the jobs whose names contain one of these
    filters: Vec<String>,
    /// A driver's library or .icd file; repeat for each [default: Clutch, then every installed driver]
    #[arg(long = "icd", value_name = "FILE")]
    icds: Vec<PathBuf>,
    /// How often to measure each job
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// How long a round repeats its job
    #[arg(long, default_value_t = 60, value_name = "MS")]
    round_time: u64,
    /// How long to wait for one answer from a driver
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    timeout: u64,
    /// Use small sizes [default: when a device is a CPU]
    #[arg(long)]
    small: bool,
    /// Also draw the ratios to the second driver
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// List the jobs and exit
    #[arg(long)]
    list: bool,
    /// Serve one job to the process that started this one
    #[arg(long, hide = true)]
    worker: Option<String>,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let round_time = Duration::from_millis(args.round_time);
    if let Some(task) = &args.worker {
        return Ok(worker::main(task, args.small, round_time));
    }

    let all = || JOBS.iter().copied().flatten();
    for filter in &args.filters {
        ensure!(all().any(|job| job.name.contains(filter)), "no job's name contains `{filter}`; see --list");
    }
    let chosen = |job: &&Job| args.filters.is_empty() || args.filters.iter().any(|part| job.name.contains(part));
    let jobs: Vec<_> = all().filter(chosen).collect();
    if args.list {
        jobs.iter().for_each(|job| println!("{:<20} {}", job.name, job.title(args.small)));
        return Ok(ExitCode::SUCCESS);
    }

    let timeout = Duration::from_secs(args.timeout);
    let icds = if args.icds.is_empty() { driver::installed()? } else { args.icds };
    let drivers = icds.into_iter().map(|icd| Driver::open(icd, timeout)).collect::<Result<Vec<_>>>()?;
    ensure!(args.chart.is_none() || drivers.len() > 1, "a chart needs two drivers");
    let small = args.small || drivers.iter().any(|driver| driver.is_cpu);
    let plan = Plan { rounds: args.rounds, round_time, timeout, small };

    let mut table = Table::start(&drivers, jobs.iter().map(|job| job.title(small)));
    for job in jobs {
        table.add(Row { job, title: job.title(small), outcomes: driver::measure(&drivers, job, &plan) });
    }
    table.finish();
    if let Some(file) = args.chart {
        std::fs::write(&file, chart::draw(&drivers, &table.rows))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let failed = table.rows.iter().flat_map(|row| &row.outcomes).any(|outcome| matches!(outcome, Outcome::Failed(_)));
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

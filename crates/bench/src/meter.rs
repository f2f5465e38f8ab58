//! How a job measures, and tells the benchmark what it has found.

use std::fmt;
use std::io::stdin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Starts each answer, to tell it from what a driver prints.
pub const ANSWER: &str = "@bench ";

/// Marks an error as the driver or the machine declining the job, which is no failure.
#[derive(Debug)]
pub struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("refused")
    }
}

pub fn answer(text: impl fmt::Display) {
    println!("{ANSWER}{text}");
}

/// Takes a job's measurements.
pub struct Meter {
    pub round_time: Duration,
    /// The jobs have their sizes for a CPU.
    pub is_small: bool,
}

impl Meter {
    /// Times `step`, which must wait for its work, in as many rounds as are asked for.
    pub fn time(&self, step: impl FnMut() -> Result<()>) -> Result<()> {
        self.time_each(1, step)
    }

    /// Like [`Self::time`], for a step that does `count` things. The figure is the time for one.
    pub fn time_each(&self, count: usize, mut step: impl FnMut() -> Result<()>) -> Result<()> {
        self.measure(count, || step().map(|()| None))
    }

    /// Like [`Self::time`], for a step that returns the time of the part of it that counts.
    pub fn time_part(&self, mut step: impl FnMut() -> Result<Duration>) -> Result<()> {
        self.measure(1, || step().map(Some))
    }

    fn measure(&self, count: usize, mut step: impl FnMut() -> Result<Option<Duration>>) -> Result<()> {
        // The first step builds pipelines and allocates.
        step()?;
        answer("ready");
        for request in stdin().lines() {
            request.context("no request")?;
            // The device has been idle, or at another driver's work.
            step()?;
            let (start, mut steps, mut parts) = (Instant::now(), 0, None);
            while steps == 0 || start.elapsed() < self.round_time {
                parts = step()?.map(|part| part + parts.unwrap_or_default());
                steps += 1;
            }
            answer(parts.unwrap_or(start.elapsed()).as_secs_f64() / (steps * count) as f64);
        }
        Ok(())
    }

    /// Adds a line below the table, on how this driver ran the job.
    pub fn note(&self, text: &str) {
        answer(format!("note {text}"));
    }

    /// Reports the one figure of a job that gets a new process for each round.
    pub fn report(&self, figure: f64) {
        answer(figure);
    }
}

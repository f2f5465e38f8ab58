//! Prints the results as a Markdown table, a row as soon as it is known.

use crate::driver::{Driver, Outcome};
use crate::jobs::{Job, KERNEL_PREFIX, Kind};

const MEAN_TITLE: &str = "Geometric mean of the kernels";

/// One job's outcome on each driver.
pub struct Row {
    pub job: &'static Job,
    pub title: String,
    pub outcomes: Vec<Outcome>,
}

impl Row {
    /// The first driver's figure divided by that of driver number `other`.
    pub fn ratio(&self, other: usize) -> Option<f64> {
        match (&self.outcomes[0], &self.outcomes[other]) {
            (Outcome::Measured(ours, _), Outcome::Measured(theirs, _)) => Some(ours / theirs),
            _ => None,
        }
    }
}

pub struct Table<'a> {
    pub rows: Vec<Row>,
    drivers: &'a [Driver],
    widths: Vec<usize>,
}

impl<'a> Table<'a> {
    /// Prints the devices and the heading, wide enough for `titles`.
    pub fn start(drivers: &'a [Driver], titles: impl Iterator<Item = String>) -> Self {
        drivers.iter().for_each(|driver| println!("- {}: {}", driver.name, driver.device));
        println!();
        let mut heading = vec!["Job".to_owned()];
        heading.extend(drivers.iter().map(|driver| driver.name.clone()));
        heading.extend(drivers[1..].iter().map(|other| match drivers.len() {
            2 => "Ratio".to_owned(),
            _ => format!("Ratio to {}", other.name),
        }));
        let mut widths: Vec<_> = heading.iter().map(|text| text.len().max(9)).collect();
        widths[0] = titles.map(|title| title.len()).fold(MEAN_TITLE.len(), usize::max);

        let table = Self { rows: Vec::new(), drivers, widths };
        table.print(heading);
        let rule = |(column, width): (usize, &usize)| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" };
        table.print(table.widths.iter().enumerate().map(rule));
        table
    }

    pub fn add(&mut self, row: Row) {
        let figures = row.outcomes.iter().map(|outcome| match outcome {
            Outcome::Measured(bytes, _) if row.job.kind == Kind::Memory => {
                format!("{:.0} MiB", bytes / 1024.0 / 1024.0)
            }
            Outcome::Measured(seconds, _) => duration(*seconds),
            Outcome::Refused(_) => "refused".to_owned(),
            Outcome::Failed(_) => "FAILED".to_owned(),
        });
        let ratios = (1..self.drivers.len()).map(|other| ratio(row.ratio(other)));
        self.print([row.title.clone()].into_iter().chain(figures).chain(ratios));
        self.rows.push(row);
    }

    /// Prints the kernels' mean, then the notes and the reason for each missing figure.
    pub fn finish(&self) {
        let kernels: Vec<_> = self.rows.iter().filter(|row| row.job.name.starts_with(KERNEL_PREFIX)).collect();
        if kernels.len() > 1 && self.drivers.len() > 1 {
            let means = (1..self.drivers.len()).map(|other| {
                let logarithms: Option<f64> = kernels.iter().map(|row| row.ratio(other).map(f64::ln)).sum();
                ratio(logarithms.map(|sum| (sum / kernels.len() as f64).exp()))
            });
            let blanks = self.drivers.iter().map(|_| String::new());
            self.print([MEAN_TITLE.to_owned()].into_iter().chain(blanks).chain(means));
        }
        println!();
        for row in &self.rows {
            for (driver, outcome) in self.drivers.iter().zip(&row.outcomes) {
                if let Outcome::Refused(why) | Outcome::Failed(why) | Outcome::Measured(_, Some(why)) = outcome {
                    println!("- {} on {}: {why}", row.job.name, driver.name);
                }
            }
        }
    }

    fn print(&self, cells: impl IntoIterator<Item = String>) {
        for (column, (cell, width)) in cells.into_iter().zip(&self.widths).enumerate() {
            if column == 0 { print!("| {cell:<width$} |") } else { print!(" {cell:>width$} |") }
        }
        println!();
    }
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default()
}

/// At least three digits, in microseconds up to ten milliseconds.
fn duration(seconds: f64) -> String {
    let (value, unit) = if seconds < 0.01 { (seconds * 1e6, "us") } else { (seconds * 1e3, "ms") };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

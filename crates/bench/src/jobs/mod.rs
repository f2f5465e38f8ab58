//! The jobs, a family to a file. Each sets up, lets the [`Meter`] time its step, and checks what the steps computed.

mod arithmetic;
mod build;
mod capture;
mod clblast;
mod clpeak;
mod command_buffer;
mod external;
mod frames;
mod hashcat;
mod kernels;
mod launches;
mod loops;
mod openmm;
mod peaks;
mod pinned;
mod queues;
mod transfers;

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};

use crate::meter::Meter;

/// Every job, in the order of the table.
pub const JOBS: &[&[Job]] = &[
    frames::JOBS,
    external::JOBS,
    launches::JOBS,
    command_buffer::JOBS,
    queues::JOBS,
    arithmetic::JOBS,
    clpeak::JOBS,
    peaks::JOBS,
    transfers::JOBS,
    build::JOBS,
    capture::JOBS,
    kernels::JOBS,
    loops::JOBS,
    clblast::JOBS,
    hashcat::JOBS,
    openmm::JOBS,
];

/// Starts the names of the jobs that the geometric mean covers.
pub const KERNEL_PREFIX: &str = "kernel-";

const MIB: usize = 1 << 20;

/// What a job measures.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The seconds for a step that one process repeats.
    Repeated,
    /// The seconds for something that happens once in a process.
    Once,
    /// Bytes, read once in a process.
    Memory,
}

pub struct Job {
    pub name: &'static str,
    pub kind: Kind,
    /// A `{}` stands for the size.
    title: &'static str,
    /// For a GPU and for a CPU, in the unit that the title gives.
    sizes: [usize; 2],
    pub run: fn(&Meter, usize) -> Result<()>,
}

impl Job {
    const fn new(
        name: &'static str,
        title: &'static str,
        sizes: [usize; 2],
        run: fn(&Meter, usize) -> Result<()>,
    ) -> Self {
        Self { name, kind: Kind::Repeated, title, sizes, run }
    }

    const fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn size(&self, small: bool) -> usize {
        self.sizes[usize::from(small)]
    }

    pub fn title(&self, small: bool) -> String {
        self.title.replace("{}", &self.size(small).to_string())
    }
}

/// The same `len` random values on every run.
fn random<T>(len: usize, mut value: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut generator = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| value(&mut generator)).collect()
}

/// One of the sizes that the kernel keeps for this process.
fn process_bytes(name: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let size = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(size.with_context(|| format!("no {name} in /proc/self/status"))?.trim().parse::<f64>()? * 1024.0)
}

/// Checks every result.
fn check_all<T: PartialEq + Debug>(results: &[T], expected: impl IntoIterator<Item = T>) -> Result<()> {
    let mut expected = expected.into_iter();
    for (index, result) in results.iter().enumerate() {
        let expected = expected.next();
        ensure!(Some(result) == expected.as_ref(), "result {index} is {result:?}, not {expected:?}");
    }
    Ok(())
}

/// Checks the first, the last and a thousand other results, where the host would take too long over all of them.
fn check_sample<T: Copy + Into<f64>>(results: &[T], tolerance: f64, expected: impl Fn(usize) -> f64) -> Result<()> {
    for index in random(1000, |generator| generator.usize(..results.len())).into_iter().chain([0, results.len() - 1]) {
        let (result, expected) = (results[index].into(), expected(index));
        let is_close = (result - expected).abs() <= tolerance * expected.abs().max(1.0);
        ensure!(is_close, "result {index} is {result}, not {expected}");
    }
    Ok(())
}

/// The index of the cell at `offset` from cell `index` of a grid, or of the nearest one on its edge.
fn neighbour(index: usize, offset: [isize; 2], [width, height]: [usize; 2]) -> usize {
    let x = (index % width).saturating_add_signed(offset[0]).min(width - 1);
    let y = (index / width).saturating_add_signed(offset[1]).min(height - 1);
    y * width + x
}

/// The offsets of the four nearest cells.
const CROSS: [[isize; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_refuse_wrong_results() {
        assert!(check_all(&[1, 2, 3], [1, 2, 3]).is_ok());
        assert!(check_all(&[1, 2, 3], [1, 2, 4]).is_err());
        assert!(check_all(&[1, 2, 3], [1, 2]).is_err());
        assert!(check_sample(&[1.0, 2.0], 0.01, |index| index as f64 + 1.005).is_ok());
        assert!(check_sample(&[1.0, 2.1], 0.01, |index| index as f64 + 1.0).is_err());
        assert!(check_sample(&[f32::NAN], 0.01, |_| 0.0).is_err());
    }
}

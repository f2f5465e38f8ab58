//! `clutch replay` and `clutch export`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::println;
use anyhow::{Context, Result, anyhow, ensure};
use clutch_capture_format::{Id, Object, Reader, Step};
use clutch_replay::{Driver, Levels, Options, Report};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::install;

// These are the statuses of cmp(1).
const DIFFERS: u8 = 1;
const TROUBLE: u8 = 2;

/// Later differences mostly follow from the first, and are only counted.
const SHOWN_DIFFERENCES: u64 = 10;

#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if all is as captured, 1 if something differs, and 2 on any other fault.")]
pub struct Args {
    /// The capture
    file: PathBuf,
    /// Replay on the installed OpenCL platform with this in its name or its vendor's, such as pocl or nvidia
    #[arg(long, default_value = "clutch", value_name = "NAME")]
    platform: String,
    /// The index of the platform's device
    #[arg(long, default_value_t = 0, value_name = "INDEX")]
    device: usize,
    /// Let floats and normalized channels differ by this much: absolutely up to 1, and relatively above
    #[arg(long, value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Replay N times, each from the captured state, and print the times of frames and kernels
    #[arg(long = "loop", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    passes: Option<u32>,
    /// Save what the first pass reads in this folder: images as PNG, and buffers raw
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// The values that those images show as black and as white, such as -1..1; `auto` takes each one's least and greatest
    #[arg(long, value_name = "A..B", requires = "dump", allow_hyphen_values = true)]
    range: Option<Levels>,
    /// Build the program with this number from FILE instead; `clutch inspect --source` prints the captured source
    #[arg(long = "source", value_name = "NUMBER=FILE", value_parser = replacement)]
    sources: Vec<(Id, Vec<u8>)>,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The capture
    file: PathBuf,
    /// The folder for main.c and data.bin. Neither file is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

fn tolerance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).context("it must be a number, 0 or more")
}

fn replacement(text: &str) -> Result<(Id, Vec<u8>)> {
    let (number, file) = text.split_once('=').context("it must be a program's number, `=` and a file")?;
    Ok((Id(number.parse()?), fs::read(file).map_err(|error| anyhow!("cannot read {file}: {error}"))?))
}

pub fn open(file: &Path) -> Result<Reader> {
    Reader::open(file).with_context(|| file.display().to_string())
}

/// It shows only on a terminal.
fn progress_bar(length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?;
    Ok(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
}

pub fn export(ExportArgs { file, folder }: ExportArgs) -> Result<ExitCode> {
    let mut reader = open(&file)?;
    let bar = progress_bar(reader.progress().1)?;
    clutch_replay::export(&mut reader, &folder, &mut |done| bar.set_position(done))?;
    Ok(ExitCode::SUCCESS)
}

pub fn main(args: Args) -> ExitCode {
    let mut tally = Tally { times: args.passes.map(|_| Times::default()), ..Tally::default() };
    let result = replay(args, &mut tally);
    if let Some(times) = tally.times.as_ref().filter(|_| result.is_ok()) {
        times.print();
    }
    let Tally { frames, comparisons, differences, .. } = tally;
    if result.is_ok() || frames + comparisons > 0 {
        let extent = if result.is_ok() { "" } else { " before the fault" };
        println!("Frames replayed{extent}: {frames}. Reads compared: {comparisons}. Differences: {differences}.");
    }
    if let Err(error) = &result {
        eprintln!("clutch: {error:#}");
    }
    match result {
        _ if differences > 0 => DIFFERS.into(),
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => TROUBLE.into(),
    }
}

fn replay(args: Args, tally: &mut Tally) -> Result<()> {
    let mut reader = open(&args.file)?;
    let mut options = Options {
        tolerance: args.tolerance,
        dump: args.dump,
        levels: args.range,
        sources: args.sources.into_iter().collect(),
    };
    for id in options.sources.keys() {
        ensure!(has_program(&mut reader, *id), "the capture has no program {id}");
    }
    if let Some(folder) = &options.dump {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    install::loader()?;
    if args.platform.eq_ignore_ascii_case("clutch") {
        for (name, value) in install::selection()? {
            // SAFETY: no other thread has started.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let driver = Driver::open(&args.platform, args.device)?;
    println!("Replaying on {}", driver.name);

    let (passes, bytes) = (u64::from(args.passes.unwrap_or(1)), reader.progress().1);
    let bar = progress_bar(bytes.saturating_mul(passes))?;
    for pass in 0..passes {
        clutch_replay::play(&mut reader, &driver, &options, &mut |report| match report {
            Report::Progress(done) => bar.set_position(pass * bytes + done),
            Report::BuildFailure(id, why) if pass == 0 => {
                bar.suspend(|| eprintln!("clutch: warning: program {id}: {why}"))
            }
            report => tally.add(report, &bar),
        })?;
        options.dump = None;
    }
    Ok(())
}

fn has_program(reader: &mut Reader, wanted: Id) -> bool {
    reader.rewind();
    let mut steps = std::iter::from_fn(|| reader.step().ok().flatten());
    steps.any(|step| matches!(step, Step::Create(id, Object::Program(_)) if id == wanted))
}

/// What all passes come to.
#[derive(Default)]
struct Tally {
    frames: u64,
    comparisons: u64,
    differences: u64,
    times: Option<Times>,
}

#[derive(Default)]
struct Times {
    present_frame: Duration,
    frames: BTreeMap<u64, Spread>,
    kernels: BTreeMap<String, Spread>,
}

#[derive(Default)]
struct Spread {
    count: u64,
    total: Duration,
    least: Duration,
}

impl Tally {
    fn add(&mut self, report: Report<'_>, bar: &ProgressBar) {
        match (report, &mut self.times) {
            (Report::Compared(difference), _) => {
                self.comparisons += 1;
                self.differences += u64::from(difference.is_some());
                if let Some(text) = difference.filter(|_| self.differences <= SHOWN_DIFFERENCES) {
                    bar.suspend(|| println!("Difference in {text}"));
                }
            }
            (Report::Command(kernel, time), Some(times)) => {
                times.present_frame += time;
                kernel.inspect(|name| times.kernels.entry(name.escape_debug().to_string()).or_default().add(time));
            }
            (Report::FrameEnd(frame), times) => {
                self.frames += 1;
                if let Some(times) = times {
                    times.frames.entry(frame).or_default().add(std::mem::take(&mut times.present_frame));
                }
            }
            _ => {}
        }
    }
}

impl Spread {
    fn add(&mut self, time: Duration) {
        self.least = if self.count == 0 { time } else { self.least.min(time) };
        self.count += 1;
        self.total += time;
    }
}

impl Times {
    fn print(&self) {
        let frames = self.frames.iter().map(|(frame, spread)| (format!("frame {frame}"), spread));
        let kernels = self.kernels.iter().map(|(name, spread)| (format!("kernel {name}"), spread));
        let rows: Vec<_> = frames.chain(kernels).collect();
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        println!("{:width$} {:>8} {:>12} {:>12}", "", "runs", "least, us", "mean, us");
        for (name, Spread { count, total, least }) in rows {
            let [least, mean] = [least.as_secs_f64(), total.as_secs_f64() / *count as f64].map(|seconds| seconds * 1e6);
            println!("{name:width$} {count:>8} {least:>12.1} {mean:>12.1}");
        }
    }
}

//! The memory that recording and replaying take, for a capture and for one ten times as long.

use std::env;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use clutch_capture_format::Reader;
use clutch_replay::{Driver, Options, Report};
use gl_sharing::Cl;
use opencl3::platform::get_platforms;
use tempfile::NamedTempFile;

use super::{Job, Kind, check_all, process_bytes, random};
use crate::meter::{ANSWER, Meter, Refused};

const SHORT: [usize; 2] = [1000, 100];
const LONG: [usize; 2] = [10_000, 1000];

pub const JOBS: &[Job] = &[
    Job::new("capture-short", "Peak memory to capture {} frames", SHORT, record).of_kind(Kind::Memory),
    Job::new("capture-long", "Peak memory to capture {} frames", LONG, record).of_kind(Kind::Memory),
    Job::new("replay-short", "Peak memory to replay {} frames", SHORT, |meter, frames| {
        replay(meter, "capture-short", frames)
    })
    .of_kind(Kind::Memory),
    Job::new("replay-long", "Peak memory to replay {} frames", LONG, |meter, frames| {
        replay(meter, "capture-long", frames)
    })
    .of_kind(Kind::Memory),
];

const CAPTURE: &str = "CLUTCH_CAPTURE";
/// Each frame reads this many numbers, which neither repeat nor compress.
const ITEMS: usize = 8192;

fn refuse_other_drivers() -> Result<()> {
    let is_clutch = get_platforms()?.first().is_some_and(|platform| platform.name().is_ok_and(|name| name == "Clutch"));
    if is_clutch { Ok(()) } else { Err(anyhow!("only Clutch captures").context(Refused)) }
}

/// Writes the capture that the environment names, or else one that is not kept.
fn record(meter: &Meter, frames: usize) -> Result<()> {
    let unkept = NamedTempFile::new()?;
    let file = env::var_os(CAPTURE).unwrap_or_else(|| unkept.path().into());
    // SAFETY: no driver is loaded yet, so there is no other thread.
    unsafe { env::set_var(CAPTURE, &file) };
    refuse_other_drivers()?;

    let cl = Cl::first()?;
    let source = "kernel void next(global uint *n) { n[get_global_id(0)] = n[get_global_id(0)] * 69069 + 1; }";
    let ([kernel], mut expected) = (cl.kernels(source, ["next"])?, random(ITEMS, |generator| generator.u32(..)));
    let numbers = cl.buffer(&expected)?;
    for _ in 0..frames {
        cl.run(&kernel, [ITEMS], None, &[&numbers])?;
        expected.iter_mut().for_each(|number| *number = number.wrapping_mul(69069).wrapping_add(1));
        check_all(&cl.read(&numbers)?, expected.iter().copied())?;
    }
    meter.report(process_bytes("VmHWM")?);
    ensure!(std::fs::metadata(file)?.len() > (frames * size_of_val(&expected[..])) as u64, "frames were not captured");
    Ok(())
}

/// Replays what the job named `recording` captures in a process of its own.
fn replay(meter: &Meter, recording: &str, frames: usize) -> Result<()> {
    refuse_other_drivers()?;
    let file = NamedTempFile::new()?;
    let mut recorder = Command::new(env::current_exe()?);
    recorder.args(["--worker", recording]).args(meter.is_small.then_some("--small"));
    let answers = String::from_utf8(recorder.env(CAPTURE, file.path()).output()?.stdout)?;
    ensure!(answers.contains(&format!("{ANSWER}done")), "the recording answered {answers:?}");

    let mut equal_reads = 0;
    let mut count = |report: Report<'_>| equal_reads += usize::from(matches!(report, Report::Compared(None)));
    clutch_replay::play(&mut Reader::open(file.path())?, &Driver::open("", 0)?, &Options::default(), &mut count)?;
    meter.report(process_bytes("VmHWM")?);
    check_all(&[equal_reads], [frames])
}

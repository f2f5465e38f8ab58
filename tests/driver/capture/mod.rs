//! Capturing programs, and repeating them without the program.

mod faults;
mod pointers;
mod programs;
mod signal;
mod state;
pub mod timeline;

use std::path::PathBuf;
use std::process::Command;

use clutch_capture_format::Reader;
use clutch_replay::{Driver, Options, Report};
use clutch_test_support::{command, run};

use crate::harness::{Cl, Process, isolated, scratch};

const MIX: &str = "kernel void k(global int *a, int b) { size_t i = get_global_id(0); a[i] = a[i] * 3 + b + i; }";

fn file() -> PathBuf {
    scratch().join("a capture")
}

/// Has a process capture these frames to [`file`].
pub fn capturing(process: Process, frames: &str) -> Process {
    process.env("CLUTCH_CAPTURE", file()).env("CLUTCH_CAPTURE_FRAMES", frames)
}

/// What a replay of [`file`] comes to.
#[derive(Debug, Default, PartialEq)]
struct Replay {
    frames: Vec<u64>,
    reads: usize,
    differences: Vec<String>,
    fault: Option<String>,
}

impl Replay {
    fn with(options: &Options) -> Self {
        let (driver, mut replay) = (Driver::open("", 0).unwrap(), Self::default());
        let mut note = |report: Report<'_>| match report {
            Report::FrameEnd(frame) => replay.frames.push(frame),
            Report::Compared(difference) => {
                replay.reads += 1;
                replay.differences.extend(difference);
            }
            _ => {}
        };
        let result = clutch_replay::play(&mut Reader::open(&file()).unwrap(), &driver, options, &mut note);
        Self { fault: result.err().map(|fault| format!("{fault:#}")), ..replay }
    }
}

/// Checks that [`file`] has these frames and so many reads, and that they give the captured bytes: in a replay, and in
/// both passes of the exported program.
#[track_caller]
pub fn assert_repeats(frames: impl IntoIterator<Item = u64>, reads: usize) {
    isolated(|| {
        let expected = Replay { frames: frames.into_iter().collect(), reads, ..Replay::default() };
        assert_eq!(Replay::with(&Options::default()), expected);

        let folder = scratch().join("exported");
        clutch_replay::export(&mut Reader::open(&file()).unwrap(), &folder, &mut |_| {}).unwrap();
        run(Command::new("cc").args(["-Wall", "-Werror", "main.c", "-lOpenCL"]).current_dir(&folder)).success();
        let output = run(&mut command(folder.join("a.out"), &scratch())).success();
        assert_eq!(output.stdout, format!("0 of {} reads differ from the capture\n", 2 * reads));
    });
}

/// Captures frames of `body`, which must print nothing for it.
#[track_caller]
fn capture(frames: &str, body: impl FnOnce(&Cl)) {
    assert_eq!(capturing(Process::new(), frames).with_cl(body).stderr, "");
}

/// Runs frames that each build on the last, and checks their results.
fn mix_frames(cl: &Cl, count: i32, len: usize) {
    let mut generator = fastrand::Rng::with_seed(1);
    let mut expected: Vec<i32> = (0..len).map(|_| generator.i32(..)).collect();
    let (kernel, values) = (cl.kernel(MIX, ""), cl.buffer(&expected));
    for frame in 1..=count {
        cl.run(&kernel, &[len], &[&values, &frame]);
        (frame..).zip(&mut expected).for_each(|(term, value)| *value = value.wrapping_mul(3).wrapping_add(term));
        assert!(cl.read(&values) == expected);
    }
}

//! Runs the benchmark, briefly. What it checks here is each job's result, not its time.

use std::fs;
use std::process::Command;
use std::time::Duration;

use clutch_test_support::{Running, TempDir, Xvfb, command, library, run, scratch_dir};

/// The shortest run, on `drivers` times Clutch.
fn bench(folder: &TempDir, drivers: usize) -> Command {
    let mut bench = command(env!("CARGO_BIN_EXE_clutch-bench"), folder.path());
    bench.current_dir(folder).args(["--small", "--rounds", "1", "--round-time", "0"]);
    for _ in 0..drivers {
        bench.arg("--icd").arg(library());
    }
    bench
}

/// The cells of the table, below its heading.
fn rows(stdout: &str) -> Vec<Vec<&str>> {
    let lines = stdout.lines().filter(|line| line.starts_with('|')).skip(2);
    lines.map(|line| line.split_terminator('|').skip(1).map(str::trim).collect()).collect()
}

/// A time in microseconds, or another figure as it stands.
fn figure(cell: &str) -> f64 {
    let number: f64 = cell.split(' ').next().unwrap().parse().unwrap_or_else(|_| panic!("`{cell}` is no figure"));
    if cell.ends_with("ms") { number * 1e3 } else { number }
}

#[test]
fn every_job_gets_the_right_result() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let jobs = run(bench(&folder, 1).arg("--list")).success().stdout.lines().count();
    let output = Running::start(bench(&folder, 1).env("DISPLAY", xvfb.display())).wait(Duration::from_secs(600));
    let output = output.success();
    assert_eq!(rows(&output.stdout).len(), jobs);
    // These programs take minutes on a CPU.
    let is_right = |row: &Vec<&str>| {
        if ["clpeak", "hashcat", "OpenMM"].iter().any(|program| row[0].starts_with(program)) {
            row[1] == "refused"
        } else {
            figure(row[1]) > 0.0
        }
    };
    assert!(rows(&output.stdout).iter().all(is_right), "{output}");
    assert!(output.stdout.contains("- command-buffer on Clutch: ran as "), "{output}");
}

#[test]
fn two_drivers_get_ratios_and_a_chart_and_a_refusal_is_explained() {
    let folder = scratch_dir();
    let output = run(bench(&folder, 2).args(["frame-glx-64", "write-pinned", "--chart", "chart.svg"])).success();
    let [frame, write] = &rows(&output.stdout)[..] else { panic!("{output}") };
    assert_eq!(frame[1..], ["refused", "refused", ""]);
    assert!(output.stdout.contains("frame-glx-64 on Clutch: no X display"), "{output}");
    let ratio = figure(write[1]) / figure(write[2]);
    assert!((figure(write[3]) - ratio).abs() < 0.01 + 0.02 * ratio, "{output}");

    let chart = fs::read_to_string(folder.path().join("chart.svg")).unwrap();
    assert!(chart.contains(write[0]) && chart.contains(write[3]) && !chart.contains(frame[0]));
}

#[test]
fn a_job_that_fails_fails_the_run() {
    let folder = scratch_dir();
    let output = run(bench(&folder, 1).arg("launch-wait").env("CLUTCH_CLANG", "no-such-clang"));
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(rows(&output.stdout)[0][1], "FAILED");
}

#[test]
fn an_unknown_job_or_driver_is_named() {
    let folder = scratch_dir();
    for args in [&["no-such-job"][..], &["--icd", "no-such.icd"]] {
        let output = run(bench(&folder, 1).args(args));
        assert!(!output.status.success() && output.stderr.contains(args[args.len() - 1]), "{output}");
    }
}

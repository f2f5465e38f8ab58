//! `clutch capture`, `replay`, `inspect`, `export` and `trace`.

use std::fs;
use std::process::Command;

use clutch_test_support::{Output, Running, Xvfb, run};

use crate::Build;
use crate::programs::{PYOPENCL_DEMOS, with_six_kernels};

/// A capture of the first format version, with every kind of object, program, action and argument. Never remake it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/version-1.capture");

impl Build {
    fn run(&self, args: &str) -> Output {
        run(&mut self.clutch(&Vec::from_iter(args.split(' '))))
    }
}

fn captured_six_kernels() -> Build {
    let build = with_six_kernels();
    let output = build.run("capture --frames 2..5 -o six.capture -- ./six").success();
    assert_eq!((output.stdout.lines().count(), output.stderr.as_str()), (12, ""));
    fs::remove_file(build.file("six")).unwrap();
    build
}

#[track_caller]
fn assert_ends(output: &Output, status: i32, totals: &str) {
    assert!(output.status.code() == Some(status) && output.stdout.trim_end().ends_with(totals), "{output}");
}

#[test]
fn four_frames_replay_to_the_same_bytes_and_again_after_a_reset() {
    let build = captured_six_kernels();
    assert_ends(&build.run("replay six.capture"), 0, "Frames replayed: 4. Reads compared: 4. Differences: 0.");
    let looped = build.run("replay --loop 3 six.capture");
    assert_ends(&looped, 0, "Frames replayed: 12. Reads compared: 12. Differences: 0.");
    let runs = |row: &str| looped.stdout.lines().find_map(|line| line.strip_prefix(row)?.split_whitespace().next());
    let rows = ["frame 1", "frame 2", "frame 5", "kernel hello", "kernel add", "kernel div"];
    assert_eq!(rows.map(runs), [None, Some("3"), Some("3"), None, Some("3"), Some("3")], "{looped}");

    build.run("export six.capture exported").success();
    let mut compile = Command::new("cc");
    run(compile.args(["-Wall", "-Wextra", "-Werror", "main.c", "-lOpenCL"]).current_dir(build.file("exported")))
        .success();
    assert_ends(&build.run("run exported/a.out"), 0, "0 of 8 reads differ from the capture");
    assert!(build.run("export six.capture exported").stderr.contains("main.c"));
}

#[test]
fn an_altered_kernel_is_reported_with_its_frame_call_and_element() {
    let build = captured_six_kernels();
    let listing = build.run("inspect six.capture").success().stdout;
    for part in ["Set-up", "Frame 2", "Frame 5", "buffer of 512 bytes", "clEnqueueReadBuffer(", "| kernel void mult"] {
        assert!(listing.contains(part), "{part}\n{listing}");
    }
    let program = listing.lines().find_map(|line| line.strip_prefix("  object ")?.split_once(": program")).unwrap().0;
    let source = build.run(&format!("inspect --source {program} six.capture")).success().stdout;
    fs::write(build.file("altered.cl"), source.replace("i * i", "i * i + (i > 99)")).unwrap();

    let output = build.run(&format!("replay --source {program}=altered.cl --dump reads six.capture"));
    assert_ends(&output, 1, "Differences: 1.");
    for part in ["frame 4, call ", "(clEnqueueReadBuffer): element 100,", "is 10001.0, and was 10000.0; 28 of 128"] {
        assert!(output.stdout.contains(part), "{output}");
    }
    let doubled: Vec<u8> = (0..128u8).flat_map(|item| (2.0 * f32::from(item)).to_ne_bytes()).collect();
    assert_eq!(fs::read(&dumped(&build)[0]).unwrap(), doubled);
}

fn dumped(build: &Build) -> Vec<std::path::PathBuf> {
    let mut files: Vec<_> = fs::read_dir(build.file("reads")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

#[test]
fn a_cut_or_damaged_file_never_passes() {
    let (build, whole) = (Build::new(), fs::read(VERSION_1).unwrap());
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    let files: [(&[u8], &str); 4] =
        [(&whole[..whole.len() - 1], "cut short"), (&damaged, "damaged"), (b"text", "not a capture"), (b"", "empty")];
    for (index, (bytes, cause)) in files.into_iter().enumerate() {
        fs::write(build.file("bad"), bytes).unwrap();
        for (args, status) in [("replay bad", 2), ("inspect bad", 1), (&format!("export bad {index}"), 1)] {
            let output = build.run(args);
            assert!(output.status.code() == Some(status) && output.stderr.contains(cause), "{args}: {output}");
        }
    }
}

#[test]
fn a_capture_of_the_first_format_version_opens_whole() {
    let build = Build::new();
    fs::copy(VERSION_1, build.file("old")).unwrap();
    assert_ends(&build.run("replay --dump reads old"), 0, "Frames replayed: 4. Reads compared: 4. Differences: 0.");
    assert_ends(&build.run("inspect old"), 0, "Frames: 4. Calls: 36. Commands: 14. Objects: 13.");

    let pixels = |green: u8, blue: u8, step: u8| {
        std::array::from_fn(|at| [at as u8 % 4 * step, at as u8 / 4 * green, blue, 255])
    };
    assert_eq!(first_picture(&build), pixels(255, 51, 85));
    build.run("replay --dump reads --range 0..5 old").success();
    assert_eq!(first_picture(&build), pixels(51, 10, 17));
}

fn first_picture(build: &Build) -> [[u8; 4]; 8] {
    let picture = dumped(build).into_iter().find(|file| file.extension().unwrap() == "png").unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(fs::read(picture).unwrap())).read_info().unwrap();
    let mut pixels = [[0; 4]; 8];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    pixels
}

#[test]
fn a_failed_replay_names_the_object_that_it_could_not_make() {
    let output = run(Build::new().clutch(&["replay", VERSION_1]).env("CLUTCH_INJECT", "out-of-memory:1"));
    assert!(output.status.code() == Some(2) && output.stderr.contains(" (buffer of "), "{output}");
}

#[test]
fn the_timeline_of_a_program_that_makes_no_call_is_valid() {
    let build = Build::new();
    build.run("trace -o none.json true").success();
    assert_eq!(serde_json::from_slice::<Vec<u8>>(&fs::read(build.file("none.json")).unwrap()).unwrap().len(), 0);
}

#[test]
fn pyopencls_particles_replay_with_no_display() {
    let (build, xvfb) = (Build::new(), Xvfb::start());
    let script = format!("{PYOPENCL_DEMOS}/gl_particle_animation.py");
    let mut capture = build.clutch(&["capture", "--frames", "3..4", "-o", "demo", "/usr/bin/python3", &script]);
    let mut demo = Running::start(capture.env("DISPLAY", xvfb.display()));
    demo.until("a whole capture", || build.run("inspect --brief demo").status.success().then_some(()));
    demo.stop();
    assert_ends(&build.run("replay demo"), 0, "Frames replayed: 2. Reads compared: 4. Differences: 0.");
}

#[test]
fn a_mistyped_program_loses_no_capture_and_a_closed_pipe_no_verdict() {
    let build = Build::new();
    fs::copy(VERSION_1, build.file("kept")).unwrap();
    for _ in 0..2 {
        assert_eq!(build.run("capture -o kept ./typo").status.code(), Some(127));
    }
    let (_, closed) = std::io::pipe().unwrap();
    assert!(build.clutch(&["replay", "kept.old"]).stdout(closed).status().unwrap().success());
}

#[test]
fn trace_writes_a_timeline_and_a_bad_path_is_named_before_the_program_runs() {
    let build = with_six_kernels();
    build.run("trace -o six.json ./six").success();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&fs::read(build.file("six.json")).unwrap()).unwrap();
    assert_eq!(events.iter().filter(|event| event["cat"] == "command" && event["name"] == "mult").count(), 2);

    for command in ["trace", "capture"] {
        let output = build.run(&format!("{command} -o missing/file ./six"));
        assert!(!output.status.success() && output.stdout.is_empty() && output.stderr.contains("missing/file"));
    }
}

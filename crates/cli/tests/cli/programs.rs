//! Programs that know nothing of Clutch: `clinfo`, one in plain C, and PyOpenCL's GL demos.

use std::process::Command;

use clutch_test_support::{Picture, Running, Xvfb, run};

use crate::Build;

pub const PYOPENCL_DEMOS: &str = "/usr/share/doc/python-pyopencl-doc/examples";

#[test]
fn clinfo_reports_no_error() {
    let output = run(&mut Build::new().clutch(&["run", "clinfo"])).success();
    let value_of = |label| output.stdout.lines().find_map(|line| line.trim().strip_prefix(label)).map(str::trim);
    assert_eq!(value_of("Number of platforms"), Some("1"), "{output}");
    assert_eq!(value_of("Platform Name"), Some("Clutch"));
    assert!(value_of("Device Version").unwrap().starts_with("OpenCL 3."));
    // A query that fails is shown as <function:line: what : error N>.
    let errors: Vec<_> =
        output.stdout.lines().filter(|line| line.contains(" : error ") || line.contains("size mismatch")).collect();
    assert_eq!(errors, [""; 0]);
    assert_eq!(output.stderr, "");
}

/// A build with the program `six` in its folder.
pub fn with_six_kernels() -> Build {
    let build = Build::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/six_kernels.c");
    run(Command::new("cc").args([source, "-lOpenCL", "-o"]).arg(build.file("six"))).success();
    build
}

#[test]
fn a_c_program_runs_six_kernels_and_releases_its_context_first() {
    let output = run(&mut with_six_kernels().clutch(&["run", "./six"])).success();
    assert_eq!(output.stderr, "");

    let formulas: [fn(f32) -> f32; 6] = [|i| i, |i| i + i, |_| 0.0, |i| i * i, |_| 1.0, |i| i.sqrt()];
    let frames: Vec<Vec<f32>> =
        output.stdout.lines().map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect()).collect();
    assert_eq!(frames.len(), 12);
    for (frame, values) in frames.iter().enumerate() {
        assert_eq!(values.len(), 128);
        // Zero divided by zero has no specified value.
        for (item, value) in values.iter().enumerate().skip(usize::from(frame % 6 == 4)) {
            let expected = formulas[frame % 6](item as f32);
            assert!((value - expected).abs() <= expected * 4e-7, "frame {frame}, item {item}: {value}");
        }
    }
}

/// Starts one of Debian's PyOpenCL examples. They run until they are stopped.
fn pyopencl_demo(build: &Build, xvfb: &Xvfb, name: &str) -> Running {
    let script = format!("{PYOPENCL_DEMOS}/{name}");
    Running::start(build.clutch(&["run", "/usr/bin/python3", &script]).env("DISPLAY", xvfb.display()))
}

#[test]
fn pyopencl_draws_its_sine_wave() {
    let (build, xvfb) = (Build::new(), Xvfb::start());
    let mut demo = pyopencl_demo(&build, &xvfb, "gl_interop_demo.py");
    // Eight periods in blue across a white window of 800 x 160.
    let shows_wave = |screen: &Picture| {
        (5..795).all(|x| {
            let wave = 80.0 - 80.0 * ((x as f32 + 0.5) / 800.0 * 16.0 * std::f32::consts::PI).sin();
            let blue: Vec<_> = (0..160).filter(|&y| screen.at(x, y) == [0, 0, 255]).collect();
            let is_flat = !(2.0..158.0).contains(&wave);
            (is_flat || !blue.is_empty()) && blue.iter().all(|&y| (y as f32 - wave).abs() < 6.0)
        })
    };
    demo.until("the wave", || shows_wave(&xvfb.screenshot()).then_some(()));
    demo.stop();
}

#[test]
fn pyopencl_animates_its_fountain() {
    let (build, xvfb) = (Build::new(), Xvfb::start());
    let mut demo = pyopencl_demo(&build, &xvfb, "gl_particle_animation.py");
    // The particles start in a ring that reaches 111 pixels from the centre. Only the kernel moves them further.
    let has_spread = |screen: &Picture| {
        let lit = |x: usize| (200..400).filter(|&y| screen.at(x, y)[0] > 16).count();
        screen.at(400, 300) == [0; 3] && lit(400 - 135) > 20 && lit(400 + 135) > 20
    };
    demo.until("the spreading ring", || has_spread(&xvfb.screenshot()).then_some(()));
    demo.stop();
}

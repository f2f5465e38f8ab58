//! Runs the examples in C and in Python, and compares their windows with their kernels' formulas.

use std::process::Command;

use clutch_test_support::{Picture, Running, TIME_LIMIT, Xvfb, command, run, scratch_dir};

const SIDE: usize = 512;

fn pixels() -> impl Iterator<Item = (usize, usize)> {
    (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (x, y)))
}

fn escape(xvfb: &Xvfb, window: &str, running: Running) {
    xvfb.xdotool(&format!("search --name {window} windowfocus --sync")).success();
    xvfb.xdotool("key Escape").success();
    running.wait(TIME_LIMIT).success();
}

#[test]
fn c_paints_ripples_around_the_mouse() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let (source, program) = (concat!(env!("CARGO_MANIFEST_DIR"), "/c/ripples.c"), folder.path().join("ripples"));
    let flags = ["-Wall", "-Wextra", "-Werror", source, "-lOpenCL", "-lglut", "-lGL", "-o"];
    run(Command::new("cc").args(flags).arg(&program)).success();

    // Red does not depend on the time.
    let has_ripples = |screen: Picture, [left, top]: [f32; 2]| {
        let red = |x, y| 255.0 * (-(x as f32 - left).hypot(y as f32 - top) / 128.0).exp();
        let glows = pixels().all(|(x, y)| (f32::from(screen.at(x, y)[0]) - red(x, y)).abs() <= 2.0);
        (glows && screen.count(|[.., blue]| blue > 240) > SIDE * SIDE / 10).then_some(())
    };
    let mut running = Running::start(command(program, folder.path()).env("DISPLAY", xvfb.display()));
    running.until("ripples", || has_ripples(xvfb.screenshot(), [256.0, 256.0]));
    xvfb.xdotool("mousemove 100 400").success();
    running.until("ripples at the mouse", || has_ripples(xvfb.screenshot(), [100.0, 400.0]));
    escape(&xvfb, "ripples", running);
}

#[test]
fn python_turns_a_rose() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    // The phase, in hundredths of a radian, of the curve that all pink pixels lie on.
    let phase = |screen: Picture| {
        let pink = pixels().filter(|&(x, y)| screen.at(x, y) == [255, 80, 140]);
        let points: Vec<_> =
            pink.map(|(x, y)| ((x as f32 + 0.5) / 256.0 - 1.0, 1.0 - (y as f32 + 0.5) / 256.0)).collect();
        let error =
            |phase, (x, y): (f32, f32)| x.hypot(y) - 0.6 - 0.3 * (7.0 * y.atan2(x) - phase as f32 / 100.0).cos();
        (0..628).find(|&phase| points.len() > 4000 && points.iter().all(|&point| error(phase, point).abs() < 0.05))
    };
    let mut python = command("/usr/bin/python3", folder.path());
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/rose.py")).env("DISPLAY", xvfb.display());
    let mut running = Running::start(&mut python);
    let first = running.until("a rose", || phase(xvfb.screenshot()));
    running.until("it turn", || phase(xvfb.screenshot()).filter(|&later| later != first));
    escape(&xvfb, "rose", running);
}

//! Capturing a program from the moment at which a signal comes.

use super::*;

fn on_signal(frames: &str) -> Process {
    capturing(Process::new(), frames).env("CLUTCH_CAPTURE_SIGNAL", "USR2")
}

/// Ten frames. The signal comes in the middle of the fourth.
fn frames_with_a_signal(cl: &Cl) {
    let (kernel, values) = (cl.kernel(MIX, ""), cl.buffer(&[1, 2, 3]));
    for frame in 1..=10 {
        cl.run(&kernel, &[3], &[&values, &frame]);
        if frame == 4 {
            unsafe { libc::raise(libc::SIGUSR2) };
        }
        cl.read(&values);
        println!("{frame}");
    }
}

#[test]
fn the_next_frames_are_captured_and_a_line_says_when() {
    let output = on_signal("..3").with_cl(frames_with_a_signal);
    assert!(
        output.stderr.contains("`kill -USR2 ") && output.stderr.ends_with("complete, with frames 5 to 7\n"),
        "{output}"
    );
    assert_eq!(output.stdout.lines().last(), Some("10"));
    assert_repeats(5..=7, 3);
}

#[test]
fn the_program_can_end_with_the_capture() {
    let output = on_signal("2").env("CLUTCH_CAPTURE_EXIT", "1").with_cl(frames_with_a_signal);
    assert_eq!(output.stdout.lines().last(), Some("5"));
    assert_repeats([6], 1);
}

#[test]
fn a_signal_that_never_comes_or_that_the_program_handles_is_reported() {
    let output = on_signal("..").with_cl(|cl| mix_frames(cl, 2, 4));
    assert!(output.stderr.contains("ended before the signal came"), "{output}");
    let output = on_signal("..").run(|| {
        extern "C" fn own(_: i32) {
            println!("handled");
        }
        unsafe { libc::signal(libc::SIGUSR2, own as *const () as usize) };
        frames_with_a_signal(&Cl::first());
    });
    assert!(output.stderr.contains("handles USR2 itself") && output.stdout.contains("handled"), "{output}");
}

#[test]
fn the_signal_ends_a_frame_that_nothing_else_would() {
    on_signal("..").with_cl(|cl| {
        let (kernel, values) = (cl.kernel(MIX, ""), cl.buffer(&[1, 2, 3]));
        for step in 1..=4 {
            cl.run(&kernel, &[3], &[&values, &step]).wait().unwrap();
            if step == 2 {
                unsafe { libc::raise(libc::SIGUSR2) };
            }
        }
        cl.read(&values);
    });
    assert_repeats([2], 1);
}

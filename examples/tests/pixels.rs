//! Runs the examples on Clutch, off screen and in a window, and checks what they draw.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

use clutch_test_support::{Picture, Running, Weston, Xvfb, command, run, scratch_dir};

const PARTICLES: &str = env!("CARGO_BIN_EXE_particles");
const FILTER: &str = env!("CARGO_BIN_EXE_filter");
const FLUID: &str = env!("CARGO_BIN_EXE_fluid");
const NEBULA: &str = env!("CARGO_BIN_EXE_nebula");
const VIDEO: &str = env!("CARGO_BIN_EXE_video");
const WIDTH: usize = 320;
const HEIGHT: usize = 200;

fn example(program: &str, folder: &Path) -> Command {
    let mut example = command(program, folder);
    example.current_dir(folder).args(["--size", &WIDTH.to_string(), &HEIGHT.to_string()]);
    example
}

fn load(file: &Path) -> Picture {
    let mut reader = png::Decoder::new(BufReader::new(File::open(file).unwrap())).read_info().unwrap();
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let mut pixels = vec![[0; 3]; width * height];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    Picture { width, height, pixels }
}

/// The last frame of an example that is given `args`.
fn last_frame(example: &mut Command, args: &str) -> Picture {
    let output = run(example.args(args.split(' ')).args(["--screenshot", "last.png"])).success();
    assert!(output.stdout.contains("ms a frame"), "{output}");
    load(&example.get_current_dir().unwrap().join("last.png"))
}

/// The mean level of the 9 x 9 pixels around a point.
fn brightness(picture: &Picture, x: usize, y: usize) -> usize {
    let square = (y - 4..=y + 4).flat_map(|y| (x - 4..=x + 4).flat_map(move |x| picture.at(x, y)));
    square.map(usize::from).sum::<usize>() / (3 * 81)
}

/// Counts the pixels that are much brighter than their left neighbours, as stars are and the smooth glow is not.
fn stars(picture: &Picture, [left, top, right, bottom]: [usize; 4]) -> usize {
    let is_star = |&(x, y): &(usize, usize)| picture.at(x, y)[2].saturating_sub(picture.at(x - 1, y)[2]) > 12;
    (top..bottom).flat_map(|y| (left + 1..right).map(move |x| (x, y))).filter(is_star).count()
}

fn shows_a_galaxy(picture: &Picture, width: usize, height: usize) -> bool {
    brightness(picture, width / 2, height / 2) > 200
        && brightness(picture, 4, 4) < 30
        && stars(picture, [0, 0, width, height]) > width * height / 30
}

/// The sky is bright left of the middle, and the filter has darkened it to the right.
fn shows_a_half_filtered_scene(picture: &Picture, width: usize) -> bool {
    brightness(picture, width / 2 - 5, 8) > 100 && (8..40).contains(&brightness(picture, width / 2 + 5, 8))
}

/// A ring of warm gas in a blue veil, around a white star.
fn shows_a_nebula(picture: &Picture, width: usize, height: usize) -> bool {
    picture.at(width / 2, height / 2).iter().all(|&level| level > 200)
        && brightness(picture, 4, 4) < 30
        && picture.count(|[red, _, blue]| red > 200 && blue < 180) > width * height / 100
        && picture.count(|[red, _, blue]| red < 80 && blue > 100) > width * height / 100
}

/// How many pixels have the pink, the blue and the yellow ink of the jets.
fn inks(picture: &Picture) -> [usize; 3] {
    [
        picture.count(|[red, green, blue]| red > 150 && green < blue && blue < red),
        picture.count(|[red, _, blue]| blue > 150 && red < 80),
        picture.count(|[red, green, blue]| red > 150 && green > 100 && blue < 80),
    ]
}

fn is_green([red, green, blue]: [u8; 3]) -> bool {
    green > 100 && green > blue && blue > red
}

#[test]
fn fluid_carries_ink_away_from_the_jets_and_takes_it_from_the_pointer() {
    let folder = scratch_dir();
    let early = last_frame(&mut example(FLUID, folder.path()), "--frames 2");
    let late = last_frame(&mut example(FLUID, folder.path()), "--frames 30 --pointer 0.1 0.9");
    for (early, late) in inks(&early).into_iter().zip(inks(&late)) {
        assert!(early > 20 && late > 4 * early, "{early} pixels became {late}");
    }
    assert!(is_green(late.at(WIDTH / 10, HEIGHT / 10)) && !is_green(early.at(WIDTH / 10, HEIGHT / 10)));
    assert!(brightness(&late, WIDTH - 5, 4) < 20);
}

#[test]
fn the_mouse_stirs_the_fluid() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    xvfb.xdotool("mousemove 1200 700").success();
    let mut running = Running::start(example(FLUID, folder.path()).env("DISPLAY", xvfb.display()));
    running.until("ink", || inks(&xvfb.screenshot()).iter().all(|&pixels| pixels > 20).then_some(()));
    running.until("green ink", || {
        xvfb.xdotool("mousemove 20 20 mousemove 30 30").success();
        is_green(xvfb.screenshot().at(30, 30)).then_some(())
    });
    running.stop();
}

#[test]
fn nebula_is_a_flat_ring_whose_gas_moves() {
    let folder = scratch_dir();
    let frame = |args| last_frame(&mut example(NEBULA, folder.path()), args);
    let rows_with_gas = |picture: &Picture| {
        picture.pixels.chunks(WIDTH).filter(|row| row.iter().filter(|pixel| pixel[0] > 150).count() > 10).count()
    };
    let (edge_on, above) = (frame("--frames 2 --pointer 0 0.5"), frame("--frames 2 --pointer 0 1"));
    assert!(shows_a_nebula(&above, WIDTH, HEIGHT));
    assert!((HEIGHT / 10..rows_with_gas(&above) / 2).contains(&rows_with_gas(&edge_on)));

    // The pointer undoes the camera's turn in these four more frames, so only the kernel can change the picture.
    let later = frame("--frames 6 --pointer 0.001666667 1");
    let changed = above.pixels.iter().zip(&later.pixels).filter(|(before, after)| before[0].abs_diff(after[0]) > 4);
    assert!(changed.count() > WIDTH * HEIGHT / 100);
}

#[test]
fn particles_without_a_display_saves_a_galaxy() {
    let folder = scratch_dir();
    let output = run(example(PARTICLES, folder.path()).args(["--frames", "2"])).success();
    assert!(output.stdout.contains("Saved particles.png"), "{output}");
    assert!(shows_a_galaxy(&load(&folder.path().join("particles.png")), WIDTH, HEIGHT));
}

#[test]
fn particles_move_and_flee_the_pointer() {
    let folder = scratch_dir();
    let early = last_frame(&mut example(PARTICLES, folder.path()), "--frames 2");
    let late = last_frame(&mut example(PARTICLES, folder.path()), "--frames 20 --pointer 0.7 0.5");
    let around_pointer = [WIDTH * 7 / 10 - 6, HEIGHT / 2 - 6, WIDTH * 7 / 10 + 6, HEIGHT / 2 + 6];
    assert!(stars(&early, around_pointer) > 20);
    assert!(stars(&late, around_pointer) < 5);

    let far_from_pointer = (0..HEIGHT).flat_map(|y| (0..WIDTH / 3).map(move |x| (x, y)));
    assert!(far_from_pointer.filter(|&(x, y)| early.at(x, y) != late.at(x, y)).count() > WIDTH * HEIGHT / 30);
}

#[test]
fn filter_matches_the_sobel_operator_on_the_host() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let scene = last_frame(&mut example(FILTER, folder.path()), "--frames 3 --pointer 1 0");
    let off_screen = last_frame(&mut example(FILTER, folder.path()), "--frames 3 --pointer 0 0");
    let windowed =
        last_frame(example(FILTER, folder.path()).env("DISPLAY", xvfb.display()), "--frames 3 --pointer 0 0");
    assert!(scene.count(|[red, green, _]| green > 200 && red < 120) > 500, "the green ball is missing");

    for (x, y) in (1..HEIGHT - 1).flat_map(|y| (1..WIDTH - 1).map(move |x| (x, y))) {
        for (channel, gain) in [1.3, 1.1, 1.5].into_iter().enumerate() {
            let level = |x, y| f64::from(scene.at(x, y)[channel]);
            let column = |x| level(x, y - 1) + 2.0 * level(x, y) + level(x, y + 1);
            let row = |y| level(x - 1, y) + 2.0 * level(x, y) + level(x + 1, y);
            let edge = (column(x + 1) - column(x - 1)).hypot(row(y + 1) - row(y - 1));
            let expected = (0.12 * level(x, y) + gain * edge).min(255.0);
            for picture in [&off_screen, &windowed] {
                let found = picture.at(x, y)[channel];
                assert!((f64::from(found) - expected).abs() <= 1.0, "({x}, {y}) is {found}, not {expected}");
            }
        }
    }
}

fn is_near(found: [u8; 3], expected: [u8; 3]) -> bool {
    found.into_iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= 2)
}

#[test]
fn video_shows_colour_bars_in_a_window() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let picture = last_frame(example(VIDEO, folder.path()).env("DISPLAY", xvfb.display()), "--frames 2");
    for (bar, bits) in [0b111, 0b110, 0b011, 0b010, 0b101, 0b100, 0b001, 0].into_iter().enumerate() {
        let found = picture.at(WIDTH / 16 * (2 * bar + 1), HEIGHT / 2);
        assert!(is_near(found, [2, 1, 0].map(|bit| (bits >> bit & 1) * 255)), "bar {bar} is {found:?}");
    }
}

#[test]
fn video_plays_a_film_upright_and_holds_its_last_frame() {
    let folder = scratch_dir();
    // An odd size. The second frame is red above, and blue below.
    let halves = |levels: [u8; 2], width: usize, rows: [usize; 2]| {
        [0, 1].map(|half| vec![levels[half]; width * rows[half]]).concat()
    };
    let second = [halves([81, 41], 9, [8, 7]), halves([90, 240], 5, [4, 4]), halves([240, 110], 5, [4, 4])].concat();
    let film =
        [b"YUV4MPEG2 W9 H15 F20:1 Ip C420jpeg\nFRAME\n", &vec![128; second.len()][..], b"FRAME\n", &second].concat();
    std::fs::write(folder.path().join("film"), &film).unwrap();
    let ends = |args| {
        let picture = last_frame(&mut example(VIDEO, folder.path()), args);
        [picture.at(WIDTH / 2, 10), picture.at(WIDTH / 2, HEIGHT - 10)]
    };
    assert!(ends("film --frames 2").into_iter().all(|found| is_near(found, [130; 3])));
    let [top, bottom] = ends("film --frames 12");
    assert!(is_near(top, [255, 0, 0]) && is_near(bottom, [0, 0, 255]), "{top:?} {bottom:?}");

    let broken: [(&[u8], _); 3] =
        [(&film[..film.len() - 1], "frame 1"), (b"YUV4MPEG2 W2 H2 C444\n", "not 8-bit 420"), (b"RIFF", "no Y4M")];
    for (bytes, cause) in broken {
        std::fs::write(folder.path().join("film"), bytes).unwrap();
        let output = run(example(VIDEO, folder.path()).args(["film", "--frames", "12"]));
        assert!(!output.status.success() && output.stderr.contains(cause), "{output}");
    }
}

/// Watches the screen itself, through a resize, until Escape ends the example.
fn watch(program: &str, shows: impl Fn(&Picture, usize, usize) -> bool) {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    // Out of the window's way.
    xvfb.xdotool("mousemove 1200 700").success();
    let mut running = Running::start(example(program, folder.path()).env("DISPLAY", xvfb.display()));
    running.until("the picture", || shows(&xvfb.screenshot(), WIDTH, HEIGHT).then_some(()));
    running.until("the frame time", || xvfb.xdotool("search --name ms.a.frame").status.success().then_some(()));

    xvfb.xdotool("search --name ms.a.frame windowsize 500 260").success();
    running.until("the larger picture", || shows(&xvfb.screenshot(), 500, 260).then_some(()));

    xvfb.xdotool("search --name ms.a.frame windowfocus --sync").success();
    xvfb.xdotool("key Escape").success();
    running.wait(clutch_test_support::TIME_LIMIT).success();
}

#[test]
fn particles_fills_its_window_at_any_size() {
    watch(PARTICLES, shows_a_galaxy);
}

#[test]
fn filter_fills_its_window_at_any_size() {
    watch(FILTER, |picture, width, _| shows_a_half_filtered_scene(picture, width));
}

#[test]
fn nebula_fills_its_window_at_any_size() {
    watch(NEBULA, shows_a_nebula);
}

#[test]
fn all_run_on_wayland() {
    let (folder, weston) = (scratch_dir(), Weston::start());
    let frame_of = |program| {
        let mut example = example(program, folder.path());
        let output =
            run(example.env("WAYLAND_DISPLAY", weston.display()).args(["--frames", "3", "--screenshot", "last.png"]));
        assert!(!output.success().stderr.contains("off screen"));
        load(&folder.path().join("last.png"))
    };
    assert!(shows_a_galaxy(&frame_of(PARTICLES), WIDTH, HEIGHT));
    assert!(shows_a_half_filtered_scene(&frame_of(FILTER), WIDTH));
    assert!(shows_a_nebula(&frame_of(NEBULA), WIDTH, HEIGHT));
    assert!(inks(&frame_of(FLUID)).iter().all(|&pixels| pixels > 20));
}

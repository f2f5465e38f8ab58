//! Runs the examples that share memory with Vulkan and with another process.

use std::fs;
use std::process::Command;

use clutch_test_support::{Picture, Running, TIME_LIMIT, Xvfb, command, run, scratch_dir};
use vk_sharing::opencl;

const JULIA: &str = env!("CARGO_BIN_EXE_julia");

/// The top left corner of the screen, if it shows a Julia set: those are colourful, and symmetric about their centre.
fn julia_set(screen: &Picture, width: usize, height: usize) -> Option<Vec<[u8; 3]>> {
    let pixels: Vec<_> = (0..height).flat_map(|y| (0..width).map(move |x| screen.at(x, y))).collect();
    let is_near = |(a, b): &(&[u8; 3], &[u8; 3])| a.iter().zip(*b).all(|(a, b)| a.abs_diff(*b) <= 2);
    let mirrored = pixels.iter().zip(pixels.iter().rev()).filter(is_near).count();
    let colours: std::collections::HashSet<_> = pixels.iter().collect();
    (mirrored > pixels.len() * 98 / 100 && colours.len() > 200).then_some(pixels)
}

#[test]
fn julia_animates_in_its_window_at_any_size() {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let mut julia = command(JULIA, folder.path());
    let mut running = Running::start(julia.env("DISPLAY", xvfb.display()).args(["--size", "240", "160"]));
    let first = running.until("a Julia set", || julia_set(&xvfb.screenshot(), 240, 160));
    running.until("another", || julia_set(&xvfb.screenshot(), 240, 160).filter(|later| *later != first));

    xvfb.xdotool("search --name julia windowsize 480 320").success();
    running.until("a larger one", || julia_set(&xvfb.screenshot(), 480, 320));
    xvfb.xdotool("search --name julia windowfocus --sync").success();
    xvfb.xdotool("key Escape").success();
    assert!(running.wait(TIME_LIMIT).success().stdout.contains("ms a frame"));
}

#[test]
fn julia_says_that_it_needs_a_display() {
    let output = run(&mut command(JULIA, scratch_dir().path()));
    assert!(!output.status.success() && output.stderr.contains("needs a display"), "{output}");
}

#[test]
fn handover_has_each_process_build_on_the_others_results() {
    let folder = scratch_dir();
    let output = run(command(env!("CARGO_BIN_EXE_handover"), folder.path()).args(["--rounds", "5"])).success();
    // Five rounds of doubling and adding i give (2^5 - 1) i.
    assert!(output.stdout.contains(&format!("[0, 31, 62, 93] ... {}", 31 * ((1 << 18) - 1))), "{output}");
}

#[test]
fn the_c_header_has_the_values_that_the_driver_is_tested_with() {
    macro_rules! named {
        ($($name:ident $($plane:literal)?),*) => {
            [$((concat!("CL_MEM_", stringify!($name), "_CLUTCH", $("(", $plane, ")")?), opencl::$name)),*]
        };
    }
    let names = named!(
        EXPORTABLE, ALLOCATION_SIZE, ALLOCATION_OFFSET, MEMORY_TYPE, DEDICATED, TILING, USAGE, CREATE_FLAGS, DRM_FOURCC,
        DRM_MODIFIER, DRM_PLANE_OFFSET 0, DRM_PLANE_PITCH 0
    );
    let checks = names.map(|(name, value)| format!("_Static_assert({name} == {value}, \"{name}\");\n")).concat();
    let folder = scratch_dir();
    let source = folder.path().join("header.c");
    fs::write(&source, format!("#include <CL/cl_clutch_external_memory.h>\nclExportMemObjectCLUTCH_fn f;\n{checks}"))
        .unwrap();
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../include");
    run(Command::new("cc").args(["-fsyntax-only", "-Werror", "-DCL_TARGET_OPENCL_VERSION=300", include]).arg(source))
        .success();
}

//! Runs the examples that share memory with Vulkan and with another process.

use std::fs;
use std::mem::offset_of;
use std::process::Command;

use clutch_test_support::{Picture, Running, TIME_LIMIT, Xvfb, command, own_instance_validation, run, scratch_dir};
use vk_sharing::{lent, opencl};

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
    assert!(animate_julia(&[]).contains("as one device"));
}

#[test]
fn julia_can_export_its_image_instead() {
    assert!(animate_julia(&["--exported"]).contains("as two devices"));
}

/// Returns what it has printed.
fn animate_julia(options: &[&str]) -> String {
    let (folder, xvfb) = (scratch_dir(), Xvfb::start());
    let mut julia = command(JULIA, folder.path());
    julia.args(options).envs(own_instance_validation());
    let mut running = Running::start(julia.env("DISPLAY", xvfb.display()).args(["--size", "240", "160"]));
    let first = running.until("a Julia set", || julia_set(&xvfb.screenshot(), 240, 160));
    running.until("another", || julia_set(&xvfb.screenshot(), 240, 160).filter(|later| *later != first));

    xvfb.xdotool("search --name julia windowsize 480 320").success();
    running.until("a larger one", || julia_set(&xvfb.screenshot(), 480, 320));
    xvfb.xdotool("search --name julia windowfocus --sync").success();
    xvfb.xdotool("key Escape").success();
    let printed = running.wait(TIME_LIMIT).success().stdout;
    assert!(printed.contains("ms a frame"));
    printed
}

#[test]
fn julia_says_that_it_needs_a_display() {
    let output = run(&mut command(JULIA, scratch_dir().path()));
    assert!(!output.status.success() && output.stderr.contains("cannot reach a display"), "{output}");
}

#[test]
fn handover_has_each_process_build_on_the_others_results() {
    let folder = scratch_dir();
    let output = run(command(env!("CARGO_BIN_EXE_handover"), folder.path()).args(["--rounds", "5"])).success();
    // Five rounds of doubling and adding i give (2^5 - 1) i.
    assert!(output.stdout.contains(&format!("[0, 31, 62, 93] ... {}", 31 * ((1 << 18) - 1))), "{output}");
}

#[test]
fn the_c_headers_have_the_values_that_the_driver_is_tested_with() {
    macro_rules! named {
        ($($name:ident $($plane:literal)?),*) => {
            [$((concat!("CL_MEM_", stringify!($name), "_CLUTCH", $("(", $plane, ")")?), opencl::$name)),*]
        };
    }
    let names = named!(
        EXPORTABLE, ALLOCATION_SIZE, ALLOCATION_OFFSET, MEMORY_TYPE, DEDICATED, TILING, USAGE, CREATE_FLAGS, DRM_FOURCC,
        DRM_MODIFIER, DRM_PLANE_OFFSET 0, DRM_PLANE_PITCH 0, PLANAR_FORMAT, PLANE
    );
    let semaphores = [
        ("CL_SEMAPHORE_TYPE_TIMELINE_CLUTCH", opencl::SEMAPHORE_TYPE_TIMELINE),
        ("CL_SEMAPHORE_INITIAL_VALUE_CLUTCH", opencl::SEMAPHORE_INITIAL_VALUE),
        ("CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH", opencl::SEMAPHORE_SIGNALS_COME_FIRST),
        ("CL_SEMAPHORE_VULKAN_HANDLE_CLUTCH", lent::SEMAPHORE_VULKAN_HANDLE),
        ("CL_CONTEXT_VULKAN_DEVICE_CLUTCH", lent::CONTEXT_VULKAN_DEVICE as u64),
    ];
    macro_rules! offsets {
        ($($c:ident = $rust:ident: $($member:ident),*;)*) => {
            [$($((concat!("offsetof(", stringify!($c, $member), ")"), offset_of!(lent::$rust<'_>, $member) as u64)),*),*]
        };
    }
    let offsets = offsets! {
        cl_vulkan_device_clutch = LentDevice: physical_device, device, create_info, queue_family, queue_count, queue_indices;
        cl_vulkan_buffer_clutch = LentBuffer: create_info, queue_family;
        cl_vulkan_image_clutch = LentImage: create_info, queue_family, layout, mip_level, plane;
    };
    let all = names.into_iter().chain(semaphores).chain(offsets);
    let checks: String = all.map(|(name, value)| format!("_Static_assert({name} == {value}, \"{name}\");\n")).collect();
    let headers = ["external_memory", "timeline_semaphore", "vulkan_device"];
    let headers = headers.map(|name| format!("#include <CL/cl_clutch_{name}.h>\n")).concat();
    let folder = scratch_dir();
    let source = folder.path().join("header.c");
    fs::write(&source, format!("{headers}clExportMemObjectCLUTCH_fn f;\n{checks}")).unwrap();
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../include");
    run(Command::new("cc").args(["-fsyntax-only", "-Werror", "-DCL_TARGET_OPENCL_VERSION=300", include]).arg(source))
        .success();
}

//! Sharing between Mesa's GL and Vulkan drivers for AMD and Intel, on a stand-in for the kernel.

use std::collections::{BTreeMap, BTreeSet};

use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::harness::shim::*;

/// Returns the log.
#[track_caller]
fn sharing_in(process: Process, body: impl FnOnce(&Gl, &Cl)) -> String {
    let run = || {
        let gl = Gl::new(System::Egl, Profile::Core);
        body(&gl, &gl.share());
        assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR);
    };
    process.env("CLUTCH_LOG", "info").run(run).stderr
}

fn new_texture(gl: &Gl, target: u32, format: Format, size: [i32; 3]) -> Texture {
    let texture = Texture::empty(gl, target, format, size);
    texture.define(gl, None);
    texture
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn frames_go_by_the_bridge_unless_the_drivers_lay_them_out_differently() {
    for chip in CHIPS {
        let log = sharing_in(chip.process(""), |gl, cl| {
            let mut shared = try_share_buffer(cl, new_buffer(gl, &[1; 4096]).0.get()).unwrap();
            let kinds = [(glow::TEXTURE_2D, RGBA8, 1), (glow::TEXTURE_3D, RGBA8, 9), (glow::TEXTURE_3D, SRGB, 9)];
            for (target, format, depth) in kinds {
                let mut image = new_texture(gl, target, format, [40, 30, depth]).share(cl, CL_MEM_READ_WRITE);
                acquired(cl, &[shared.get(), image.get()], || {
                    fill_buffer(cl, &mut shared, 2, 0..64);
                    fill_image(cl, &mut image, [2; 4]);
                });
            }
        });
        let routes: Vec<_> = log.split(": route ").skip(1).map(|rest| rest.split(',').next().unwrap()).collect();
        let volumes = match chip {
            PITCAIRN | POLARIS => ["host", "host"],
            Chip::Amd(_) => ["bridge", "bridge"],
            Chip::Intel(_) => ["bridge", "host"],
        };
        assert_eq!(routes, [["bridge"; 2], volumes].concat(), "{chip:?}");
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn intels_kernels_follow_the_copy_of_an_acquire() {
    for (chip, context) in [(KABY_LAKE, "application"), (METEOR_LAKE, "application"), (TIGER_LAKE, "own")] {
        let log = sharing_in(chip.process("").env("CLUTCH_GL_CONTEXT", context), |gl, cl| {
            let mut shared = try_share_buffer(cl, new_buffer(gl, &[1; 1 << 16]).0.get()).unwrap();
            for _ in 0..4 {
                acquired(cl, &[shared.get()], || fill_buffer(cl, &mut shared, 2, 0..64));
                cl.queue.finish().unwrap();
            }
        });
        let verdicts = ["a job follows the write", "a job overtakes the write"].map(|text| log.matches(text).count());
        assert_eq!(verdicts, [4, 0], "{chip:?}: {log}");
    }
}

const TARGETS: [u32; 3] = [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_3D];
const SIZES: [[i32; 3]; 5] = [[5, 3, 2], [100, 60, 7], [256, 256, 2], [1280, 720, 3], [1920, 1080, 2]];

/// Shares each format as each target in each size, and has `visit` use it. The log has a line before each.
fn share_every_kind(gl: &Gl, cl: &Cl, visit: impl Fn(&Image)) {
    for format in sized_formats().into_iter().chain([SRGB]) {
        for (target, [x, y, z]) in TARGETS.into_iter().flat_map(|target| SIZES.map(|size| (target, size))) {
            eprintln!("{NEXT_KIND} {target:#x} {:#x} {x}x{y}", format.internal);
            // The log would leave out a line that repeats, so each target has a depth of its own.
            let depth = [1, z, z + 1][TARGETS.iter().position(|&known| known == target).unwrap()];
            let texture = new_texture(gl, target, format, [x, y, depth]);
            visit(&texture.share(cl, CL_MEM_READ_WRITE));
            texture.delete(gl);
        }
    }
}

const NEXT_KIND: &str = "next kind:";

/// Checks that the drivers `agree` in each part of a log of [`share_every_kind`] whose texture went by the bridge, and that
/// only so many `others` of each size did not.
#[track_caller]
fn assert_bridged_agree(chip: Chip, log: &str, others: usize, agree: impl Fn(&str) -> bool) {
    let bridged: Vec<_> = log.split(NEXT_KIND).filter(|part| part.contains(": route bridge")).collect();
    let different: Vec<_> = bridged.iter().copied().filter(|part| !agree(part)).collect();
    assert!(different.is_empty(), "{chip:?}, {} kinds:\n{}", different.len(), different.concat());
    assert_eq!(bridged.len(), log.matches(NEXT_KIND).count() - others * SIZES.len(), "{chip:?}");
}

/// The numbers that place the texels, in the first description of an image that RADV or radeonsi has printed.
fn layout(description: &str) -> BTreeMap<&str, &str> {
    let lines = description.lines().filter(|line| line.contains("Surf:") || line.contains("Layout:")).take(2);
    let pairs = lines.flat_map(|line| line.split([' ', ','])).filter_map(|word| word.split_once('='));
    pairs.filter(|(name, _)| ["size", "slice_size", "swmode", "pitch", "bankh", "mtilea"].contains(name)).collect()
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn amds_drivers_agree_on_the_layout_of_all_that_goes_by_the_bridge() {
    for chip in [POLARIS, RENOIR, NAVI_21, NAVI_31] {
        let log = sharing_in(chip.process("").env("RADV_DEBUG", "img").env("AMD_DEBUG", "tex"), |gl, cl| {
            // radeonsi prints to the standard output, and its lines must stay in order with the others.
            unsafe { libc::dup2(2, 1) };
            share_every_kind(gl, cl, |_| {});
        });
        assert_bridged_agree(chip, &log, if chip == POLARIS { sized_formats().len() + 1 } else { 0 }, |part| {
            let made = part.split(": route bridge").next().unwrap();
            let (vulkan, gl) = made.rsplit_once("Image:").unwrap().1.split_once("Texture:").unwrap();
            // RADV gives 0 for the numbers that its tiling has no use for.
            let [vulkan, gl] = [vulkan, gl].map(layout);
            let agrees = |(name, value): (&&str, &&str)| *value == "0" && *name != "swmode" || gl[name] == *value;
            vulkan.len() >= 3 && vulkan.iter().all(agrees)
        });
    }
}

/// What the stand-in has found in one driver's surface states: the tiling, the pitch and the distance between layers.
fn intel_layout(log: &str, whose: &str) -> BTreeSet<String> {
    let after = |start: String| log.lines().filter_map(move |line| line.strip_prefix(&start));
    let ends = after(format!("shim: the {whose}'s layer ends at row ")).map(|row| row.parse().unwrap());
    let ends = Vec::from_iter(BTreeSet::<u32>::from_iter(ends));
    let distances = ends.windows(2).map(|pair| format!("{} rows to a layer", pair[1] - pair[0]));
    after(format!("shim: the {whose}'s layout: ")).map(str::to_owned).chain(distances).collect()
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn intels_drivers_agree_on_the_layout_of_all_that_goes_by_the_bridge() {
    for chip in [KABY_LAKE, TIGER_LAKE, METEOR_LAKE] {
        let log = sharing_in(chip.process("").env("TEST_INTEL_LAYOUTS", "1"), |gl, cl| {
            share_every_kind(gl, cl, |image| {
                let mut texel = cl.zeros::<u8>(16);
                let (origin, one) = ([0; 3].as_ptr(), [1; 3].as_ptr());
                acquired(cl, &[image.get()], || unsafe {
                    cl.queue.enqueue_copy_image_to_buffer(image, &mut texel, origin, one, 0, &[]).unwrap()
                });
                cl.queue.finish().unwrap();
            });
        });
        assert_bridged_agree(chip, &log, 1, |part| {
            let [vulkan, gl] = ["exporter", "importer"].map(|whose| intel_layout(part, whose));
            !vulkan.is_empty() && vulkan == gl
        });
    }
}

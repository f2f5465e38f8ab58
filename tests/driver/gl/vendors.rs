//! Sharing between Mesa's GL and Vulkan drivers for AMD and Intel, on a stand-in for the kernel.

use std::collections::BTreeMap;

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
            POLARIS => ["host", "host"],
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
            let sizes = [[5, 3, 2], [100, 60, 7], [256, 256, 2], [1280, 720, 3]];
            let targets = [glow::TEXTURE_2D, glow::TEXTURE_2D_ARRAY, glow::TEXTURE_3D];
            let floats = sized_formats().into_iter().filter(|format| matches!(format.scalar, glow::HALF_FLOAT));
            let wide = sized_formats().into_iter().filter(|format| matches!(format.internal, glow::R8 | glow::RGBA32F));
            for format in floats.chain(wide).chain([RGBA8, SRGB]) {
                for (target, [x, y, z]) in targets.into_iter().flat_map(|target| sizes.map(|size| (target, size))) {
                    let texture = new_texture(gl, target, format, [x, y, if target == targets[0] { 1 } else { z }]);
                    drop(texture.share(cl, CL_MEM_READ_WRITE));
                    texture.delete(gl);
                }
            }
        });
        let bridged: Vec<_> = log.split_inclusive(": route bridge").filter(|part| part.ends_with("bridge")).collect();
        for part in &bridged {
            let (vulkan, gl) = part.rsplit_once("Image:").unwrap().1.split_once("Texture:").unwrap();
            // RADV gives 0 for the numbers that its tiling has no use for.
            let [vulkan, gl] = [vulkan, gl].map(layout);
            let agrees = |(name, value): (&&str, &&str)| *value == "0" && *name != "swmode" || gl[name] == *value;
            assert!(vulkan.len() >= 3 && vulkan.iter().all(agrees), "{chip:?}: {part}");
        }
        assert_eq!(bridged.len(), 7 * 4 * if chip == POLARIS { 2 } else { 3 }, "{chip:?}");
    }
}

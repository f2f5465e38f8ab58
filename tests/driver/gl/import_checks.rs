//! A new kind of twin is tried with a pattern before it is trusted.

use opencl3::memory::*;

use super::texture::*;
use super::*;
use crate::api::queues::while_a_kernel_runs;

const BROKEN_GL: (&str, &str) = ("CLUTCH_INJECT", "ignored-imports");

fn count(log: &str, text: &str) -> usize {
    log.matches(text).count()
}

#[test]
fn objects_go_by_the_host_if_an_import_gives_no_error_and_does_not_work() {
    let targets = [glow::TEXTURE_1D, glow::TEXTURE_1D_ARRAY, glow::TEXTURE_2D, glow::TEXTURE_3D, glow::TEXTURE_2D];
    let log = sharing(System::Egl, Profile::Core, &[BROKEN_GL, ("CLUTCH_LOG", "debug")], |gl, cl| {
        targets.into_iter().for_each(|target| round_trip(gl, cl, target, RGBA8, true));
        let shared = try_share_buffer(cl, new_buffer(gl, &pattern(1, 99)).0.get()).unwrap();
        assert_eq!(acquired(cl, &[shared.get()], || cl.read(&shared)), pattern(1, 99));
    });
    assert_eq!([count(&log, "failed its check"), count(&log, ": route host")], [5, 6], "{log}");

    // The fault is real: with no check, the texels are lost.
    sharing(System::Egl, Profile::Core, &[BROKEN_GL, ("CLUTCH_DISABLE", "import-checks")], |gl, cl| {
        let image = Texture::plain(gl, RGBA8, [4, 4], &pattern(1, 64)).share(cl, CL_MEM_READ_ONLY);
        assert_ne!(acquired(cl, &[image.get()], || read_image(cl, &image)), pattern(1, 64));
    });
}

#[test]
fn each_kind_is_checked_once() {
    let log = sharing(System::Egl, Profile::Core, &[("CLUTCH_LOG", "debug")], |gl, cl| {
        for (format, width) in [(RGBA8, 8), (RGBA8, 8), (RGBA8, 9), (SRGB, 8), (RGBA8, 9)] {
            let texels = pattern(1, width as usize * 300 * 4);
            let image = Texture::plain(gl, format, [width, 300], &texels).share(cl, CL_MEM_READ_ONLY);
            (0..2).for_each(|_| assert!(acquired(cl, &[image.get()], || read_image(cl, &image)) == texels));
        }
    });
    assert_eq!([count(&log, "passed its check"), count(&log, ": route bridge")], [3, 5], "{log}");
}

#[test]
fn a_check_that_finds_every_queue_busy_runs_on_the_side() {
    let log =
        sharing(System::Egl, Profile::Core, &[("CLUTCH_LOG", "debug"), ("CLUTCH_INJECT", "busy-queues")], |gl, cl| {
            round_trip(gl, cl, glow::TEXTURE_2D_ARRAY, RGBA8, true);
        });
    assert_eq!([count(&log, "passed its check on the side"), count(&log, ": route bridge")], [1, 1], "{log}");
}

#[test]
#[ignore = "needs a GPU, since lavapipe makes no image while a kernel runs"]
fn a_check_waits_for_no_kernel() {
    let log = sharing(System::Egl, Profile::Core, &[("CLUTCH_LOG", "debug")], |gl, cl| {
        let (texture, mut image) = (Texture::plain(gl, RGBA8, [4, 4], &pattern(1, 64)), None);
        // NVIDIA gives GL no turn within a work-group.
        while_a_kernel_runs(cl, 200, || (), |()| image = Some(texture.share(cl, CL_MEM_READ_WRITE)));
        exchange(cl, image.unwrap(), RGBA8, &pattern(1, 64), &pattern(2, 64), "after a check beside a kernel");
        assert_eq!(texture.read(gl), pattern(2, 64));
    });
    assert_eq!([count(&log, "passed its check"), count(&log, ": route bridge")], [1, 1], "{log}");
}

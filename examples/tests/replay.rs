//! Captures the examples, and replays them in this process, which has no GL and no display.

use std::fs;
use std::path::Path;

use clutch_capture_format::Reader;
use clutch_replay::{Driver, Options, Report};
use clutch_test_support::{command, library, run, scratch_dir};

/// Replays a capture, and gives the number of reads that it compared.
fn replay(capture: &Path, platform: &str, tolerance: Option<f64>) -> usize {
    let (driver, options) = (Driver::open(platform, 0).unwrap(), Options { tolerance, ..Options::default() });
    let mut reads = 0;
    let mut check = |report: Report<'_>| {
        if let Report::Compared(difference) = report {
            assert_eq!(difference, None, "{} on {platform}", capture.display());
            reads += 1;
        }
    };
    clutch_replay::play(&mut Reader::open(capture).unwrap(), &driver, &options, &mut check).unwrap();
    reads
}

/// This is the file's only test, because it sets the environment.
#[test]
fn the_examples_replay_to_the_same_bytes_and_the_filter_nearly_so_on_pocl() {
    let folder = scratch_dir();
    let file = |name: &str| folder.path().join(name);
    fs::write(file("clutch.icd"), library().as_os_str().as_encoded_bytes()).unwrap();
    fs::copy("/etc/OpenCL/vendors/pocl.icd", file("pocl.icd")).unwrap();
    for name in ["OCL_ICD_VENDORS", "XDG_CACHE_HOME"] {
        // SAFETY: no other test runs in this process.
        unsafe { std::env::set_var(name, folder.path()) };
    }

    for (name, program) in [("particles", env!("CARGO_BIN_EXE_particles")), ("filter", env!("CARGO_BIN_EXE_filter"))] {
        let mut example = command(program, folder.path());
        example.args(["--size", "160", "100", "--frames", "4"]).current_dir(&folder);
        run(example.env("CLUTCH_CAPTURE", file(name)).env("CLUTCH_CAPTURE_FRAMES", "2..3")).success();
        assert!(replay(&file(name), "clutch", None) >= 2);
    }
    // Two steps of a byte.
    assert!(replay(&file("filter"), "pocl", Some(0.008)) >= 2);
}

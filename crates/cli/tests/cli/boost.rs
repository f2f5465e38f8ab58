//! Texture sharing as another project wrote it: Boost.Compute's OpenGL interop.

use std::process::Command;

use clutch_test_support::{Xvfb, run};

use crate::Build;

#[test]
fn boost_compute_paints_a_texture() {
    let (build, xvfb) = (Build::new(), Xvfb::start());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/boost_texture.cpp");
    run(Command::new("c++").args([source, "-lglut", "-lGL", "-lOpenCL", "-o"]).arg(build.file("paint"))).success();
    let output = run(build.clutch(&["run", "./paint"]).env("DISPLAY", xvfb.display())).success();
    let channels: Vec<u8> = output.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(channels, (0..30).flat_map(|y| (0..40).flat_map(move |x| [x, y, x ^ y, 255])).collect::<Vec<u8>>());
}

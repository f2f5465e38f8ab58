//! `clutch run`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use clutch_test_support::run;

use crate::{Build, lacks};

#[test]
fn the_exit_status_or_signal_is_the_programs() {
    let build = Build::new();
    let status = |script| run(&mut build.clutch(&["run", "--", "sh", "-c", script])).status;
    assert_eq!(status("exit 0").code(), Some(0));
    assert_eq!(status("exit 42").code(), Some(42));
    assert_eq!(status("kill -TERM $$").signal(), Some(15));
}

#[test]
fn arguments_arrive_intact_with_or_without_the_dashes() {
    let build = Build::new();
    for start in [&["run", "--", "printf"][..], &["run", "printf"]] {
        let mut clutch = build.clutch(start);
        let output = run(clutch.args(["[%s]", "--help", "a b", "", "$HOME", "--"]).arg(OsStr::from_bytes(b"\xff")));
        assert_eq!(output.stdout, "[--help][a b][][$HOME][--][\u{fffd}]");
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let build = Build::new();
    fs::write(build.file("text"), "").unwrap();
    for (program, status) in [("./absent", 127), ("./text", 126)] {
        let output = run(&mut build.clutch(&["run", program]));
        assert_eq!(output.status.code(), Some(status));
        assert!(output.stderr.starts_with(&format!("clutch: cannot run {program}: ")), "{output}");
    }
}

#[test]
fn a_software_device_stands_in_for_a_gpu_unless_the_user_objects() {
    let build = Build::new();
    let device_type = |setting| {
        let mut clinfo = build.clutch(&["run", "clinfo", "--raw", "--prop", "CL_DEVICE_TYPE"]);
        run(clinfo.env("CLUTCH_DEVICES", "llvmpipe").env("CLUTCH_SOFTWARE_AS_GPU", setting)).success().stdout
    };
    assert!(device_type("").contains("CL_DEVICE_TYPE_GPU"));
    assert!(device_type("0").contains("CL_DEVICE_TYPE_CPU"));
}

#[test]
fn what_is_missing_takes_one_line_that_names_the_package() {
    let build = Build::new();
    for (variable, value, package) in lacks(&build) {
        let output = run(build.clutch(&["run", "true"]).env(variable, value));
        assert!(output.stderr.lines().count() == 1 && output.stderr.contains(package), "{output}");
        // Only Vulkan is needed by every program.
        assert_eq!(output.status.code(), Some(if package.contains("vulkan") { 125 } else { 0 }));
    }
}

#[test]
fn a_missing_driver_is_reported() {
    let build = Build::new();
    fs::remove_file(build.file("libclutch.so")).unwrap();
    let output = run(&mut build.clutch(&["run", "true"]));
    assert_eq!(output.status.code(), Some(125));
    assert!(output.stderr.starts_with("clutch: no libclutch.so beside"), "{output}");
}

#[test]
fn the_loader_is_told_of_the_driver_in_one_way() {
    let build = Build::new();
    let script = r#"echo "${OCL_ICD_FILENAMES-unset}"; cat "$OCL_ICD_VENDORS"*; clinfo -l | grep -c Platform"#;
    let driver = build.file("libclutch.so").canonicalize().unwrap();
    for _ in 0..2 {
        let mut clutch = build.clutch(&["run", "sh", "-c", script]);
        let output = run(clutch.env("OCL_ICD_FILENAMES", "libother.so").env("TMPDIR", build.file(""))).success();
        assert_eq!(output.stdout, format!("unset\n{}\n1\n", driver.display()));
    }

    let output = run(build.clutch(&["run", "clinfo", "-l"]).env("TMPDIR", build.file("clutch"))).success();
    assert!(output.stdout.contains("Clutch") && output.stderr.contains("TMPDIR"), "{output}");
}

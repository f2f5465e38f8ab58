//! `clutch doctor`.

use std::fs;
use std::process::Command;

use clutch_test_support::{Output, Running, TIME_LIMIT, Weston, Xvfb, run};

use crate::{Build, lacks};

/// The verdict on one subject, and all that is said about it.
fn finding<'a>(report: &'a str, subject: &str) -> (&'a str, String) {
    let mut lines = report.lines().skip_while(|line| !line.starts_with(subject));
    let first = lines.next().unwrap_or_else(|| panic!("no {subject} in\n{report}"));
    (first[16..24].trim(), [first].into_iter().chain(lines.take_while(|line| line.starts_with(' '))).collect())
}

#[test]
fn it_tries_every_window_system_at_hand() {
    let (build, xvfb, weston) = (Build::new(), Xvfb::start(), Weston::start());
    let mut doctor = build.clutch(&["doctor"]);
    let report = run(doctor.env("DISPLAY", xvfb.display()).env("WAYLAND_DISPLAY", weston.display())).success().stdout;
    for subject in ["Kernel", "GLX", "EGL on X11", "EGL on Wayland", "EGL headless", "Vulkan import"] {
        assert_eq!(finding(&report, subject).0, "ok", "{report}");
    }
    assert!(finding(&report, "Registration").1.contains("clutch run"), "{report}");
}

#[test]
fn the_full_test_passes_and_ends_with_a_summary_that_names_no_file() {
    let build = Build::new();
    let report = Running::start(&mut build.clutch(&["doctor", "--full"])).wait(TIME_LIMIT * 3).success().stdout;
    let summary = report.split_once("For a bug report:").unwrap().1;
    let passed = summary.lines().find(|line| line.contains("Passed:")).unwrap();
    for subject in
        ["Arithmetic", "Atomics", "Textures,", "Textures by host", "GL ordering", "Vulkan ordering", "Long kernel"]
    {
        assert!(passed.contains(subject), "{report}");
    }
    assert!(summary.contains("Failed: none") && !summary.contains('/'), "{report}");
}

#[test]
fn the_full_trials_find_a_gl_that_does_not_share_its_memory() {
    let build = Build::new();
    for (trial, words) in [("textures", "other texels"), ("gl-ordering", "stale")] {
        let mut doctor = build.clutch(&["run", "./clutch", "doctor", "--only", trial]);
        let output = run(doctor.env("CLUTCH_INJECT", "ignored-imports").env("CLUTCH_DISABLE", "import-checks"));
        assert!(!output.status.success() && output.stderr.contains(words), "{output}");
    }
}

#[test]
fn it_names_a_skipped_device_and_the_feature_that_it_lacks() {
    let output = run(Build::new().clutch(&["doctor"]).env("CLUTCH_DISABLE", "int64"));
    let (verdict, text) = finding(&output.stdout, "Device");
    assert!(verdict == "FAILED" && text.contains("cannot run Clutch") && text.contains("shaderInt64"), "{output}");
}

#[test]
fn it_names_the_package_of_a_missing_part() {
    let build = Build::new();
    for (variable, value, package) in lacks(&build) {
        let output = run(build.clutch(&["doctor"]).env(variable, value));
        assert_eq!(output.status.code(), Some(1), "{output}");
        assert!(output.stdout.lines().any(|line| line.contains("FAILED") && line.contains(package)), "{output}");
    }
}

#[test]
fn a_failed_trial_gets_advice_and_does_not_stop_the_others() {
    let build = Build::new();
    let mut doctor = build.clutch(&["doctor"]);
    doctor.env("LD_LIBRARY_PATH", build.hiding("libEGL.so.1")).env("WAYLAND_DISPLAY", build.file("no socket"));
    let output = run(&mut doctor);
    assert_eq!(output.status.code(), Some(1), "{output}");
    for (subject, verdict, words) in [
        ("GLX", "-", "DISPLAY is not set"),
        ("EGL on Wayland", "FAILED", "Check WAYLAND_DISPLAY"),
        ("EGL headless", "FAILED", "Install libegl1"),
        ("Vulkan import", "ok", "buffer"),
    ] {
        let found = finding(&output.stdout, subject);
        assert!(found.0 == verdict && found.1.contains(words), "{output}");
    }
}

#[test]
fn it_gives_the_drivers_own_reason() {
    let output = run(Build::new().clutch(&["doctor"]).env("CLUTCH_INJECT", "device-lost:1"));
    let (verdict, text) = finding(&output.stdout, "Kernel");
    assert!(verdict == "FAILED" && text.contains("device was lost") && text.contains("CLUTCH_DEVICES"), "{output}");
}

/// Runs the doctor as if a GL driver crashed in each process for which `condition`, in C, holds.
fn with_fault(condition: &str) -> Output {
    let source = r#"#include <signal.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/stat.h>
        __attribute__((constructor)) static void load(int count, char **words) {
            const char *route = getenv("CLUTCH_GL_ROUTE");
            if (CONDITION)
                raise(SIGKILL);
        }"#;
    let build = Build::new();
    fs::write(build.file("fault.c"), source.replace("CONDITION", condition)).unwrap();
    run(Command::new("cc").args(["-shared", "-fPIC", "fault.c", "-o", "fault.so"]).current_dir(build.file("")))
        .success();
    run(build.clutch(&["doctor"]).env("LD_PRELOAD", "./fault.so"))
}

#[test]
fn it_survives_a_crash_and_finds_the_setting_that_avoids_it() {
    let output = with_fault(r#"!strcmp(words[count - 1], "egl-headless") && !(route && !strcmp(route, "host"))"#);
    let (verdict, text) = finding(&output.stdout, "EGL headless");
    assert!(verdict == "FAILED" && text.contains("crashed") && text.contains("Set CLUTCH_GL_ROUTE=host"), "{output}");
}

#[test]
fn it_names_no_setting_as_the_cure_of_a_fault_that_has_passed() {
    let output = with_fault("!strcmp(words[count - 1], \"egl-headless\") && mkdir(\"crashed once\", 0700) == 0");
    let (verdict, text) = finding(&output.stdout, "EGL headless");
    assert!(verdict == "FAILED" && text.contains("only at times") && !text.contains("CLUTCH_GL"), "{output}");
}

#[test]
fn it_gives_the_version_of_a_gl_that_is_too_old() {
    let output = run(Build::new().clutch(&["doctor"]).env("MESA_GL_VERSION_OVERRIDE", "2.1"));
    let (verdict, text) = finding(&output.stdout, "EGL headless");
    assert!(verdict == "FAILED" && text.contains("has 2.1") && !text.contains("Install"), "{output}");
}

#[test]
fn it_gives_the_loaders_reason_why_a_vulkan_driver_does_not_load() {
    let build = Build::new();
    let manifest =
        r#"{"file_format_version": "1.0.0", "ICD": {"library_path": "./libgpu.so", "api_version": "1.3.0"}}"#;
    fs::write(build.file("gpu.json"), manifest).unwrap();
    fs::write(build.file("gpu.c"), "extern int newer_symbol; int get(void) { return newer_symbol; }").unwrap();
    run(Command::new("cc").args(["-shared", "-fPIC", "gpu.c", "-o", "libgpu.so"]).current_dir(build.file("")))
        .success();
    let output = run(build.clutch(&["doctor"]).env("VK_DRIVER_FILES", build.file("gpu.json")));
    let (verdict, text) = finding(&output.stdout, "Device");
    assert!(verdict == "FAILED" && text.contains("undefined symbol: newer_symbol"), "{output}");
    assert!(!output.stdout.contains("DISPLAY") && !output.stdout.contains("install the package"), "{output}");
}

//! `clutch info`.

use clutch_test_support::{Xvfb, run};

use crate::{Build, lacks};

/// The line that starts with `label`, and the line after it.
fn lines_from<'a>(report: &'a str, label: &str) -> [&'a str; 2] {
    let mut lines = report.lines().map(str::trim).skip_while(|line| !line.starts_with(label));
    [lines.next().unwrap_or_else(|| panic!("no {label} in\n{report}")), lines.next().unwrap_or_default()]
}

#[test]
fn it_shows_the_compiler_the_device_and_the_routes() {
    let (build, xvfb) = (Build::new(), Xvfb::start());
    let mut info = build.clutch(&["info"]);
    let report = run(info.env("DISPLAY", xvfb.display()).env("CLUTCH_DEVICES", "llvmpipe")).success().stdout;
    assert!(lines_from(&report, "Driver")[0].ends_with("libclutch.so"));
    assert!(lines_from(&report, "Compiler")[0].contains("clang"));
    assert!(lines_from(&report, "Device 0: llvmpipe")[1].contains("software"));
    for system in ["GLX", "EGL"] {
        let [gl, route] = lines_from(&report, system);
        assert!(gl.contains("llvmpipe") && route.starts_with("bridge route: "), "{report}");
    }
}

#[test]
fn it_says_why_gl_gets_no_route_or_a_slow_one() {
    let report = run(Build::new().clutch(&["info"]).env("CLUTCH_GL_ROUTE", "host")).success().stdout;
    assert!(lines_from(&report, "GLX")[0].contains("no X display"), "{report}");
    let [_, route] = lines_from(&report, "EGL");
    assert!(route.starts_with("host route: ") && route.contains("CLUTCH_GL_ROUTE"), "{report}");
}

#[test]
fn it_fails_and_names_the_package_when_something_is_missing() {
    let build = Build::new();
    for (variable, value, package) in lacks(&build) {
        let output = run(build.clutch(&["info"]).env(variable, value));
        assert_eq!(output.status.code(), Some(1), "{output}");
        assert!(output.stdout.lines().any(|line| line.contains("install") && line.contains(package)), "{output}");
    }
}

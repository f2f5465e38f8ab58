//! `./install` and `scripts/deb`, with the files that are built already.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clutch_test_support::{Output, command, run};

use crate::Build;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const ICD: &str = "etc/OpenCL/vendors/clutch.icd";

/// Runs one of the project's scripts in the build's folder.
fn script(build: &Build, name: &str, args: &[&str]) -> Command {
    let mut script = Command::new(Path::new(ROOT).join(name));
    script.args(args).args(["--from", "."]).current_dir(build.file("")).env_remove("DESTDIR");
    script
}

/// All that is in a folder, at any depth.
fn contents(folder: &Path) -> Vec<PathBuf> {
    let listed = run(Command::new("find").arg(folder).args(["-mindepth", "1", "-printf", "%P\n"])).success();
    let mut paths: Vec<_> = listed.stdout.lines().map(PathBuf::from).collect();
    paths.sort();
    paths
}

fn installed_clutch(prefix: &Path, scratch: &Path, args: &[&str]) -> Output {
    run(command(prefix.join("bin/clutch"), scratch).args(args).current_dir(prefix).env_remove("OCL_ICD_VENDORS"))
        .success()
}

#[test]
fn an_installation_stands_alone_and_removes_itself() {
    let (build, home) = (Build::new(), Build::new());
    let prefix = home.file("it's $my \"prefix\"");
    fs::create_dir_all(prefix.join("bin")).unwrap();
    fs::write(prefix.join("bin/other"), "").unwrap();
    run(&mut script(&build, "install", &["--prefix", prefix.to_str().unwrap()])).success();
    drop(build);

    let trial = ["run", "--", "./bin/clutch", "doctor", "--only", "egl-headless"];
    assert!(installed_clutch(&prefix, &home.file(""), &trial).stdout.contains("and back"));
    let report = installed_clutch(&prefix, &home.file(""), &["doctor"]).stdout;
    assert!(report.contains(r#"/it'\''s $my "prefix"' --register`"#), "{report}");
    let header = prefix.join("include/CL/cl_clutch_gl_allocation.h");
    run(Command::new("cc").args(["-fsyntax-only", "-DCL_TARGET_OPENCL_VERSION=300"]).arg(header)).success();
    let page = |name| fs::read_to_string(prefix.join("share/man/man1").join(name)).unwrap();
    assert!(page("clutch.1").contains("CLUTCH_GL_ROUTE") && page("clutch-capture.1").contains(r"\-\-frames"));
    let complete = r#"source "$0"; COMP_WORDS=(clutch doc); COMP_CWORD=1; _clutch clutch doc clutch; echo $COMPREPLY"#;
    let completions = prefix.join("share/bash-completion/completions/clutch");
    assert_eq!(run(Command::new("bash").args(["-c", complete]).arg(completions)).success().stdout, "doctor\n");

    run(Command::new(prefix.join("share/clutch/uninstall")).env_remove("DESTDIR")).success();
    assert_eq!(contents(&prefix), ["bin", "bin/other"].map(PathBuf::from));
}

#[test]
fn a_system_wide_installation_is_registered_beside_other_drivers() {
    let build = Build::new();
    let system = build.file("system");
    fs::create_dir_all(system.join("etc/OpenCL/vendors")).unwrap();
    fs::write(system.join("etc/OpenCL/vendors/other.icd"), "libother.so\n").unwrap();
    let before = contents(&system);
    let install = |args| run(script(&build, "install", args).env("DESTDIR", &system));

    // The second replaces the first.
    install(&[]).success();
    install(&["--prefix=/usr/local/"]).success();
    assert_eq!(fs::read_to_string(system.join(ICD)).unwrap(), "/usr/local/lib/libclutch.so\n");
    assert!(system.join("usr/local/lib/libclutch.so").exists());

    let rival = install(&["--prefix", "/opt/clutch", "--register"]);
    assert!(!rival.status.success() && rival.stderr.contains("already registers /usr/local"), "{rival}");

    install(&["--uninstall"]).success();
    assert_eq!(contents(&system), before);
    assert!(install(&["--uninstall"]).stderr.contains("nothing under /usr/local"));
}

#[test]
fn the_package_declares_what_is_loaded_at_run_time() {
    let build = Build::new();
    run(script(&build, "scripts/deb", &[]).env("DPKG_DEB_COMPRESSOR_TYPE", "none")).success();
    let package = contents(&build.file("")).into_iter().find(|file| file.extension() == Some("deb".as_ref())).unwrap();
    let dpkg_deb = |action, what| {
        run(Command::new("dpkg-deb").arg(action).arg(&package).arg(what).current_dir(build.file(""))).success().stdout
    };
    let depends = dpkg_deb("--field", "Depends");
    for needed in ["libc6 (>= ", "libvulkan1", "vulkan-icd", "ocl-icd-libopencl1", "clang-19"] {
        assert!(depends.contains(needed), "{depends}");
    }

    dpkg_deb("--extract", "root");
    assert_eq!(fs::read_to_string(build.file("root").join(ICD)).unwrap(), "/usr/lib/libclutch.so\n");
    let listed = installed_clutch(&build.file("root/usr"), &build.file(""), &["run", "clinfo", "--list"]);
    assert!(listed.stdout.starts_with("Platform #0: Clutch"), "{listed}");
}

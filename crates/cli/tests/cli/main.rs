//! Tests of the `clutch` command, and of unmodified programs that it runs.

mod boost;
mod build;
mod capture;
mod doctor;
mod info;
mod install;
mod programs;
mod run;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clutch_test_support::{TempDir, command, library};

/// A folder that holds the command and the driver, as a build leaves them.
struct Build(TempDir);

impl Build {
    fn new() -> Self {
        // Links, unlike copies, are instant. They must stay on one file system.
        let build = Self(TempDir::with_prefix_in("a build ", env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::hard_link(env!("CARGO_BIN_EXE_clutch"), build.file("clutch")).unwrap();
        fs::hard_link(library(), build.file("libclutch.so")).unwrap();
        build
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A value for `LD_LIBRARY_PATH` that hides a library: the dynamic loader gives up at a file that is none.
    fn hiding(&self, library: &str) -> PathBuf {
        let folder = self.file(&format!("without {library}"));
        fs::create_dir(&folder).unwrap();
        // The development package has it without a version too.
        for name in [library, library.trim_end_matches(".1")] {
            fs::write(folder.join(name), "").unwrap();
        }
        folder
    }

    /// The command, in this folder, with nothing that points the OpenCL loader at Clutch.
    fn clutch(&self, args: &[&str]) -> Command {
        let mut clutch = command(self.file("clutch"), self.0.path());
        clutch.args(args).current_dir(self.0.path()).env_remove("OCL_ICD_VENDORS");
        clutch
    }
}

/// Variables that each hide something that Clutch needs, with the package that the user should be told of.
fn lacks(build: &Build) -> [(&'static str, PathBuf, &'static str); 4] {
    [
        ("LD_LIBRARY_PATH", build.hiding("libvulkan.so.1"), "libvulkan1"),
        ("VK_DRIVER_FILES", build.file("none.json"), "mesa-vulkan-drivers"),
        ("LD_LIBRARY_PATH", build.hiding("libOpenCL.so.1"), "ocl-icd-libopencl1"),
        ("CLUTCH_CLANG", build.file("no-clang"), "clang-"),
    ]
}

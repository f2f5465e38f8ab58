//! Runs programs on the freshly built driver, for the tests of every package.
//!
//! A package whose tests use this crate depends on `clutch` too, so that cargo builds the library first.

pub mod layout;
mod process;
mod weston;
mod xvfb;

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use process::{Output, Running, TIME_LIMIT, run};
pub use tempfile::TempDir;
pub use weston::Weston;
pub use xvfb::{Picture, Xvfb};

/// The driver under test. It lies beside the test binary: cargo puts both in `deps`.
pub fn library() -> PathBuf {
    let library = env::current_exe().unwrap().with_file_name("libclutch.so");
    assert!(library.exists(), "{} is missing", library.display());
    library
}

/// An empty folder that is removed when dropped.
pub fn scratch_dir() -> TempDir {
    TempDir::with_prefix("clutch-test-").unwrap()
}

/// A command whose ICD loader finds only the driver under test, with Vulkan validation on, its caches in `scratch`
/// and no display.
///
/// `TEST_ICD` names another driver (a library or an `.icd` file), to check what a test expects against it.
pub fn command(program: impl AsRef<OsStr>, scratch: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env("OCL_ICD_VENDORS", env::var_os("TEST_ICD").unwrap_or_else(|| library().into()))
        .env("CLUTCH_VALIDATE", env::var_os("CLUTCH_VALIDATE").unwrap_or_else(|| "sync".into()))
        .env("XDG_CACHE_HOME", scratch.join("cache"))
        .env_remove("CLUTCH_CACHE_DIR")
        .env_remove("OCL_ICD_FILENAMES")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    command
}

/// The variables that turn synchronization validation on for a program's own Vulkan instances, unless the user has
/// turned the driver's validation off.
pub fn own_instance_validation() -> Vec<(&'static str, &'static str)> {
    if env::var("CLUTCH_VALIDATE").is_ok_and(|value| matches!(value.as_str(), "" | "0")) {
        return Vec::new();
    }
    vec![
        ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"),
        ("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"),
        ("VK_LAYER_DISABLES", "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT"),
    ]
}

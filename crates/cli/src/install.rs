//! Finds the two libraries through which a program reaches Clutch.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

const DRIVER: &str = "libclutch.so";
const LOADER: &str = "libOpenCL.so.1";

/// The driver that belongs to this command: beside it, as cargo leaves it, or in `../lib`.
pub fn driver() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot find this command's own file")?;
    let places = [command.with_file_name(DRIVER), command.with_file_name("../lib").join(DRIVER)];
    let found = places.iter().find_map(|place| place.canonicalize().ok());
    found.with_context(|| format!("no {DRIVER} beside {}: build it with `cargo build`", command.display()))
}

/// The variables that make the driver the only one that a loader finds, though some loaders then list it twice.
pub fn selection() -> Result<[(&'static str, PathBuf); 2]> {
    // ocl-icd takes a library in the first. Khronos's loader takes it in the second, and then finds no other driver
    // because the first names no folder.
    driver().map(|driver| [("OCL_ICD_VENDORS", driver.clone()), ("OCL_ICD_FILENAMES", driver)])
}

/// The name of the system's OpenCL loader, if it is there.
pub fn loader() -> Result<&'static str> {
    // SAFETY: the loader runs nothing until it is called, and it is not called.
    let library = unsafe { libloading::Library::new(LOADER) };
    library.map(|_| LOADER).ok().context("no OpenCL loader: install the package ocl-icd-libopencl1")
}

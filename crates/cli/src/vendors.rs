//! Has every OpenCL loader find Clutch exactly once, and no other driver.
//!
//! Only a folder of `.icd` files does that. ocl-icd 2.3.1 takes a library only in `OCL_ICD_VENDORS`, Khronos's
//! loader takes it only in `OCL_ICD_FILENAMES`, and ocl-icd 2.3.5 lists it twice if it is in both.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::NamedTempFile;

use crate::install;

pub fn select_clutch(program: &mut Command) -> Result<()> {
    match folder_for(&install::driver()?) {
        // Old releases of Khronos's loader put no separator between the folder and a file's name.
        Ok(folder) => program.env("OCL_ICD_VENDORS", folder.join("")).env_remove("OCL_ICD_FILENAMES"),
        Err(cause) => {
            eprintln!(
                "clutch: warning: the program may list Clutch twice, as TMPDIR has no room for its name: {cause}"
            );
            program.envs(install::selection()?)
        }
    };
    Ok(())
}

/// A folder that names only `driver`. It outlives this process, which becomes the program, so later runs reuse it.
fn folder_for(driver: &Path) -> io::Result<PathBuf> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let root = std::path::absolute(std::env::temp_dir())?.join(format!("clutch-{user}"));
    let mut hasher = DefaultHasher::new();
    driver.hash(&mut hasher);
    let folder = root.join(format!("{:016x}", hasher.finish()));

    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700).create(&root)?;
    // Whoever can write there chooses the library that the program loads.
    let status = fs::symlink_metadata(&root)?;
    if !status.is_dir() || status.uid() != user || status.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("others can write to {}", root.display())));
    }
    private.create(&folder)?;
    // Another run's program may be reading the file, so it is replaced whole.
    let mut file = NamedTempFile::new_in(&root)?;
    file.write_all(&[driver.as_os_str().as_bytes(), b"\n"].concat())?;
    file.persist(folder.join("clutch.icd"))?;
    Ok(folder)
}

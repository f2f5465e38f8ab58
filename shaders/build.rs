//! Compiles `library/*.cl` into the archive that the crate embeds.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use clutch_ir::Archive;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-changed=library");
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or("cargo sets CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);

    let entries = fs::read_dir(root.join("library"))?;
    let mut files = entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cl"));
    // The same sources give the same archive, whatever the file system's order.
    files.sort();

    let module = clutch_front::compile_library(&files, &[root.join("include")])?;
    Ok(fs::write(out.join("library.bin"), Archive::encode(module)?)?)
}

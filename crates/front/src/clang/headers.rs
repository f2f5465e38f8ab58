//! Presents the headers of `clCompileProgram` to clang, as a virtual file system.
//!
//! A header's name is the user's and may be absolute or hold `..`, so it never becomes the name of a real file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

/// The virtual folder of the headers.
pub const FOLDER: &str = "/<program>/";
/// The source lies beside the headers, since `#include "name"` looks there before anywhere else.
pub const MAIN_FILE: &str = "/<program>/<source>";

/// An embedded header.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Header<'a> {
    /// The name in `#include`.
    pub name: &'a [u8],
    pub source: &'a [u8],
}

/// Numbered files, and the map from virtual paths to them.
pub struct Overlay(TempDir);

impl Overlay {
    pub fn new(source: &[u8], headers: &[Header<'_>]) -> io::Result<Overlay> {
        let folder = tempfile::Builder::new().prefix("clutch-headers-").tempdir()?;
        let main = Header { name: MAIN_FILE.as_bytes(), source };
        let (mut seen, mut roots) = (HashSet::new(), Vec::new());
        for (index, header) in [&main].into_iter().chain(headers).enumerate() {
            let path = virtual_path(&String::from_utf8_lossy(header.name));
            // Of headers with one name, the first counts.
            if path.file_name().is_some() && seen.insert(path.clone()) {
                let file = folder.path().join(index.to_string());
                fs::write(&file, header.source)?;
                roots.push(format!(r#"{{"type":"file","name":{},"external-contents":{}}}"#, json(&path), json(&file)));
            }
        }
        let map = format!(r#"{{"version":0,"use-external-names":false,"roots":[{}]}}"#, roots.join(",\n"));
        fs::write(folder.path().join("map"), map)?;
        Ok(Overlay(folder))
    }

    pub fn arguments(&self) -> [OsString; 4] {
        ["-ivfsoverlay".into(), self.0.path().join("map").into(), "-I".into(), FOLDER.into()]
    }
}

fn virtual_path(name: &str) -> PathBuf {
    let mut path = PathBuf::from(FOLDER);
    for component in Path::new(name).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(path.pop()),
            other => path.push(other),
        }
    }
    path
}

fn json(path: &Path) -> String {
    let mut text = String::from('"');
    for character in path.to_string_lossy().chars() {
        if character.is_control() || matches!(character, '"' | '\\') {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text + "\""
}

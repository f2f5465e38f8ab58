//! Finds the system's clang and the libLLVM that goes with it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clutch_settings as settings;

use super::process::Process;
use crate::Failure;

/// The first version that gives images and samplers types of their own under opaque pointers.
const OLDEST: u32 = 17;
const ADVICE: &str = "install the package clang-19 (clang on Fedora and Arch), or name one in CLUTCH_CLANG";

/// An installed clang.
#[derive(Debug)]
pub struct Clang {
    path: PathBuf,
    version: u32,
    /// The folder with `clang/VERSION/include` in it, where libLLVM usually lies too.
    libraries: PathBuf,
}

impl Clang {
    /// The clang that `CLUTCH_CLANG` names, or else the newest one in `PATH` and the distributions' usual folders.
    pub fn find() -> Result<&'static Clang, Failure> {
        static FOUND: OnceLock<Result<Clang, Failure>> = OnceLock::new();
        let search = || {
            let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin".into());
            let folders: Vec<_> = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect();
            match settings::CLANG.raw() {
                Some(name) => Clang::named(name, &folders),
                None => Clang::newest(&folders),
            }
        };
        FOUND.get_or_init(search).as_ref().map_err(Failure::clone)
    }

    /// The executable.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The major version.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The names under which the dynamic loader may know this clang's libLLVM, best first.
    pub(crate) fn llvm_candidates(&self) -> Vec<PathBuf> {
        let major = self.version;
        let names = [format!("libLLVM.so.{major}.1"), format!("libLLVM-{major}.so.1"), format!("libLLVM-{major}.so")];
        let beside = names.iter().map(|name| self.libraries.join(name)).filter(|path| path.exists());
        beside.chain(names.iter().map(PathBuf::from)).collect()
    }

    fn named(name: &OsStr, folders: &[PathBuf]) -> Result<Clang, Failure> {
        let path = if name.as_bytes().contains(&b'/') {
            std::path::absolute(name).ok()
        } else {
            folders.iter().map(|folder| folder.join(name)).find(|path| is_executable(path))
        };
        let refuse = |why: &str| Failure::new(format!("CLUTCH_CLANG names {}, which {why}: {ADVICE}", name.display()));
        match path.and_then(|path| Clang::at(&path)) {
            Some(clang) if clang.version >= OLDEST => Ok(clang),
            Some(clang) => Err(refuse(&format!("is version {}, older than {OLDEST}", clang.version))),
            None => Err(refuse("is not a working clang")),
        }
    }

    fn newest(folders: &[PathBuf]) -> Result<Clang, Failure> {
        // Probing names is far quicker than listing /usr/bin.
        let versioned = (OLDEST..OLDEST + 24).rev().flat_map(|major| {
            let in_path = folders.iter().map(move |folder| folder.join(format!("clang-{major}")));
            in_path.chain([format!("/usr/lib/llvm-{major}/bin/clang").into()])
        });
        let versioned = versioned.filter_map(|path| Clang::at(&path)).next();
        let plain = folders.iter().filter_map(|folder| Clang::at(&folder.join("clang"))).next();
        let newest = versioned.into_iter().chain(plain).max_by_key(Clang::version);
        newest
            .filter(|clang| clang.version >= OLDEST)
            .ok_or_else(|| Failure::new(format!("clang {OLDEST} or newer was not found: {ADVICE}")))
    }

    fn at(path: &Path) -> Option<Clang> {
        if !is_executable(path) {
            return None;
        }
        let real = fs::canonicalize(path).ok()?;
        // Starting clang takes as long as compiling a small program, so ask it only if the files do not tell.
        let (path, resources) = match resources_beside(&real) {
            Some(resources) => (real, resources),
            None => {
                let arguments = [OsString::from("-print-resource-dir")];
                let answer = Process::start(path, &arguments, &[]).ok()?.finish().ok()?.output;
                (path.to_owned(), OsStr::from_bytes(answer.trim_ascii()).into())
            }
        };
        Some(Clang { path, version: major_version(&resources)?, libraries: resources.parent()?.parent()?.to_owned() })
    }
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The version in the name of a resource folder, such as `19` or `15.0.6`.
fn major_version(resources: &Path) -> Option<u32> {
    resources.file_name()?.to_str()?.split('.').next()?.parse().ok()
}

/// The resource folder of `PREFIX/bin/clang` or `PREFIX/bin/clang-VERSION`, if only one can be meant.
fn resources_beside(clang: &Path) -> Option<PathBuf> {
    let suffix = clang.file_name()?.to_str()?.strip_prefix("clang")?;
    let version = if suffix.is_empty() { None } else { Some(suffix.strip_prefix('-')?.parse().ok()?) };
    let prefix = clang.parent()?.parent()?;
    let all = ["lib/clang", "lib64/clang"].into_iter().find_map(|folder| fs::read_dir(prefix.join(folder)).ok())?;
    let mut matching = all.flatten().map(|entry| entry.path()).filter(|resources| {
        (version.is_none() || major_version(resources) == version) && resources.join("include/opencl-c-base.h").exists()
    });
    matching.next().filter(|_| matching.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lays out a clang that cannot run, as a relocatable installation has it.
    fn install(prefix: &Path, major: u32) -> PathBuf {
        let include = prefix.join(format!("lib/clang/{major}/include"));
        fs::create_dir_all(&include).unwrap();
        fs::create_dir_all(prefix.join("bin")).unwrap();
        for file in [include.join("opencl-c-base.h"), prefix.join(format!("lib/libLLVM.so.{major}.1"))] {
            fs::write(file, "").unwrap();
        }
        fs::write(prefix.join("bin/clang"), "").unwrap();
        fs::set_permissions(prefix.join("bin/clang"), fs::Permissions::from_mode(0o755)).unwrap();
        prefix.join("bin")
    }

    #[test]
    fn the_version_and_libllvm_come_from_the_layout() {
        let root = tempfile::tempdir().unwrap();
        let prefix = root.path().canonicalize().unwrap().join("my tools");
        let clang = Clang::newest(&[install(&prefix, 99)]).unwrap();
        assert_eq!((clang.version(), clang.path()), (99, &*prefix.join("bin/clang")));
        assert_eq!(clang.llvm_candidates()[0], prefix.join("lib/libLLVM.so.99.1"));
    }

    #[test]
    fn a_refusal_is_one_line_that_names_the_package() {
        let root = tempfile::tempdir().unwrap();
        let folders = [install(root.path(), 16)];
        for (name, cause) in [("clang", "version 16"), ("absent", "not a working clang")] {
            let log = Clang::named(name.as_ref(), &folders).unwrap_err().log;
            assert!(log.contains(cause) && log.contains("clang-19") && log.lines().count() == 1, "{log}");
        }
    }
}

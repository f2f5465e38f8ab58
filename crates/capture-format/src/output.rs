//! The file that a driver writes from within someone else's process.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

/// A file that is opened at the first write.
///
/// The processes that a program starts inherit the file's name. So only a file that is missing, empty or blank is taken, and
/// a process that comes later writes to that name with its process id appended.
pub struct Output {
    path: PathBuf,
    file: Option<File>,
    position: u64,
    /// What the file holds, if anything, while nobody has taken it.
    blank: &'static str,
}

impl Output {
    pub fn new(path: &Path, blank: &'static str) -> Self {
        // The program may change its working directory before the first write.
        Self { path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), file: None, position: 0, blank }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of bytes written.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.with_room_for(bytes)?.write_all(bytes)?;
        self.position += bytes.len() as u64;
        Ok(())
    }

    /// Writes `bytes` over the last `replaced` bytes and beyond.
    pub fn replace_end(&mut self, replaced: u64, bytes: &[u8]) -> io::Result<()> {
        self.position -= replaced;
        let position = self.position;
        self.with_room_for(bytes)?.write_all_at(bytes, position)?;
        self.position += bytes.len() as u64;
        Ok(())
    }

    fn with_room_for(&mut self, bytes: &[u8]) -> io::Result<&File> {
        // A write past this limit raises a signal that would end the program.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| self.position + bytes.len() as u64 > limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = self.file.take().map_or_else(|| self.claim(), Ok)?;
        Ok(self.file.insert(file))
    }

    fn claim(&mut self) -> io::Result<File> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        let is_blank = |bytes: u64| {
            let mut contents = vec![0; self.blank.len()];
            bytes == contents.len() as u64
                && file.read_exact_at(&mut contents, 0).is_ok()
                && contents == self.blank.as_bytes()
        };
        let is_free = !matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        if is_free && Some(file.metadata()?.len()).is_some_and(|bytes| bytes == 0 || is_blank(bytes)) {
            return Ok(file);
        }
        let taken = self.path.clone();
        self.path.as_mut_os_string().push(format!(".{}", std::process::id()));
        let _ = writeln!(io::stderr(), "clutch: {} is taken, so writing {}", taken.display(), self.path.display());
        File::create(&self.path)
    }
}

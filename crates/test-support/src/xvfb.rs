//! A private X server, and pictures of its screen.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::{Output, TempDir, run, scratch_dir};

/// An X server with one 1280 x 800 screen, stopped when dropped.
pub struct Xvfb {
    server: Child,
    display: String,
    folder: TempDir,
}

impl Xvfb {
    pub fn start() -> Self {
        let folder = scratch_dir();
        let log = folder.path().join("log");
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset", "-nocursor"])
            .arg("-fbdir")
            .arg(folder.path())
            // The server loads the system's GL driver, whichever Mesa its clients are tested on.
            .env_remove("LD_LIBRARY_PATH")
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log).unwrap())
            .spawn()
            .expect("Xvfb should be installed (package xvfb)");
        let mut number = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        let xvfb = Self { server, display: format!(":{}", number.trim()), folder };
        assert!(!number.is_empty(), "Xvfb did not start:\n{}", fs::read_to_string(log).unwrap());
        xvfb
    }

    /// The value for `DISPLAY`.
    pub fn display(&self) -> &str {
        &self.display
    }

    /// Acts as the user, with arguments that are parted by spaces.
    pub fn xdotool(&self, args: &str) -> Output {
        run(Command::new("xdotool").env("DISPLAY", &self.display).args(args.split(' ')))
    }

    /// What the screen shows now.
    pub fn screenshot(&self) -> Picture {
        // The server keeps its screen in an XWD file: a header of big-endian words, a colour map, then BGRX pixels.
        let file = fs::read(self.folder.path().join("Xvfb_screen0")).unwrap();
        let word = |index: usize| u32::from_be_bytes(file.as_chunks().0[index]) as usize;
        let (header_size, width, height, colours) = (word(0), word(4), word(5), word(19));
        let pixels = file[header_size + 12 * colours..].as_chunks().0.iter().take(width * height);
        Picture { width, height, pixels: pixels.map(|&[b, g, r, _]| [r, g, b]).collect() }
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        // SAFETY: the child has not been waited for, so the id is still its own. SIGTERM lets it remove its socket.
        unsafe { libc::kill(self.server.id() as libc::pid_t, libc::SIGTERM) };
        let _ = self.server.wait();
    }
}

/// RGB pixels, row by row from the top.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Picture {
    pub fn at(&self, x: usize, y: usize) -> [u8; 3] {
        self.pixels[y * self.width + x]
    }

    /// How many pixels pass `test`.
    pub fn count(&self, test: impl Fn([u8; 3]) -> bool) -> usize {
        self.pixels.iter().filter(|&&pixel| test(pixel)).count()
    }
}

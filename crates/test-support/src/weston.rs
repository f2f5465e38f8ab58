//! A private Wayland compositor.

use std::path::PathBuf;

use crate::{Running, TempDir, command, scratch_dir};

const SOCKET: &str = "wayland";

/// A compositor with no screen, stopped when dropped.
pub struct Weston {
    _server: Running,
    folder: TempDir,
}

impl Weston {
    pub fn start() -> Self {
        let folder = scratch_dir();
        let mut weston = command("weston", folder.path());
        weston.args(["--backend=headless-backend.so", "--no-config", "--socket", SOCKET]);
        let mut server = Running::start(weston.env("XDG_RUNTIME_DIR", folder.path()));
        server.until("the socket", || folder.path().join(SOCKET).exists().then_some(()));
        Self { _server: server, folder }
    }

    /// The value for `WAYLAND_DISPLAY`.
    pub fn display(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }
}

//! GLX and EGL: finding the application's context, and making contexts of our own beside it.

pub mod egl;
pub mod glx;

use std::fmt;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::gl::Functions;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowSystem {
    Glx,
    Egl,
}

impl fmt::Display for WindowSystem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Glx => "GLX",
            Self::Egl => "EGL",
        })
    }
}

/// A display and a context on it, as the window system's handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handles {
    system: WindowSystem,
    display: usize,
    /// Zero stands for a share group that does not exist yet.
    context: usize,
}

impl Handles {
    /// # Safety
    /// Under GLX, `display` must be an open Xlib `Display`. Every other handle is checked by the window system.
    pub unsafe fn new(system: WindowSystem, display: usize, context: usize) -> Self {
        Self { system, display, context }
    }

    pub(crate) fn system(&self) -> WindowSystem {
        self.system
    }

    pub(crate) fn display(&self) -> usize {
        self.display
    }

    /// Whether the context that is current on this thread is this one, or `None` if no context is.
    pub(crate) fn is_current(&self) -> Option<bool> {
        let current = match self.system {
            WindowSystem::Glx => glx::current_context(),
            WindowSystem::Egl => egl::current_context(),
        };
        (current != 0).then_some(current == self.context)
    }

    /// Makes a context in the same share group and binds it, with no surface, to this thread.
    pub(crate) fn bind_sibling(&self) -> Result<Box<dyn Sibling>> {
        Ok(match self.system {
            WindowSystem::Glx => Box::new(glx::Context::bind_new(self)?),
            WindowSystem::Egl => Box::new(egl::Context::bind_new(self)?),
        })
    }
}

/// A context of Clutch's, current on the thread that made it until it is dropped.
pub trait Sibling {
    fn handles(&self) -> Handles;

    fn functions(&self) -> Functions;

    /// Whether the context can still be used and destroyed.
    fn is_alive(&self) -> bool;
}

/// The desktop versions to ask for, best first. A driver may give exactly the version that is asked for.
const DESKTOP_VERSIONS: [(i32, i32); 5] = [(4, 6), (4, 5), (4, 3), (3, 3), (3, 2)];

/// A setting in which contexts must agree in order to share. It cannot be read from a context that is current on
/// another thread, so each is tried in turn.
#[derive(Clone, Copy)]
enum Flavor {
    Plain,
    LoseOnReset,
    NoError,
}

/// Every flavor with every version, in the order to try them.
fn attempts(versions: &[(i32, i32)]) -> impl Iterator<Item = (Flavor, (i32, i32))> {
    [Flavor::Plain, Flavor::LoseOnReset, Flavor::NoError]
        .into_iter()
        .flat_map(|flavor| versions.iter().map(move |&version| (flavor, version)))
}

/// Opens the first of these libraries that the process has loaded, even privately, or else the first that exists.
fn open_library(names: &[&str], package: &str) -> Result<libloading::Library> {
    [libc::RTLD_NOLOAD, 0]
        .into_iter()
        .flat_map(|flag| names.iter().map(move |name| (name, flag)))
        // SAFETY: these are the system's GL libraries, whose initializers are fit to run in any process.
        .find_map(|(name, flag)| unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL | flag) }.ok())
        .map(Into::into)
        .ok_or_else(|| Error::WindowSystem(format!("cannot load {}; install {package}", names[0])))
}

//! GLX and EGL: finding the application's context, and making contexts of our own beside it.

pub mod egl;
pub mod glx;

use std::fmt;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::gl::{Features, Functions};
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
    /// Whether a sibling should have the compatibility profile, if it can.
    wants_compatibility: bool,
}

impl Handles {
    /// # Safety
    /// Under GLX, `display` must be an open Xlib `Display`. Every other handle is checked by the window system.
    pub unsafe fn new(system: WindowSystem, display: usize, context: usize) -> Self {
        Self { system, display, context, wants_compatibility: false }
    }

    /// The same, for siblings that can pick names of their own unless the application is known not to.
    pub(crate) fn with_profile(self) -> Self {
        // SAFETY: a context is current.
        let is_core = |functions: Functions| unsafe { Features::query(&functions) }.is_core();
        let functions = match self.system {
            WindowSystem::Glx => glx::functions,
            WindowSystem::Egl => egl::functions,
        };
        let is_core = self.context == 0 || self.is_current() == Some(true) && functions().is_ok_and(is_core);
        Self { wants_compatibility: !is_core, ..self }
    }

    /// Every flavor with every version and profile, in the order to try them. Only OpenGL has profiles.
    fn attempts(&self, versions: &[(i32, i32)]) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for flavor in [Flavor::Plain, Flavor::LoseOnReset, Flavor::NoError] {
            // With no errors, only the core profile is sure to show a texture of the wrong target.
            let profiles: &[u32] = match self.wants_compatibility && !matches!(flavor, Flavor::NoError) {
                true => &[glow::CONTEXT_COMPATIBILITY_PROFILE_BIT, glow::CONTEXT_CORE_PROFILE_BIT],
                false => &[glow::CONTEXT_CORE_PROFILE_BIT],
            };
            for &version in versions {
                attempts.extend(profiles.iter().map(|&profile| Attempt { flavor, version, profile }));
            }
        }
        attempts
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
const DESKTOP_VERSIONS: [(i32, i32); 6] = [(4, 6), (4, 5), (4, 3), (3, 3), (3, 2), (2, 1)];

/// A setting in which contexts must agree in order to share. It cannot be read from a context that is current on
/// another thread, so each is tried in turn.
#[derive(Clone, Copy)]
enum Flavor {
    Plain,
    LoseOnReset,
    NoError,
}

/// A kind of context to ask for.
struct Attempt {
    flavor: Flavor,
    version: (i32, i32),
    /// A bit that GL, GLX and EGL all number alike.
    profile: u32,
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

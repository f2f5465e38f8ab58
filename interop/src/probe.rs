//! What sharing would be like on this machine, for a tool that has no GL context of its own.

use clutch_vulkan::Capabilities;

use crate::identity::{Identity, Verdict};
use crate::window::{WindowSystem, egl, glx};
use crate::{Error, Result};

/// The GL that a window system offers here, and the route that it gets to `device`.
///
/// Under GLX that is the GL of the default X display. Under EGL it is that of the same device, if EGL has it.
pub fn probe(system: WindowSystem, device: &Capabilities) -> Result<(Identity, Verdict)> {
    let identity = match system {
        WindowSystem::Glx => Identity::of(glx::Connection::open()?.handles())?,
        WindowSystem::Egl => {
            let identities = egl::device_displays()?.into_iter().filter_map(|display| Identity::of(display).ok());
            identities
                .min_by_key(|identity| !identity.runs_on(device))
                .ok_or_else(|| Error::ShareGroup("EGL has no usable device".into()))?
        }
    };
    let verdict = identity.verdict(device);
    Ok((identity, verdict))
}

//! The properties of a context, and the devices that go with the GL context that they name.

use clutch_interop::{Handles, Identity, WindowSystem};
use clutch_names::va_api::CL_CONTEXT_VA_API_DISPLAY_INTEL;

use super::params::distinct_pairs;
use super::prelude::*;
use super::vulkan_device::CL_CONTEXT_VULKAN_DEVICE_CLUTCH;
use crate::runtime::platform::Platform;

const GL_PROPERTIES: [cl_context_properties; 5] =
    [CL_GL_CONTEXT_KHR, CL_GLX_DISPLAY_KHR, CL_EGL_DISPLAY_KHR, CL_WGL_HDC_KHR, CL_CGL_SHAREGROUP_KHR];

/// Checks the properties, and returns the GL context that they name.
pub fn check_properties(properties: &[cl_context_properties]) -> Result<Option<Handles>> {
    let pairs = distinct_pairs(properties, CL_INVALID_PROPERTY)?;
    for &[name, value] in pairs {
        match name {
            // SAFETY: the value of this property is a handle.
            CL_CONTEXT_PLATFORM => _ = unsafe { Handle::<Platform>::from_address(value as usize) }.get()?,
            CL_CONTEXT_INTEROP_USER_SYNC => {
                ensure!(matches!(value, 0 | 1), CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is not a boolean");
            }
            CL_CONTEXT_VULKAN_DEVICE_CLUTCH | CL_CONTEXT_VA_API_DISPLAY_INTEL => {}
            _ if GL_PROPERTIES.contains(&name) => {}
            _ => bail!(CL_INVALID_PROPERTY, "{} is not a context property", named(name as u64)),
        }
    }
    gl_handles(pairs)
}

/// The GL context that the properties name, if any. A property that is zero counts as absent.
fn gl_handles(pairs: &[[cl_context_properties; 2]]) -> Result<Option<Handles>> {
    let get =
        |wanted| pairs.iter().find(|[name, value]| *name == wanted && *value != 0).map(|[_, value]| *value as usize);
    let [context, glx, egl, wgl, cgl] = GL_PROPERTIES.map(get);
    ensure!(wgl.or(cgl).is_none(), CL_INVALID_OPERATION, "Clutch shares with GL under GLX and EGL only");
    let (system, display, context) = match (glx, egl, context) {
        (Some(_), Some(_), _) => bail!(CL_INVALID_OPERATION, "both a GLX and an EGL display are given"),
        (Some(display), None, Some(context)) => (WindowSystem::Glx, display, context),
        (None, Some(display), Some(context)) => (WindowSystem::Egl, display, context),
        (None, None, None) => return Ok(None),
        (None, None, Some(_)) => bail!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "a GL context is given with no display"),
        (.., None) => bail!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "a display is given with no GL context"),
    };
    let has_user_sync = pairs.iter().any(|[name, _]| *name == CL_CONTEXT_INTEROP_USER_SYNC);
    ensure!(!has_user_sync, CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC does not apply to GL");
    // SAFETY: the specification has the application pass an open display.
    Ok(Some(unsafe { Handles::new(system, display, context) }))
}

#[entry_point(clGetGLContextInfoKHR)]
fn get_gl_context_info(
    properties: Properties<cl_context_properties>,
    name: cl_gl_context_info,
    info: Info,
) -> Result<Answered> {
    let handles = check_properties(&properties.to_vec())?;
    let handles =
        handles.ok_or_else(|| error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the properties name no GL context"))?;
    let identity = Identity::of(handles)?;
    // Any device can share, through the host if need be. Programs that take the first get the best.
    let mut devices = Platform::get().devices().to_vec();
    devices.sort_by_key(|device| !identity.runs_on(device.adapter.capabilities()));
    let devices: Vec<_> = devices.iter().map(Handle::of).collect();
    match name {
        CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => info.list(&devices[..devices.len().min(1)]),
        CL_DEVICES_FOR_GL_CONTEXT_KHR => info.list(&devices),
        _ => info.unknown(name),
    }
}

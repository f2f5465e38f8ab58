//! The device that a capture is replayed on, and owners for OpenCL's handles.

use std::ffi::c_void;
use std::ptr;

use anyhow::{Context, Result, anyhow, bail};
use cl3::error_codes::error_text;
use cl3::{command_queue, context, device, platform};
use opencl_sys::*;

/// A handle that is released on drop.
pub(crate) struct Owned {
    pub raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), cl_int>,
}

impl Owned {
    /// Takes the result of the call that made an object of the type that `release` is for.
    pub fn new(
        made: Result<*mut c_void, cl_int>,
        release: unsafe fn(*mut c_void) -> Result<(), cl_int>,
        what: &str,
    ) -> Result<Self> {
        made.map(|raw| Self { raw, release }).cl(what)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the one reference that the call gave.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

/// Turns OpenCL's error code into a message.
pub(crate) trait Status<T> {
    /// `what` completes "the driver cannot".
    fn cl(self, what: &str) -> Result<T>;
}

impl<T> Status<T> for Result<T, cl_int> {
    fn cl(self, what: &str) -> Result<T> {
        self.map_err(|code| anyhow!("the driver cannot {what}: {} ({code})", error_text(code)))
    }
}

/// One device, with a queue that runs commands in order and times them.
pub struct Driver {
    pub(crate) queue: Owned,
    pub(crate) context: Owned,
    pub(crate) device: cl_device_id,
    /// The names of the platform and the device.
    pub name: String,
}

impl Driver {
    /// Opens a device of the first platform that has `wanted` in its name, its vendor's or its ICD suffix.
    pub fn open(wanted: &str, device_index: usize) -> Result<Self> {
        let text = |platform, query| platform::get_platform_info(platform, query).map(String::from).unwrap_or_default();
        let matches = |platform: &cl_platform_id| {
            let names =
                [CL_PLATFORM_NAME, CL_PLATFORM_VENDOR, CL_PLATFORM_ICD_SUFFIX_KHR].map(|query| text(*platform, query));
            names.iter().any(|name| name.to_lowercase().contains(&wanted.to_lowercase()))
        };
        let platforms = platform::get_platform_ids().unwrap_or_default();
        let Some(platform) = platforms.iter().copied().find(matches) else {
            let names: Vec<_> = platforms.iter().map(|&platform| text(platform, CL_PLATFORM_NAME)).collect();
            bail!("no OpenCL platform matches {wanted:?}; the loader finds {names:?}")
        };
        let (name, devices) = (text(platform, CL_PLATFORM_NAME), device::get_device_ids(platform, CL_DEVICE_TYPE_ALL));
        let device = devices.cl("list its devices")?.get(device_index).copied();
        let device = device.with_context(|| format!("{name} has no device {device_index}"))?;
        let device_name = String::from(device::get_device_info(device, CL_DEVICE_NAME).cl("name its device")?);

        let context = context::create_context(&[device], ptr::null(), None, ptr::null_mut());
        let context = Owned::new(context, context::release_context, "make a context")?;
        // SAFETY: the device is the context's.
        let queue = unsafe { command_queue::create_command_queue(context.raw, device, CL_QUEUE_PROFILING_ENABLE) };
        let queue = Owned::new(queue, command_queue::release_command_queue, "make a queue")?;
        Ok(Self { queue, context, device, name: format!("{name}, {device_name}") })
    }
}

/// Coordinates as OpenCL's calls take them.
pub(crate) fn sizes<const N: usize>(values: [u64; N]) -> [usize; N] {
    values.map(|value| value as usize)
}

//! The one platform.

use std::sync::{Arc, LazyLock};

use opencl_sys::CL_INVALID_PLATFORM;

use super::device::{Device, Extension};
use super::object::{Header, object};

/// Programs such as GEGL read the platform's extensions into an array of this size, and get nothing if they do not fit.
const MAX_EXTENSION_BYTES: usize = 1024;

/// Parts of the names that the platform lists first: the extensions of OpenCL C 1, and those that add functions to the
/// API or queries to the platform.
const SOUGHT_ON_PLATFORMS: [&str; 20] = [
    "_icd",
    "_int32_",
    "_int64_",
    "_fp",
    "_byte_addressable_",
    "_3d_image_",
    "_sharing",
    "gl_event",
    "_egl_",
    "_clutch_",
    "_external_",
    "_semaphore",
    "_command_",
    "_unified_",
    "_import_",
    "_device_address",
    "_il_program",
    "_suggested_",
    "_versioning",
    "_uuid",
];

#[repr(C)]
pub struct Platform {
    header: Header,
    /// Found on first use, since the loader opens every installed driver, wanted or not.
    devices: LazyLock<Vec<Arc<Device>>>,
}

object!(Platform, CL_INVALID_PLATFORM);

impl Platform {
    pub fn get() -> &'static Arc<Self> {
        static PLATFORM: LazyLock<Arc<Platform>> =
            LazyLock::new(|| Arc::new(Platform { header: Header::default(), devices: LazyLock::new(find_devices) }));
        &PLATFORM
    }

    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// The extensions that all devices have, as far as their names fit in [`MAX_EXTENSION_BYTES`].
    pub fn extensions(&self) -> Vec<Extension> {
        let Some((first, others)) = self.devices().split_first() else { return vec![Extension::ICD] };
        let everywhere = |extension: &Extension| others.iter().all(|device| device.has_extension(extension.name));
        let mut extensions: Vec<_> = first.extensions.iter().copied().filter(everywhere).collect();
        let rank = |name: &str| SOUGHT_ON_PLATFORMS.iter().position(|part| name.contains(part)).unwrap_or(usize::MAX);
        extensions.sort_by_key(|extension| rank(extension.name));
        let mut bytes = 0;
        extensions.retain(|extension| {
            bytes += extension.name.len() + 1;
            bytes <= MAX_EXTENSION_BYTES
        });
        extensions.sort_by_key(|extension| extension.name);
        extensions
    }
}

fn find_devices() -> Vec<Arc<Device>> {
    let adapters = clutch_vulkan::adapters().inspect_err(|error| tracing::warn!("no devices: {error}"));
    adapters.unwrap_or_default().iter().map(Device::new).collect()
}

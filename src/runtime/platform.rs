//! The one platform.

use std::sync::{Arc, LazyLock};

use opencl_sys::CL_INVALID_PLATFORM;

use super::device::{Device, Extension};
use super::object::{Header, object};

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

    /// The extensions that all devices have.
    pub fn extensions(&self) -> Vec<Extension> {
        let Some((first, others)) = self.devices().split_first() else { return vec![Extension::ICD] };
        let everywhere = |extension: &Extension| others.iter().all(|device| device.has_extension(extension.name));
        first.extensions.iter().copied().filter(everywhere).collect()
    }
}

fn find_devices() -> Vec<Arc<Device>> {
    let adapters = clutch_vulkan::adapters().inspect_err(|error| tracing::warn!("no devices: {error}"));
    adapters.unwrap_or_default().iter().map(Device::new).collect()
}

//! `CLUTCH_VENDOR=native`: who made a GPU, and what that maker's own driver would tell of it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use ash::{amd, vk};
use libloading::Library;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    /// With the major and minor compute capability, where the driver tells it.
    Nvidia(Option<[u32; 2]>),
    /// With the number of SIMDs in a compute unit, where the driver tells it.
    Amd(Option<u32>),
    Intel,
}

impl Maker {
    /// That of a device which the user wants presented as its maker's. Programs then count on a sub-group running in
    /// lockstep at the width that they know, so a CPU never is.
    pub(super) fn to_present(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        core: &vk::PhysicalDeviceProperties,
        has: impl Fn(&CStr) -> bool,
    ) -> Option<Self> {
        if !clutch_settings::VENDOR.has("native") || core.device_type == vk::PhysicalDeviceType::CPU {
            return None;
        }
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut cores = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let has_cores = has(amd::shader_core_properties::NAME);
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        if has_cores {
            all = all.push_next(&mut cores);
        }
        // SAFETY: the device has Vulkan 1.2 and the extension of each chained structure.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };
        match core.vendor_id {
            0x10DE => Some(Self::Nvidia(compute_capability("libnvidia-ml.so.1", ids.device_uuid))),
            0x1002 => Some(Self::Amd(has_cores.then_some(cores.simd_per_compute_unit))),
            0x8086 => Some(Self::Intel),
            _ => None,
        }
    }

    /// `CL_DEVICE_VENDOR` in the maker's own driver.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvidia(_) => "NVIDIA Corporation",
            Self::Amd(_) => "Advanced Micro Devices, Inc.",
            Self::Intel => "Intel(R) Corporation",
        }
    }
}

/// Asks the management library that comes with NVIDIA's driver. Vulkan does not tell, on 580 at least.
fn compute_capability(library: &str, uuid: [u8; 16]) -> Option<[u32; 2]> {
    type Plain = unsafe extern "C" fn() -> c_int;
    type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
    type Ask = unsafe extern "C" fn(*mut c_void, *mut c_int, *mut c_int) -> c_int;

    let (name, mut device, mut major, mut minor) = (nvml_name(uuid) + "\0", ptr::null_mut(), 0, 0);
    // SAFETY: the types are those of `nvml.h`, and the library stays loaded, as it may leave exit handlers.
    let is_told = unsafe {
        let nvml = Box::leak(Box::new(Library::new(library).ok()?));
        let (start, end) = (nvml.get::<Plain>(b"nvmlInit_v2").ok()?, nvml.get::<Plain>(b"nvmlShutdown").ok()?);
        let find = nvml.get::<Find>(b"nvmlDeviceGetHandleByUUID").ok()?;
        let ask = nvml.get::<Ask>(b"nvmlDeviceGetCudaComputeCapability").ok()?;
        if start() != 0 {
            return None;
        }
        let is_told = find(name.as_ptr().cast(), &mut device) == 0 && ask(device, &mut major, &mut minor) == 0;
        end();
        is_told
    };
    is_told.then_some([major as u32, minor as u32])
}

fn nvml_name(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_named_as_nvidia_smi_prints_it_and_a_missing_library_tells_nothing() {
        let uuid = std::array::from_fn(|index| index as u8 * 17);
        assert_eq!(nvml_name(uuid), "GPU-00112233-4455-6677-8899-aabbccddeeff");
        assert_eq!(compute_capability("libno-such-library.so", uuid), None);
    }
}

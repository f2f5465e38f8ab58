//! `CLUTCH_VENDOR=native`: who made a GPU, and what that maker's own driver would tell of it.

use std::ffi::CStr;

use ash::{amd, nv, vk};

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
        let mut cuda = vk::PhysicalDeviceCudaKernelLaunchPropertiesNV::default();
        let mut cores = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let (has_cuda, has_cores) = (has(nv::cuda_kernel_launch::NAME), has(amd::shader_core_properties::NAME));
        let mut all = vk::PhysicalDeviceProperties2::default();
        if has_cuda {
            all = all.push_next(&mut cuda);
        }
        if has_cores {
            all = all.push_next(&mut cores);
        }
        // SAFETY: the device has Vulkan 1.2 and the extension of each chained structure.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };
        match core.vendor_id {
            0x10DE => {
                let capability = [cuda.compute_capability_major, cuda.compute_capability_minor];
                Some(Self::Nvidia((capability[0] > 0).then_some(capability)))
            }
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

//! Which Vulkan driver runs a device, for the faults and virtues that Vulkan does not report.

use ash::vk;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Driver {
    Nvidia,
    /// With Mesa's major and minor version.
    Lavapipe([u32; 2]),
    /// Mesa's driver for AMD, with its name for the chip, such as `NAVI21`.
    Radv {
        chip: String,
        generation: Radeon,
    },
    /// Mesa's drivers for Intel.
    Anv,
    Other,
}

/// The generations of AMD's GPUs that Clutch tells apart, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Radeon {
    /// Polaris and all before it.
    Gfx8,
    /// Vega.
    Gfx9,
    /// RDNA 1.
    Gfx10,
    /// RDNA 2 and all after it.
    Gfx10_3,
}

/// The chips up to GFX8. RADV reports no property that sets them apart from Vega.
const OLD_RADEONS: &str = "TAHITI PITCAIRN VERDE OLAND HAINAN BONAIRE KAVERI KABINI HAWAII TONGA ICELAND CARRIZO FIJI \
                           STONEY POLARIS10 POLARIS11 POLARIS12 VEGAM";

impl Driver {
    pub fn identify(
        device_name: &str,
        v12: &vk::PhysicalDeviceVulkan12Properties<'_>,
        amd: &vk::PhysicalDeviceShaderCorePropertiesAMD<'_>,
    ) -> Self {
        match v12.driver_id {
            vk::DriverId::NVIDIA_PROPRIETARY => Self::Nvidia,
            vk::DriverId::MESA_LLVMPIPE => Self::Lavapipe(mesa_version(v12)),
            vk::DriverId::INTEL_OPEN_SOURCE_MESA => Self::Anv,
            vk::DriverId::MESA_RADV => {
                let mut words = device_name.split([' ', '(', ')']).skip_while(|&word| word != "RADV");
                let chip = words.nth(1).unwrap_or_default();
                // GCN has four SIMDs in a compute unit, and RDNA two. Those of RDNA 1 alone hold 20 waves.
                let generation = match (amd.simd_per_compute_unit, amd.wavefronts_per_simd) {
                    _ if OLD_RADEONS.split(' ').any(|old| old == chip) => Radeon::Gfx8,
                    (2, 20) => Radeon::Gfx10,
                    (2, _) => Radeon::Gfx10_3,
                    _ => Radeon::Gfx9,
                };
                Self::Radv { chip: chip.into(), generation }
            }
            _ => Self::Other,
        }
    }

    pub fn radeon(&self) -> Option<Radeon> {
        if let Self::Radv { generation, .. } = self { Some(*generation) } else { None }
    }
}

/// The major and minor version in a text such as `Mesa 25.0.7 (LLVM 15.0.6)`. Old releases of lavapipe give 0.0.1 as
/// their `driverVersion`.
fn mesa_version(v12: &vk::PhysicalDeviceVulkan12Properties<'_>) -> [u32; 2] {
    let info = v12.driver_info_as_c_str().unwrap_or_default().to_string_lossy();
    let mut numbers = info.trim_start_matches("Mesa ").split('.').map(|number| number.parse().unwrap_or(0));
    [numbers.next(), numbers.next()].map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn radeons_fall_into_their_generations() {
        let generation = |name, simds, waves| {
            let v12 = vk::PhysicalDeviceVulkan12Properties::default().driver_id(vk::DriverId::MESA_RADV);
            let amd = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
            Driver::identify(name, &v12, &amd.simd_per_compute_unit(simds).wavefronts_per_simd(waves)).radeon()
        };
        assert_eq!(generation("AMD Radeon RX 580 Series (RADV POLARIS10)", 4, 8), Some(Radeon::Gfx8));
        assert_eq!(generation("AMD RADV FIJI", 4, 10), Some(Radeon::Gfx8));
        assert_eq!(generation("AMD Radeon Graphics (RADV RENOIR)", 4, 10), Some(Radeon::Gfx9));
        assert_eq!(generation("AMD Radeon RX 5700 XT (RADV NAVI10)", 2, 20), Some(Radeon::Gfx10));
        assert_eq!(generation("AMD Radeon RX 9070 (RADV GFX1201)", 2, 16), Some(Radeon::Gfx10_3));
    }
}

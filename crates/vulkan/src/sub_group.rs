//! Keeps sub-groups at the size that Clutch reports.
//!
//! Kernels count on every sub-group but the last being full. Left alone, a driver whose hardware has several widths, as
//! Intel's has, may run a shader narrower than its `subgroupSize`.

use ash::vk;

/// What `VK_EXT_subgroup_size_control` says of a device. Without the extension, all is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SizeControl {
    has_one_size: bool,
    /// The largest work-group for which a pipeline can demand the reported size.
    pinned_items: u32,
    pins_all: bool,
    demands_full: bool,
}

impl SizeControl {
    pub fn new(size: u32, properties: &vk::PhysicalDeviceSubgroupSizeControlProperties<'_>, is_enabled: bool) -> Self {
        let can_pin = is_enabled
            && properties.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && (properties.min_subgroup_size..=properties.max_subgroup_size).contains(&size);
        Self {
            has_one_size: properties.min_subgroup_size == properties.max_subgroup_size,
            pinned_items: if can_pin { properties.max_compute_workgroup_subgroups.saturating_mul(size) } else { 0 },
            pins_all: false,
            demands_full: false,
        }
    }

    /// Holds every shader to the reported size, for programs that count on it without saying so.
    pub fn pin_all(&mut self, can_demand_full: bool) {
        (self.pins_all, self.demands_full) = (true, can_demand_full);
    }

    pub fn pins_all(self) -> bool {
        self.pins_all
    }

    /// Whether a pinned pipeline also demands full sub-groups, if its rows are whole ones.
    pub fn demands_full(self) -> bool {
        self.demands_full
    }

    /// Whether work-groups of up to this many items get sub-groups of the reported size.
    pub fn is_reliable(self, items: u32) -> bool {
        self.has_one_size || items <= self.pinned_items
    }

    /// Whether a pipeline should demand that size. Other shaders are left to the driver's choice, which is faster.
    pub fn pins(self, spirv: &[u32], items: u32) -> bool {
        const HEADER_WORDS: usize = 5;
        const OP_CAPABILITY: u32 = 2 << 16 | 17;
        const GROUP_NON_UNIFORM: u32 = 61;
        let mut capabilities =
            spirv[HEADER_WORDS..].chunks(2).take_while(|instruction| instruction[0] == OP_CAPABILITY);
        items <= self.pinned_items
            && (self.pins_all || capabilities.any(|instruction| instruction[1] == GROUP_NON_UNIFORM))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_with_several_widths_is_reliable_only_where_it_is_pinned() {
        let properties = vk::PhysicalDeviceSubgroupSizeControlProperties::default()
            .min_subgroup_size(8)
            .max_subgroup_size(32)
            .max_compute_workgroup_subgroups(16)
            .required_subgroup_size_stages(vk::ShaderStageFlags::COMPUTE);
        let control = SizeControl::new(32, &properties, true);
        assert!(control.is_reliable(512) && !control.is_reliable(513));
        assert!(!SizeControl::new(32, &properties, false).is_reliable(1));
        assert!(SizeControl::new(32, &Default::default(), false).is_reliable(1024));

        // `OpCapability Shader`, a second capability, and `OpMemoryModel`.
        let shader = |capability| [0x0723_0203, 0x1_0500, 0, 61, 0, 0x2_0011, 1, 0x2_0011, capability, 0x3_000E, 0, 1];
        assert!(control.pins(&shader(61), 512));
        assert!(!control.pins(&shader(61), 513) && !control.pins(&shader(11), 512));
    }
}

//! Samplers. There are few distinct ones, so a device keeps each that it has made.

use std::collections::hash_map::Entry;

use ash::vk;

use crate::{Device, Result, conv};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressMode {
    ClampToEdge,
    /// The border is transparent black.
    ClampToBorder,
    Repeat,
    MirroredRepeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SamplerDesc {
    pub normalized: bool,
    pub linear: bool,
    pub address_mode: AddressMode,
    /// The sampler is for integer images, whose border colour has another type.
    pub integer: bool,
}

impl Device {
    pub(crate) fn sampler(&self, desc: SamplerDesc) -> Result<vk::Sampler> {
        let mut samplers = self.samplers.lock();
        let slot = match samplers.entry(desc) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(slot) => slot,
        };
        let filter = if desc.linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        // Repeating is undefined for unnormalized coordinates in OpenCL, and invalid in Vulkan.
        let mode = conv::address_mode(match desc.address_mode {
            AddressMode::Repeat | AddressMode::MirroredRepeat if !desc.normalized => AddressMode::ClampToEdge,
            mode => mode,
        });
        let border = if desc.integer {
            vk::BorderColor::INT_TRANSPARENT_BLACK
        } else {
            vk::BorderColor::FLOAT_TRANSPARENT_BLACK
        };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .address_mode_u(mode)
            .address_mode_v(mode)
            .address_mode_w(mode)
            .border_color(border)
            .unnormalized_coordinates(!desc.normalized);
        // SAFETY: `info` meets the rules for unnormalized coordinates: one filter, one level and a clamping mode.
        Ok(*slot.insert(unsafe { self.raw.create_sampler(&info, None) }?))
    }
}

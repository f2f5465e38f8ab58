//! Samplers. There are few distinct ones, so a device keeps each that it has made.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ash::vk;
use parking_lot::Mutex;

use crate::Result;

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

#[derive(Default)]
pub(crate) struct Samplers(Mutex<HashMap<SamplerDesc, vk::Sampler>>);

impl Samplers {
    pub fn get(&self, device: &ash::Device, desc: SamplerDesc) -> Result<vk::Sampler> {
        let mut samplers = self.0.lock();
        let slot = match samplers.entry(desc) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(slot) => slot,
        };
        let filter = if desc.linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        // Repeating is undefined for unnormalized coordinates in OpenCL, and invalid in Vulkan.
        let mode = match desc.address_mode {
            AddressMode::Repeat if desc.normalized => vk::SamplerAddressMode::REPEAT,
            AddressMode::MirroredRepeat if desc.normalized => vk::SamplerAddressMode::MIRRORED_REPEAT,
            AddressMode::ClampToBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
            _ => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        };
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
        Ok(*slot.insert(unsafe { device.create_sampler(&info, None) }?))
    }

    /// # Safety
    /// The samplers must be of `device`, and nothing may use them any more.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        // SAFETY: the caller's promise.
        self.0.get_mut().drain().for_each(|(_, sampler)| unsafe { device.destroy_sampler(sampler, None) });
    }
}

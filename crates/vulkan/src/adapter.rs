//! A physical device, which can be described without being opened.

use ash::vk;

use crate::capabilities::{Features, format_properties};
use crate::format::FLOATS;
use crate::{Capabilities, Format, ImageKind, Result, conv};

pub struct Adapter {
    pub(crate) instance: &'static ash::Instance,
    pub(crate) physical: vk::PhysicalDevice,
    pub(crate) features: Features,
    capabilities: Capabilities,
}

impl Adapter {
    pub(crate) fn new(instance: &'static ash::Instance, physical: vk::PhysicalDevice) -> Result<Self> {
        let (capabilities, features) = Capabilities::query(instance, physical)?;
        Ok(Self { instance, physical, features, capabilities })
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Whether shaders can read images of this format and kind, with either filter where one applies.
    pub fn can_read(&self, format: &Format, kind: Option<ImageKind>) -> bool {
        let properties = self.format_properties(format.vulkan);
        let Some(kind) = kind else {
            return !format.has_padding()
                && properties.buffer_features.contains(vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER);
        };
        let mut needed = vk::FormatFeatureFlags::SAMPLED_IMAGE
            | vk::FormatFeatureFlags::TRANSFER_SRC
            | vk::FormatFeatureFlags::TRANSFER_DST;
        // See `Target::filters_floats`.
        if !format.is_integer() && !FLOATS.contains(&format.vulkan) {
            needed |= vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR;
        }
        properties.optimal_tiling_features.contains(needed) && self.has_image_type(format, kind)
    }

    /// Whether shaders can write images of this format and kind. No kind means a texel buffer, here and above.
    pub fn can_write(&self, format: &Format, kind: Option<ImageKind>) -> bool {
        let properties = self.format_properties(format.for_storage());
        let storage = match kind {
            Some(_) => properties.optimal_tiling_features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE),
            None => {
                !format.is_srgb() && properties.buffer_features.contains(vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER)
            }
        };
        storage && !format.has_padding() && self.can_read(format, kind)
    }

    pub(crate) fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        format_properties(self.instance, self.physical, format)
    }

    /// The index and the properties of each memory type in a set. Those that need a feature of their own are left out.
    pub(crate) fn memory_types(&self, set: u32) -> Vec<(u32, vk::MemoryPropertyFlags)> {
        let special = vk::MemoryPropertyFlags::PROTECTED | vk::MemoryPropertyFlags::DEVICE_COHERENT_AMD;
        // SAFETY: the physical device belongs to the instance.
        let properties = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let all = (0..).zip(properties.memory_types_as_slice().iter().map(|memory| memory.property_flags));
        all.filter(|(index, flags)| set & (1 << index) != 0 && !flags.intersects(special)).collect()
    }

    /// The limits of optimally tiled images that are created with `info`, if the device has any such.
    pub(crate) fn image_properties(&self, info: &vk::ImageCreateInfo<'_>) -> Option<vk::ImageFormatProperties> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        // SAFETY: the physical device belongs to the instance.
        unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        }
        .ok()
    }

    fn has_image_type(&self, format: &Format, kind: ImageKind) -> bool {
        let info = vk::ImageCreateInfo::default()
            .format(format.vulkan)
            .image_type(conv::image_type(kind))
            .usage(vk::ImageUsageFlags::SAMPLED);
        self.image_properties(&info).is_some()
    }
}

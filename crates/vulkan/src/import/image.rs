//! Images over descriptors.

use std::sync::Arc;

use ash::vk;

use super::{Import, Needs};
use crate::error::refuse;
use crate::image::REINTERPRETED;
use crate::image_desc::Part;
use crate::{Device, Error, HandleType, Image, ImageDesc, ImageKind, Layout, Plane, Result};

/// What every image needs: kernels read it, and commands copy it.
const LEAST_USAGE: vk::ImageUsageFlags = vk::ImageUsageFlags::from_raw(
    vk::ImageUsageFlags::SAMPLED.as_raw()
        | vk::ImageUsageFlags::TRANSFER_SRC.as_raw()
        | vk::ImageUsageFlags::TRANSFER_DST.as_raw(),
);

/// How an image's texels lie in its memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Tiling {
    Optimal,
    /// It is one plane of an optimally tiled image, all of which lies in the memory.
    Plane(Plane),
    /// Row after row, with these pitches or else with those that the device chooses.
    Linear(Option<Layout>),
    /// A 2D image in a dma-buf. Each plane has an offset and a row pitch; a compressed layout has several.
    Drm {
        modifier: u64,
        planes: Vec<(u64, u64)>,
    },
}

impl Tiling {
    /// `DRM_FORMAT_MOD_LINEAR`.
    pub const LINEAR_MODIFIER: u64 = 0;
}

impl Image {
    /// An image with the contents of imported memory. It belongs to the exporter until it is acquired.
    ///
    /// Fails with [`Error::Unsupported`] if the device has no image that is laid out like this.
    pub fn import(device: &Arc<Device>, desc: ImageDesc, source: &Import<'_>, tiling: &Tiling) -> Result<Arc<Self>> {
        source.check(device)?;
        if let (HandleType::DmaBuf, Tiling::Linear(layout)) = (source.handle_type, tiling) {
            // Another driver chose the pitch, and only a modifier lets Vulkan be told one.
            let row_pitch = layout.map_or(desc.extent().0[0], |layout| layout.row_pitch);
            let tiling =
                Tiling::Drm { modifier: Tiling::LINEAR_MODIFIER, planes: vec![(source.parameters.offset, row_pitch)] };
            let parameters = super::Parameters { offset: 0, ..source.parameters };
            return Self::import(device, desc, &Import { parameters, ..*source }, &tiling);
        }

        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(source.handle_type.flags());
        let mut info = create_info(device, &desc, source, tiling)?;
        let features = import_features(device, &desc, &info, source.handle_type, tiling).ok_or_else(|| {
            Error::Unsupported(format!("a way to import {desc:?} as {tiling:?} for {:?}", info.usage))
        })?;
        let (usage, flags) = (info.usage, info.flags);
        if source.handle_type == HandleType::OpaqueFd && source.parameters.usage.is_none() {
            tracing::info!("guessing that an imported image was made for {usage:?}");
        }
        let (planes, mut explicit): (Vec<_>, _);
        if let Tiling::Drm { modifier, planes: given } = tiling {
            let plane = |&(offset, row_pitch)| vk::SubresourceLayout { offset, row_pitch, ..Default::default() };
            planes = given.iter().map(plane).collect();
            explicit = vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default()
                .drm_format_modifier(*modifier)
                .plane_layouts(&planes);
            info = info.push_next(&mut explicit);
        }
        // SAFETY: the device supports such images, and it refuses plane layouts that do not suit the modifier.
        let handle = match unsafe { device.raw.create_image(&info.push_next(&mut external), None) } {
            Err(vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT) => {
                return Err(Error::Unsupported(format!("images that are laid out as {tiling:?}")));
            }
            created => device.own(created?),
        };
        if let Tiling::Linear(Some(layout)) = tiling {
            check_pitches(device, handle.raw, &desc, layout)?;
        }

        let mut dedication = vk::MemoryDedicatedRequirements::default();
        let mut all = vk::MemoryRequirements2::default().push_next(&mut dedication);
        let query = vk::ImageMemoryRequirementsInfo2::default().image(handle.raw);
        // SAFETY: the image is this device's.
        unsafe { device.raw.get_image_memory_requirements2(&query, &mut all) };
        let needs = Needs {
            owner: vk::MemoryDedicatedAllocateInfo::default().image(handle.raw),
            requirements: all.memory_requirements,
            offset: source.parameters.offset,
            dedication: features.contains(vk::ExternalMemoryFeatureFlags::DEDICATED_ONLY)
                || dedication.requires_dedicated_allocation == vk::TRUE,
        };
        if matches!(tiling, Tiling::Linear(_)) && !needs.offset.is_multiple_of(needs.requirements.alignment) {
            return Err(Error::Unsupported(format!("linear images at offset {}", needs.offset)));
        }
        let part =
            if let Tiling::Plane(plane) = tiling { Part { aspect: plane.aspect(), level: 0 } } else { Part::WHOLE };
        Self::assemble(device, desc, (handle, part), source.memory(device, &needs)?, (usage, flags))
    }
}

/// The image as the exporter made it, as far as that is known. Usage and flags may change a layout, so none is added.
fn create_info<'a>(
    device: &Device,
    desc: &ImageDesc,
    source: &Import<'_>,
    tiling: &Tiling,
) -> Result<vk::ImageCreateInfo<'a>> {
    use vk::{ImageCreateFlags as Flags, ImageUsageFlags as Usage};
    let usual_flags = if let Tiling::Plane(_) = tiling { REINTERPRETED } else { Flags::empty() };
    let flags = source.parameters.create_flags.map_or(usual_flags, Flags::from_raw);
    let has_storage = !desc.format.is_srgb() || flags.contains(REINTERPRETED);
    let usual_usage = if has_storage { desc.shader_usage(device) | LEAST_USAGE } else { LEAST_USAGE };
    let usage = source.parameters.usage.map_or(usual_usage, Usage::from_raw);
    let known = LEAST_USAGE | Usage::STORAGE | Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT;
    if !usage.contains(LEAST_USAGE) || !known.contains(usage) {
        refuse!("an image's usage must include {LEAST_USAGE:?} and lie within {known:?}, and it is {usage:?}");
    }
    let mut known = Flags::MUTABLE_FORMAT | Flags::ALIAS | Flags::EXTENDED_USAGE;
    match (desc.kind, desc.size) {
        (ImageKind::D3, _) => known |= Flags::TYPE_2D_ARRAY_COMPATIBLE,
        (ImageKind::D2Array, [width, height, layers]) if width == height && layers >= 6 => {
            known |= Flags::CUBE_COMPATIBLE
        }
        _ => {}
    }
    if !known.contains(flags) {
        refuse!("this image's flags must lie within {known:?}, and they are {flags:?}");
    }
    let info = desc.create_info(usage).flags(flags);
    Ok(match tiling {
        Tiling::Optimal => info,
        Tiling::Plane(plane) if flags.contains(Flags::MUTABLE_FORMAT) => {
            let (width, height) = (desc.size[0] * plane.divisors[0], desc.size[1] * plane.divisors[1]);
            let [across, down] = plane.granularity();
            if !(width.is_multiple_of(across) && height.is_multiple_of(down)) {
                refuse!("the size of such a frame is a multiple of {across} x {down}, and not {width} x {height}");
            }
            info.format(plane.whole).extent(vk::Extent3D { width, height, ..info.extent })
        }
        Tiling::Plane(_) => refuse!("the image's flags lack MUTABLE_FORMAT, which a view of one plane needs"),
        Tiling::Linear(_) => info.tiling(vk::ImageTiling::LINEAR),
        Tiling::Drm { .. } if flags.is_empty() => info.tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT),
        Tiling::Drm { .. } => refuse!("an image with a DRM modifier takes no flags"),
    })
}

/// What an import needs to know, if the device can import such an image and kernels can use it as any other.
fn import_features(
    device: &Device,
    desc: &ImageDesc,
    image: &vk::ImageCreateInfo<'_>,
    handle_type: HandleType,
    tiling: &Tiling,
) -> Option<vk::ExternalMemoryFeatureFlags> {
    let adapter = device.adapter;
    let mut external = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(handle_type.flags());
    let mut drm = vk::PhysicalDeviceImageDrmFormatModifierInfoEXT::default();
    let mut info = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(image.format)
        .ty(image.image_type)
        .tiling(image.tiling)
        .usage(image.usage)
        .flags(image.flags)
        .push_next(&mut external);
    let format_features = match tiling {
        Tiling::Optimal | Tiling::Plane(_) => adapter.format_properties(desc.format.vulkan).optimal_tiling_features,
        Tiling::Linear(_) => adapter.format_properties(image.format).linear_tiling_features,
        Tiling::Drm { .. } if !device.capabilities().imports_dma_buf_images => return None,
        Tiling::Drm { modifier, planes } => {
            drm.drm_format_modifier = *modifier;
            info = info.push_next(&mut drm);
            let properties = modifier_properties(device, image.format, *modifier)?;
            let suits =
                desc.kind == ImageKind::D2 && properties.drm_format_modifier_plane_count as usize == planes.len();
            suits.then_some(properties.drm_format_modifier_tiling_features)?
        }
    };
    let mut import = vk::ExternalImageFormatProperties::default();
    let mut properties = vk::ImageFormatProperties2::default().push_next(&mut import);
    // SAFETY: the physical device belongs to the instance, and has the extensions of the chained structures.
    unsafe { adapter.instance.get_physical_device_image_format_properties2(adapter.physical, &info, &mut properties) }
        .ok()?;
    let vk::ImageFormatProperties { max_extent: most, max_array_layers, .. } = properties.image_format_properties;
    let vk::Extent3D { width, height, depth } = image.extent;
    let features = import.external_memory_properties.external_memory_features;
    let is_usable = features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
        && (width <= most.width && height <= most.height && depth <= most.depth)
        && image.array_layers <= max_array_layers
        && (desc.format.is_integer() || format_features.contains(vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR));
    is_usable.then_some(features)
}

fn modifier_properties(
    device: &Device,
    format: vk::Format,
    modifier: u64,
) -> Option<vk::DrmFormatModifierPropertiesEXT> {
    let adapter = device.adapter;
    let query = |list: &mut vk::DrmFormatModifierPropertiesListEXT<'_>| {
        let mut properties = vk::FormatProperties2::default().push_next(list);
        // SAFETY: the physical device belongs to the instance and has the extension, and the list has its stated room.
        unsafe { adapter.instance.get_physical_device_format_properties2(adapter.physical, format, &mut properties) };
    };
    let mut counted = vk::DrmFormatModifierPropertiesListEXT::default();
    query(&mut counted);
    let mut all = vec![vk::DrmFormatModifierPropertiesEXT::default(); counted.drm_format_modifier_count as usize];
    query(&mut vk::DrmFormatModifierPropertiesListEXT::default().drm_format_modifier_properties(&mut all));
    all.into_iter().find(|properties| properties.drm_format_modifier == modifier)
}

/// Checks that the device has laid out a linear image as the caller has.
fn check_pitches(device: &Device, image: vk::Image, desc: &ImageDesc, wanted: &Layout) -> Result<()> {
    let first = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    // SAFETY: the image is this device's, linear, and has this subresource.
    let found = unsafe { device.raw.get_image_subresource_layout(image, first) };
    let slice_pitch = if desc.kind.is_array() { found.array_pitch } else { found.depth_pitch };
    let [_, rows, slices] = desc.size;
    let is_equal = found.offset == 0
        && (rows == 1 || found.row_pitch == wanted.row_pitch)
        && (slices == 1 || slice_pitch == wanted.slice_pitch);
    match is_equal {
        true => Ok(()),
        false => Err(Error::Unsupported(format!("linear images with {wanted:?}: it would use {found:?}"))),
    }
}

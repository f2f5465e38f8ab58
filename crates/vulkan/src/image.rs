//! Images: one level of colour texels, optimally tiled unless they are imported or lent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;

use crate::device::Owned;
use crate::image_desc::Part;
use crate::memory::Memory;
use crate::{Device, Error, Extent, ImageDesc, Placement, Result, conv};

/// The flags of an image that shaders write through a view of another format, since its own has no storage usage.
pub(crate) const REINTERPRETED: vk::ImageCreateFlags = vk::ImageCreateFlags::from_raw(
    vk::ImageCreateFlags::MUTABLE_FORMAT.as_raw() | vk::ImageCreateFlags::EXTENDED_USAGE.as_raw(),
);

impl ImageDesc {
    pub(crate) fn shader_usage(&self, device: &Device) -> vk::ImageUsageFlags {
        match !self.read_only && device.adapter.can_write(self.format, Some(self.kind)) {
            true => vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::STORAGE,
            false => vk::ImageUsageFlags::SAMPLED,
        }
    }

    pub(crate) fn create_info<'a>(&self, shader_usage: vk::ImageUsageFlags) -> vk::ImageCreateInfo<'a> {
        let (extent, layers) = conv::image_extent(self.kind, self.size);
        vk::ImageCreateInfo::default()
            .image_type(conv::image_type(self.kind))
            .format(self.format.vulkan)
            .extent(extent)
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(shader_usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
    }
}

pub struct Image {
    view: Owned<vk::ImageView>,
    /// Only an sRGB image needs a second view to be written.
    storage_view: Option<Owned<vk::ImageView>>,
    pub(crate) handle: Owned<vk::Image>,
    pub(crate) memory: Memory,
    desc: ImageDesc,
    part: Part,
    pub(crate) usage: vk::ImageUsageFlags,
    pub(crate) flags: vk::ImageCreateFlags,
    /// The image has yet to leave the `UNDEFINED` layout, which it does at its first use.
    pub(crate) undefined: AtomicBool,
}

impl Image {
    pub fn new(device: &Arc<Device>, desc: ImageDesc, placement: Placement) -> Result<Arc<Self>> {
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(placement.handle_types(device)?);
        let mut info = desc.create_info(desc.shader_usage(device));
        if desc.format.is_srgb() && info.usage.contains(vk::ImageUsageFlags::STORAGE) {
            info.flags = REINTERPRETED;
        }
        if placement == Placement::Exportable {
            // GL lays out imported memory as for an image with every supported usage (EXT_external_objects).
            let features = device.adapter.format_properties(desc.format.vulkan).optimal_tiling_features;
            if features.contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT) {
                info.usage |= vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::INPUT_ATTACHMENT;
            }
            if !device.capabilities().retiles_mutable_images {
                info.flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
            }
            info = info.push_next(&mut external);
        }
        let create = |info: &vk::ImageCreateInfo<'_>| {
            if device.adapter.image_properties(info).is_none() {
                return Err(Error::Unsupported(format!("images like {desc:?}")));
            }
            // SAFETY: the device supports such images, and the caller has checked the size.
            let handle = device.own(unsafe { device.raw.create_image(info, None) }?);
            // SAFETY: the image is this device's.
            let requirements = unsafe { device.raw.get_image_memory_requirements(handle.raw) };
            Ok((vk::MemoryDedicatedAllocateInfo::default().image(handle.raw), requirements, handle))
        };
        // Only an image that exists can tell its size.
        let (owner, requirements, handle) = create(&info)?;
        let (handle, memory) = if placement.needs_sparse_binding(device, requirements.size) {
            let (owner, requirements, handle) = create(&info.flags(info.flags | vk::ImageCreateFlags::SPARSE_BINDING))?;
            (handle, Memory::sparse(device, requirements, owner)?)
        } else {
            (handle, Memory::new(device, requirements, placement, owner, None)?)
        };
        Self::assemble(device, desc, (handle, Part::WHOLE), memory, (info.usage, info.flags))
    }

    /// Binds `memory`, which meets the requirements of the image, and adds the views of the part that `desc` describes.
    pub(crate) fn assemble(
        device: &Arc<Device>,
        desc: ImageDesc,
        (handle, part): (Owned<vk::Image>, Part),
        memory: Memory,
        (usage, flags): (vk::ImageUsageFlags, vk::ImageCreateFlags),
    ) -> Result<Arc<Self>> {
        if let Some((raw_memory, offset)) = memory.binding() {
            // SAFETY: the memory meets the image's requirements.
            unsafe { device.raw.bind_image_memory(handle.raw, raw_memory, offset) }?;
        }
        let new_view = |format, usage| {
            let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
            let info = vk::ImageViewCreateInfo::default()
                .image(handle.raw)
                .view_type(conv::view_type(desc.kind))
                .format(format)
                .components(conv::components(desc.format))
                .subresource_range(part.range())
                .push_next(&mut usage);
            // SAFETY: the view has the part's kind, and its format unless the image's is mutable.
            unsafe { device.raw.create_image_view(&info, None) }.map(|view| device.own(view))
        };
        let (shader_usage, storage) = (desc.shader_usage(device) & usage, vk::ImageUsageFlags::STORAGE);
        let is_srgb = desc.format.is_srgb();
        let view = new_view(desc.format.vulkan, if is_srgb { shader_usage & !storage } else { shader_usage })?;
        let has_second =
            is_srgb && shader_usage.contains(storage) && flags.contains(vk::ImageCreateFlags::MUTABLE_FORMAT);
        let storage_view = has_second.then(|| new_view(desc.format.for_storage(), storage)).transpose()?;
        let undefined = AtomicBool::new(!matches!(memory, Memory::Imported { .. } | Memory::Lent(_)));
        Ok(Arc::new(Self { view, storage_view, handle, memory, desc, part, usage, flags, undefined }))
    }

    pub(crate) fn view(&self, for_storage: bool) -> vk::ImageView {
        self.storage_view.as_ref().filter(|_| for_storage).unwrap_or(&self.view).raw
    }

    pub(crate) fn barrier_range(&self) -> vk::ImageSubresourceRange {
        self.part.in_barriers(self.flags).range()
    }

    /// A box within the image, as copy commands take it.
    pub(crate) fn copy_box(
        &self,
        [x, y, z]: [u32; 3],
        Extent([row_bytes, rows, slices]): Extent,
    ) -> (vk::ImageSubresourceLayers, vk::Offset3D, vk::Extent3D) {
        let (ImageDesc { kind, format, .. }, Part { aspect: aspect_mask, level: mip_level }) = (self.desc, self.part);
        let width = row_bytes / u64::from(format.texel_bytes);
        let (extent, layer_count) = conv::image_extent(kind, [width, rows, slices].map(|size| size as u32));
        let (z, base_array_layer) = if kind.is_array() { (0, z) } else { (z, 0) };
        let layers = vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };
        (layers, vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 }, extent)
    }

    /// Whether no command has used it yet, so that the first must give it a layout.
    pub fn is_unused(&self) -> bool {
        self.undefined.load(Ordering::Relaxed)
    }

    /// Whether shaders can write it. An exporter may have made it for less than its format allows.
    pub fn is_writable(&self) -> bool {
        self.usage.contains(vk::ImageUsageFlags::STORAGE)
            && (self.storage_view.is_some() || !self.desc.format.is_srgb())
    }

    pub fn desc(&self) -> &ImageDesc {
        &self.desc
    }
}

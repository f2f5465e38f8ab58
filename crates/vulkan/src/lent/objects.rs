//! The application's own buffers, images and semaphores, on the device that it has lent.

use std::sync::Arc;

use ash::vk::{self, Handle};

use crate::error::refuse;
use crate::image_desc::Part;
use crate::memory::Memory;
use crate::terms::{Share, Terms};
use crate::{Buffer, Device, Image, ImageDesc, ImageKind, Plane, Result, Semaphore};

pub struct LentBuffer<'a> {
    pub raw: vk::Buffer,
    pub create_info: &'a vk::BufferCreateInfo<'a>,
    /// That of the application's work on it, or `VK_QUEUE_FAMILY_IGNORED` for the lent one.
    pub family: u32,
}

pub struct LentImage<'a> {
    pub raw: vk::Image,
    pub create_info: &'a vk::ImageCreateInfo<'a>,
    /// As for a buffer.
    pub family: u32,
    pub layout: vk::ImageLayout,
    pub level: u32,
    /// 0 unless the format has several.
    pub plane: u32,
}

impl Device {
    /// The family from which a resource must be transferred. `sharers` is the list of its create info.
    fn owning_family(
        &self,
        stated: u32,
        mode: vk::SharingMode,
        sharers: impl FnOnce() -> Vec<u32>,
    ) -> Result<Option<u32>> {
        let ours = self.families.compute.family;
        let Some(lender) = &self.lender else { refuse!("the context is not on the application's Vulkan device") };
        if mode == vk::SharingMode::CONCURRENT {
            return match sharers().contains(&ours) {
                true => Ok(None),
                false => refuse!("pQueueFamilyIndices lacks the lent family {ours}"),
            };
        }
        match stated {
            _ if stated == ours || stated == vk::QUEUE_FAMILY_IGNORED => Ok(None),
            _ if lender.families.contains(&stated) => Ok(Some(stated)),
            _ => refuse!("the device has no queue of family {stated}"),
        }
    }
}

impl Buffer {
    /// # Safety
    /// The buffer must be the device's, made with `create_info`, bound to memory, and outlive the commands that use it.
    pub unsafe fn lent(device: &Arc<Device>, lent: &LentBuffer<'_>) -> Result<Arc<Self>> {
        use vk::BufferUsageFlags as Usage;
        let info = lent.create_info;
        let missing = (Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST) & !info.usage;
        if lent.raw.is_null() {
            refuse!("the buffer is null");
        } else if !missing.is_empty() {
            refuse!("the buffer's usage lacks {missing:?}");
        } else if info.flags.contains(vk::BufferCreateFlags::PROTECTED) {
            refuse!("the buffer is protected");
        }
        // SAFETY: the caller's promise.
        let sharers = || unsafe { super::counted(info.p_queue_family_indices, info.queue_family_index_count) }.to_vec();
        let terms = Terms {
            family: device.owning_family(lent.family, info.sharing_mode, sharers)?,
            layout: vk::ImageLayout::GENERAL,
            has_texel_usage: info.usage.contains(Usage::UNIFORM_TEXEL_BUFFER | Usage::STORAGE_TEXEL_BUFFER),
            share: Share::of(device, lent.raw, Part::WHOLE),
        };
        Self::assemble(device.borrow(lent.raw), Memory::Lent(terms), info.size).map(Arc::new)
    }
}

impl LentImage<'_> {
    /// The level or the plane as an image of its own, or none if OpenCL has no such format.
    pub fn desc(&self, read_only: bool) -> Result<Option<ImageDesc>> {
        let vk::ImageCreateInfo { image_type, format, extent, mip_levels, array_layers: layers, .. } =
            *self.create_info;
        if self.level >= mip_levels.min(u32::BITS) {
            refuse!("there is no level {} among the image's {mip_levels}", self.level);
        }
        let plane = Plane::find(format, self.plane)?;
        let [width, height, depth] =
            [extent.width, extent.height, extent.depth].map(|side| (side >> self.level).max(1));
        let (width, height) = (width.div_ceil(plane.divisors[0]), height.div_ceil(plane.divisors[1]));
        let (kind, depth) = match (image_type, layers) {
            (vk::ImageType::TYPE_1D, 1) => (ImageKind::D1, 1),
            (vk::ImageType::TYPE_1D, _) => (ImageKind::D1Array, layers),
            (vk::ImageType::TYPE_2D, 1) => (ImageKind::D2, 1),
            (vk::ImageType::TYPE_2D, _) => (ImageKind::D2Array, layers),
            _ => (ImageKind::D3, depth),
        };
        Ok(plane.format().map(|format| ImageDesc { kind, format, size: [width, height, depth], read_only }))
    }
}

impl Image {
    /// `desc` comes from [`LentImage::desc`].
    ///
    /// # Safety
    /// The image must be the device's, made with `create_info`, bound to memory, and outlive the commands that use it.
    pub unsafe fn lent(device: &Arc<Device>, lent: &LentImage<'_>, desc: ImageDesc) -> Result<Arc<Self>> {
        use vk::{ImageCreateFlags as Flags, ImageLayout as Layout, ImageUsageFlags as Usage};
        let (info, aspect) = (lent.create_info, Plane::find(lent.create_info.format, lent.plane)?.aspect());
        let missing = (desc.shader_usage(device) | Usage::TRANSFER_SRC | Usage::TRANSFER_DST) & !info.usage;
        let is_plane = aspect != vk::ImageAspectFlags::COLOR;
        if lent.raw.is_null() {
            refuse!("the image is null");
        } else if !missing.is_empty() {
            let hint = if missing == Usage::STORAGE { ", which only CL_MEM_READ_ONLY does without" } else { "" };
            refuse!("the image's usage lacks {missing:?}{hint}");
        } else if is_plane && !info.flags.contains(Flags::MUTABLE_FORMAT) {
            refuse!("the image's flags lack MUTABLE_FORMAT, which a view of one plane needs");
        } else if desc.format.is_srgb() && !desc.read_only && !info.flags.contains(Flags::MUTABLE_FORMAT) {
            refuse!("the image's flags lack MUTABLE_FORMAT, which writing to an sRGB image needs");
        } else if info.samples != vk::SampleCountFlags::TYPE_1 || info.flags.contains(Flags::PROTECTED) {
            refuse!("the image is multisample or protected");
        } else if matches!(lent.layout, Layout::UNDEFINED | Layout::PREINITIALIZED) {
            refuse!("an image cannot be handed back in the layout {:?}", lent.layout);
        }
        // SAFETY: the caller's promise.
        let sharers = || unsafe { super::counted(info.p_queue_family_indices, info.queue_family_index_count) }.to_vec();
        let family = device.owning_family(lent.family, info.sharing_mode, sharers)?;
        let part = Part { aspect, level: lent.level };
        let share = Share::of(device, lent.raw, part.in_barriers(info.flags));
        let memory = Memory::Lent(Terms { family, layout: lent.layout, has_texel_usage: false, share });
        let usage = if desc.read_only { info.usage & !Usage::STORAGE } else { info.usage };
        Self::assemble(device, desc, (device.borrow(lent.raw), part), memory, (usage, info.flags))
    }
}

impl Semaphore {
    /// # Safety
    /// The semaphore must be the lent device's, of this type, and outlive the commands that use it.
    pub unsafe fn lent(device: &Arc<Device>, raw: vk::Semaphore, is_timeline: bool) -> Result<Arc<Self>> {
        if !device.is_lent() {
            refuse!("the context is not on the application's Vulkan device");
        } else if raw.is_null() {
            refuse!("the semaphore is null");
        }
        Ok(Arc::new(Self { handle: device.borrow(raw), signals: is_timeline.then(Default::default) }))
    }
}

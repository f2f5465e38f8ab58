//! What is particular to dma-bufs: their planes, and their names for formats.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use ash::vk;
use drm_fourcc::DrmFourcc;

use crate::format::order;
use crate::{Device, Format, HandleType, Image, ImageDesc, Import, Parameters, Result, Tiling};

/// `DRM_FORMAT_ABGR16161616`, which is newer than `drm_fourcc`'s list.
const ABGR16161616: u32 = u32::from_le_bytes(*b"AB48");

/// A 2D image, all of whose planes lie in one dma-buf.
pub struct DmaBuf {
    pub fd: OwnedFd,
    pub modifier: u64,
    /// The offset and the row pitch of each plane. A compressed layout has several.
    pub planes: Vec<(u64, u64)>,
}

impl Format {
    /// The DRM code of the format with the same bytes. DRM lists channels from the most significant bit down.
    pub fn drm_fourcc(&self) -> Option<u32> {
        Some(match self.vulkan {
            vk::Format::R8_UNORM => DrmFourcc::R8,
            vk::Format::R16_UNORM => DrmFourcc::R16,
            vk::Format::R8G8_UNORM => DrmFourcc::Gr88,
            vk::Format::R16G16_UNORM => DrmFourcc::Gr1616,
            vk::Format::R8G8B8A8_UNORM if self.order == order::ARGB => DrmFourcc::Bgra8888,
            vk::Format::R8G8B8A8_UNORM if self.order == order::ABGR => DrmFourcc::Rgba8888,
            vk::Format::R8G8B8A8_UNORM => DrmFourcc::Abgr8888,
            vk::Format::B8G8R8A8_UNORM => DrmFourcc::Argb8888,
            vk::Format::R16G16B16A16_SFLOAT => DrmFourcc::Abgr16161616f,
            vk::Format::R16G16B16A16_UNORM => return Some(ABGR16161616),
            vk::Format::R5G6B5_UNORM_PACK16 => DrmFourcc::Rgb565,
            vk::Format::A1R5G5B5_UNORM_PACK16 => DrmFourcc::Argb1555,
            vk::Format::A2R10G10B10_UNORM_PACK32 => DrmFourcc::Argb2101010,
            _ => return None,
        } as u32)
    }

    /// Whether this format can show an image of that DRM format. Padding then appears as alpha.
    pub fn shows_drm_fourcc(&self, fourcc: u32) -> bool {
        let with_alpha = DrmFourcc::try_from(fourcc).map_or(fourcc, |known| match known {
            DrmFourcc::Xbgr8888 => DrmFourcc::Abgr8888,
            DrmFourcc::Xrgb8888 => DrmFourcc::Argb8888,
            DrmFourcc::Bgrx8888 => DrmFourcc::Bgra8888,
            DrmFourcc::Rgbx8888 => DrmFourcc::Rgba8888,
            DrmFourcc::Xbgr16161616f => DrmFourcc::Abgr16161616f,
            DrmFourcc::Xrgb1555 => DrmFourcc::Argb1555,
            DrmFourcc::Xrgb2101010 => DrmFourcc::Argb2101010,
            other => other,
        } as u32);
        self.drm_fourcc() == Some(with_alpha)
    }
}

impl Image {
    /// The image starts out belonging to the other driver, with its contents.
    pub fn import_dma_buf(device: &Arc<Device>, desc: ImageDesc, source: DmaBuf) -> Result<Arc<Self>> {
        let DmaBuf { fd, modifier, planes } = source;
        let source = Import { fd: fd.as_fd(), handle_type: HandleType::DmaBuf, parameters: Parameters::default() };
        Self::import(device, desc, &source, &Tiling::Drm { modifier, planes })
    }
}

#[cfg(test)]
mod tests {
    use crate::Format;
    use crate::format::{channel, order};

    #[test]
    fn fourccs_are_those_of_the_kernel_header() {
        let fourcc = |order, channel_type| Format::find(order, channel_type).unwrap().drm_fourcc();
        assert_eq!(fourcc(order::RGBA, channel::UNORM_INT8), Some(0x3432_4241), "DRM_FORMAT_ABGR8888");
        assert_eq!(fourcc(order::BGRA, channel::UNORM_INT8), Some(0x3432_5241), "DRM_FORMAT_ARGB8888");
        assert_eq!(fourcc(order::ARGB, channel::UNORM_INT8), Some(0x3432_4142), "DRM_FORMAT_BGRA8888");
        assert_eq!(fourcc(order::ABGR, channel::UNORM_INT8), Some(0x3432_4152), "DRM_FORMAT_RGBA8888");
        assert_eq!(fourcc(order::R, channel::UNORM_INT8), Some(0x2020_3852), "DRM_FORMAT_R8");
        assert_eq!(fourcc(order::RGBA, channel::SIGNED_INT32), None);
    }

    #[test]
    fn padding_may_stand_for_alpha_but_channels_may_not_swap() {
        let bgra = Format::find(order::BGRA, channel::UNORM_INT8).unwrap();
        let shows = |code: &[u8; 4]| bgra.shows_drm_fourcc(u32::from_le_bytes(*code));
        assert_eq!([b"AR24", b"XR24", b"AB24", b"NV12", b"????"].map(shows), [true, true, false, false, false]);
    }
}

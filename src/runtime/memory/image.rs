//! Images: their geometry, and how kernels reach their texels.

use std::sync::{Arc, OnceLock};

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::{Descriptor, Extent, Format, HostMemory, ImageDesc, Layout, Resource, TexelView};
use opencl_sys::*;

use super::{Kind, Mem, NO_KERNEL_WRITES};
use crate::runtime::context::Context;
use crate::runtime::device::vulkan_kind;
use crate::runtime::error::{Result, ensure};
use crate::runtime::storage::{HostRegion, Slot, Storage};

/// Enough for the longest side. OpenCL lets a small image have as many, the last of them all of one texel.
pub const MAX_LEVELS: u32 = 32;

const SHAPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageShape::D1),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageShape::D1Buffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageShape::D1Array),
    (CL_MEM_OBJECT_IMAGE2D, ImageShape::D2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageShape::D2Array),
    (CL_MEM_OBJECT_IMAGE3D, ImageShape::D3),
];

pub struct Image {
    pub shape: ImageShape,
    pub format: &'static Format,
    /// Width, height and depth, each at least 1. The layers of an array, a 1D one too, count as its depth.
    pub size: [u32; 3],
    /// Set for a multisampled image, which only GL can make. It may have a single sample.
    pub samples: Option<u32>,
    /// The levels after the first, each a plain image with storage of its own. So only kernels deal in mipmaps.
    pub smaller: Vec<Arc<Mem>>,
    /// `CL_IMAGE_NUM_MIP_LEVELS`. For a single level it is 0 or 1, as the application said.
    pub stated_levels: u32,
    /// The pitches of the image in a buffer or in host memory.
    pub layout: Layout,
    /// What kernels work on, if they cannot on the storage: Vulkan has no portable way to lay an image over a buffer
    /// with a given pitch, and a texel buffer must be aligned. It is copied before each kernel, and back after one that
    /// writes.
    pub twin: Option<Arc<Storage>>,
    /// For a 1D buffer image, a view of the buffer on each device.
    texels: Vec<OnceLock<Arc<TexelView>>>,
}

pub fn object_type(shape: ImageShape) -> cl_mem_object_type {
    SHAPES.iter().find(|(_, known)| *known == shape).expect("every shape is listed").0
}

pub fn shape_of(object_type: cl_mem_object_type) -> Option<ImageShape> {
    SHAPES.iter().find(|(known, _)| *known == object_type).map(|(_, shape)| *shape)
}

impl Image {
    /// An image with no gaps between its rows. Unless it is a 1D buffer image, its storage must be such an image.
    pub fn new(context: &Context, shape: ImageShape, format: &'static Format, size: [u32; 3]) -> Self {
        let texels =
            context.devices.iter().filter(|_| shape == ImageShape::D1Buffer).map(|_| OnceLock::new()).collect();
        Self {
            shape,
            format,
            size,
            samples: None,
            smaller: Vec::new(),
            stated_levels: 0,
            layout: Layout::packed(0, format.extent(size)),
            twin: None,
            texels,
        }
    }

    /// A box of this image's texels as a transfer sees it.
    pub fn extent(&self, size: [u32; 3]) -> Extent {
        self.format.extent(size)
    }

    /// The size of each level that the image could have, from its own on. No side falls below one texel.
    pub fn level_sizes(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let axes = if self.shape == ImageShape::D3 { 3 } else { 2 };
        let halve = move |size: &[u32; 3]| {
            Some(std::array::from_fn(|axis| if axis < axes { (size[axis] / 2).max(1) } else { size[axis] }))
        };
        std::iter::successors(Some(self.size), halve).take(MAX_LEVELS as usize)
    }

    /// The pitches, with the offset of the texel at `origin`.
    pub fn layout_at(&self, origin: [u32; 3]) -> Layout {
        self.layout.at(self.extent(origin).0)
    }

    /// The size of the image in a buffer or in host memory.
    pub fn bytes(&self) -> u64 {
        self.layout.slice_pitch * u64::from(self.size[2])
    }

    /// The Vulkan image that can hold this one, unless it is a 1D buffer image.
    pub(super) fn desc(&self) -> Option<ImageDesc> {
        vulkan_kind(self.shape).map(|kind| ImageDesc { kind, format: self.format, size: self.size, read_only: false })
    }

    /// Storage for this image, with no gaps.
    fn allocate(&self, context: &Context, slot: Slot, flags: cl_mem_flags) -> Result<Arc<Storage>> {
        let (gpus, read_only) = (&context.gpus, flags & NO_KERNEL_WRITES != 0);
        gpus.with_room(self.bytes(), || match self.desc() {
            Some(desc) => Storage::image(gpus, slot, ImageDesc { read_only, ..desc }),
            None => Storage::buffer(gpus, self.bytes(), false),
        })
    }

    /// Readies this for a storage that kernels cannot use as this image.
    pub(super) fn use_twin(&mut self, context: &Context, slot: Slot, flags: cl_mem_flags) -> Result<()> {
        self.twin = Some(self.allocate(context, slot, flags)?);
        Ok(())
    }

    /// Makes this a new object, at first on the device in `slot`. It starts with the contents of `host`, if any.
    pub fn create(
        mut self,
        context: &Arc<Context>,
        slot: Slot,
        flags: cl_mem_flags,
        host: Option<HostRegion>,
    ) -> Result<Mem> {
        let storage = self.allocate(context, slot, flags)?;
        let mut used: Option<HostMemory> = None;
        if let Some(host) = host {
            storage.initialize(&host, self.extent(self.size))?;
            if flags & CL_MEM_USE_HOST_PTR != 0 {
                (self.layout, used) = (host.layout, Some(host.memory.maybe_read_only()));
            }
        }
        let bytes = self.bytes();
        Ok(Mem { host: used, ..Mem::new(context, flags, Kind::Image(self), storage, bytes) })
    }

    /// Makes this an object over the memory of a buffer, or of an image of the same size.
    pub fn create_over(mut self, parent: &Arc<Mem>, slot: Slot, flags: cl_mem_flags) -> Result<Mem> {
        let alignments =
            parent.context.devices.iter().map(|device| device.capabilities().limits.min_texel_buffer_offset_alignment);
        if self.shape != ImageShape::D1Buffer || !parent.offset.is_multiple_of(alignments.max().unwrap_or(1)) {
            self.use_twin(&parent.context, slot, flags)?;
        }
        let bytes = self.bytes();
        Ok(parent.derive(flags, Kind::Image(self), 0, bytes))
    }

    /// The resource and the descriptor through which a kernel on the device in `slot` reaches the image of `mem`.
    pub fn bind<'a>(&'a self, mem: &'a Mem, slot: Slot, writes: bool) -> Result<(&'a Resource, Descriptor<'a>)> {
        let (storage, offset) = self.twin.as_ref().map_or((&mem.storage, mem.offset), |twin| (twin, 0));
        let resource = storage.on(slot)?;
        let descriptor = match resource {
            Resource::Image(image) => {
                let is_allowed = !writes || image.is_writable();
                ensure!(is_allowed, CL_INVALID_OPERATION, "the image was imported without storage usage");
                Descriptor::Image(image)
            }
            Resource::Buffer(buffer) => Descriptor::Texels(match self.texels[slot].get() {
                Some(view) => view,
                None => {
                    let view = TexelView::new(buffer, self.format, offset, self.size[0].into())?;
                    self.texels[slot].get_or_init(|| view)
                }
            }),
        };
        Ok((resource, descriptor))
    }
}

//! Images: their geometry, and how kernels reach their texels.

use std::sync::{Arc, OnceLock};

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::{Descriptor, Extent, Format, HostMemory, ImageDesc, ImageKind, Layout, Resource, TexelView};
use opencl_sys::*;

use super::transfer::{self, HostRegion};
use super::{Kind, Mem, Storage};
use crate::runtime::context::{Context, Slot};
use crate::runtime::error::{Result, ensure};
use crate::runtime::queue::Queue;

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
    /// The pitches of the image in a buffer or in host memory.
    pub layout: Layout,
    view: View,
}

/// What a kernel's descriptor refers to.
enum View {
    /// The object's storage, which is this very image.
    Storage,
    /// A view of the buffer on each device.
    Texels(Vec<OnceLock<Arc<TexelView>>>),
    /// A twin that is copied from the storage before each kernel, and back after one that writes. Vulkan has no
    /// portable way to lay an image over a buffer with a given pitch.
    Twin(Arc<Storage>),
}

pub fn object_type(shape: ImageShape) -> cl_mem_object_type {
    SHAPES.iter().find(|(_, known)| *known == shape).expect("every shape is listed").0
}

pub fn shape_of(object_type: cl_mem_object_type) -> Option<ImageShape> {
    SHAPES.iter().find(|(known, _)| *known == object_type).map(|(_, shape)| *shape)
}

/// The kind of Vulkan image for a shape, or none for a texel buffer.
pub fn vulkan_kind(shape: ImageShape) -> Option<ImageKind> {
    match shape {
        ImageShape::D1 => Some(ImageKind::D1),
        ImageShape::D1Buffer => None,
        ImageShape::D1Array => Some(ImageKind::D1Array),
        ImageShape::D2 => Some(ImageKind::D2),
        ImageShape::D2Array => Some(ImageKind::D2Array),
        ImageShape::D3 => Some(ImageKind::D3),
    }
}

impl Image {
    /// An image with no gaps between its rows. Unless it is a 1D buffer image, its storage must be such an image.
    pub fn new(context: &Context, shape: ImageShape, format: &'static Format, size: [u32; 3]) -> Self {
        let view = match shape {
            ImageShape::D1Buffer => View::Texels(context.devices.iter().map(|_| OnceLock::new()).collect()),
            _ => View::Storage,
        };
        Self { shape, format, size, samples: None, layout: Layout::packed(0, format.extent(size)), view }
    }

    /// A box of this image's texels as a transfer sees it.
    pub fn extent(&self, size: [u32; 3]) -> Extent {
        self.format.extent(size)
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

    /// Storage for this image, unless it is a 1D buffer image.
    fn allocate(&self, context: &Context, slot: Slot, flags: cl_mem_flags) -> Result<Option<Arc<Storage>>> {
        let read_only = flags & CL_MEM_READ_ONLY != 0;
        self.desc().map(|desc| Storage::image(&context.streams, slot, ImageDesc { read_only, ..desc })).transpose()
    }

    /// Readies this for a storage that is not this very image.
    pub(super) fn use_twin(&mut self, context: &Context, slot: Slot, flags: cl_mem_flags) -> Result<()> {
        if let Some(twin) = self.allocate(context, slot, flags)? {
            self.view = View::Twin(twin);
        }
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
        let storage = self.allocate(context, slot, flags)?.expect("a 1D buffer image is made from a buffer");
        let mut used: Option<HostMemory> = None;
        if let Some(host) = host {
            storage.initialize(&host, self.extent(self.size))?;
            if flags & CL_MEM_USE_HOST_PTR != 0 {
                (self.layout, used) = (host.layout, Some(host.memory));
            }
        }
        let bytes = self.bytes();
        Ok(Mem { host: used, ..Mem::new(context, flags, Kind::Image(self), storage, bytes) })
    }

    /// Makes this an object over the memory of a buffer, or of an image of the same size.
    pub fn create_over(mut self, parent: &Arc<Mem>, slot: Slot, flags: cl_mem_flags) -> Result<Mem> {
        self.use_twin(&parent.context, slot, flags)?;
        let bytes = self.bytes();
        Ok(parent.derive(flags, Kind::Image(self), 0, bytes))
    }

    /// The resource and the descriptor through which the kernel that is recorded next reaches the image of `mem`.
    pub fn bind(&self, mem: &Arc<Mem>, queue: &Queue, writes: bool) -> Result<(Resource, Descriptor)> {
        let storage = match &self.view {
            View::Twin(twin) => {
                transfer::copy_now(queue, &mem.texels_at(self, [0; 3]), &twin.whole().0, self.extent(self.size))?;
                twin
            }
            _ => &mem.storage,
        };
        let resource = storage.use_on(queue.slot, writes)?;
        let descriptor = match (resource, &self.view) {
            (Resource::Image(image), _) => {
                ensure!(
                    !writes || image.is_writable(),
                    CL_INVALID_OPERATION,
                    "the image was imported without storage usage"
                );
                Descriptor::Image(image.clone())
            }
            (Resource::Buffer(buffer), View::Texels(views)) => Descriptor::Texels(match views[queue.slot].get() {
                Some(view) => view.clone(),
                None => {
                    let view = TexelView::new(buffer, self.format, mem.offset, self.size[0].into())?;
                    views[queue.slot].get_or_init(|| view).clone()
                }
            }),
            (Resource::Buffer(_), _) => unreachable!("an image over a buffer has a twin or texel views"),
        };
        Ok((resource.clone(), descriptor))
    }

    /// Follows a kernel that wrote to the image of `mem`.
    pub fn write_back(&self, mem: &Arc<Mem>, queue: &Queue) -> Result<()> {
        let View::Twin(twin) = &self.view else { return Ok(()) };
        transfer::copy_now(queue, &twin.whole().0, &mem.texels_at(self, [0; 3]), self.extent(self.size))
    }
}

//! Buffers and images, as commands use them.

use std::sync::Arc;

use crate::memory::Memory;
use crate::{Buffer, ExportedMemory, Extent, Image, Layout, Parameters, Result, buffer};

#[derive(Clone)]
pub enum Resource {
    Buffer(Arc<Buffer>),
    Image(Arc<Image>),
}

/// A borrowed [`Resource`]. Most commands use what their encoder holds already, and so need no reference of their own.
#[derive(Clone, Copy)]
pub enum ResourceRef<'a> {
    Buffer(&'a Arc<Buffer>),
    Image(&'a Arc<Image>),
}

/// A resource and what a command does to it.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub resource: ResourceRef<'a>,
    pub writes: bool,
}

impl Resource {
    pub fn used(&self, writes: bool) -> Use<'_> {
        Use { resource: self.as_ref(), writes }
    }

    fn as_ref(&self) -> ResourceRef<'_> {
        match self {
            Self::Buffer(buffer) => ResourceRef::Buffer(buffer),
            Self::Image(image) => ResourceRef::Image(image),
        }
    }

    /// The whole resource as a box.
    pub fn whole(&self) -> (Place, Extent) {
        match self {
            Self::Buffer(buffer) => {
                let extent = Extent::linear(buffer.bytes());
                (Place::Buffer(buffer.clone(), Layout::packed(0, extent)), extent)
            }
            Self::Image(image) => (Place::Image(image.clone(), [0; 3]), image.desc().extent()),
        }
    }

    /// A new descriptor for the memory of a [`Placement::Exportable`] resource, which lies at its start.
    pub fn export(&self) -> Result<ExportedMemory> {
        self.memory().export()
    }

    /// All that an importer must know of a [`Placement::Exportable`] resource.
    pub fn export_parameters(&self) -> Option<Parameters> {
        let Memory::Exportable { bytes, memory_type, .. } = *self.memory() else { return None };
        let (usage, create_flags) = match self {
            Self::Buffer(_) => (buffer::USAGE.as_raw(), 0),
            Self::Image(image) => (image.usage.as_raw(), image.flags.as_raw()),
        };
        Some(Parameters {
            allocation_bytes: Some(bytes),
            memory_type: Some(memory_type),
            dedicated: Some(true),
            offset: 0,
            usage: Some(usage),
            create_flags: Some(create_flags),
        })
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.as_ref().memory()
    }
}

impl<'a> ResourceRef<'a> {
    pub(crate) fn cloned(self) -> Resource {
        match self {
            Self::Buffer(buffer) => Resource::Buffer(buffer.clone()),
            Self::Image(image) => Resource::Image(image.clone()),
        }
    }

    pub(crate) fn memory(self) -> &'a Memory {
        match self {
            Self::Buffer(buffer) => &buffer.memory,
            Self::Image(image) => &image.memory,
        }
    }

    /// Tells the resource from every other that lives at the same time. It is never 0.
    pub(crate) fn id(self) -> usize {
        match self {
            Self::Buffer(buffer) => Arc::as_ptr(buffer).addr(),
            Self::Image(image) => Arc::as_ptr(image).addr(),
        }
    }
}

/// The first corner of a box in device memory.
#[derive(Clone)]
pub enum Place {
    Buffer(Arc<Buffer>, Layout),
    /// The origin is in texels. As in [`ImageDesc`](crate::ImageDesc), an array's layer is the third coordinate.
    Image(Arc<Image>, [u32; 3]),
}

impl Place {
    /// The place of byte `x` of row `y` of slice `z` of the box.
    pub fn at(&self, [x, y, z]: [u64; 3]) -> Self {
        match self {
            Self::Buffer(buffer, layout) => Self::Buffer(buffer.clone(), layout.at([x, y, z])),
            Self::Image(image, origin) => {
                let shift = [x / u64::from(image.desc().format.texel_bytes), y, z];
                Self::Image(image.clone(), std::array::from_fn(|axis| origin[axis] + shift[axis] as u32))
            }
        }
    }

    pub(crate) fn used(&self, writes: bool) -> Use<'_> {
        let resource = match self {
            Self::Buffer(buffer, _) => ResourceRef::Buffer(buffer),
            Self::Image(image, _) => ResourceRef::Image(image),
        };
        Use { resource, writes }
    }
}

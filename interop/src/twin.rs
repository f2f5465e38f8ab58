//! The GL object that stands for a Vulkan buffer or image, and the route by which the two meet.

use std::ffi::c_void;
use std::fmt;
use std::ptr;
use std::sync::Arc;

use clutch_vulkan::{Buffer, Encoder, Gpu, Image, ImageDesc, Layout, Place, Placement, Resource};

use crate::copy::CopyDirection;
use crate::gl::Current;
use crate::name::{Kind, Name};
use crate::shape::{ResourceDesc, Shape, texture_target};
use crate::surface::Surface;
use crate::worker::Own;
use crate::{Error, Result, format};

/// llvmpipe imports a buffer only from memory that reaches 48 bytes past its end.
const BUFFER_SLACK: u64 = 64;

/// How bytes get between GL and Vulkan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Vulkan imports the application's texture. The twin is another name for that, so nothing is copied.
    DmaBuf,
    /// The twin lives in the Vulkan object's memory.
    Bridge,
    /// The twin is GL's alone, and its bytes travel through host memory.
    Host,
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::DmaBuf => "dma-buf",
            Self::Bridge => "bridge",
            Self::Host => "host",
        })
    }
}

pub struct Twin {
    pub name: Name,
    /// Absent for a buffer.
    pub surface: Option<Surface>,
    link: Link,
    pub resource: Resource,
}

enum Link {
    /// The memory object that the twin lives in.
    Imported(Name),
    Exported,
    Staged(Arc<Buffer>),
}

impl Twin {
    /// A twin on the bridge, or else on the host route.
    pub fn new(own: &Own<'_>, gpu: &Gpu, shape: &Shape, is_bridged: bool) -> Result<Self> {
        let device = gpu.device();
        let (placement, slack) =
            if is_bridged { (Placement::Exportable, BUFFER_SLACK) } else { (Placement::Device, 0) };
        let resource = match shape.resource() {
            ResourceDesc::Image(desc) => Resource::Image(Image::new(device, desc, placement)?),
            ResourceDesc::Buffer { bytes } => Resource::Buffer(Buffer::new(device, bytes + slack, placement)?),
        };
        let link = match is_bridged {
            true => Link::Imported(Name::import_memory(own, resource.export()?)?),
            false => Link::Staged(Buffer::new(device, resource.whole().1.bytes(), Placement::Host)?),
        };
        let memory = match &link {
            Link::Imported(memory) => Some(memory),
            _ => None,
        };
        let (name, surface) = match &resource {
            Resource::Buffer(buffer) => (allocate_buffer(own, (buffer.bytes() - slack) as isize, memory)?, None),
            Resource::Image(image) => {
                let mut surface = surface_of(image.desc());
                (surface.allocate(own, memory)?, Some(surface))
            }
        };
        Ok(Self { name, surface, link, resource })
    }

    /// The twin for an image that lives in the storage of `texture`.
    pub fn exported(texture: Name, image: Arc<Image>) -> Self {
        let surface = Surface { name: texture.id, ..surface_of(image.desc()) };
        Self { name: texture, surface: Some(surface), link: Link::Exported, resource: Resource::Image(image) }
    }

    pub fn route(&self) -> Route {
        match self.link {
            Link::Exported => Route::DmaBuf,
            Link::Imported(_) => Route::Bridge,
            Link::Staged(_) => Route::Host,
        }
    }

    /// The Vulkan half of a transfer: takes the memory over or hands it back, or copies from or to host memory.
    pub fn record(&self, encoder: &mut Encoder, direction: CopyDirection, copies: bool) -> clutch_vulkan::Result<()> {
        let resources = std::slice::from_ref(&self.resource);
        match (&self.link, direction) {
            (Link::Imported(_) | Link::Exported, CopyDirection::FromGl) => encoder.acquire_external(resources),
            (Link::Imported(_) | Link::Exported, CopyDirection::ToGl) => encoder.release_external(resources),
            (Link::Staged(staging), _) if copies => {
                let (place, extent) = self.resource.whole();
                let (from, to) = direction.order(Place::Buffer(staging.clone(), Layout::packed(0, extent)), place);
                encoder.copy(&from, &to, extent)?;
            }
            (Link::Staged(_), _) => {}
        }
        Ok(())
    }

    /// On the host route, moves the bytes between the twin and host memory. This needs Clutch's own context, and the
    /// device must not be using that memory.
    pub fn stage(&self, gl: &Current<'_>, direction: CopyDirection) -> Result<()> {
        let Link::Staged(staging) = &self.link else { return Ok(()) };
        let memory = staging.mapped().ok_or_else(|| Error::Gl("staging memory is not mapped".into()))?;
        let (host, bytes) = (memory.as_ptr().cast::<c_void>(), memory.bytes() as isize);
        let target = glow::COPY_READ_BUFFER;
        // SAFETY: the staging buffer has the twin's size, and no pixel buffer is bound between copies.
        unsafe {
            match (&self.surface, direction) {
                (Some(surface), CopyDirection::FromGl) => surface.read(gl, host),
                (Some(surface), CopyDirection::ToGl) => surface.write(gl, host),
                (None, CopyDirection::FromGl) => {
                    let _bound = gl.bind(target, self.name.id);
                    let mapped = gl.map_buffer_range(target, 0, bytes, glow::MAP_READ_BIT);
                    if mapped.is_null() {
                        return Err(Error::Gl("GL cannot map a buffer of Clutch's".into()));
                    }
                    host.copy_from_nonoverlapping(mapped, bytes as usize);
                    gl.unmap_buffer(target);
                }
                (None, CopyDirection::ToGl) => {
                    let _bound = gl.bind(target, self.name.id);
                    gl.buffer_sub_data(target, 0, bytes, host);
                }
            }
        }
        gl.check("a transfer through host memory")
    }
}

fn allocate_buffer(own: &Own<'_>, bytes: isize, memory: Option<&Name>) -> Result<Name> {
    let (buffer, target) = (Name::new(own, Kind::Buffer), glow::COPY_WRITE_BUFFER);
    let _bound = own.bind(target, buffer.id);
    match memory {
        Some(memory) => own.buffer_storage_mem(target, bytes, memory.id, 0),
        // SAFETY: null leaves the contents unset.
        None => unsafe { own.buffer_data(target, bytes, ptr::null(), glow::DYNAMIC_READ) },
    }
    own.check(if memory.is_some() { "glBufferStorageMemEXT" } else { "glBufferData" }).map(|()| buffer)
}

/// The texture for an image, as yet with no name.
fn surface_of(desc: &ImageDesc) -> Surface {
    let target = texture_target(desc.kind);
    let ([width, height, layers], (internal_format, packing)) =
        (desc.size.map(|size| size as i32), format::twin(desc.format));
    Surface { name: 0, target, level: 0, width, height, layers, internal_format, packing }
}

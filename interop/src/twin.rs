//! The GL object that stands for a Vulkan buffer or image, and the route by which the two meet.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clutch_vulkan::{
    Buffer, Encoder, Extent, Gpu, HostMemory, Image, ImageDesc, Layout, Place, Placement, Resource, Ticket,
};
use parking_lot::Mutex;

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
    /// Absent in an [old](crate::gl::Features::is_old) GL, where the application's object itself goes by the host.
    name: Option<Name>,
    /// Absent for a buffer too.
    pub surface: Option<Surface>,
    link: Link,
    pub resource: Resource,
    is_with_vulkan: AtomicBool,
    /// The point at which a new image on the bridge is fit for GL, until GL has waited for it.
    first_layout: Mutex<Option<Ticket>>,
    /// The next exchange follows this point, whichever queue it is in.
    pub last_exchange: Mutex<Option<Ticket>>,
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
            Link::Imported(memory) if !clutch_settings::INJECT.has("ignored-imports") => Some(memory),
            _ => None,
        };
        let (name, surface) = match &resource {
            _ if own.features.is_old() => return Ok(Self::assemble(None, None, link, resource)),
            Resource::Buffer(buffer) => (allocate_buffer(own, (buffer.bytes() - slack) as isize, memory)?, None),
            Resource::Image(image) => {
                let mut surface = surface_of(image.desc());
                (surface.allocate(own, memory)?, Some(surface))
            }
        };
        let twin = Self::assemble(Some(name), surface, link, resource);
        if is_bridged && surface.is_some() {
            let queue = gpu.spare_queue();
            queue.record(|encoder| twin.record(encoder, CopyDirection::ToGl, &[]))?;
            *twin.first_layout.lock() = Some(queue.mark()?);
        }
        Ok(twin)
    }

    fn assemble(name: Option<Name>, surface: Option<Surface>, link: Link, resource: Resource) -> Self {
        let (is_with_vulkan, first_layout, last_exchange) = Default::default();
        Self { name, surface, link, resource, is_with_vulkan, first_layout, last_exchange }
    }

    /// Must precede any write by GL that is meant to last. It may wait for unrelated work on a device with one queue.
    pub fn await_first_layout(&self, gpu: &Gpu) -> Result<()> {
        Ok(self.first_layout.lock().take().map_or(Ok(()), |ticket| gpu.wait(ticket))?)
    }

    /// The twin for an image that lives in the storage of `texture`.
    pub fn exported(texture: Name, image: Arc<Image>) -> Self {
        let surface = Surface { name: texture.id, ..surface_of(image.desc()) };
        Self::assemble(Some(texture), Some(surface), Link::Exported, Resource::Image(image))
    }

    /// The name of the GL object, or zero.
    pub fn id(&self) -> u32 {
        self.name.as_ref().map_or(0, |name| name.id)
    }

    /// The host memory of a twin on the host route.
    pub fn staging(&self) -> Result<HostMemory> {
        let memory = if let Link::Staged(staging) = &self.link { staging.mapped() } else { None };
        memory.ok_or_else(|| Error::Gl("staging memory is not mapped".into()))
    }

    pub fn route(&self) -> Route {
        match self.link {
            Link::Exported => Route::DmaBuf,
            Link::Imported(_) => Route::Bridge,
            Link::Staged(_) => Route::Host,
        }
    }

    /// Whether it has been acquired, and not released since.
    pub fn is_with_vulkan(&self) -> bool {
        self.is_with_vulkan.load(Ordering::Relaxed)
    }

    /// The Vulkan half of an exchange: takes the memory over or hands it back, or copies `ranges` from or to host memory.
    pub fn record(
        &self,
        encoder: &mut Encoder,
        direction: CopyDirection,
        ranges: &[Range<u64>],
    ) -> clutch_vulkan::Result<()> {
        let is_acquire = direction == CopyDirection::FromGl;
        let changes_hands = self.is_with_vulkan.swap(is_acquire, Ordering::Relaxed) != is_acquire;
        let resources = std::slice::from_ref(&self.resource);
        match &self.link {
            Link::Staged(staging) => {
                for range in ranges {
                    let (place, extent, start) = match &self.resource {
                        Resource::Buffer(buffer) => {
                            let extent = Extent::linear(range.end - range.start);
                            (Place::Buffer(buffer.clone(), Layout::packed(range.start, extent)), extent, range.start)
                        }
                        Resource::Image(_) => (self.resource.whole().0, self.resource.whole().1, 0),
                    };
                    let (from, to) =
                        direction.order(Place::Buffer(staging.clone(), Layout::packed(start, extent)), place);
                    encoder.copy(&from, &to, extent)?;
                }
            }
            _ if !is_acquire => encoder.release_external(resources),
            _ if changes_hands => encoder.acquire_external(resources),
            _ => {}
        }
        Ok(())
    }

    /// On the host route, moves these ranges between the twin and host memory. This needs Clutch's own context, and the
    /// device must not be using that memory.
    pub fn stage(&self, gl: &Current<'_>, direction: CopyDirection, ranges: &[Range<u64>]) -> Result<()> {
        if self.route() != Route::Host || self.name.is_none() {
            return Ok(());
        }
        let memory = self.staging()?;
        for range in ranges {
            let part = memory.slice(range.start, range.end - range.start);
            let (host, offset, bytes) = (part.as_ptr().cast::<c_void>(), range.start as isize, part.bytes() as isize);
            let target = glow::COPY_READ_BUFFER;
            // SAFETY: the staging buffer has the twin's size, and no pixel buffer is bound between copies.
            unsafe {
                match (&self.surface, direction) {
                    (Some(surface), CopyDirection::FromGl) => surface.read(gl, memory.as_ptr().cast()),
                    (Some(surface), CopyDirection::ToGl) => surface.write(gl, memory.as_ptr().cast()),
                    (None, CopyDirection::FromGl) => {
                        let _bound = gl.bind(target, self.id());
                        gl.read_buffer(target, offset, bytes, host)?;
                    }
                    (None, CopyDirection::ToGl) => {
                        let _bound = gl.bind(target, self.id());
                        gl.buffer_sub_data(target, offset, bytes, host);
                    }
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

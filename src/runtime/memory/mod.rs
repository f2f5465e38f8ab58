//! Memory objects: buffers, images and pipes.
//!
//! A [`Mem`] is what the application sees. Its bytes are in a [`Storage`], which objects made from it share.

pub mod addresses;
pub mod external;
pub mod image;
pub mod mapping;
pub mod pixel;
mod storage;
pub mod svm;
pub mod transfer;

use std::sync::{Arc, OnceLock};

use clutch_vulkan::{Extent, HostMemory, Layout};
use opencl_sys::*;

use self::image::Image;
use self::mapping::Mappings;
pub use self::storage::{Corner, Region, Storage};
use self::transfer::HostRegion;
use super::callbacks::Destructors;
use super::context::Context;
use super::error::Result;
use super::gl;
use super::object::{Header, object};

/// A pipe's memory starts with its packet size, its capacity and the counters of the built-in library.
const PIPE_HEADER_BYTES: u64 = 64;

#[repr(C)]
pub struct Mem {
    header: Header,
    /// First, so that the callbacks run while the parent and the context still live.
    pub destructors: Destructors,
    pub context: Arc<Context>,
    pub flags: cl_mem_flags,
    /// As the application gave them.
    pub properties: Vec<cl_mem_properties>,
    pub kind: Kind,
    pub storage: Arc<Storage>,
    /// Where the object starts in a storage that is a buffer.
    pub offset: u64,
    pub bytes: u64,
    pub parent: Option<Arc<Mem>>,
    /// The application's memory, under `CL_MEM_USE_HOST_PTR`. It is brought up to date by a map, and read at an unmap.
    pub host: Option<HostMemory>,
    /// Stands in for `host` where the storage cannot be mapped.
    shadow: OnceLock<HostMemory>,
    pub mappings: Mappings,
    pub gl: Option<gl::Link>,
}

object!(Mem, CL_INVALID_MEM_OBJECT);

pub enum Kind {
    Buffer,
    Image(Image),
    Pipe { packet_bytes: u32, max_packets: u32 },
}

impl Mem {
    /// An object that covers `bytes` from the start of `storage`.
    pub fn new(context: &Arc<Context>, flags: cl_mem_flags, kind: Kind, storage: Arc<Storage>, bytes: u64) -> Self {
        Self {
            header: Header::default(),
            destructors: Destructors::default(),
            context: context.clone(),
            flags,
            properties: Vec::new(),
            kind,
            storage,
            offset: 0,
            bytes,
            parent: None,
            host: None,
            shadow: OnceLock::new(),
            mappings: Mappings::default(),
            gl: None,
        }
    }

    /// A buffer that starts with the contents of `host`, if there is one.
    pub fn buffer(context: &Arc<Context>, flags: cl_mem_flags, bytes: u64, host: Option<HostMemory>) -> Result<Self> {
        let used = host.clone().filter(|_| flags & CL_MEM_USE_HOST_PTR != 0);
        if let Some((block, offset)) = used.as_ref().and_then(|host| context.svm.find(host.as_ptr() as u64, bytes)) {
            return Ok(Self {
                offset,
                host: used,
                ..Self::new(context, flags, Kind::Buffer, block.storage.clone(), bytes)
            });
        }
        let storage = Storage::buffer(&context.streams, bytes)?;
        if let Some(host) = host {
            storage.initialize(&HostRegion::linear(host), Extent::linear(bytes))?;
        }
        Ok(Self { host: used, ..Self::new(context, flags, Kind::Buffer, storage, bytes) })
    }

    /// An object over `bytes` of this one, from `origin` on.
    pub fn derive(self: &Arc<Self>, flags: cl_mem_flags, kind: Kind, origin: u64, bytes: u64) -> Self {
        Self {
            offset: self.offset + origin,
            parent: Some(self.clone()),
            host: self.host.as_ref().map(|host| host.slice(origin, bytes.min(host.bytes() - origin))),
            ..Self::new(&self.context, flags, kind, self.storage.clone(), bytes)
        }
    }

    /// The size of a pipe's memory. One packet's room stays empty, which tells a full pipe from an empty one.
    pub fn pipe_bytes(packet_bytes: u32, max_packets: u32) -> u64 {
        PIPE_HEADER_BYTES + u64::from(packet_bytes) * (u64::from(max_packets) + 1)
    }

    pub fn pipe(context: &Arc<Context>, flags: cl_mem_flags, packet_bytes: u32, max_packets: u32) -> Result<Self> {
        let bytes = Self::pipe_bytes(packet_bytes, max_packets);
        let contents = clutch_vulkan::HostAllocation::anywhere(bytes)?;
        contents.write(0, [packet_bytes, max_packets].map(u32::to_ne_bytes).as_flattened());
        Ok(Self {
            kind: Kind::Pipe { packet_bytes, max_packets },
            ..Self::buffer(context, flags, bytes, Some(contents))?
        })
    }

    pub fn image(&self) -> Option<&Image> {
        if let Kind::Image(image) = &self.kind { Some(image) } else { None }
    }

    /// A box in a buffer. The layout's offset counts from the start of this object.
    pub fn bytes_at(self: &Arc<Self>, layout: Layout) -> Region {
        self.region(Corner::Bytes(layout.at([self.offset, 0, 0])))
    }

    /// A box in an image.
    pub fn texels_at(self: &Arc<Self>, image: &Image, origin: [u32; 3]) -> Region {
        if self.storage.is_buffer() {
            self.bytes_at(image.layout_at(origin))
        } else {
            self.region(Corner::Texels(origin))
        }
    }

    /// All of the object, as a box.
    pub fn whole(self: &Arc<Self>) -> (Region, Extent) {
        match self.image() {
            Some(image) if image.samples.is_none() => (self.texels_at(image, [0; 3]), image.extent(image.size)),
            Some(_) => self.storage.whole(),
            None => (self.bytes_at(Layout::packed(0, Extent::linear(self.bytes))), Extent::linear(self.bytes)),
        }
    }

    fn region(self: &Arc<Self>, corner: Corner) -> Region {
        Region { storage: self.storage.clone(), corner, owner: Some(self.clone()) }
    }
}

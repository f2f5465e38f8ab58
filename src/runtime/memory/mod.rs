//! Memory objects: buffers, images and pipes.
//!
//! A [`Mem`] is what the application sees. Its bytes are in a [`Storage`], which objects made from it share.

pub mod external;
pub mod gl;
pub mod image;
pub mod pixel;
mod shadow;

use std::sync::Arc;

use clutch_vulkan::{DeviceKind, Extent, HostAllocation, HostMemory, Layout};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use self::image::Image;
use self::shadow::{Shadow, Wanted};
use super::callbacks::Destructors;
use super::context::Context;
use super::error::Result;
use super::object::{Header, object};
use super::storage::mapping::{Mapping, Mappings};
use super::storage::released::Keeper;
use super::storage::{Corner, HostRegion, Region, Slot, Storage};
use super::video;

/// A GPU's kernels may count on a buffer's being aligned like the memory of `malloc`.
const LEAST_GPU_ALIGNMENT: usize = 16;

/// A pipe's memory starts with its packet size, its capacity and the counters of the built-in library.
const PIPE_HEADER_BYTES: u64 = 64;

/// Either flag keeps kernels from writing to an object.
pub const NO_KERNEL_WRITES: cl_mem_flags = CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT;

/// The fields are dropped in order. The destructor callbacks may free the application's memory, so all that refers to it
/// comes before them. The parent and the context must outlive them.
#[repr(C)]
pub struct Mem {
    header: Header,
    pub flags: cl_mem_flags,
    /// As the application gave them.
    pub properties: Vec<cl_mem_properties>,
    pub kind: Kind,
    /// Empty while the application has no reference.
    keepers: Mutex<SmallVec<[Keeper; 2]>>,
    /// It knows the storage by its address, and so must go first.
    pub video: Option<video::Link>,
    pub storage: Arc<Storage>,
    /// Where the object starts in a storage that is a buffer.
    pub offset: u64,
    pub bytes: u64,
    /// The application's memory, under `CL_MEM_USE_HOST_PTR`. Unless that is the storage itself, it is brought up to
    /// date by a map, and read at an unmap.
    pub host: Option<HostMemory>,
    /// Stands in for `host` where the storage is not in place.
    shadow: Shadow,
    pub mappings: Mappings,
    pub gl: Option<gl::Link>,
    pub destructors: Destructors,
    pub parent: Option<Arc<Mem>>,
    pub context: Arc<Context>,
}

object!(Mem, CL_INVALID_MEM_OBJECT);

pub enum Kind {
    Buffer,
    Image(Image),
    Pipe { packet_bytes: u32, max_packets: u32 },
}

impl Kind {
    /// For an object of this kind in `storage`, and for its twin.
    fn keepers(&self, storage: &Arc<Storage>) -> SmallVec<[Keeper; 2]> {
        let twin = if let Self::Image(image) = self { image.twin.as_ref() } else { None };
        std::iter::once(storage).chain(twin).map(Keeper::new).collect()
    }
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
            keepers: Mutex::new(kind.keepers(&storage)),
            kind,
            storage,
            offset: 0,
            bytes,
            parent: None,
            host: None,
            shadow: Shadow::default(),
            mappings: Mappings::default(),
            gl: None,
            video: None,
        }
    }

    /// A buffer that starts with the contents of `host`, if there is one.
    pub fn buffer(context: &Arc<Context>, flags: cl_mem_flags, bytes: u64, host: Option<HostMemory>) -> Result<Self> {
        let used = host.clone().filter(|_| flags & CL_MEM_USE_HOST_PTR != 0).map(HostMemory::maybe_read_only);
        if let Some((block, offset)) = used.as_ref().and_then(|host| context.svm.find(host.as_ptr() as u64, bytes)) {
            return Ok(Self {
                offset,
                host: used,
                ..Self::new(context, flags, Kind::Buffer, block.storage.clone(), bytes)
            });
        }
        if let Some(buffer) = used.as_ref().and_then(|host| Self::in_place_of(context, flags, host)) {
            return Ok(Self { host: used, ..buffer });
        }
        let storage = context.gpus.with_room(bytes, || {
            let storage = Storage::buffer(&context.gpus, bytes, flags & CL_MEM_ALLOC_HOST_PTR != 0)?;
            host.iter()
                .try_for_each(|host| storage.initialize(&HostRegion::linear(host.clone()), Extent::linear(bytes)))?;
            Ok(storage)
        })?;
        Ok(Self { host: used, ..Self::new(context, flags, Kind::Buffer, storage, bytes) })
    }

    /// A buffer that is the application's memory, if every device has unified memory and can import it.
    fn in_place_of(context: &Arc<Context>, flags: cl_mem_flags, host: &HostMemory) -> Option<Self> {
        let is_aligned = host.as_ptr().addr().is_multiple_of(LEAST_GPU_ALIGNMENT);
        let can_import = context.devices.iter().map(|device| device.capabilities()).all(|device| {
            device.unified_memory
                && device.host_import_unit.is_some()
                && (is_aligned || device.kind == DeviceKind::Software)
        });
        let imported = can_import.then(|| Self::over_host_memory(context, flags, host))?;
        imported.inspect_err(|cause| tracing::info!("the device gets a copy of host_ptr: {}", cause.message)).ok()
    }

    /// Notes that the application has released its last reference.
    pub fn note_released(&self) {
        self.keepers.lock().clear();
        self.smaller_levels().iter().for_each(|level| level.note_released());
    }

    /// Notes that the application has a reference. It may have got a released parent back from a query.
    pub fn note_retained(&self) {
        let mut keepers = self.keepers.lock();
        if keepers.is_empty() {
            *keepers = self.keep();
        }
    }

    /// Keeps the object's memory from counting as released.
    pub fn keep(&self) -> SmallVec<[Keeper; 2]> {
        let mut keepers = self.kind.keepers(&self.storage);
        keepers.extend(self.smaller_levels().iter().map(|level| Keeper::new(&level.storage)));
        keepers
    }

    /// A mapping of `region` of this object, which has `layout` in its host view.
    pub fn mapping(
        &self,
        slot: Slot,
        region: Region,
        (layout, extent): (Layout, Extent),
        flags: cl_map_flags,
    ) -> Result<Mapping> {
        let host = HostRegion { memory: self.host_view(slot, extent.bytes())?, layout };
        let is_origin = self.host.is_some()
            && self.storage.in_place().is_none()
            && self.context.svm.find(host.as_ptr() as u64, 1).is_none();
        Ok(Mapping::new(region, host, extent, flags, is_origin))
    }

    /// The host memory in which the whole object appears when `bytes` of it are mapped for the device in `slot`.
    pub fn host_view(&self, slot: Slot, bytes: u64) -> Result<HostMemory> {
        if let Some(host) = &self.host {
            return Ok(host.clone());
        }
        if let Some(in_place) = self.storage.in_place() {
            return Ok(in_place.slice(self.offset, self.bytes));
        }
        let wanted = match self.flags & CL_MEM_ALLOC_HOST_PTR {
            // Pinning takes memory for the whole object, where pages that are never touched take none.
            0 if bytes < self.bytes / 2 => Wanted::Pageable,
            0 => Wanted::Pinned,
            _ => Wanted::PinnedForLife,
        };
        self.shadow.view(&self.context.gpus[slot], self.bytes, wanted)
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
        let contents = HostAllocation::anywhere(bytes)?;
        contents.write(0, [packet_bytes, max_packets].map(u32::to_ne_bytes).as_flattened());
        Ok(Self {
            kind: Kind::Pipe { packet_bytes, max_packets },
            ..Self::buffer(context, flags, bytes, Some(contents))?
        })
    }

    pub fn image(&self) -> Option<&Image> {
        if let Kind::Image(image) = &self.kind { Some(image) } else { None }
    }

    pub fn video_link(&self) -> Result<&video::Link> {
        self.video.as_ref().ok_or_else(video::not_a_plane)
    }

    pub fn smaller_levels(&self) -> &[Arc<Self>] {
        self.image().map_or(&[], |image| &image.smaller)
    }

    /// The object itself, and then its smaller levels if it is a mipmapped image.
    pub fn levels(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> + Clone {
        std::iter::once(self).chain(self.smaller_levels())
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

//! The bytes behind memory objects: a copy on each device that has used them, and which copies are current.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use clutch_vulkan::{
    Buffer, Extent, HostAllocation, HostMemory, Image, ImageDesc, Layout, Place, Placement, Resource, Stream,
};
use smallvec::SmallVec;

use super::Mem;
use super::external::External;
use super::transfer::HostRegion;
use crate::runtime::context::Slot;
use crate::runtime::error::Result;

type Streams = Arc<[Arc<Stream>]>;

pub struct Storage {
    streams: Streams,
    /// The resource that was made first. Other devices get one like it when they need it.
    model: Resource,
    /// One for each device. In a context with several, they change only under its migration lock.
    copies: SmallVec<[DeviceCopy; 1]>,
    written: AtomicBool,
    /// Set if someone other than OpenCL and GL works on the bytes too.
    pub external: Option<External>,
}

#[derive(Default)]
struct DeviceCopy {
    resource: OnceLock<Resource>,
    current: AtomicBool,
}

impl Storage {
    pub fn buffer(streams: &Streams, bytes: u64) -> Result<Arc<Self>> {
        Ok(Self::adopt(streams, 0, Resource::Buffer(Buffer::new(streams[0].device(), bytes, Placement::Device)?)))
    }

    /// An image on the device in `slot`, which must support its format.
    pub fn image(streams: &Streams, slot: Slot, desc: ImageDesc) -> Result<Arc<Self>> {
        Ok(Self::adopt(streams, slot, Resource::Image(Image::new(streams[slot].device(), desc, Placement::Device)?)))
    }

    /// Storage whose copy on the device in `slot` is `resource`.
    pub fn adopt(streams: &Streams, slot: Slot, resource: Resource) -> Arc<Self> {
        Self::new(streams, slot, resource, None)
    }

    /// Storage that the devices in `slots` acquire and release. Its memory is `resource`, on the device in `home`.
    pub fn acquired(streams: &Streams, home: Slot, resource: Resource, slots: Vec<Slot>) -> Arc<Self> {
        Self::new(streams, home, resource, Some(External::Acquired { home, slots }))
    }

    fn new(streams: &Streams, slot: Slot, resource: Resource, external: Option<External>) -> Arc<Self> {
        let mut copies: SmallVec<_> = streams.iter().map(|_| DeviceCopy::default()).collect();
        copies[slot] = DeviceCopy { resource: resource.clone().into(), current: true.into() };
        Arc::new(Self { streams: streams.clone(), model: resource, copies, written: false.into(), external })
    }

    /// Storage from one buffer for each device, all of which are the same memory.
    pub fn common(streams: &Streams, buffers: impl Iterator<Item = Arc<Buffer>>) -> Arc<Self> {
        let resources: Vec<_> = buffers.map(Resource::Buffer).collect();
        let model = resources[0].clone();
        let copies =
            resources.into_iter().map(|resource| DeviceCopy { resource: resource.into(), current: true.into() });
        Arc::new(Self {
            streams: streams.clone(),
            model,
            copies: copies.collect(),
            written: false.into(),
            external: Some(External::Unannounced),
        })
    }

    /// Whether the copies are all the same memory. A current one is then only that of a stream which has seen the last write.
    fn is_common(&self) -> bool {
        matches!(self.external, Some(External::Unannounced))
    }

    /// A resource with the size and format of every copy.
    pub fn model(&self) -> &Resource {
        &self.model
    }

    /// All of the storage, as a box.
    pub fn whole(self: &Arc<Self>) -> (Region, Extent) {
        let (place, extent) = self.model.whole();
        let corner = match place {
            Place::Buffer(_, layout) => Corner::Bytes(layout),
            Place::Image(_, origin) => Corner::Texels(origin),
        };
        (Region { storage: self.clone(), corner, owner: None }, extent)
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.model, Resource::Buffer(_))
    }

    /// The bytes themselves, if the host can work on them in place. It cannot where they move between devices.
    pub fn mapped(&self) -> Option<HostMemory> {
        match (&self.model, &*self.streams) {
            (Resource::Buffer(buffer), [stream]) if stream.device().capabilities().mapped_memory => buffer.mapped(),
            (Resource::Buffer(buffer), _) if self.is_common() => buffer.mapped(),
            _ => None,
        }
    }

    /// Sets the contents of new storage. `source` is free again on return.
    pub fn initialize(&self, source: &HostRegion, extent: Extent) -> Result<()> {
        match (self.mapped(), self.current()) {
            (Some(mapped), _) => source.memory.copy(source.layout, &mapped, Layout::packed(0, extent), extent),
            (None, (stream, resource)) => stream.upload(&source.memory, source.layout, &resource.whole().0, extent)?,
        }
        Ok(())
    }

    /// The resource on the device in `slot`, whatever its contents.
    pub fn allocated_on(&self, slot: Slot) -> Result<&Resource> {
        let cell = &self.copies[slot].resource;
        if let Some(resource) = cell.get() {
            return Ok(resource);
        }
        let device = self.streams[slot].device();
        let resource = match &self.model {
            Resource::Buffer(buffer) => Resource::Buffer(Buffer::new(device, buffer.bytes(), Placement::Device)?),
            Resource::Image(image) => Resource::Image(Image::new(device, *image.desc(), Placement::Device)?),
        };
        Ok(cell.get_or_init(|| resource))
    }

    /// The resource on the device in `slot`, current for the command that is recorded next.
    pub fn use_on(&self, slot: Slot, writes: bool) -> Result<&Resource> {
        let resource = self.allocated_on(slot)?;
        if !self.copies[slot].current.load(Relaxed) {
            if !self.is_common() {
                self.migrate(&self.streams[slot], resource)?;
            }
            self.copies[slot].current.store(true, Relaxed);
        }
        if writes {
            self.note_write();
            for (other, copy) in self.copies.iter().enumerate() {
                copy.current.store(other == slot, Relaxed);
            }
        }
        Ok(resource)
    }

    pub(super) fn note_write(&self) {
        self.written.store(true, Relaxed);
    }

    /// Whether a command has written to the storage since [`Self::forget_writes`].
    pub fn is_written(&self) -> bool {
        self.written.load(Relaxed)
    }

    pub fn forget_writes(&self) {
        self.written.store(false, Relaxed);
    }

    fn current(&self) -> (&Arc<Stream>, &Resource) {
        let mut current = self.streams.iter().zip(&self.copies).filter(|(_, copy)| copy.current.load(Relaxed));
        current.find_map(|(stream, copy)| Some((stream, copy.resource.get()?))).expect("one copy is always current")
    }

    /// Copies the contents through the host. The two streams order this with every command that is recorded.
    fn migrate(&self, to: &Stream, target: &Resource) -> Result<()> {
        let (from, source) = self.current();
        let (source, extent) = source.whole();
        let (host, layout) = (HostAllocation::anywhere(extent.bytes())?, Layout::packed(0, extent));
        from.download(&source, &host, layout, extent)?;
        to.upload(&host, layout, &target.whole().0, extent)?;
        Ok(())
    }
}

/// Where a box starts: in a storage that is a buffer, or in one that is an image.
#[derive(Clone, Copy)]
pub enum Corner {
    Bytes(Layout),
    Texels([u32; 3]),
}

/// The first corner of a box in a storage, on no device in particular.
#[derive(Clone)]
pub struct Region {
    pub storage: Arc<Storage>,
    pub corner: Corner,
    /// The object that a command on this region keeps alive.
    #[expect(dead_code, reason = "it is held, not read")]
    pub owner: Option<Arc<Mem>>,
}

impl Region {
    /// The box on the device in `slot`, current for the command that is recorded next.
    pub fn use_on(&self, slot: Slot, writes: bool) -> Result<Place> {
        Ok(self.within(self.storage.use_on(slot, writes)?))
    }

    /// The box on some device that has the latest contents. Nothing is moved.
    pub fn current(&self) -> (&Arc<Stream>, Place) {
        let (stream, resource) = self.storage.current();
        (stream, self.within(resource))
    }

    fn within(&self, resource: &Resource) -> Place {
        match (resource, self.corner) {
            (Resource::Buffer(buffer), Corner::Bytes(layout)) => Place::Buffer(buffer.clone(), layout),
            (Resource::Image(image), Corner::Texels(origin)) => Place::Image(image.clone(), origin),
            _ => unreachable!("a corner is made for its kind of storage"),
        }
    }

    /// The box in host memory, if the host can work on it in place.
    pub fn mapped(&self) -> Option<HostRegion> {
        let Corner::Bytes(layout) = self.corner else { return None };
        Some(HostRegion { memory: self.storage.mapped()?, layout })
    }

    /// Whether two boxes of this size have a byte in common. `texel_bytes` is the unit of an image's first coordinate.
    pub fn overlaps(&self, other: &Self, extent: Extent, texel_bytes: u64) -> bool {
        let Extent([width, height, depth]) = extent;
        match (self.corner, other.corner) {
            _ if !Arc::ptr_eq(&self.storage, &other.storage) => false,
            (Corner::Bytes(first), Corner::Bytes(second)) => first.overlaps(second, extent),
            (Corner::Texels(first), Corner::Texels(second)) => {
                let size = [width / texel_bytes, height, depth];
                (0..3).all(|axis| u64::from(first[axis].abs_diff(second[axis])) < size[axis])
            }
            _ => false,
        }
    }
}

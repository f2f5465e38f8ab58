//! The bytes behind memory objects: a copy on each device that has used them, and which copies are current.

pub mod addresses;
pub mod custody;
pub mod mapping;
pub mod pinned;
mod placing;
mod region;
pub mod released;
mod setup;
pub mod svm;
pub mod usm;

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use clutch_vulkan::{
    Buffer, DeviceQueue, Extent, Gpu, HostAllocation, HostMemory, Image, ImageDesc, Place, Placement, Resource,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::region::{Corner, HostRegion, Region};
use self::released::Keepers;
pub use self::setup::MAX_DEFERRED_BYTES;
use self::setup::Setup;
use super::error::Result;

/// The position of a device in its context's list.
pub type Slot = usize;

type ByAddress = FxHashMap<usize, Weak<Storage>>;

/// The open devices of one context, by slot.
pub struct Gpus {
    gpus: Arc<[Arc<Gpu>]>,
    /// For each, the buffers whose set-up may be unfinished.
    unfinished: Box<[Mutex<ByAddress>]>,
}

impl Gpus {
    pub fn new(gpus: Arc<[Arc<Gpu>]>) -> Arc<Self> {
        Arc::new(Self { unfinished: gpus.iter().map(|_| Mutex::default()).collect(), gpus })
    }
}

impl Deref for Gpus {
    type Target = Arc<[Arc<Gpu>]>;

    fn deref(&self) -> &Self::Target {
        &self.gpus
    }
}

/// How a storage takes turns with the others that use its memory.
pub enum External {
    /// By commands that acquire and release it. The memory is on the device in `home`; the others work on copies.
    Acquired { home: Slot, slots: Vec<Slot> },
    /// By the application's events alone. Every device works on the memory itself.
    Unannounced,
}

/// Who reaches a storage's memory, beside OpenCL's commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Exposure {
    /// Nobody, or the application between a map and an unmap.
    Private,
    /// GL, between a release and an acquire.
    Gl,
    /// The application may have a pointer to it at any time, and may hand that pointer to another command.
    Host,
}

pub struct Storage {
    gpus: Arc<Gpus>,
    /// The resource that was made first. Other devices get one like it when they need it.
    model: Resource,
    /// One for each device. In a context with several, they change only under its migration lock.
    copies: SmallVec<[DeviceCopy; 1]>,
    /// The bytes themselves, if the host can work on them in place.
    in_place: Option<HostMemory>,
    pub exposure: Exposure,
    written: AtomicBool,
    spoiled: AtomicBool,
    is_used_unseen: AtomicBool,
    /// Set if someone other than OpenCL and GL works on the bytes too.
    pub external: Option<External>,
    /// This is last, so that an allocation which waits for the memory goes on once that is free.
    keepers: Mutex<Keepers>,
}

#[derive(Default)]
struct DeviceCopy {
    resource: OnceLock<Resource>,
    current: AtomicBool,
    setup: Setup,
}

impl DeviceCopy {
    fn current(resource: Resource) -> Self {
        Self { resource: resource.into(), current: true.into(), setup: Setup::default() }
    }
}

impl Storage {
    /// A buffer that the host works on in place if that costs kernels nothing, or if it is `for_host` and the device
    /// has unified memory. It cannot be in place where it moves between devices.
    pub fn buffer(gpus: &Arc<Gpus>, bytes: u64, for_host: bool) -> Result<Arc<Self>> {
        let capabilities = gpus[0].device().capabilities();
        let in_place = gpus.len() == 1 && (capabilities.mapped_memory || (for_host && capabilities.unified_memory));
        let buffer =
            Buffer::new(gpus[0].device(), bytes, if in_place { Placement::Unified } else { Placement::Device })?;
        let mut storage = Self::new(gpus, 0, Resource::Buffer(buffer.clone()), Exposure::Private);
        storage.in_place = buffer.mapped().filter(|_| in_place);
        Ok(Arc::new(storage))
    }

    /// An image on the device in `slot`, which must support its format.
    pub fn image(gpus: &Arc<Gpus>, slot: Slot, desc: ImageDesc) -> Result<Arc<Self>> {
        let image = Image::new(gpus[slot].device(), desc, Placement::Device)?;
        Ok(Self::adopt(gpus, slot, Resource::Image(image), Exposure::Private))
    }

    /// Storage whose copy on the device in `slot` is `resource`.
    pub fn adopt(gpus: &Arc<Gpus>, slot: Slot, resource: Resource, exposure: Exposure) -> Arc<Self> {
        Arc::new(Self::new(gpus, slot, resource, exposure))
    }

    /// Storage that the devices in `slots` acquire and release. Its memory is `resource`, on the device in `home`.
    pub fn acquired(gpus: &Arc<Gpus>, home: Slot, resource: Resource, slots: Vec<Slot>) -> Arc<Self> {
        let mut storage = Self::new(gpus, home, resource, Exposure::Host);
        storage.external = Some(External::Acquired { home, slots });
        Arc::new(storage)
    }

    /// Storage from one buffer for each device, all of which are the same memory.
    pub fn common(gpus: &Arc<Gpus>, buffers: Vec<Arc<Buffer>>) -> Arc<Self> {
        let mut storage = Self::new(gpus, 0, Resource::Buffer(buffers[0].clone()), Exposure::Host);
        (storage.in_place, storage.external) = (buffers[0].mapped(), Some(External::Unannounced));
        storage.copies = buffers.into_iter().map(|buffer| DeviceCopy::current(Resource::Buffer(buffer))).collect();
        Arc::new(storage)
    }

    fn new(gpus: &Arc<Gpus>, slot: Slot, model: Resource, exposure: Exposure) -> Self {
        let mut copies: SmallVec<_> = gpus.iter().map(|_| DeviceCopy::default()).collect();
        copies[slot] = DeviceCopy::current(model.clone());
        let (in_place, written, spoiled, is_used_unseen, external, keepers) = Default::default();
        Self {
            gpus: gpus.clone(),
            model,
            copies,
            in_place,
            exposure,
            written,
            spoiled,
            is_used_unseen,
            external,
            keepers,
        }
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

    /// Whether the transfer queues can reach every copy.
    pub fn suits_transfer_queues(&self) -> bool {
        matches!(&self.model, Resource::Buffer(buffer) if buffer.is_concurrent())
    }

    /// The bytes themselves, if the host can work on them in place.
    pub fn in_place(&self) -> Option<&HostMemory> {
        self.in_place.as_ref()
    }

    /// The resource on the device in `slot`, whatever its contents.
    pub fn on(&self, slot: Slot) -> Result<&Resource> {
        let cell = &self.copies[slot].resource;
        if let Some(resource) = cell.get() {
            return Ok(resource);
        }
        let device = self.gpus[slot].device();
        let resource = match &self.model {
            Resource::Buffer(buffer) => Resource::Buffer(Buffer::new(device, buffer.bytes(), Placement::Device)?),
            Resource::Image(image) => Resource::Image(Image::new(device, *image.desc(), Placement::Device)?),
        };
        Ok(cell.get_or_init(|| resource))
    }

    /// Makes the copy on the device in `slot` current for the command that is recorded next in `queue`, a queue there.
    pub fn prepare(self: &Arc<Self>, slot: Slot, queue: DeviceQueue<'_>, writes: bool) -> Result<()> {
        let copy = &self.copies[slot];
        // The copies of common storage are the same memory, and so are always current.
        let migrates = self.copies.len() > 1 && !matches!(self.external, Some(External::Unannounced));
        if migrates && !copy.current.load(Relaxed) {
            self.migrate_to(slot)?;
            copy.current.store(true, Relaxed);
        }
        self.finish_setup(slot, queue)?;
        if writes {
            self.note_write();
            if migrates {
                self.outdate_all_but(slot);
            }
        }
        Ok(())
    }

    /// Notes that the copy on the device in `slot`, which is current, is about to change.
    pub fn outdate_all_but(&self, slot: Slot) {
        let stale = self.copies.iter().enumerate().filter(|&(other, _)| other != slot);
        stale.for_each(|(_, copy)| copy.current.store(false, Relaxed));
    }

    pub fn note_write(&self) {
        self.written.store(true, Relaxed);
    }

    /// Whether a command has written to the storage since it was made, or since [`Self::forget_writes`].
    pub fn is_written(&self) -> bool {
        self.written.load(Relaxed)
    }

    pub fn forget_writes(&self) {
        self.written.store(false, Relaxed);
        self.spoiled.store(false, Relaxed);
    }

    /// Whether the application's own Vulkan commands may use the storage, at times that Clutch never learns.
    pub fn has_unseen_uses(&self) -> bool {
        self.is_used_unseen.load(Relaxed)
    }

    pub fn note_failed_write(&self) {
        self.spoiled.store(true, Relaxed);
    }

    /// Whether it [`Self::is_written`], and none of the commands that wrote to it has failed.
    pub fn has_results(&self) -> bool {
        self.is_written() && !self.spoiled.load(Relaxed)
    }

    /// Copies the contents through the host, between all the commands that either device has been given and the next.
    fn migrate_to(self: &Arc<Self>, slot: Slot) -> Result<()> {
        let (source, extent) = self.whole();
        let host = HostRegion::packed(HostAllocation::anywhere(extent.bytes())?, extent);
        source.read_back(&host, extent)?;
        let gpu = &self.gpus[slot];
        gpu.finish()?;
        Ok(gpu.wait(gpu.spare_queue().upload(&host.memory, host.layout, &self.on(slot)?.whole().0, extent)?)?)
    }

    /// A device that has the latest contents.
    fn current_slot(&self) -> Slot {
        self.copies.iter().position(|copy| copy.current.load(Relaxed)).expect("one copy is always current")
    }
}

//! Boxes in storages and in host memory.

use std::any::Any;
use std::sync::Arc;

use clutch_vulkan::{Extent, HostMemory, Layout, Place, Resource};

use super::{Slot, Storage};
use crate::runtime::error::Result;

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
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Region {
    /// The box on the device in `slot`. [`Storage::prepare`] makes it current.
    pub fn on(&self, slot: Slot) -> Result<Place> {
        Ok(match (self.storage.on(slot)?, self.corner) {
            (Resource::Buffer(buffer), Corner::Bytes(layout)) => Place::Buffer(buffer.clone(), layout),
            (Resource::Image(image), Corner::Texels(origin)) => Place::Image(image.clone(), origin),
            _ => unreachable!("a corner is made for its kind of storage"),
        })
    }

    /// The box that starts at byte `x` of row `y` of slice `z` of this one.
    pub fn at(&self, origin: [u64; 3]) -> Self {
        let corner = match self.on(self.storage.current_slot()).expect("a current copy exists").at(origin) {
            Place::Buffer(_, layout) => Corner::Bytes(layout),
            Place::Image(_, origin) => Corner::Texels(origin),
        };
        Self { corner, ..self.clone() }
    }

    /// Copies out what the box holds after all the commands that are recorded, in any queue. Nothing migrates.
    pub fn read_back(&self, target: &HostRegion, extent: Extent) -> Result<()> {
        let slot = self.storage.current_slot();
        let gpu = &self.storage.gpus[slot];
        gpu.finish()?;
        let queue = gpu.spare_queue();
        self.storage.finish_setup(slot, queue)?;
        Ok(queue.download(&self.on(slot)?, &target.memory, target.layout, extent)?)
    }

    /// The box in host memory, if the host can work on it in place.
    pub fn in_place(&self) -> Option<HostRegion> {
        let Corner::Bytes(layout) = self.corner else { return None };
        Some(HostRegion { memory: self.storage.in_place()?.clone(), layout })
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

/// The first corner of a box in host memory.
#[derive(Clone)]
pub struct HostRegion {
    pub memory: HostMemory,
    pub layout: Layout,
}

impl HostRegion {
    /// All of `memory`, as one row.
    pub fn linear(memory: HostMemory) -> Self {
        let extent = Extent::linear(memory.bytes());
        Self::packed(memory, extent)
    }

    /// A box with no gaps, at the start of `memory`.
    pub fn packed(memory: HostMemory, extent: Extent) -> Self {
        Self { layout: Layout::packed(0, extent), memory }
    }

    /// The address of the corner.
    pub fn as_ptr(&self) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(self.layout.offset as usize)
    }

    /// Whether the two are the same box, as they are when memory is mapped in place.
    pub fn is(&self, other: &Self) -> bool {
        self.as_ptr() == other.as_ptr() && Layout { offset: 0, ..self.layout } == Layout { offset: 0, ..other.layout }
    }

    pub fn copy_to(&self, target: &Self, extent: Extent) {
        if !self.is(target) {
            self.memory.copy(self.layout, &target.memory, target.layout, extent);
        }
    }
}

//! Small allocations share blocks, since a block costs whole pages, a mapping and perhaps one of Vulkan's allocations.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::block::{Block, Home};
use crate::runtime::storage::placing::STEP_BYTES;

/// A slab is a block that is cut into pieces of one size.
pub const SLAB_BYTES: u64 = STEP_BYTES;
const LARGEST_PIECE: u64 = SLAB_BYTES / 8;

/// The size of the piece for an allocation, if it is small.
pub fn piece_bytes(bytes: u64) -> Option<u64> {
    // A capture stores each block of the host's whole, so there the program's own allocations serve better.
    let is_small = bytes <= LARGEST_PIECE && clutch_settings::CAPTURE.raw().is_none();
    is_small.then(|| bytes.max(clutch_vulkan::Buffer::ALIGNMENT).next_power_of_two())
}

/// The slabs that have room, by their home and the size of their pieces, and then by address.
#[derive(Default)]
pub struct Slabs(HashMap<(Home, u64), BTreeMap<u64, Slab>>);

struct Slab {
    block: Arc<Block>,
    /// The offsets of the free pieces.
    free: Vec<u64>,
}

impl Slabs {
    /// A block and the offset of a piece in it, if one is free.
    pub fn take(&mut self, home: &Home, piece: u64) -> Option<(Arc<Block>, u64)> {
        let mut slab = self.0.get_mut(&(home.clone(), piece))?.first_entry()?;
        let taken = (slab.get().block.clone(), slab.get_mut().free.pop().expect("a listed slab has room"));
        if slab.get().free.is_empty() {
            slab.remove();
        }
        Some(taken)
    }

    /// Adds a new block of [`SLAB_BYTES`], whose first piece the caller keeps.
    pub fn add(&mut self, block: &Arc<Block>, piece: u64) {
        let free = (1..SLAB_BYTES / piece).rev().map(|index| index * piece).collect();
        self.0
            .entry((block.home.clone(), piece))
            .or_default()
            .insert(block.address, Slab { block: block.clone(), free });
    }

    /// Takes a piece back. An empty slab goes, unless no other of its kind has room.
    pub fn give(&mut self, block: &Arc<Block>, piece: u64, offset: u64) {
        let slabs = self.0.entry((block.home.clone(), piece)).or_default();
        let slab = slabs.entry(block.address).or_insert_with(|| Slab { block: block.clone(), free: Vec::new() });
        slab.free.push(offset);
        if slab.free.len() as u64 == SLAB_BYTES / piece && slabs.len() > 1 {
            slabs.remove(&block.address);
        }
    }
}

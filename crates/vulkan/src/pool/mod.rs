//! A device's ordinary memory: blocks that are sub-allocated, and the allocations that were freed last.
//!
//! Many programs make a temporary buffer for each call. Its block would go back to Vulkan each time and a new one be
//! asked for, which takes milliseconds. So while the device is at work, freed allocations wait for reuse.

mod blocks;
mod holes;

use std::collections::{HashMap, VecDeque};

use ash::vk;

pub(crate) use self::blocks::Allocation;
use self::blocks::{Blocks, Class};
use crate::{Adapter, Result};

/// At most this many allocations wait for reuse, with at most this part of the device's memory.
const MAX_SPARES: usize = 64;
const SPARE_FRACTION: u64 = 16;

/// All that an allocation depends on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Request {
    pub bytes: u64,
    pub alignment: u64,
    pub memory_type: u32,
    pub for_buffer: bool,
    /// The size of the buffer, if the allocation is dedicated to it.
    pub dedicated: Option<u64>,
}

pub(crate) struct Pool {
    device: ash::Device,
    memory_types: Vec<vk::MemoryType>,
    max_block_bytes: u64,
    classes: HashMap<Class, Blocks>,
    /// Oldest first.
    spares: VecDeque<(Request, Allocation)>,
    max_spare_bytes: u64,
    keeps_spares: bool,
}

impl Pool {
    /// `device` was opened on `adapter`, and outlives the pool.
    pub fn new(adapter: &Adapter, device: &ash::Device) -> Self {
        // SAFETY: the physical device belongs to the instance.
        let memory = unsafe { adapter.instance.get_physical_device_memory_properties(adapter.physical) };
        Self {
            device: device.clone(),
            memory_types: memory.memory_types_as_slice().to_vec(),
            max_block_bytes: adapter.capabilities().max_allocation_bytes,
            classes: HashMap::new(),
            spares: VecDeque::new(),
            max_spare_bytes: adapter.capabilities().memory_bytes / SPARE_FRACTION,
            keeps_spares: false,
        }
    }

    /// If the request is for a dedicated allocation, that either takes over `buffer` or comes with an equal one.
    pub fn allocate(&mut self, request: Request, buffer: vk::Buffer) -> Result<Allocation> {
        let spare = self.spares.iter().rposition(|(served, _)| *served == request);
        if let Some((_, allocation)) = spare.and_then(|index| self.spares.remove(index)) {
            return Ok(allocation);
        }
        let flags = self.memory_types[request.memory_type as usize].property_flags;
        let is_mapped = request.for_buffer && flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT);
        let class = Class { memory_type: request.memory_type, is_mapped, for_buffers: request.for_buffer };
        self.with_room(|Self { classes, device, max_block_bytes, .. }| {
            let blocks = classes.entry(class).or_insert_with(|| Blocks::new(class, *max_block_bytes));
            match request.dedicated {
                Some(_) => blocks.dedicate(device, request.bytes, buffer),
                None => blocks.allocate(device, request.bytes, request.alignment),
            }
        })
    }

    /// Runs something that takes memory. If it fails while there are spares, it is run again without them.
    pub fn with_room<T>(&mut self, mut allocate: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        match allocate(self) {
            Err(_) if !self.spares.is_empty() => {
                self.trim(0);
                allocate(self)
            }
            result => result,
        }
    }

    /// Takes back what was allocated for `request`. The device has finished with it.
    pub fn free(&mut self, request: Request, allocation: Allocation) {
        if self.keeps_spares && request.bytes <= self.max_spare_bytes {
            self.spares.push_back((request, allocation));
            self.trim(self.max_spare_bytes);
        } else {
            self.give_back(allocation);
        }
    }

    /// Starts or stops keeping freed allocations. An idle device keeps none, since other programs may need the memory.
    pub fn keep_spares(&mut self, keep: bool) {
        self.keeps_spares = keep;
        if !keep {
            self.trim(0);
        }
    }

    fn trim(&mut self, max_bytes: u64) {
        let mut bytes: u64 = self.spares.iter().map(|(request, _)| request.bytes).sum();
        while (bytes > max_bytes || self.spares.len() > MAX_SPARES)
            && let Some((request, allocation)) = self.spares.pop_front()
        {
            bytes -= request.bytes;
            self.give_back(allocation);
        }
    }

    fn give_back(&mut self, allocation: Allocation) {
        self.classes.get_mut(&allocation.class).expect("it was allocated there").free(&self.device, allocation);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim(0);
        self.classes.drain().for_each(|(_, blocks)| blocks.destroy(&self.device));
    }
}

//! A device's ordinary memory: blocks that are sub-allocated, and the allocations that were freed last.
//!
//! Many programs make a temporary buffer for each call. The allocator would give its block back to Vulkan each time and
//! ask for a new one, which takes milliseconds. So while the device is at work, freed allocations wait for reuse.

use std::collections::VecDeque;

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationSizes, MemoryLocation};

use crate::{Adapter, Result};

/// Memory is taken from Vulkan in blocks that start small, so that a small program stays small, and then grow.
const FIRST_BLOCK_BYTES: u64 = 16 << 20;
const LARGEST_BLOCK_BYTES: u64 = 256 << 20;

/// At most this many allocations wait for reuse, with at most this part of the device's memory.
const MAX_SPARES: usize = 64;
const SPARE_FRACTION: u64 = 16;

/// All that an allocation depends on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Request {
    pub bytes: u64,
    pub alignment: u64,
    pub memory_types: u32,
    pub location: MemoryLocation,
    pub for_buffer: bool,
}

pub(crate) struct Pool {
    allocator: Allocator,
    /// Oldest first.
    spares: VecDeque<(Request, Allocation)>,
    max_spare_bytes: u64,
    keeps_spares: bool,
}

impl Pool {
    /// `device` was opened on `adapter`, and outlives the pool.
    pub fn new(adapter: &Adapter, device: &ash::Device) -> Result<Self> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: adapter.instance.clone(),
            device: device.clone(),
            physical_device: adapter.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(FIRST_BLOCK_BYTES, FIRST_BLOCK_BYTES)
                .with_max_device_memblock_size(LARGEST_BLOCK_BYTES)
                .with_max_host_memblock_size(LARGEST_BLOCK_BYTES),
        })?;
        let max_spare_bytes = adapter.capabilities().memory_bytes / SPARE_FRACTION;
        Ok(Self { allocator, spares: VecDeque::new(), max_spare_bytes, keeps_spares: false })
    }

    pub fn allocate(&mut self, request: Request) -> Result<Allocation> {
        let spare = self.spares.iter().rposition(|(served, _)| *served == request);
        if let Some((_, allocation)) = spare.and_then(|index| self.spares.remove(index)) {
            return Ok(allocation);
        }
        let Request { bytes: size, alignment, memory_types: memory_type_bits, location, for_buffer: linear } = request;
        let desc = AllocationCreateDesc {
            name: "",
            requirements: vk::MemoryRequirements { size, alignment, memory_type_bits },
            location,
            linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        self.with_room(|allocator| Ok(allocator.allocate(&desc)?))
    }

    /// Runs something that takes memory. If it fails while there are spares, it is run again without them.
    pub fn with_room<T>(&mut self, mut allocate: impl FnMut(&mut Allocator) -> Result<T>) -> Result<T> {
        match allocate(&mut self.allocator) {
            Err(_) if !self.spares.is_empty() => {
                self.trim(0);
                allocate(&mut self.allocator)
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
        if let Err(error) = self.allocator.free(allocation) {
            tracing::error!("cannot free device memory: {error}");
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim(0);
    }
}

//! Allocations of one memory type, shared out in ranges.

use std::collections::HashMap;
use std::ptr::NonNull;

use ash::vk;

use super::holes::{Holes, Start};
use crate::Result;

/// Memory is taken from Vulkan in blocks that start small, so that a small program stays small, and then grow.
const FIRST_BLOCK_BYTES: u64 = 16 << 20;
const MAX_DOUBLINGS: usize = 4;

/// What the blocks of a [`Blocks`] have in common. Buffers and images are kept apart, so that `bufferImageGranularity`
/// never applies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub memory_type: u32,
    pub is_mapped: bool,
    pub for_buffers: bool,
}

/// One of Vulkan's allocations.
#[derive(Clone, Copy)]
struct Block {
    memory: vk::DeviceMemory,
    bytes: u64,
    mapped: Option<NonNull<u8>>,
    /// The buffer to which it is dedicated and bound, or null. The block owns it.
    buffer: vk::Buffer,
}

// SAFETY: Vulkan's mappings belong to no thread.
unsafe impl Send for Block {}
// SAFETY: as above, and a block never follows its pointer.
unsafe impl Sync for Block {}

/// A range of a block. The pool takes it back once.
#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub(super) class: Class,
    block: Block,
    /// None if the block was made for this alone.
    start: Option<Start>,
    bytes: u64,
}

impl Allocation {
    /// The memory and offset to bind.
    pub fn binding(&self) -> (vk::DeviceMemory, u64) {
        (self.block.memory, self.start.map_or(0, |start| start.offset))
    }

    /// The buffer that the allocation is dedicated to, and that stays with it.
    pub fn buffer(&self) -> Option<vk::Buffer> {
        Some(self.block.buffer).filter(|&buffer| buffer != vk::Buffer::null())
    }

    pub fn mapped(&self) -> Option<NonNull<u8>> {
        // SAFETY: the offset lies within the block, which is mapped whole.
        self.block.mapped.map(|block| unsafe { block.add(self.binding().1 as usize) })
    }
}

pub(super) struct Blocks {
    class: Class,
    max_block_bytes: u64,
    shared: HashMap<u64, Block>,
    made: u64,
    holes: Holes,
}

impl Blocks {
    pub fn new(class: Class, max_block_bytes: u64) -> Self {
        Self { class, max_block_bytes, shared: HashMap::new(), made: 0, holes: Holes::default() }
    }

    pub fn allocate(&mut self, device: &ash::Device, bytes: u64, alignment: u64) -> Result<Allocation> {
        let class = self.class;
        if let Some(start) = self.holes.take(bytes, alignment) {
            return Ok(Allocation { class, block: self.shared[&start.block], start: Some(start), bytes });
        }
        let block_bytes = (FIRST_BLOCK_BYTES << self.shared.len().min(MAX_DOUBLINGS)).min(self.max_block_bytes);
        // A heap with no room for another block may still have enough for this request.
        let Some(Ok(block)) = (bytes <= block_bytes).then(|| self.new_block(device, block_bytes, None)) else {
            return Ok(Allocation { class, block: self.new_block(device, bytes, None)?, start: None, bytes });
        };
        self.made += 1;
        self.shared.insert(self.made, block);
        self.holes.give(Start { block: self.made, offset: bytes }, block_bytes - bytes);
        Ok(Allocation { class, block, start: Some(Start { block: self.made, offset: 0 }), bytes })
    }

    /// Gives a new buffer a block of its own. On success the buffer is bound, and the block's to destroy.
    pub fn dedicate(&self, device: &ash::Device, bytes: u64, buffer: vk::Buffer) -> Result<Allocation> {
        let block = self.new_block(device, bytes, Some(buffer))?;
        // SAFETY: the block is new, and has the size and a type that the buffer requires.
        unsafe {
            device.bind_buffer_memory(buffer, block.memory, 0).inspect_err(|_| device.free_memory(block.memory, None))
        }?;
        Ok(Allocation { class: self.class, block: Block { buffer, ..block }, start: None, bytes })
    }

    /// Takes back an allocation that nothing uses any more. An empty block goes back to Vulkan, unless it is the last.
    pub fn free(&mut self, device: &ash::Device, Allocation { block, start, bytes, .. }: Allocation) {
        if let Some(start) = start {
            if self.holes.give(start, bytes) < block.bytes || self.shared.len() == 1 {
                return;
            }
            self.holes.remove(Start { offset: 0, ..start }, block.bytes);
            self.shared.remove(&start.block);
        }
        // SAFETY: no allocation lies in the block, and its buffer is null or its own.
        unsafe {
            device.destroy_buffer(block.buffer, None);
            device.free_memory(block.memory, None);
        }
    }

    /// Gives the remaining blocks back, once every allocation has been freed.
    pub fn destroy(self, device: &ash::Device) {
        // SAFETY: no allocation lies in any block.
        self.shared.into_values().for_each(|block| unsafe { device.free_memory(block.memory, None) });
    }

    fn new_block(&self, device: &ash::Device, bytes: u64, owner: Option<vk::Buffer>) -> Result<Block> {
        let buffer = vk::Buffer::null();
        let mut dedication = owner.map(|owner| vk::MemoryDedicatedAllocateInfo::default().buffer(owner));
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info =
            vk::MemoryAllocateInfo::default().allocation_size(bytes).memory_type_index(self.class.memory_type);
        if let Some(dedication) = &mut dedication {
            info = info.push_next(dedication);
        }
        // SAFETY: the device has this memory type, and was opened with buffer device addresses.
        let memory = unsafe { device.allocate_memory(&info.push_next(&mut flags), None) }?;
        if !self.class.is_mapped {
            return Ok(Block { memory, bytes, mapped: None, buffer });
        }
        // SAFETY: the memory is new and visible to the host.
        let mapped = unsafe { device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
        // Out of address space, Mesa 26's lavapipe lets both calls succeed, and gives what `mmap` gave it.
        let Some(mapped) = mapped.ok().filter(|&start| start != libc::MAP_FAILED).and_then(NonNull::new) else {
            // SAFETY: nothing is bound to it.
            unsafe { device.free_memory(memory, None) };
            return Err(crate::Error::OutOfHostMemory);
        };
        Ok(Block { memory, bytes, mapped: Some(mapped.cast()), buffer })
    }
}

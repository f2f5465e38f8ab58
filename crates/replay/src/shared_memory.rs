//! The shared virtual memory that stands for the buffers whose addresses the program knew.
//!
//! A capture does not say which pointers a kernel follows, so each launch must name every live allocation to the
//! driver. To keep that list short however many buffers there are, all but the first few are cut from slabs.

use std::collections::{BTreeSet, HashMap};
use std::ffi::c_void;

use anyhow::Result;
use cl3::{command_queue, memory};
use opencl_sys::CL_MEM_READ_WRITE;

use crate::driver::{Driver, Status};

/// Until the list is this long, each buffer has an allocation of its own, as it had in the program.
const SHORT_LIST: usize = 64;
/// A slab is cut into pieces of one size: a power of two, from a page up to this.
const LARGEST_PIECE: u64 = 1 << 20;
const SMALLEST_PIECE: u64 = 4096;
/// Every device can allocate this much.
const SLAB_BYTES: u64 = 32 << 20;

pub struct SharedMemory<'a> {
    driver: &'a Driver,
    allocations: BTreeSet<*mut c_void>,
    /// By their size.
    free_pieces: HashMap<u64, Vec<*mut c_void>>,
}

/// The memory of one buffer.
#[derive(Clone, Copy)]
pub struct Shared {
    pub pointer: *mut c_void,
    pub bytes: u64,
    /// The size of its piece, if it lies in a slab.
    piece: Option<u64>,
}

impl<'a> SharedMemory<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, allocations: BTreeSet::new(), free_pieces: HashMap::new() }
    }

    /// The start of each of the driver's allocations.
    pub fn allocations(&self) -> Vec<*mut c_void> {
        self.allocations.iter().copied().collect()
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<Shared> {
        if self.allocations.len() < SHORT_LIST || bytes > LARGEST_PIECE {
            return Ok(Shared { pointer: self.ask_driver(bytes)?, bytes, piece: None });
        }
        let piece = bytes.max(SMALLEST_PIECE).next_power_of_two();
        let pointer = match self.free_pieces.entry(piece).or_default().pop() {
            Some(pointer) => pointer,
            None => {
                let slab = self.ask_driver(SLAB_BYTES)?;
                let others =
                    (1..SLAB_BYTES / piece).rev().map(|index| slab.wrapping_byte_add((index * piece) as usize));
                self.free_pieces.insert(piece, others.collect());
                slab
            }
        };
        Ok(Shared { pointer, bytes, piece: Some(piece) })
    }

    /// Takes back memory that no object lies over any more.
    pub fn free(&mut self, shared: Shared) {
        match shared.piece {
            // The queue is in order, so the next buffer's commands follow those of this one.
            Some(piece) => self.free_pieces.entry(piece).or_default().push(shared.pointer),
            None => self.give_back(shared.pointer),
        }
    }

    fn ask_driver(&mut self, bytes: u64) -> Result<*mut c_void> {
        // SAFETY: the context is valid.
        let pointer = unsafe { memory::svm_alloc(self.driver.context.raw, CL_MEM_READ_WRITE, bytes as usize, 0) };
        pointer.cl("allocate shared virtual memory").inspect(|&pointer| _ = self.allocations.insert(pointer))
    }

    fn give_back(&mut self, pointer: *mut c_void) {
        self.allocations.remove(&pointer);
        let _ = command_queue::finish(self.driver.queue.raw);
        // SAFETY: no command uses the memory, and the objects over it are gone.
        let _ = unsafe { memory::svm_free(self.driver.context.raw, pointer) };
    }
}

impl Drop for SharedMemory<'_> {
    fn drop(&mut self) {
        self.allocations().into_iter().for_each(|pointer| self.give_back(pointer));
    }
}

//! Unified shared memory: allocations that the application knows by pointer, and never maps.
//!
//! | Kind | The memory is | On the host, its address leads to |
//! |---|---|---|
//! | Device | The device's | Nothing, and is reserved so that no pointer means two things |
//! | Host, shared | The host's, which devices import | The same pages |

mod block;
mod slabs;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use clutch_vulkan::{DeviceQueue, Extent, Layout};
use opencl_sys::*;
use parking_lot::{Mutex, RwLock};

use self::block::Block;
pub use self::block::{Home, shares_pointers};
use self::slabs::{SLAB_BYTES, Slabs};
use super::addresses::Addresses;
use super::{Corner, Gpus, Region, Slot, Storage};
use crate::runtime::error::{Result, error};

/// What the application asked for, as its queries return it.
#[derive(Clone, Copy)]
pub struct Request {
    pub kind: cl_unified_shared_memory_type_intel,
    pub slot: Option<Slot>,
    pub flags: cl_mem_alloc_flags_intel,
    pub bytes: u64,
}

pub struct Allocation {
    pub request: Request,
    pub address: u64,
    block: Arc<Block>,
    /// The size of its piece, if the block is a slab.
    piece: Option<u64>,
    pub users: Users,
}

impl Allocation {
    pub fn home(&self) -> &Home {
        &self.block.home
    }

    /// The bytes at `address`, which lie in the allocation.
    pub fn region(self: &Arc<Self>, address: u64, bytes: u64) -> Region {
        let corner = Corner::Bytes(Layout::packed(address - self.block.address, Extent::linear(bytes)));
        Region { storage: self.block.storage.clone(), corner, owner: Some(self.clone()) }
    }
}

/// A command that may use an allocation.
pub trait User: Send + Sync {
    fn is_over(&self) -> bool;
    fn wait(&self);
}

/// The commands that a blocking free waits for.
#[derive(Default)]
pub struct Users(Mutex<Vec<Weak<dyn User>>>);

impl Users {
    pub fn add(&self, user: Weak<dyn User>) {
        let mut users = self.0.lock();
        if users.len() == users.capacity() {
            users.retain(|user| user.upgrade().is_some_and(|user| !user.is_over()));
            let len = users.len();
            users.reserve(len);
        }
        users.push(user);
    }

    fn wait(&self) {
        let mut users = self.0.lock();
        users.retain(|user| user.upgrade().is_some_and(|user| !user.is_over()));
        let pending: Vec<_> = users.iter().filter_map(Weak::upgrade).collect();
        drop(users);
        // The last usually follows all the others.
        pending.iter().rev().for_each(|user| user.wait());
    }
}

/// A context's allocations.
#[derive(Default)]
pub struct Usm {
    is_in_use: AtomicBool,
    by_address: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    /// Held while a block is made too, so that two devices cannot come by the same addresses.
    slabs: Mutex<Slabs>,
    /// The kernels that follow pointers in memory, and so may use any allocation.
    pub users_of_all: Users,
    /// The blocks of each device that commands of another have been given, and that may so have moved there.
    travellers: Mutex<HashMap<(Slot, u64), Weak<Storage>>>,
}

impl Usm {
    /// Whether the application has ever made an allocation.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// The allocation that has a byte at `address`.
    pub fn find(&self, address: u64) -> Option<Arc<Allocation>> {
        let all = self.by_address.read();
        let (start, allocation) = all.range(..=address).next_back()?;
        (address - start < allocation.request.bytes).then(|| allocation.clone())
    }

    /// `alignment` divides the page size, or is 0.
    pub fn allocate(
        &self,
        gpus: &Arc<Gpus>,
        addresses: &Addresses,
        home: &Home,
        request: Request,
        alignment: u64,
    ) -> Result<u64> {
        let piece = slabs::piece_bytes(request.bytes.max(alignment));
        let free_piece = piece.and_then(|piece| self.slabs.lock().take(home, piece));
        let new_block = || {
            let bytes = piece.map_or(request.bytes, |_| SLAB_BYTES);
            gpus.with_room(bytes, || {
                let mut slabs = self.slabs.lock();
                let block = Arc::new(Block::new(gpus, addresses, home.clone(), bytes)?);
                piece.inspect(|&piece| slabs.add(&block, piece));
                Ok((block, 0))
            })
        };
        let (block, offset) = free_piece.map_or_else(new_block, Ok)?;
        let address = block.address + offset;
        self.is_in_use.store(true, Relaxed);
        self.by_address
            .write()
            .insert(address, Arc::new(Allocation { request, address, block, piece, users: Users::default() }));
        Ok(address)
    }

    /// Frees the allocation that starts at `address`. If that `is_blocking`, the commands that may use it end first.
    pub fn free(&self, address: u64, is_blocking: bool) -> Result<()> {
        let allocation = self.by_address.write().remove(&address);
        let allocation = allocation
            .ok_or_else(|| error!(CL_INVALID_VALUE, "no allocation of this context starts at {address:#x}"))?;
        if is_blocking {
            self.users_of_all.wait();
            allocation.users.wait();
        }
        if let Some(piece) = allocation.piece {
            self.slabs.lock().give(&allocation.block, piece, address - allocation.block.address);
        }
        Ok(())
    }

    /// Notes that a command of another device is about to get a copy of the device allocation.
    pub fn note_traveller(&self, Allocation { block, .. }: &Allocation) {
        self.travellers.lock().insert((block.home.slots()[0], block.address), Arc::downgrade(&block.storage));
    }

    /// Makes all allocations of the device in `slot` current there, for a kernel that may reach any of them and that is
    /// recorded next in `queue`.
    pub fn bring_home(&self, slot: Slot, queue: DeviceQueue<'_>) -> Result<()> {
        let mut travellers = self.travellers.lock();
        travellers.retain(|_, storage| storage.strong_count() > 0);
        let own = travellers.iter().filter(|((home, _), _)| *home == slot);
        let own: Vec<_> = own.filter_map(|(_, storage)| storage.upgrade()).collect();
        drop(travellers);
        own.iter().try_for_each(|storage| storage.prepare(slot, queue, true))
    }
}

//! Makes buffers whose device addresses the application can use as pointers.
//!
//! Vulkan chooses a buffer's address, and the host may have something of its own there. A pointer would then mean two
//! things. So such a buffer is set aside, which keeps Vulkan from choosing that address again, and another is made:
//!
//! ```text
//! the host's heap    |-----------------|
//! attempts           a |b-----|c-----|d-----|e-----|     e is taken, and a to d are freed
//! ```

use std::sync::Arc;

use clutch_vulkan::{Buffer, DeviceKind, Gpu, HostAllocation, Placement, Reservation, Vacancy};
use opencl_sys::CL_OUT_OF_RESOURCES;

use super::{Exposure, Gpus, Slot, Storage};
use crate::runtime::error::{Result, bail};

/// After a first refusal, buffers have at least this size, so that few of them get past what the host has.
pub const STEP_BYTES: u64 = 2 << 20;
/// The search ends once this much is set aside, in at least so many buffers.
const MAX_REFUSED: (u64, usize) = (4 << 30, 4);

pub enum Attempt<T, R = Arc<Buffer>> {
    Placed(T),
    Refused(R),
}

/// Repeats `attempt`, which makes a buffer of the size that it is given, until that has a usable address.
pub fn search<T, R>(mut bytes: u64, mut attempt: impl FnMut(u64) -> Result<Attempt<T, R>>) -> Result<T> {
    let (mut refused, mut refused_bytes) = (Vec::new(), 0);
    while refused_bytes < MAX_REFUSED.0 || refused.len() < MAX_REFUSED.1 {
        match attempt(bytes)? {
            Attempt::Placed(placed) => return Ok(placed),
            Attempt::Refused(buffer) => refused.push(buffer),
        }
        (refused_bytes, bytes) = (refused_bytes + bytes, bytes.max(STEP_BYTES));
    }
    bail!(
        CL_OUT_OF_RESOURCES,
        "the process already uses the {refused_bytes} bytes of addresses that the device offered"
    )
}

/// A buffer in whole pages of the device's fastest memory.
pub fn device_buffer(gpu: &Gpu, bytes: u64) -> Result<Arc<Buffer>> {
    let placement = if gpu.device().capabilities().mapped_memory { Placement::Unified } else { Placement::Device };
    Ok(Buffer::with_alignment(gpu.device(), bytes, placement, HostAllocation::page_bytes())?)
}

/// Reserves the addresses of a buffer on the host, unless they are the host's already, as on a software device.
pub fn reserve(buffer: &Buffer) -> Result<Option<Vacancy>> {
    let is_foreign = buffer.device().capabilities().kind != DeviceKind::Software;
    Ok(is_foreign.then(|| Reservation::at(buffer.address(), buffer.bytes())).transpose()?)
}

impl Storage {
    /// Storage for a [`device_buffer`] of the device in `slot`.
    pub(super) fn placed(gpus: &Arc<Gpus>, slot: Slot, buffer: &Arc<Buffer>, exposure: Exposure) -> Arc<Self> {
        let mut storage = Self::new(gpus, slot, clutch_vulkan::Resource::Buffer(buffer.clone()), exposure);
        storage.in_place = buffer.mapped().filter(|_| gpus.len() == 1 && buffer.device().capabilities().mapped_memory);
        Arc::new(storage)
    }

    /// Keeps the memory until the work so far is complete, since a kernel may reach it through a pointer in memory.
    pub(super) fn hold_for_work_so_far(&self) {
        let released = self.keepers.lock().released.clone();
        for (gpu, copy) in self.gpus.iter().zip(&self.copies) {
            if let Some(resource) = copy.resource.get() {
                gpu.hold_for_work_so_far(Arc::new((resource.clone(), released.clone())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_search_holds_what_is_refused_and_soon_gets_past_a_large_heap() {
        let (held, mut next) = (Rc::new(()), 0);
        let found = search(4096, |bytes| {
            let address = next;
            next += bytes;
            let attempts = Rc::strong_count(&held);
            Ok(if address < 1 << 30 { Attempt::Refused(held.clone()) } else { Attempt::Placed((address, attempts)) })
        });
        assert_eq!((found.unwrap(), Rc::strong_count(&held)), (((1 << 30) + 4096, 514), 1));
        assert_eq!(search(1, |_| Ok(Attempt::<(), _>::Refused(()))).unwrap_err().code, CL_OUT_OF_RESOURCES);
    }
}

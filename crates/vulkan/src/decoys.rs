//! Getting over a refused import, on a driver that takes one for a full heap.
//!
//! After a refusal, NVIDIA 580 fails each of the process's allocations of that size or more, on any device, until some
//! memory of the same kind is freed. So a device that imports keeps a little of each kind, only to free it then.

use ash::vk;
use parking_lot::Mutex;

use crate::Adapter;

const DECOY_BYTES: u64 = 4096;

#[derive(Default)]
pub(crate) struct Decoys(Mutex<Vec<vk::DeviceMemory>>);

impl Decoys {
    pub fn stock(&self, adapter: &Adapter, device: &ash::Device) {
        let mut decoys = self.0.lock();
        if decoys.is_empty() {
            decoys.extend(adapter.memory_types(u32::MAX).into_iter().filter_map(|(index, _)| {
                let info = vk::MemoryAllocateInfo::default().allocation_size(DECOY_BYTES).memory_type_index(index);
                // SAFETY: the device has this memory type, and it needs no feature.
                unsafe { device.allocate_memory(&info, None) }.ok()
            }));
        }
    }

    pub fn free(&self, device: &ash::Device) {
        // SAFETY: the memory is this device's, and nothing is bound to it.
        self.0.lock().drain(..).for_each(|memory| unsafe { device.free_memory(memory, None) });
    }
}

//! The descriptor sets of one command buffer. They are handed out in turn, and all freed at once.

use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::{DescriptorKind, Device, Pipeline, Result};

const SETS_PER_POOL: u32 = 128;
const DESCRIPTORS_PER_POOL: u32 = 512;

#[derive(Default)]
pub struct DescriptorPools {
    pools: Vec<Owned<vk::DescriptorPool>>,
    /// How many pools are in use, and the sets and descriptors that the last of them has left.
    used: usize,
    room: (u32, u32),
}

impl DescriptorPools {
    pub fn allocate(&mut self, device: &Arc<Device>, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let needed = pipeline.bindings.len() as u32;
        if self.room.0 == 0 || self.room.1 < needed {
            if self.used == self.pools.len() {
                self.pools.push(new_pool(device)?);
            }
            self.used += 1;
            self.room = (SETS_PER_POOL, DESCRIPTORS_PER_POOL);
        }
        self.room = (self.room.0 - 1, self.room.1.saturating_sub(needed));
        let (pool, layouts) = (self.pools[self.used - 1].raw, [pipeline.set_layout.raw]);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: `&mut self` excludes other users of the pool.
        Ok(unsafe { device.raw.allocate_descriptor_sets(&info) }?[0])
    }

    /// # Safety
    /// The device must have finished with every set.
    pub unsafe fn reset(&mut self) -> Result<()> {
        for pool in &self.pools[..self.used] {
            // SAFETY: the caller's promise.
            unsafe { pool.device.raw.reset_descriptor_pool(pool.raw, vk::DescriptorPoolResetFlags::empty()) }?;
        }
        (self.used, self.room) = (0, (0, 0));
        Ok(())
    }
}

fn new_pool(device: &Arc<Device>) -> Result<Owned<vk::DescriptorPool>> {
    use DescriptorKind::*;
    let sizes = [SampledImage, StorageImage, SampledTexels, StorageTexels, Sampler]
        .map(|kind| vk::DescriptorPoolSize { ty: kind.vulkan(), descriptor_count: DESCRIPTORS_PER_POOL });
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
    // SAFETY: `info` is complete.
    Ok(device.own(unsafe { device.raw.create_descriptor_pool(&info, None) }?))
}

//! Passing exported, imported and lent resources between Clutch and the API that shares them.

use ash::vk;
use smallvec::SmallVec;

use super::{Encoder, GENERAL, Purpose, image_barrier};
use crate::memory::Memory;
use crate::{DeviceQueue, Resource, Result};

/// One side of a handover.
#[derive(Clone, Copy)]
struct Side {
    family: u32,
    layout: vk::ImageLayout,
    accesses: vk::AccessFlags,
}

impl DeviceQueue<'_> {
    /// Acquires or releases the application's resources. A lent one follows its object's last handover, in any queue.
    pub fn hand_over(self, resources: &[Resource], is_acquire: bool) -> Result<()> {
        let successions = resources.iter().filter_map(|resource| match resource.memory() {
            Memory::Lent(terms) if resource.needs_barriers() => Some(terms.share.handovers()),
            _ => None,
        });
        let transfer = if is_acquire { Encoder::acquire_external } else { Encoder::release_external };
        self.succeed(successions, || self.record_plain(|encoder| transfer(encoder, resources)))
    }
}

impl Resource {
    /// The application's own order is all that a lent resource needs, if it stays in its family and its layout.
    fn needs_barriers(&self) -> bool {
        self.memory().partner() != (None, GENERAL)
    }
}

impl Encoder {
    /// Takes resources over from the API that shares them.
    pub fn acquire_external(&mut self, resources: &[Resource]) {
        let accesses = self.accesses();
        self.transfer_ownership(resources, true, |ours, theirs| [theirs, Side { accesses, ..ours }]);
    }

    /// Hands resources to the API that shares them. A new image needs this before that API first uses it.
    pub fn release_external(&mut self, resources: &[Resource]) {
        let accesses = self.writes();
        self.transfer_ownership(resources, false, |ours, theirs| [Side { accesses, ..ours }, theirs]);
    }

    /// `ends` is given both sides, and says from which to which the transfer goes.
    fn transfer_ownership(&mut self, resources: &[Resource], is_acquire: bool, ends: impl Fn(Side, Side) -> [Side; 2]) {
        let (mut buffers, mut images) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        let ours =
            Side { family: self.device().families.compute.family, layout: GENERAL, accesses: Default::default() };
        for resource in resources {
            self.hold(resource);
            if !resource.needs_barriers() {
                continue;
            }
            // A recording is whole in itself, and runs while nothing is acquired.
            if let Memory::Lent(terms) = resource.memory()
                && self.purpose != Purpose::Recording
                && !terms.share.set(is_acquire)
            {
                continue;
            }
            let (family, layout) = resource.memory().partner();
            let [from, to] = ends(ours, Side { family: family.unwrap_or(ours.family), layout, ..ours });
            let families = if family.is_some() { [from.family, to.family] } else { [vk::QUEUE_FAMILY_IGNORED; 2] };
            macro_rules! between_families {
                ($barrier:expr) => {
                    ($barrier.src_queue_family_index(families[0]).src_access_mask(from.accesses))
                        .dst_queue_family_index(families[1])
                        .dst_access_mask(to.accesses)
                };
            }
            match resource {
                Resource::Buffer(buffer) => {
                    let whole = vk::BufferMemoryBarrier::default().buffer(buffer.handle.raw).size(vk::WHOLE_SIZE);
                    buffers.push(between_families!(whole));
                }
                Resource::Image(image) => {
                    images.push(between_families!(image_barrier(image).old_layout(from.layout).new_layout(to.layout)));
                }
            }
        }
        // In a recording, a lent resource may be named several times, as the planes of one image are, and changes hands once.
        buffers.sort_by_key(|barrier| barrier.buffer);
        buffers.dedup_by_key(|barrier| barrier.buffer);
        let subresource = |it: &vk::ImageMemoryBarrier<'_>| {
            (it.image, it.subresource_range.base_mip_level, it.subresource_range.aspect_mask)
        };
        images.sort_by_key(subresource);
        images.dedup_by_key(|barrier| subresource(barrier));
        if !(buffers.is_empty() && images.is_empty()) {
            self.pipeline_barrier(self.stages(), &[], &buffers, &images);
        }
    }
}

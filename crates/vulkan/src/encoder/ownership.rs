//! Passing exported and imported resources between Clutch and the API that shares them.

use ash::vk;
use smallvec::SmallVec;

use super::{Encoder, image_barrier};
use crate::Resource;

impl Encoder {
    /// Takes resources over from the API that shares them.
    pub fn acquire_external(&mut self, resources: &[Resource]) {
        let accesses = self.accesses();
        self.transfer_ownership(resources, |ours, theirs| [(theirs, vk::AccessFlags::empty()), (ours, accesses)]);
    }

    /// Hands resources to the API that shares them. A new image needs this before that API first uses it.
    pub fn release_external(&mut self, resources: &[Resource]) {
        let writes = self.writes();
        self.transfer_ownership(resources, |ours, theirs| [(ours, writes), (theirs, vk::AccessFlags::empty())]);
    }

    /// `ends` is given both queue families, and says from which family and accesses to which the transfer goes.
    fn transfer_ownership(&mut self, resources: &[Resource], ends: impl Fn(u32, u32) -> [(u32, vk::AccessFlags); 2]) {
        let (mut buffers, mut images) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        for resource in resources {
            self.hold(resource);
            let ours = self.device().capabilities().families.compute.family;
            let [from, to] = ends(ours, resource.memory().partner_family());
            macro_rules! between_families {
                ($barrier:expr) => {
                    ($barrier.src_queue_family_index(from.0).src_access_mask(from.1))
                        .dst_queue_family_index(to.0)
                        .dst_access_mask(to.1)
                };
            }
            match resource {
                Resource::Buffer(buffer) => {
                    let whole = vk::BufferMemoryBarrier::default().buffer(buffer.handle.raw).size(vk::WHOLE_SIZE);
                    buffers.push(between_families!(whole));
                }
                Resource::Image(image) => images.push(between_families!(image_barrier(image))),
            }
        }
        self.pipeline_barrier(self.stages(), &[], &buffers, &images);
    }
}

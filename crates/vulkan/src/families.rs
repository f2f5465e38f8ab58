//! Which of a physical device's queues Clutch asks for.

use ash::vk;

use crate::{Error, Result};

/// Four for ordinary work and one for work of high priority. Each queue adds to the time that opening a device takes.
const MOST_COMPUTE_QUEUES: u32 = 5;
/// One for each direction of the bus.
const MOST_TRANSFER_QUEUES: u32 = 2;
/// The most queues of either kind that `CLUTCH_QUEUES` can ask for.
const MOST_FOR_TESTS: u32 = 16;

/// Queues of one kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueGroup {
    pub family: u32,
    /// How many Clutch runs.
    pub count: u32,
    /// How many of the family's own queues those are laid over. Only tests make it less than `count`.
    pub hardware: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Families {
    pub compute: QueueGroup,
    /// The queues that only copy, beside the shaders. There may be none.
    pub transfer: QueueGroup,
    pub timestamp_bits: u32,
}

impl Families {
    pub fn choose(families: &[vk::QueueFamilyProperties]) -> Result<Self> {
        use vk::QueueFlags as Flags;
        let numbered = || (0..).zip(families).filter(|(_, family)| family.timestamp_valid_bits > 0);
        // A queue with no graphics answers sooner: by a microsecond or two on NVIDIA.
        let compute = (numbered().filter(|(_, family)| family.queue_flags.contains(Flags::COMPUTE)))
            .min_by_key(|(_, family)| family.queue_flags.contains(Flags::GRAPHICS))
            .ok_or_else(|| Error::Unsupported("a compute queue with timestamps".into()))?;
        let timestamp_bits = compute.1.timestamp_valid_bits;
        let transfer = numbered().find(|(_, family)| {
            family.queue_flags & !(Flags::SPARSE_BINDING | Flags::PROTECTED) == Flags::TRANSFER
                && family.timestamp_valid_bits == timestamp_bits
        });

        let mut wanted = clutch_settings::QUEUES.list().map(|count| count.parse::<u32>().ok());
        let mut group = |found: Option<(u32, &vk::QueueFamilyProperties)>, least: u32, most: u32| {
            let (family, available) = found.map_or((compute.0, 0), |(index, family)| (index, family.queue_count));
            let count = wanted.next().flatten().map_or(available.min(most), |count| count.clamp(least, MOST_FOR_TESTS));
            QueueGroup { family, count, hardware: count.min(available) }
        };
        let compute = group(Some(compute), 1, MOST_COMPUTE_QUEUES);
        Ok(Self { compute, transfer: group(transfer, 0, MOST_TRANSFER_QUEUES), timestamp_bits })
    }

    /// Whether the last compute queue is kept for work of high priority.
    pub fn has_high_priority_queue(&self) -> bool {
        self.compute.count > 2
    }

    /// Each family with the priorities of the queues to create in it.
    pub fn priorities(&self) -> Vec<(u32, Vec<f32>)> {
        let mut groups = [self.compute, self.transfer].map(|group| (group.family, vec![0.5; group.hardware as usize]));
        if self.has_high_priority_queue() {
            groups[0].1[self.compute.hardware as usize - 1] = 1.0;
        }
        groups.into_iter().filter(|(_, priorities)| !priorities.is_empty()).collect()
    }

    /// The families that must share a buffer for the transfer queues to reach it, unless they are one.
    pub fn both(&self) -> Option<[u32; 2]> {
        (self.transfer.hardware > 0).then_some([self.compute.family, self.transfer.family])
    }
}

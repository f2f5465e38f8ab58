//! Which of a physical device's queues Clutch asks for.

use ash::vk;

use crate::{Error, Result};

/// Four for ordinary work and one for work of high priority. On NVIDIA, each adds 17 ms to opening a device.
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
    /// The family and the index of the queue for sparse binding.
    pub binding: Option<(u32, u32)>,
    /// 0 if the queues have no timestamps.
    pub timestamp_bits: u32,
}

impl Families {
    pub fn choose(families: &[vk::QueueFamilyProperties]) -> Result<Self> {
        use vk::QueueFlags as Flags;
        let numbered = || (0..).zip(families);
        // A queue with no graphics answers sooner: by a microsecond or two on NVIDIA.
        let compute = (numbered().filter(|(_, family)| family.queue_flags.contains(Flags::COMPUTE)))
            .min_by_key(|(_, family)| (family.timestamp_valid_bits == 0, family.queue_flags.contains(Flags::GRAPHICS)))
            .ok_or_else(|| Error::Unsupported("a compute queue".into()))?;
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
        Ok(Self { compute, transfer: group(transfer, 0, MOST_TRANSFER_QUEUES), binding: None, timestamp_bits })
    }

    /// Chooses a queue for sparse binding, and returns whether there is one. So that making a buffer waits for no
    /// kernel, it is a transfer queue if one can bind, or else a queue of its own if the device has one to spare.
    pub fn add_binding_queue(&mut self, families: &[vk::QueueFamilyProperties]) -> bool {
        use vk::QueueFlags as Flags;
        // The families for video may need extensions.
        let plain = Flags::GRAPHICS | Flags::COMPUTE | Flags::TRANSFER | Flags::SPARSE_BINDING | Flags::PROTECTED;
        let binds = |flags: Flags| flags.contains(Flags::SPARSE_BINDING) && plain.contains(flags);
        let taken = |family| {
            [self.compute, self.transfer]
                .iter()
                .filter(|group| group.family == family)
                .map(|group| group.hardware)
                .sum()
        };
        let spare = ((0..).zip(families))
            .filter(|&(index, family)| binds(family.queue_flags) && family.queue_count > taken(index))
            .min_by_key(|(_, family)| family.queue_flags.contains(Flags::GRAPHICS));
        let shared = binds(families[self.compute.family as usize].queue_flags).then_some((self.compute.family, 0));
        let QueueGroup { family, hardware, .. } = self.transfer;
        let transfer = (hardware > 0 && binds(families[family as usize].queue_flags)).then(|| (family, hardware - 1));
        self.binding = transfer.or(spare.map(|(index, _)| (index, taken(index)))).or(shared);
        self.binding.is_some()
    }

    /// The application's `count` queues of one family, in place of these.
    pub fn lent(self, family: u32, count: u32, timestamp_bits: u32) -> Self {
        let (compute, transfer) =
            (QueueGroup { family, count, hardware: count }, QueueGroup { family, count: 0, hardware: 0 });
        Self { compute, transfer, binding: None, timestamp_bits: timestamp_bits.min(self.timestamp_bits) }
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
        let mut all: Vec<_> = groups.into_iter().filter(|(_, priorities)| !priorities.is_empty()).collect();
        if let Some((family, index)) = self.binding {
            match all.iter_mut().find(|(used, _)| *used == family) {
                Some((_, priorities)) => priorities.resize(priorities.len().max(index as usize + 1), 0.5),
                None => all.push((family, vec![0.5])),
            }
        }
        all
    }

    /// The families that must share a buffer for the transfer queues to reach it, unless they are one.
    pub fn both(&self) -> Option<[u32; 2]> {
        (self.transfer.hardware > 0).then_some([self.compute.family, self.transfer.family])
    }
}

#[cfg(test)]
mod tests {
    use vk::QueueFlags as Flags;

    use super::*;

    #[test]
    fn binding_gets_a_transfer_queue_or_a_spare_one_or_else_shares_the_first() {
        // The binding queue, and the number of queues that are created in each family.
        let choose = |listed: &[(Flags, u32)]| {
            let family = |&(queue_flags, queue_count)| vk::QueueFamilyProperties {
                queue_flags,
                queue_count,
                timestamp_valid_bits: 64,
                ..Default::default()
            };
            let listed: Vec<_> = listed.iter().map(family).collect();
            let mut families = Families::choose(&listed).unwrap();
            families.add_binding_queue(&listed);
            (families.binding, Vec::from_iter(families.priorities().iter().map(|(family, each)| (*family, each.len()))))
        };
        let (sparse, compute) = (Flags::SPARSE_BINDING, Flags::COMPUTE | Flags::TRANSFER);
        let all = compute | sparse | Flags::GRAPHICS;
        let discrete = [(all, 16), (Flags::TRANSFER | sparse, 2), (compute | sparse, 8)];
        assert_eq!(choose(&discrete), (Some((1, 1)), vec![(2, 5), (1, 2)]));
        assert_eq!(choose(&[(compute, 4), (sparse, 1)]), (Some((1, 0)), vec![(0, 4), (1, 1)]));
        assert_eq!(choose(&[(all, 1)]), (Some((0, 0)), vec![(0, 1)]));
        assert_eq!(choose(&[(compute, 1)]), (None, vec![(0, 1)]));
    }
}

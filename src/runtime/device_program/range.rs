//! Covering an ND-range with Vulkan dispatches, and choosing its work-group size.

use clutch_compiler::abi;
use clutch_vulkan::Capabilities;

/// The work-items in a group whose size is left to Clutch.
const PREFERRED_ITEMS: u64 = 256;
/// A row of this many work-items has such a group for every core of the largest GPUs.
const FILLING_ROW: u64 = 256 * PREFERRED_ITEMS;
/// Items that are neighbours in the first dimension run together and share memory transactions.
const PREFERRED_WIDTH: u64 = 32;
/// Serves every range of several rows that is narrower than [`PREFERRED_WIDTH`] in all dimensions. A closer fit would
/// save microseconds, and each new shape costs a pipeline.
const SMALL_SHAPE: [u32; 3] = [8, 4, 1];

/// Unused dimensions have an offset of 0 and a size of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u32; 3],
}

/// One dispatch: a box of work-groups of one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub first_group: [u64; 3],
    pub groups: [u32; 3],
    pub local: [u32; 3],
}

/// A device's limits on a work-group.
#[derive(Clone, Copy)]
pub struct GroupLimits {
    pub items: u32,
    pub size: [u32; 3],
}

impl Range {
    pub const SINGLE: Self = Self { dimensions: 1, offset: [0; 3], global: [1; 3], local: [1; 3] };

    pub fn group_count(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis].into()))
    }

    pub fn items(&self) -> u64 {
        self.global.iter().fold(1, |items: u64, &size| items.saturating_mul(size))
    }

    pub fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis].into()))
    }

    /// Whether one dispatch with Vulkan's own 32-bit ids covers the range, if trailing groups may be whole.
    pub fn is_plain(&self, max_groups: [u32; 3]) -> bool {
        let groups = self.group_count();
        self.offset == [0; 3]
            && (0..3).all(|axis| {
                groups[axis] <= max_groups[axis].into() && groups[axis] * u64::from(self.local[axis]) < 1 << 31
            })
    }

    /// The one dispatch of a range that [`Self::is_plain`].
    pub fn whole(&self) -> Part {
        Part { first_group: [0; 3], groups: self.group_count().map(|count| count as u32), local: self.local }
    }

    /// The dispatches. With `round_up`, trailing groups are whole; otherwise they are smaller, in dispatches of their own.
    pub fn parts(self, max_groups: [u32; 3], round_up: bool) -> impl Iterator<Item = Part> {
        let along = move |axis: usize| {
            let (global, local, step) = (self.global[axis], self.local[axis], max_groups[axis]);
            let whole = if round_up { global.div_ceil(local.into()) } else { global / u64::from(local) };
            let rest = if round_up { 0 } else { (global % u64::from(local)) as u32 };
            let runs = (0..whole)
                .step_by(step as usize)
                .map(move |first| (first, (whole - first).min(step.into()) as u32, local));
            runs.chain((rest > 0).then_some((whole, 1, rest)))
        };
        along(2).flat_map(move |z| {
            along(1).flat_map(move |y| {
                along(0).map(move |x| Part {
                    first_group: [x.0, y.0, z.0],
                    groups: [x.1, y.1, z.1],
                    local: [x.2, y.2, z.2],
                })
            })
        })
    }
}

/// The work-group size for a launch that gives none. For a kernel that cannot tell, it need not divide the range.
pub fn choose_local_size(kernel: &abi::Kernel, global: [u64; 3], limits: GroupLimits) -> [u32; 3] {
    if kernel.observes_work_groups || kernel.required_work_group_size.is_some() {
        suggest_local_size(kernel, global, limits)
    } else {
        rounded_shape(global, limits)
    }
}

/// The work-group size to run in place of the one that was asked for, if there is a better one.
///
/// Each size needs a pipeline, and programs that tune themselves try many. So a kernel that cannot tell gets one size for
/// its rows of work-items. A large kernel always does: a small one, which leaves the driver all registers. Others do
/// unless their smaller groups would spread a short row over more cores. In several dimensions the application's shape
/// stays, as it decides which accesses share a cache.
pub fn regrouped(kernel: &abi::Kernel, range: &Range, device: &Capabilities) -> Option<[u32; 3]> {
    if kernel.observes_work_groups || kernel.required_work_group_size.is_some() || range.global[1..] != [1, 1] {
        return None;
    }
    // Lanes in lockstep never get past a lock that one of them holds, so programs keep them apart by tiny groups.
    if kernel.may_lock && range.local[0] < device.sub_group_size {
        return None;
    }
    // Software shares out whole groups among its threads. A GPU's core holds too few groups to be filled by one
    // sub-group of each.
    let sub_groups = if device.target.emulates_lanes { 1 } else { 2 };
    if kernel.is_large {
        return Some([sub_groups * device.sub_group_size, 1, 1]);
    }
    let local = [device.limits.max_compute_work_group_invocations.min(PREFERRED_ITEMS as u32), 1, 1];
    let is_one_dispatch = || Range { local, ..*range }.is_plain(device.limits.max_compute_work_group_count);
    ((range.global[0] >= FILLING_ROW || range.local[0] >= local[0]) && is_one_dispatch()).then_some(local)
}

/// A work-group size that the application could have given itself.
pub fn suggest_local_size(kernel: &abi::Kernel, global: [u64; 3], limits: GroupLimits) -> [u32; 3] {
    if let Some(required) = kernel.required_work_group_size {
        return required;
    }
    let dividing = dividing_shape(global, limits);
    let enough = global.iter().fold(1, |items: u64, &size| items.saturating_mul(size)).min(PREFERRED_WIDTH);
    if kernel.uniform_work_groups || u64::from(dividing.iter().product::<u32>()) >= enough {
        return dividing;
    }
    let rounded = rounded_shape(global, limits);
    std::array::from_fn(|axis| global[axis].min(rounded[axis].into()) as u32)
}

/// A shape of powers of two, so that few pipelines serve all ranges.
fn rounded_shape(global: [u64; 3], limits: GroupLimits) -> [u32; 3] {
    if global[1..] == [1, 1] {
        let items = global[0].clamp(PREFERRED_WIDTH, PREFERRED_ITEMS).next_power_of_two() as u32;
        return [items.min(1 << limits.items.min(limits.size[0]).ilog2()), 1, 1];
    }
    if global.iter().all(|&size| size < PREFERRED_WIDTH) {
        return SMALL_SHAPE;
    }
    // Each side as its logarithm, and how many more doublings the group has room for.
    let (mut shape, mut room) = ([0; 3], PREFERRED_ITEMS.min(limits.items.into()).ilog2());
    let mut grow = |axis: usize, up_to: u64| {
        let wanted = up_to.min(PREFERRED_ITEMS).next_power_of_two().ilog2().min(limits.size[axis].ilog2());
        let doublings = wanted.saturating_sub(shape[axis]).min(room);
        (shape[axis], room) = (shape[axis] + doublings, room - doublings);
    };
    grow(0, global[0].min(PREFERRED_WIDTH));
    for axis in [1, 2, 0] {
        grow(axis, global[axis]);
    }
    // Small ranges then share one pipeline.
    grow(0, PREFERRED_WIDTH);
    shape.map(|side| 1 << side)
}

/// A large shape that divides the range, about as wide as the rounded one.
fn dividing_shape(global: [u64; 3], limits: GroupLimits) -> [u32; 3] {
    let budget = (PREFERRED_ITEMS as u32).min(limits.items);
    let divisor = |axis: usize, most: u32| {
        (1..=most.min(limits.size[axis])).rev().find(|&size| global[axis].is_multiple_of(size.into())).unwrap_or(1)
    };
    let narrow = divisor(0, PREFERRED_WIDTH as u32);
    let y = divisor(1, budget / narrow);
    let z = divisor(2, budget / (narrow * y));
    [divisor(0, budget / (y * z)), y, z]
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: GroupLimits = GroupLimits { items: 1024, size: [1024, 1024, 64] };

    #[test]
    fn shapes_suit_the_range() {
        assert_eq!(rounded_shape([1_000_003, 1, 1], LIMITS), [256, 1, 1]);
        assert_eq!(rounded_shape([1920, 1080, 1], LIMITS), [32, 8, 1]);
        assert_eq!(rounded_shape([1, 5000, 1], LIMITS), [1, 256, 1]);
        assert_eq!(rounded_shape([3, 1, 1], LIMITS), [32, 1, 1]);
        assert_eq!([[1, 2, 1], [31, 5, 17]].map(|global| rounded_shape(global, LIMITS)), [SMALL_SHAPE; 2]);
        assert_eq!(dividing_shape([1000, 1, 1], LIMITS), [250, 1, 1]);
        assert_eq!(dividing_shape([1920, 1080, 1], LIMITS), [32, 8, 1]);
        assert_eq!(dividing_shape([1009, 64, 1], LIMITS), [1, 64, 1]);
    }

    #[test]
    fn parts_split_at_the_group_limit_and_before_a_smaller_group() {
        let range = Range { dimensions: 1, offset: [0; 3], global: [23, 1, 1], local: [4, 1, 1] };
        let along_x = |round_up| -> Vec<_> {
            range.parts([3; 3], round_up).map(|part| (part.first_group[0], part.groups[0], part.local[0])).collect()
        };
        assert_eq!(along_x(false), [(0, 3, 4), (3, 2, 4), (5, 1, 3)]);
        assert_eq!(along_x(true), [(0, 3, 4), (3, 3, 4)]);
    }
}

//! How long a launch will take, as learnt from earlier ones. It decides where batches end, and whether a launch is cut
//! into slices that stay clear of the GPU's watchdog.
//!
//! A kernel's time may depend on its arguments, such as a number of rounds. So launches fall into classes by the order
//! of magnitude of their size and of each word of their scalar arguments, and each class is timed by itself:
//!
//! ```text
//! launch          class                 expected              what happens
//! rounds = 10     new                   unknown               timed, in submissions of its own
//! rounds = 12     that of 4 to 15       the last time, 40 us  batched
//! rounds = 10^6   new                   unknown               timed, in slices
//! rounds = 10^6   that of 2^18 to 2^20  4 s                   timed, in 40 slices
//! ```

use std::hash::Hasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use clutch_vulkan::{Capabilities, MAX_BATCH_COST, Observer, Stopwatch};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHasher};

/// A shader's further classes count as one, which bounds memory and the launches that are slow for being unknown.
const MAX_CLASSES: usize = 1024;
/// A launch is timed if it is expected to take this long, and otherwise once in so many.
const ALWAYS_TIMED: Duration = Duration::from_millis(1);
const TIMED_ONCE_IN: u32 = 256;
/// A launch of twice this time is cut into slices of this time. amdgpu resets the GPU after twenty times as long.
const SLICE: Duration = Duration::from_millis(100);
/// The slices of a launch whose time is unknown. It may then take two minutes, and the cuts cost under a millisecond.
const UNKNOWN_SLICES: u64 = 64;
/// A slice has at least the work-items that the device holds at once. It would otherwise leave some of it idle, and a
/// kernel whose work-groups wait for one another would never end.
const ASSUMED_ITEMS_PER_COMPUTE_UNIT: u32 = 2560;
const ASSUMED_COMPUTE_UNITS: u32 = 64;

/// The classes of one shader.
#[derive(Default)]
pub struct Costs(Mutex<FxHashMap<u64, Arc<Class>>>);

#[derive(Default)]
pub struct Class {
    pub key: u64,
    /// In picoseconds, and 0 until a launch has been timed.
    time_per_item: AtomicU64,
    launches: AtomicU32,
}

/// Names the class of a launch of so many work-items, with these scalar arguments.
pub fn class_key<'a>(items: u64, values: impl Iterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write_u32(items.leading_zeros() / 2);
    for value in values {
        let (words, rest) = value.as_chunks();
        let rest = rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        for word in words.iter().map(|&word| u32::from_le_bytes(word)).chain([rest]) {
            hasher.write_u32(word.leading_zeros() / 2);
        }
    }
    hasher.finish()
}

impl Costs {
    pub fn class(&self, key: u64) -> Arc<Class> {
        let mut classes = self.0.lock();
        let key = if classes.len() < MAX_CLASSES || classes.contains_key(&key) { key } else { 0 };
        classes.entry(key).or_insert_with(|| Arc::new(Class { key, ..Class::default() })).clone()
    }
}

/// How to submit one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub is_known: bool,
    /// The most work-items in a slice, and the time to expect of one.
    pub slice_items: u64,
    pub slice_cost: Duration,
}

impl Class {
    pub fn estimate(&self, items: u64, device: &Capabilities) -> Estimate {
        let units = device.chip.compute_units.unwrap_or(ASSUMED_COMPUTE_UNITS);
        let resident = units * device.chip.items_per_compute_unit.unwrap_or(ASSUMED_ITEMS_PER_COMPUTE_UNIT);
        estimate(self.time_per_item.load(Relaxed), items, resident.into())
    }

    /// Counts a launch, and returns whether to time it.
    pub fn is_due(&self, estimate: Estimate) -> bool {
        let launches = self.launches.load(Relaxed).wrapping_add(1);
        self.launches.store(launches, Relaxed);
        !estimate.is_known || estimate.slice_cost >= ALWAYS_TIMED || launches.is_multiple_of(TIMED_ONCE_IN)
    }
}

fn estimate(time_per_item: u64, items: u64, resident: u64) -> Estimate {
    if time_per_item == 0 {
        let slice_items = items.div_ceil(UNKNOWN_SLICES).next_multiple_of(resident);
        return Estimate { is_known: false, slice_items, slice_cost: MAX_BATCH_COST };
    }
    let cost = |items: u64| Duration::from_nanos(time_per_item.saturating_mul(items) / 1000);
    if cost(items) < 2 * SLICE {
        return Estimate { is_known: true, slice_items: items, slice_cost: cost(items) };
    }
    let slice_items = (SLICE.as_nanos() as u64 * 1000 / time_per_item / resident).max(1) * resident;
    Estimate { is_known: true, slice_items, slice_cost: cost(slice_items.min(items)) }
}

/// A launch that is being timed.
pub struct Sample {
    pub class: Arc<Class>,
    pub items: u64,
    pub stopwatch: Stopwatch,
}

impl Observer for Sample {
    fn reached(&self, result: clutch_vulkan::Result<()>) -> bool {
        if let Ok(elapsed) = result.and_then(|()| self.stopwatch.elapsed()) {
            let time_per_item = (elapsed.as_nanos() as u64).saturating_mul(1000) / self.items;
            self.class.time_per_item.store(time_per_item.max(1), Relaxed);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_fills_the_device_and_stays_near_its_time() {
        let slices = |time_per_item, items| {
            let Estimate { slice_items, slice_cost, .. } = estimate(time_per_item, items, 1000);
            (items.div_ceil(slice_items), slice_cost.as_millis())
        };
        // A microsecond for each item.
        assert_eq!([150_000, 4_000_000].map(|items| slices(1_000_000, items)), [(1, 150), (40, 100)]);
        // A millisecond, so that one device's worth takes a second.
        assert_eq!([1000, 3000].map(|items| slices(1_000_000_000, items)), [(1, 1000), (3, 1000)]);
        assert_eq!([999, 3000, 64_000_000].map(|items| slices(0, items).0), [1, 3, 64]);
    }

    #[test]
    fn launches_share_a_class_unless_a_number_differs_by_an_order_of_magnitude() {
        let costs = Costs::default();
        let class = |items, rounds: u32| costs.class(class_key(items, [&rounds.to_le_bytes()[..]].into_iter()));
        assert!(Arc::ptr_eq(&class(100, 10), &class(120, 12)));
        assert!(!Arc::ptr_eq(&class(100, 10), &class(100, 100)));
        assert!(!Arc::ptr_eq(&class(100, 10), &class(1000, 10)));
    }
}

//! The free ranges of some blocks of memory. Taking and returning a range each cost logarithmic time.
//!
//! Every hole is in two ordered sets: by place, to merge a returned range with its neighbours, and by size, to find the
//! smallest that fits. Say the holes are 100..400 and 1000..1600, and 256 bytes are wanted at a multiple of 256.
//!
//! 1. The smallest hole with 256 bytes is 100..400. The range would be 256..512, which does not fit.
//! 2. Any number of other holes might fail likewise, so none is tried. The smallest hole with 256 + 255 bytes is sure
//!    to fit: 1000..1600 gives 1024..1280, and leaves 1000..1024 and 1280..1600.

use std::collections::{BTreeMap, BTreeSet};

/// Where a range starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Start {
    pub block: u64,
    pub offset: u64,
}

#[derive(Default)]
pub(super) struct Holes {
    by_place: BTreeMap<Start, u64>,
    by_size: BTreeSet<(u64, Start)>,
    #[cfg(test)]
    examined: std::cell::Cell<u64>,
}

impl Holes {
    /// Takes `bytes`, which are not 0, at a multiple of `alignment`.
    pub fn take(&mut self, bytes: u64, alignment: u64) -> Option<Start> {
        let (room, hole, offset) = [bytes, bytes + alignment - 1].into_iter().find_map(|least| {
            let (room, hole) = self.with_at_least(least).next()?;
            let offset = hole.offset.next_multiple_of(alignment);
            (offset + bytes <= hole.offset + room).then_some((room, hole, offset))
        })?;
        self.remove(hole, room);
        self.insert(hole, offset - hole.offset);
        self.insert(Start { offset: offset + bytes, ..hole }, hole.offset + room - offset - bytes);
        Some(Start { offset, ..hole })
    }

    /// Adds a range that is in no hole. Returns the size of the hole that it is now part of.
    pub fn give(&mut self, mut start: Start, mut bytes: u64) -> u64 {
        let end = Start { offset: start.offset + bytes, ..start };
        if let Some(&after) = self.by_place.get(&end) {
            self.remove(end, after);
            bytes += after;
        }
        if let Some((&hole, &before)) = self.by_place.range(..start).next_back()
            && (Start { offset: hole.offset + before, ..hole }) == start
        {
            self.remove(hole, before);
            (start, bytes) = (hole, bytes + before);
        }
        self.insert(start, bytes);
        bytes
    }

    /// Removes one whole hole.
    pub fn remove(&mut self, start: Start, bytes: u64) {
        self.by_place.remove(&start);
        self.by_size.remove(&(bytes, start));
    }

    fn insert(&mut self, start: Start, bytes: u64) {
        if bytes > 0 {
            self.by_place.insert(start, bytes);
            self.by_size.insert((bytes, start));
        }
    }

    /// The smallest first.
    fn with_at_least(&self, bytes: u64) -> impl Iterator<Item = (u64, Start)> {
        let holes = self.by_size.range((bytes, Start::default())..).copied();
        #[cfg(test)]
        let holes = holes.inspect(|_| self.examined.update(|count| count + 1));
        holes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_merge_back_into_their_blocks() {
        const BLOCK: usize = 1 << 14;
        let (mut generator, mut holes) = (fastrand::Rng::with_seed(1), Holes::default());
        let (mut is_used, mut taken) = ([[false; BLOCK]; 2], Vec::<(Start, u64)>::new());
        (0..2).for_each(|block| _ = holes.give(Start { block, offset: 0 }, BLOCK as u64));
        let mut mark = |start: Start, bytes: u64, used: bool| {
            let range = &mut is_used[start.block as usize][start.offset as usize..][..bytes as usize];
            assert!(!range.contains(&used));
            range.fill(used);
        };
        for _ in 0..5000 {
            let (bytes, alignment) = (generator.u64(1..600), 1 << generator.u32(..9));
            if let Some(start) = holes.take(bytes, alignment) {
                assert!(start.offset.is_multiple_of(alignment));
                mark(start, bytes, true);
                taken.push((start, bytes));
            } else {
                assert!(holes.by_place.values().all(|&room| room < bytes + alignment - 1));
                generator.shuffle(&mut taken);
                for (start, bytes) in taken.drain(..taken.len() / 3) {
                    mark(start, bytes, false);
                    holes.give(start, bytes);
                }
            }
        }
        taken.into_iter().for_each(|(start, bytes)| _ = holes.give(start, bytes));
        assert_eq!(Vec::from_iter(holes.by_size), [0, 1].map(|block| (BLOCK as u64, Start { block, offset: 0 })));
    }

    #[test]
    fn holes_that_are_too_small_or_misaligned_are_not_searched() {
        const COUNT: u64 = 10_000;
        let mut holes = Holes::default();
        holes.give(Start::default(), 1 << 30);
        let taken: Vec<_> = (0..2 * COUNT).map(|_| holes.take(256, 256).unwrap()).collect();
        taken.into_iter().skip(1).step_by(2).for_each(|start| _ = holes.give(start, 256));
        for (bytes, alignment) in [(1024, 256), (256, 512)] {
            holes.examined.set(0);
            (0..COUNT).for_each(|_| _ = holes.take(bytes, alignment).unwrap());
            assert!(holes.examined.get() <= 2 * COUNT);
        }
    }
}

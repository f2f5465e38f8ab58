//! Which parts of a GL object's twin OpenCL holds, and so what an acquire or a release must copy.
//!
//! All memory objects of one GL object have one twin. Each acquire makes a *claim*, which *holds* the object's range of
//! the twin from when the acquire runs until its release does. With a buffer B of 8 bytes, and a buffer texture T on the
//! last 4:
//!
//! ```text
//! command                      held afterwards       copies
//! acquire T                    4..8                  4..8 from GL
//! write to T                   4..8
//! acquire B                    4..8, 0..8            0..4 from GL: the rest is OpenCL's already
//! release T                    0..8                  4..8 to GL
//! release B, cancelled         (0..8, lapsed)        nothing
//! acquire B                    0..8                  0..8 from GL, which may have drawn since
//! ```
//!
//! Had the program released B again instead, that would have copied the lapsed range to GL.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::Storage;

/// It lapses when it is ended or dropped.
#[derive(Default)]
pub struct Claim {
    is_ended: AtomicBool,
}

impl Claim {
    pub fn end(&self) {
        self.is_ended.store(true, SeqCst);
    }

    pub fn is_ended(&self) -> bool {
        self.is_ended.load(SeqCst)
    }
}

/// One memory object's part in an acquire or a release.
pub struct Request {
    pub range: Range<u64>,
    /// The claim that an acquire makes.
    pub new: Option<Arc<Claim>>,
    /// Those that it ends: by a release, or because the program acquires the object again.
    pub old: Vec<Arc<Claim>>,
}

struct Hold {
    claim: Weak<Claim>,
    range: Range<u64>,
}

impl Hold {
    fn has_lapsed(&self) -> bool {
        self.claim.upgrade().is_none_or(|claim| claim.is_ended())
    }

    fn is_ended_by(&self, request: &Request) -> bool {
        let is_listed = request.old.iter().any(|claim| Arc::as_ptr(claim) == self.claim.as_ptr());
        is_listed || (self.range == request.range && self.has_lapsed())
    }
}

pub struct Custody {
    pub storage: Arc<Storage>,
    holds: Mutex<Vec<Hold>>,
}

/// Keeps other acquires and releases of the twin out, from the choice of copies until both halves are under way.
pub struct Locked<'a> {
    storage: &'a Storage,
    holds: MutexGuard<'a, Vec<Hold>>,
}

impl Custody {
    pub fn new(storage: Arc<Storage>) -> Self {
        Self { storage, holds: Mutex::default() }
    }

    /// A thread that locks several does so in the order of their addresses.
    pub fn lock(&self) -> Locked<'_> {
        Locked { storage: &self.storage, holds: self.holds.lock() }
    }
}

impl Locked<'_> {
    /// What an acquire copies from GL. Acquiring an object again refreshes it, unless that would undo a result.
    /// A program may give a frame up, release and all, when a kernel fails.
    pub fn ranges_to_fetch(&self, requests: &[&Request]) -> Vec<Range<u64>> {
        let is_refreshed = |hold: &Hold| !self.storage.has_results() && requests.iter().any(|it| hold.is_ended_by(it));
        let kept = self.holds.iter().filter(|hold| !hold.has_lapsed() && !is_refreshed(hold));
        kept.fold(union(requests.iter().map(|it| it.range.clone())), |wanted, hold| without(wanted, &hold.range))
    }

    pub fn note_acquired(&mut self, requests: &[&Request]) {
        self.holds.retain(|hold| !hold.has_lapsed());
        let keeps_results = !self.holds.is_empty() && self.storage.has_results();
        self.end(requests);
        if self.holds.is_empty() && !keeps_results {
            self.storage.forget_writes();
        }
        let hold = |it: &&Request| Some(Hold { claim: Arc::downgrade(it.new.as_ref()?), range: it.range.clone() });
        self.holds.extend(requests.iter().filter_map(hold));
    }

    /// What a release copies to GL. A range that was never fetched has nothing to give back.
    pub fn ranges_to_deliver(&self, requests: &[&Request]) -> Vec<Range<u64>> {
        let is_due = |it: &&&Request| self.storage.is_written() && self.holds.iter().any(|hold| hold.is_ended_by(it));
        union(requests.iter().filter(is_due).map(|it| it.range.clone()))
    }

    /// Returns whether other claims still hold some of the twin.
    pub fn note_released(&mut self, requests: &[&Request]) -> bool {
        self.end(requests);
        self.holds.iter().any(|hold| !hold.has_lapsed())
    }

    fn end(&mut self, requests: &[&Request]) {
        self.holds.retain(|hold| !requests.iter().any(|it| hold.is_ended_by(it)));
        requests.iter().flat_map(|it| &it.old).for_each(|claim| claim.end());
    }
}

/// The same bytes as sorted ranges that do not touch.
fn union(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

fn without(ranges: Vec<Range<u64>>, hole: &Range<u64>) -> Vec<Range<u64>> {
    let sides = |range: Range<u64>| [range.start..range.end.min(hole.start), range.start.max(hole.end)..range.end];
    ranges.into_iter().flat_map(sides).filter(|side| !side.is_empty()).collect()
}

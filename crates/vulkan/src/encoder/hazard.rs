//! Which commands of one command buffer conflict, so that a barrier stands only between those that do.
//!
//! A command conflicts with one since the last barrier if they share memory and either writes to it:
//!
//! ```text
//! command            since the last barrier       barrier first?
//! read A, write B    -                            no
//! read A, write C    A read, B written            no
//! read B, write D    A read, B and C written      yes, for B
//! write A            B read, D written            no: the barrier lies between it and the reads of A
//! ```

use rustc_hash::FxHashMap;

/// Names some memory. Whatever may be the same memory has the same key.
pub type Key = usize;

#[derive(Default)]
pub struct Hazards {
    /// What the commands since the last barrier use, and whether one of them writes to it.
    used: FxHashMap<Key, bool>,
    /// One of those commands may have written to anything.
    is_all_written: bool,
}

impl Hazards {
    /// Notes the next command's uses, each with whether it writes. Returns whether a barrier must precede it.
    pub fn add(&mut self, uses: impl Iterator<Item = (Key, bool)> + Clone) -> bool {
        let conflicts = |(key, writes)| self.used.get(&key).is_some_and(|&was_written| was_written || writes);
        let needs_barrier = self.is_all_written || uses.clone().any(conflicts);
        if needs_barrier {
            self.clear();
        }
        uses.for_each(|(key, writes)| *self.used.entry(key).or_default() |= writes);
        needs_barrier
    }

    /// Like [`Self::add`], for a command that may write to anything.
    pub fn add_unknown(&mut self) -> bool {
        let needs_barrier = !self.is_clear();
        self.clear();
        self.is_all_written = true;
        needs_barrier
    }

    /// Notes a barrier.
    pub fn clear(&mut self) {
        self.used.clear();
        self.is_all_written = false;
    }

    /// Whether no command has come since the last barrier.
    pub fn is_clear(&self) -> bool {
        !self.is_all_written && self.used.is_empty()
    }
}

//! A map whose values take long to make.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::runtime::error::Result;

/// Each value is made once. Only the threads that need that very value wait for it.
pub struct OnceMap<K, V> {
    cells: Mutex<FxHashMap<K, Arc<Mutex<Option<V>>>>>,
    /// The map starts over once it has this many keys, which bounds its memory.
    capacity: usize,
}

impl<K: Eq + Hash + Clone, V: Clone> OnceMap<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { cells: Mutex::default(), capacity }
    }

    /// After a failure, the next caller tries again.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut cells = self.cells.lock();
        let cell = cells.get(key).cloned().unwrap_or_else(|| {
            if cells.len() == self.capacity {
                cells.clear();
            }
            cells.entry(key.clone()).or_default().clone()
        });
        drop(cells);
        let mut value = cell.lock();
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(make()?).clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn making_one_value_keeps_nobody_from_the_others() {
        let map = OnceMap::new(8);
        assert_eq!(map.get_or_make(&1, || Ok(map.get_or_make(&2, || Ok(20))? + 1)).ok(), Some(21));
        assert_eq!([1, 2].map(|key| map.get_or_make(&key, || Ok(0)).ok()), [Some(21), Some(20)]);
    }
}

//! A map of bounded size, which forgets the entries that have gone unused for longest.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// It holds at least the `N` entries that were used last, and at most twice as many.
pub struct Recent<K, V, const N: usize> {
    new: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        Recent { new: FxHashMap::default(), old: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V, const N: usize> Recent<K, V, N> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.new.len() >= N {
            std::mem::swap(&mut self.new, &mut self.old);
            self.new.clear();
        }
        self.new.insert(key, value);
    }

    pub fn get(&mut self, key: K) -> Option<&mut V> {
        if !self.new.contains_key(&key) {
            let value = self.old.remove(&key)?;
            self.insert(key, value);
        }
        self.new.get_mut(&key)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let old = self.old.remove(&key);
        self.new.remove(&key).or(old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_is_in_use_outlives_any_number_of_others() {
        let mut recent = Recent::<u32, u32, 8>::default();
        recent.insert(0, 7);
        for key in 1..1000 {
            recent.insert(key, key);
            assert_eq!(recent.get(0).copied(), Some(7));
            assert!(recent.new.len() + recent.old.len() <= 16);
        }
        assert_eq!((recent.remove(1), recent.remove(995), recent.remove(995)), (None, Some(995), None));
    }
}

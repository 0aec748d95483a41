//! Keeps decoded source maps from one profile of a recording to the next.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use crate::mapping::DecodedMap;
use crate::script_text::ScriptText;

/// How many calls of [`MapCache::tidy`] a map outlives its script by. The recorder drops the text of a script that is
/// idle, and gets it again when the script next runs.
const MAX_IDLE_TIDIES: u32 = 600;

/// Retains decoded maps, for recordings that save many profiles.
#[derive(Default)]
pub struct MapCache {
    /// Keyed by a hash of the script's content.
    maps: FxHashMap<u64, Entry>,
}

struct Entry {
    script: Weak<ScriptText>,
    map: Rc<DecodedMap>,
    idle_tidies: u32,
}

impl MapCache {
    pub fn contains(&self, script: &Rc<ScriptText>) -> bool {
        self.get(script).is_some()
    }

    pub(crate) fn get(&self, script: &Rc<ScriptText>) -> Option<Rc<DecodedMap>> {
        if self.maps.is_empty() {
            return None;
        }
        self.maps.get(&script.content_hash()).map(|entry| entry.map.clone())
    }

    pub(crate) fn insert(&mut self, script: &Rc<ScriptText>, map: Rc<DecodedMap>) {
        self.maps.insert(script.content_hash(), Entry { script: Rc::downgrade(script), map, idle_tidies: 0 });
    }

    /// Frees the maps of the scripts that were dropped long ago. Call it about once a second.
    pub fn tidy(&mut self) {
        self.maps.retain(|_, entry| {
            entry.idle_tidies += u32::from(entry.script.strong_count() == 0);
            entry.idle_tidies <= MAX_IDLE_TIDIES
        });
    }
}

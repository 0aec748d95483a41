//! Keeps decoded source maps from one profile of a recording to the next.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use crate::mapping::DecodedMap;
use crate::script_text::ScriptText;

/// It holds a map for as long as the caller holds that script's text. So it suits a recording that saves many profiles.
#[derive(Default)]
pub struct MapCache {
    /// By the address of the text. The weak reference keeps that address from being used again.
    maps: FxHashMap<*const ScriptText, (Weak<ScriptText>, Rc<DecodedMap>)>,
}

impl MapCache {
    pub(crate) fn get(&self, script: &Rc<ScriptText>) -> Option<Rc<DecodedMap>> {
        self.maps.get(&Rc::as_ptr(script)).map(|(_, map)| map.clone())
    }

    pub(crate) fn insert(&mut self, script: &Rc<ScriptText>, map: Rc<DecodedMap>) {
        self.maps.insert(Rc::as_ptr(script), (Rc::downgrade(script), map));
    }

    /// Frees the maps of the scripts that have been dropped.
    pub fn tidy(&mut self) {
        self.maps.retain(|_, (script, _)| script.upgrade().is_some());
    }
}

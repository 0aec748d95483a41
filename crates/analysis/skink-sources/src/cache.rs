//! Keeps decoded source maps from one profile of a recording to the next.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use crate::mapping::DecodedMap;
use crate::script_text::ScriptText;

/// Retains a script's decoded map for as long as the caller keeps that script's text alive. It is meant for
/// recordings that save many profiles.
#[derive(Default)]
pub struct MapCache {
    /// Keyed by the address of the text. The weak reference keeps that address from being reused.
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

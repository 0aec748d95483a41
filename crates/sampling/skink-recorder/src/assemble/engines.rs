//! The decoders, and what they have learned of the code that ran.

use skink_profile::Categories;
use skink_wire::record::{InstanceId, Message};

use super::locate::{Lookup, RawFrames};
use crate::code::ScriptTexts;
use crate::decisions::Collector;
use crate::decoder::{self, Context, Decoder, Event};
use crate::instance::ProcessInstance;

pub struct Engines {
    pub decoders: Vec<Box<dyn Decoder>>,
    pub texts: ScriptTexts,
    pub decisions: Collector,
    pub categories: Categories,
}

impl Engines {
    pub fn new(follows_inline_caches: bool) -> Self {
        Engines {
            decoders: decoder::all(),
            texts: ScriptTexts::default(),
            decisions: Collector::new(follows_inline_caches),
            categories: Categories::default(),
        }
    }

    /// Passes a message to every decoder. Returns their events for the timeline of the thread that sent it.
    pub fn decode(&mut self, message: &Message, process: &mut ProcessInstance, origin_ns: u64) -> Vec<Event> {
        let (Engines { decoders, texts, decisions, categories }, mut events) = (self, Vec::new());
        let mut context = Context {
            from: message.from,
            origin_ns,
            process,
            texts,
            decisions,
            categories,
            events: &mut events,
        };
        decoders.iter_mut().for_each(|decoder| decoder.on_message(message, &mut context));
        events
    }

    /// Finds the code of each frame of a sample.
    pub fn look_up(
        &self,
        id: InstanceId,
        instance: &ProcessInstance,
        encoded: &[u8],
        reached_root: bool,
    ) -> RawFrames {
        RawFrames::new(encoded, reached_root, &Lookup { id, instance, decoders: &self.decoders })
    }
}

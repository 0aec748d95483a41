//! Decodes markers and limits their number. A program can bail out a million times a second.

use rustc_hash::FxHashMap;
use skink_profile::{Category, FieldValue, Marker, MarkerKind};
use skink_wire::record::{self, Topic};

use crate::decoder::RawMarker;

const MAX_MARKERS: u64 = 1_000_000;
/// The limit on instant markers with the same name and detail.
const MAX_REPEATS: u32 = 1000;

#[derive(Default)]
pub struct MarkerLimits {
    offered: u64,
    repeats: FxHashMap<(String, String), u32>,
    pub retained_bytes: usize,
}

impl MarkerLimits {
    pub fn retaining<'a>(markers: impl Iterator<Item = &'a RawMarker>) -> Self {
        let mut limits = MarkerLimits::default();
        markers.for_each(|marker| _ = limits.admits(marker));
        limits
    }

    /// Counts a repeat of an engine's marker. Call this before [`admits`](Self::admits).
    pub fn is_repeated_too_often(&mut self, marker: &RawMarker) -> bool {
        if marker.end_us.is_some() || self.offered >= MAX_MARKERS {
            return false;
        }
        let repeats = self
            .repeats
            .entry((marker.name.clone(), marker.detail_with(|source| &source.function.name).into_owned()))
            .or_default();
        *repeats = repeats.saturating_add(1);
        *repeats > MAX_REPEATS
    }

    pub fn admits(&mut self, marker: &RawMarker) -> bool {
        self.offered += 1;
        let has_room = self.offered <= MAX_MARKERS;
        if has_room {
            self.retained_bytes += bytes_of(marker);
        }
        has_room
    }

    pub fn warning(&self) -> Option<String> {
        (self.offered > MAX_MARKERS).then(|| format!("Only the first {MAX_MARKERS} markers were kept."))
    }
}

/// Estimates the memory that a marker takes.
fn bytes_of(marker: &RawMarker) -> usize {
    const FIELD_BYTES: usize = 160;
    let text = match &marker.kind {
        MarkerKind::Plain { text, .. } => text.len(),
        MarkerKind::Optimized { tier, .. } => tier.len(),
        MarkerKind::Deopt { kind, reason, .. } => kind.len() + reason.len(),
    };
    let fields = marker.fields().map(|(name, value)| {
        FIELD_BYTES + name.len() + if let FieldValue::Text(text) = value { text.len() } else { 0 }
    });
    size_of::<RawMarker>() + marker.name.len() + text + fields.sum::<usize>()
}

/// `text` is the record's trailer. The marker's times are made relative to `origin_ns`.
pub fn decode(marker: record::Marker, text: &[u8], end_ns: u64, origin_ns: u64) -> RawMarker {
    let text = String::from_utf8_lossy(text);
    let (name, detail) = text.split_once('\0').unwrap_or((&text, ""));
    let since_origin = |time_ns: u64| time_ns.saturating_sub(origin_ns) / 1000;
    Marker {
        name: name.to_owned(),
        kind: MarkerKind::text(detail),
        category: match Topic::from_wire(marker.topic) {
            Some(Topic::Collector) => Category::GarbageCollection,
            Some(Topic::Compiler) => Category::Compilation,
            None => Category::Other,
        },
        start_us: since_origin(marker.start_ns.min(end_ns)),
        end_us: (marker.start_ns < end_ns).then(|| since_origin(end_ns)),
    }
}

/// A program may give any times, and those in the future are moved back to `now_ns`.
pub fn of_program(marker: record::ProgramMarker, text: &[u8], now_ns: u64, origin_ns: u64) -> RawMarker {
    let unknown_topic = record::Marker { start_ns: marker.start_ns, topic: u64::MAX };
    decode(unknown_topic, text, marker.end_ns.min(now_ns), origin_ns)
}

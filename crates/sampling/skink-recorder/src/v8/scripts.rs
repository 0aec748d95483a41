//! Puts a script's text together from the parts in which it arrives.

use std::rc::Rc;

use skink_os::script_path;
use skink_profile::Profile;
use skink_profile::analysis::ranked;
use skink_sources::{ScriptText, is_last_comment, reference, rest_from_file};
use skink_v8::{Sections, records};

use crate::code::Script;
use crate::decoder::Context;

/// Room is reserved up to this length. The length comes from the target, and a longer text grows as it arrives.
const RESERVED_BYTES: usize = 16 << 20;

/// A longer text takes many samples to arrive, and the program may end first. So it is read from its file if that
/// matches.
const LARGE_UNITS: u32 = 256 << 10;

pub struct DescribedScript {
    pub script: Rc<Script>,
    /// `None` once the text is complete.
    incoming: Option<Box<Incoming>>,
}

struct Incoming {
    record: records::Script,
    ran: ScriptText,
    units: u32,
    /// The first half of a surrogate pair that the last part ended in.
    high_surrogate: Option<u16>,
}

pub fn string(sections: &mut Sections) -> String {
    String::from_utf16_lossy(&Vec::from_iter(sections.items()))
}

/// Warns if scripts whose text never arrived in full took notable time, and names the one that took the most.
pub fn warning_about_lost_text(profile: &Profile) -> Option<String> {
    const NOTABLE_PERCENT: u64 = 2;
    const LEAST_US: u64 = 20_000;
    let lost = profile.samples().filter_map(|sample| {
        let function = &profile.functions[profile.leaf(sample.stack).function];
        let file =
            function.file.as_deref().filter(|_| function.line.is_none() && function.column.is_some())?;
        Some((file, sample.weight))
    });
    let times = ranked(lost);
    let lost_us: u64 = times.iter().map(|(_, us)| us).sum();
    (lost_us >= LEAST_US.max(profile.total_weight() * NOTABLE_PERCENT / 100)).then(|| {
        format!(
            "{} has no lines, because it was freed or its process ended before its text was copied.",
            times[0].0
        )
    })
}

impl DescribedScript {
    /// `known` is the existing script, if it was described before and is still retained.
    pub fn new(
        record: records::Script,
        mut sections: Sections,
        known: Option<Rc<Script>>,
        context: &Context,
    ) -> Self {
        let [origin, source_url, map_url] = [(); 3].map(|()| string(&mut sections));
        // A `sourceURL` makes the text a file of its own, wherever the embedder says that it came from.
        let (name, line_offset, column_offset) = match source_url.as_str() {
            "" => (script_path(&origin), record.line_offset, record.column_offset),
            url => (script_path(url), 0, 0),
        };
        // Such a name is the whole text, which must not be saved with `--no-source`.
        let name = if name.starts_with("data:") { String::new() } else { name };
        let script = known.unwrap_or_else(|| Rc::new(Script::new(&name, record.id.0 as u32)));
        let incoming = script.text.get().is_none().then(|| {
            let ran = ScriptText {
                name,
                origin: script_path(&origin),
                text: String::new(),
                line_starts: Default::default(),
                map_url: Some(map_url).filter(|url| !url.is_empty()),
                line_offset,
                column_offset,
                process_started: context.process.started(),
                folder: context.process.folder().map(Into::into),
            };
            Box::new(Incoming { record, ran, units: 0, high_surrogate: None })
        });
        DescribedScript { script, incoming }
    }

    pub fn on_text(&mut self, part: records::ScriptText, mut sections: Sections, context: &mut Context) {
        let Some(incoming) = self.incoming.as_deref_mut() else { return };
        if part.offset == 0 {
            (incoming.ran.text, incoming.units, incoming.high_surrogate) = (String::new(), 0, None);
        }
        if part.offset == incoming.units {
            incoming.append(sections.bytes(), part.unit_bytes);
        }
        let length = incoming.record.length;
        if part.offset == 0 && length > LARGE_UNITS {
            match rest_from_file(&incoming.ran, length) {
                Some(text) => (incoming.ran.text, incoming.units) = (text, length),
                None => incoming.ran.text.reserve((length as usize).min(RESERVED_BYTES)),
            }
        }
        if let Some(incoming) = self.incoming.take_if(|incoming| incoming.units == incoming.record.length) {
            _ = self.script.text.set(context.texts.add(incoming.finish()));
        }
    }
}

impl Incoming {
    fn append(&mut self, bytes: &[u8], unit_bytes: u32) {
        let text = &mut self.ran.text;
        self.units = self.units.saturating_add(bytes.len() as u32 / unit_bytes.max(1));
        if unit_bytes == 1 {
            text.extend(self.high_surrogate.take().map(|_| char::REPLACEMENT_CHARACTER));
            match str::from_utf8(bytes) {
                Ok(ascii) if bytes.is_ascii() => text.push_str(ascii),
                _ => text.extend(bytes.iter().copied().map(char::from)),
            }
        } else {
            let own = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
            let mut units = Vec::from_iter(self.high_surrogate.take().into_iter().chain(own));
            self.high_surrogate =
                units.pop_if(|last| (0xd800..0xdc00).contains(last) && self.units < self.record.length);
            text.push_str(&String::from_utf16_lossy(&units));
        }
    }

    /// Completes the source map's URL. The record has only the start of a long one, such as an inline map, and the
    /// rest is taken from the text.
    fn finish(self) -> ScriptText {
        let (mut ran, length) = (self.ran, self.record.map_url_length as usize);
        if let Some(start) = ran.map_url.take_if(|start| start.encode_utf16().count() < length) {
            let rest =
                memchr::memmem::rfind(ran.text.as_bytes(), start.as_bytes()).map(|index| &ran.text[index..]);
            ran.map_url = rest.and_then(|rest| rest.split_whitespace().next()).map(str::to_owned);
        }
        ran.map_url.take_if(|url| !is_last_comment(url, &ran.text));
        // V8 overlooks a comment that has no space after its `#`.
        ran.map_url = ran.map_url.or_else(|| reference(&ran.text).map(str::to_owned));
        ran.text.shrink_to_fit();
        ran
    }
}

//! Puts a script's text together from the parts in which it arrives.

use std::rc::Rc;

use skink_v8::Sections;
use skink_v8::records;

use crate::code::{Script, file_name};
use crate::decoder::Context;
use crate::source_maps::{ScriptText, reference};

/// Room is reserved up to this length. The length comes from the target, and a longer text grows as it arrives.
const RESERVED_BYTES: usize = 16 << 20;

pub struct DescribedScript {
    pub script: Rc<Script>,
    /// `None` once the text is complete.
    incoming: Option<Box<Incoming>>,
}

struct Incoming {
    record: records::Script,
    ran: ScriptText,
    units: u32,
    /// The first half of a character that the last part ended in.
    high_surrogate: Option<u16>,
}

pub fn string(sections: &mut Sections) -> String {
    String::from_utf16_lossy(&Vec::from_iter(sections.items()))
}

impl DescribedScript {
    /// `known` is the script from an earlier description of it.
    pub fn new(
        record: records::Script,
        mut sections: Sections,
        known: Option<Rc<Script>>,
        context: &Context,
    ) -> Self {
        let [origin, source_url, map_url] = [(); 3].map(|()| string(&mut sections));
        // A `sourceURL` makes the text a file of its own, wherever the embedder says that it came from.
        let (name, line_offset, column_offset) = match source_url.as_str() {
            "" => (file_name(&origin), record.line_offset, record.column_offset),
            url => (file_name(url), 0, 0),
        };
        let script = known.unwrap_or_else(|| Rc::new(Script::new(&name)));
        let incoming = script.text.get().is_none().then(|| {
            let ran = ScriptText {
                name,
                origin: file_name(&origin),
                text: String::new(),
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
            let text = String::with_capacity((incoming.record.length as usize).min(RESERVED_BYTES));
            (incoming.ran.text, incoming.units, incoming.high_surrogate) = (text, 0, None);
        }
        if part.offset == incoming.units {
            incoming.append(sections.bytes(), part.unit_bytes);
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

    /// Of a long URL, such as one that holds a whole map, the record has only the start. The rest is in the text.
    fn finish(self) -> ScriptText {
        let (mut ran, length) = (self.ran, self.record.map_url_length as usize);
        if let Some(start) = ran.map_url.take_if(|start| start.encode_utf16().count() < length) {
            let rest =
                memchr::memmem::rfind(ran.text.as_bytes(), start.as_bytes()).map(|index| &ran.text[index..]);
            ran.map_url = rest.and_then(|rest| rest.split_whitespace().next()).map(str::to_owned);
        }
        // V8 overlooks a comment that has no space after its `#`.
        ran.map_url = ran.map_url.or_else(|| reference(&ran.text).map(str::to_owned));
        ran.text.shrink_to_fit();
        ran
    }
}

//! Sends the text of the scripts that samples have landed in.
//!
//! A bundle can take milliseconds to copy, so a sample only queues its script. The text is sent at the isolate's next safe
//! point, as far as the ring has spare room. A thread that reaches none, such as one in a numeric loop that is about to be
//! killed, sends it in small parts with its later samples.

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::CodeId;
use skink_wire::ring::Priority;

use super::{Key, Reading, Sink};
use crate::function::{Function, ScriptId, script};
use crate::heap::{Bytes, Object};
use crate::records::ScriptText;

const MAX_QUEUED: usize = 512;
const PART_BYTES: u32 = 32 << 10;
/// The text of a longer script is not sent, so its functions have no lines.
const MAX_TEXT_UNITS: u32 = 256 << 20;

#[derive(Clone, Copy, Default, Zeroable)]
struct Queued {
    /// This is 0 after a collection that may have moved the script, until a sample finds it again.
    script: Object,
    script_id: ScriptId,
    sent_units: u32,
}

#[derive(Zeroable)]
pub struct TextQueue {
    /// The queued scripts, oldest first.
    scripts: [Queued; MAX_QUEUED],
    length: usize,
    /// The samples since the queue was last empty, or the isolate last reached a safe point.
    pub samples_waited: u32,
    pub last_sample_ms: u32,
}

impl TextQueue {
    fn queued(&mut self) -> &mut [Queued] {
        self.scripts.get_mut(..self.length).unwrap_or_default()
    }

    pub fn has_text_to_send(&self) -> bool {
        self.scripts.iter().take(self.length).any(|queued| queued.script.0 != 0)
    }

    /// Whether a script is waiting to be found again.
    pub fn has_lost_a_script(&self) -> bool {
        self.scripts.iter().take(self.length).any(|queued| queued.script.0 == 0)
    }

    pub fn remove(&mut self, script_id: ScriptId) {
        if let Some(index) = self.queued().iter().position(|queued| queued.script_id == script_id) {
            self.queued().split_at_mut(index).1.rotate_left(1);
            self.length -= 1;
        }
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }

    /// Clears the scripts' addresses, before a collection that may move or free them. Each script's text continues from
    /// where it was when it is next sampled.
    pub fn let_go_of_scripts(&mut self) -> impl Iterator<Item = ScriptId> {
        self.queued().iter_mut().map(|queued| {
            queued.script = Object::default();
            queued.script_id
        })
    }

    /// Returns `false` if there is no room.
    fn push(&mut self, script: Object, script_id: ScriptId) -> bool {
        if let Some(queued) = self.queued().iter_mut().find(|queued| queued.script_id == script_id) {
            queued.script = script;
            return true;
        }
        if self.length == MAX_QUEUED
            && let Some(lost) = self.queued().iter().find(|queued| queued.script.0 == 0).copied()
        {
            self.remove(lost.script_id);
        }
        let Some(slot) = self.scripts.get_mut(self.length) else { return false };
        *slot = Queued { script, script_id, sent_units: 0 };
        self.length += 1;
        true
    }
}

enum Progress {
    Sent(u32),
    RingIsFull,
    /// The text is complete, or cannot be read.
    Finished,
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    pub(super) fn queue_text(&mut self, function: &Function) {
        let id = self.id(Key::Text(function.script_id));
        if !self.tables.known.touch(id) && self.tables.texts.push(function.script, function.script_id) {
            self.remember(id);
        }
    }

    /// Sends up to `parts` parts.
    pub(super) fn send_texts(&mut self, parts: usize, priority: Priority) {
        for _ in 0..parts {
            let Some(index) = self.tables.texts.queued().iter().position(|queued| queued.script.0 != 0)
            else {
                return;
            };
            let Some(&queued) = self.tables.texts.scripts.get(index) else { return };
            let id = self.id(Key::Script(queued.script_id));
            match self.send_part(queued, id, priority).unwrap_or(Progress::Finished) {
                Progress::RingIsFull => return,
                Progress::Finished => self.tables.texts.remove(queued.script_id),
                Progress::Sent(units) => {
                    if let Some(queued) = self.tables.texts.scripts.get_mut(index) {
                        queued.sent_units += units;
                    }
                }
            }
        }
    }

    fn send_part(&mut self, queued: Queued, script: CodeId, priority: Priority) -> Option<Progress> {
        self.heap.script_id(queued.script).filter(|&id| id == queued.script_id)?;
        let source = self.heap.field(queued.script, script::SOURCE)?;
        let length = self.heap.string_length(source).filter(|&length| length <= MAX_TEXT_UNITS)?;
        let piece = self.heap.piece(source, queued.sent_units)?;
        let units = piece.units.min(PART_BYTES / piece.unit_bytes);
        let bytes = Bytes { address: piece.address, length: (units * piece.unit_bytes) as usize };
        self.tables.trailer.clear().table(self.heap.memory, bytes)?;
        let record = ScriptText { script, offset: queued.sent_units, unit_bytes: piece.unit_bytes };
        if !self.sink.offer(priority, &record, self.tables.trailer.bytes()) {
            return Some(Progress::RingIsFull);
        }
        Some(if queued.sent_units + units == length { Progress::Finished } else { Progress::Sent(units) })
    }
}

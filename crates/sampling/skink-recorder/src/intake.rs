//! Takes messages out of the ring.
//!
//! Messages usually go straight to the assembler. While it is building a profile, another thread moves them to a
//! bounded queue instead, so that the ring does not fill up.

use std::collections::VecDeque;

use skink_wire::record::{InstanceId, Message};
use skink_wire::ring::{MAX_PAYLOAD_WORDS, Next, Reader};
use skink_wire::{Channel, Settings};

use crate::os;
use crate::window::Losses;

/// This is 64 MiB, or about a minute of deep stacks at 1 kHz. Beyond it, messages stay in the ring, and the target
/// drops and counts those that do not fit there.
const MAX_QUEUED_WORDS: usize = 8 << 20;
/// What the queue and the allocator need for each message besides its payload.
const WORDS_FOR_AN_ENTRY: usize = 5;
/// During the ring's first lap, at least this much of it is allocated ahead of the writers.
const READY_WORDS: u64 = 16 << 10;

pub struct Intake<'a> {
    pub(crate) channel: Channel<'a>,
    reader: Reader<'a>,
    buffer: Vec<u64>,
    /// Process instances up to this one belong to earlier recordings in the same memory.
    last_old_instance: InstanceId,
    damaged: u64,
    queue: VecDeque<Box<[u64]>>,
    queued_words: usize,
}

impl<'a> Intake<'a> {
    pub(crate) fn open(channel: Channel<'a>, settings: Settings) -> Self {
        Intake {
            last_old_instance: channel.last_instance(),
            reader: channel.open(settings),
            channel,
            buffer: vec![0; MAX_PAYLOAD_WORDS],
            damaged: 0,
            queue: VecDeque::new(),
            queued_words: 0,
        }
    }

    /// The number of words in the ring.
    pub(crate) fn backlog(&self) -> u64 {
        self.reader.backlog()
    }

    pub(crate) fn allocate_ahead(&mut self) {
        self.reader.allocate_ahead(READY_WORDS + 2 * self.reader.backlog());
    }

    /// Moves the ring's messages to the queue, as far as that has room. The next drain delivers them first.
    pub fn queue_messages(&mut self) {
        let now_ns = os::now_ns();
        while self.queued_words < MAX_QUEUED_WORDS {
            match self.reader.next(now_ns, &mut self.buffer) {
                Next::Nothing => break,
                Next::Skipped => self.damaged += 1,
                Next::Message(payload) => {
                    self.queued_words += payload.len() + WORDS_FOR_AN_ENTRY;
                    self.queue.push_back(payload.into());
                }
            }
        }
    }

    /// Delivers the queued messages and those that are in the ring now. It stops there, so that a busy target cannot
    /// delay the forwarding of signals.
    pub(crate) fn drain(&mut self, now_ns: u64, mut deliver: impl FnMut(&Message)) {
        let mut decode_and_deliver = |payload: &[u64]| {
            let mut message = Message::decode(payload)?;
            if message.from.time_ns > now_ns {
                // A process in another time namespace may be years ahead.
                message.from.time_ns = message.from.time_ns.min(os::now_ns());
            }
            if message.from.instance.0 > self.last_old_instance.0 {
                deliver(&message);
            }
            Some(())
        };
        self.queued_words = 0;
        for payload in std::mem::take(&mut self.queue) {
            self.damaged += u64::from(decode_and_deliver(&payload).is_none());
        }
        let (start, backlog) = (self.reader.position(), self.reader.backlog());
        while self.reader.position().wrapping_sub(start) <= backlog {
            self.damaged += match self.reader.next(now_ns, &mut self.buffer) {
                Next::Nothing => break,
                Next::Skipped => 1,
                Next::Message(payload) => u64::from(decode_and_deliver(payload).is_none()),
            };
        }
    }

    /// Returns the totals since the recording began.
    pub(crate) fn losses(&self) -> Losses {
        Losses {
            samples: self.channel.dropped_samples(),
            events: self.channel.dropped_events().saturating_add(self.damaged),
            markers: self.channel.dropped_markers(),
        }
    }
}

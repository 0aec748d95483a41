//! Stands in for a recorder. The tests wait for records and never for a length of time, so load cannot fail them.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs;
use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use skink_os::{SharedMapping, sealed_memory_file};
use skink_sampler::{Transport, thread_id};
use skink_wire::record::{Body, Message};
use skink_wire::ring::{MAX_PAYLOAD_WORDS, Next, Reader};
use skink_wire::{Channel, PerfUse, Settings};

const SETTINGS: Settings = Settings {
    period_ns: 1_000_000,
    perf: PerfUse::WithoutSeccomp,
    inline_caches: false,
    requests: false,
    allocation_interval: 0,
};

pub struct Recorder {
    pub channel: Channel<'static>,
    reader: Reader<'static>,
}

impl Recorder {
    pub fn private() -> (Self, Transport) {
        let transport = Transport::private().unwrap();
        (Self::open(transport.channel()), transport)
    }

    /// The recorder has a mapping of its own, as it would in another process.
    pub fn shared() -> (Self, Transport) {
        let file = sealed_memory_file("test", Channel::BYTES).unwrap();
        let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap();
        let words = SharedMapping::new(&file, Channel::BYTES).unwrap().leak();
        (Self::open(Channel::new(words).unwrap()), Transport::shared(&path).unwrap())
    }

    pub fn open(channel: Channel<'static>) -> Self {
        Recorder { channel, reader: channel.open(SETTINGS) }
    }

    /// Returns the unread records, each with its thread's id.
    pub fn drain(&mut self) -> Vec<(u32, Body)> {
        let (mut records, mut buffer) = (Vec::new(), vec![0; MAX_PAYLOAD_WORDS]);
        while let Next::Message(words) = self.reader.next(0, &mut buffer) {
            let message = Message::decode(words).unwrap();
            records.push((message.from.tid, message.body.unwrap()));
        }
        records
    }

    /// Keeps the calling thread busy until it and `others` have been sampled. The records must make sense to a recorder
    /// that has seen no earlier session. `poll` is the sampler's regular work.
    pub fn expect_new_session(&mut self, others: &[u32], mut poll: impl FnMut()) {
        let mut records = Vec::new();
        let mut unsampled = BTreeSet::from_iter(others.iter().copied().chain([thread_id()]));
        work_until(|| {
            poll();
            for (tid, body) in self.drain() {
                if let Body::Sample(_) = body {
                    assert!(
                        records
                            .iter()
                            .any(|(from, body)| *from == tid && matches!(body, Body::ThreadStart(_)))
                    );
                    assert!(records.iter().any(|(_, body)| matches!(body, Body::Module(_))));
                    unsampled.remove(&tid);
                }
                records.push((tid, body));
            }
            unsampled.is_empty()
        });
        assert!(
            matches!(records[0], (_, Body::ProcessStart(start)) if start.forked_from.0 == 0),
            "{records:?}"
        );
    }
}

pub fn work_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "timed out");
        black_box((0..100_000u64).map(black_box).sum::<u64>());
    }
}

/// Counts the process's POSIX timers and perf events, which are all that can signal a thread.
pub fn armed_clocks() -> usize {
    let count = |path, text| fs::read_to_string(path).unwrap().matches(text).count();
    count("/proc/self/timers", "ClockID:") + count("/proc/self/maps", "[perf_event]")
}

use std::sync::atomic::{AtomicU64, Ordering};

use skink_wire::record::{Body, Envelope, InstanceId, Message, ThreadEnd};
use skink_wire::ring::{Full, MAX_PAYLOAD_WORDS, Next, Priority, Reader, Ring, Unsent};
use skink_wire::{Channel, CodeId, CodeOffset, Frame, FrameKind, MachineFrame, NamedFrame, Settings};

fn zeroed(words: usize) -> Vec<AtomicU64> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

fn write(ring: Ring, priority: Priority, words: &[u64]) -> Result<(), Unsent> {
    ring.write(priority, &[bytemuck::cast_slice(words)])
}

/// The messages that can be read at `now`, and the number of skips.
fn drain(reader: &mut Reader, now: u64) -> (Vec<Vec<u64>>, usize) {
    let (mut messages, mut skips, mut buffer) = (Vec::new(), 0, [0; 64]);
    loop {
        match reader.next(now, &mut buffer) {
            Next::Message(words) => messages.push(words.to_vec()),
            Next::Skipped => skips += 1,
            Next::Nothing => return (messages, skips),
        }
    }
}

#[test]
fn messages_arrive_whole_and_in_order_over_many_laps() {
    let memory = zeroed(Ring::words_for(64));
    let ring = Ring::new(&memory).unwrap();
    let (mut reader, mut random) = (Reader::new(ring), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let mut sent: Vec<Vec<u64>> = (0..random.usize(..8))
            .map(|_| (0..random.usize(..20)).map(|_| random.u64(..3)).collect())
            .collect();
        sent.retain(|words| write(ring, Priority::High, words).is_ok());
        assert_eq!(drain(&mut reader, 0), (sent, 0));
    }
}

#[test]
fn samples_leave_half_the_ring_to_events() {
    let memory = zeroed(Ring::words_for(64));
    let ring = Ring::new(&memory).unwrap();
    let fill = |priority| std::iter::from_fn(|| write(ring, priority, &[1, 2]).ok()).count();
    assert_eq!((fill(Priority::Low), fill(Priority::High)), (8, 8));
    assert_eq!(ring.reserve(Priority::High, MAX_PAYLOAD_WORDS + 1).err(), Some(Full));
}

#[test]
fn an_interrupted_writer_stalls_no_other_and_keeps_its_place() {
    let memory = zeroed(Ring::words_for(64));
    let ring = Ring::new(&memory).unwrap();
    let mut reader = Reader::new(ring);
    let interrupted = ring.reserve(Priority::High, 1).unwrap();
    write(ring, Priority::Low, &[2]).unwrap();
    assert_eq!(drain(&mut reader, 0), (vec![], 0));
    interrupted.fill(&[&1u64.to_ne_bytes()]).unwrap();
    assert_eq!(drain(&mut reader, 1), (vec![vec![1], vec![2]], 0));
}

#[test]
fn a_dead_writer_is_skipped_after_a_while() {
    let memory = zeroed(Ring::words_for(64));
    let ring = Ring::new(&memory).unwrap();
    let mut reader = Reader::new(ring);
    let _killed = ring.reserve(Priority::High, 5).unwrap();
    write(ring, Priority::High, &[7]).unwrap();
    assert_eq!(drain(&mut reader, 0), (vec![], 0));
    assert_eq!(drain(&mut reader, Reader::TIMEOUT_NS), (vec![vec![7]], 1));
}

#[test]
fn a_dead_writer_is_skipped_before_the_ring_fills() {
    let memory = zeroed(Ring::words_for(64));
    let ring = Ring::new(&memory).unwrap();
    let mut reader = Reader::new(ring);
    let _killed = ring.reserve(Priority::High, 1).unwrap();
    let mut received = 0;
    for number in 0..100 {
        write(ring, Priority::Low, &[number]).unwrap();
        received += drain(&mut reader, 0).0.len();
    }
    assert_eq!(received, 100);
}

#[test]
fn a_stalled_writer_is_told_whether_its_message_was_given_up() {
    for (stall_ns, answer, read) in
        [(Reader::TIMEOUT_NS - 1, Ok(()), vec![vec![7]]), (Reader::TIMEOUT_NS, Err(Unsent::Late), vec![])]
    {
        let memory = zeroed(Ring::words_for(64));
        let ring = Ring::new(&memory).unwrap();
        let mut reader = Reader::new(ring);
        let stalled = ring.reserve(Priority::High, 1).unwrap();
        drain(&mut reader, 0);
        drain(&mut reader, stall_ns);
        assert_eq!(stalled.fill(&[&7u64.to_ne_bytes()]), answer);
        assert_eq!(drain(&mut reader, stall_ns), (read, 0));
    }
}

#[test]
fn a_writer_that_wakes_a_lap_late_forges_nothing() {
    let memory = zeroed(Ring::words_for(16));
    let ring = Ring::new(&memory).unwrap();
    let mut reader = Reader::new(ring);
    let sleeper = ring.reserve(Priority::High, 6).unwrap();
    write(ring, Priority::High, &[1; 6]).unwrap();
    assert_eq!(drain(&mut reader, 0), (vec![vec![1; 6]], 1));
    write(ring, Priority::High, &[2; 6]).unwrap();
    write(ring, Priority::High, &[3; 6]).unwrap();
    assert_eq!(sleeper.fill(&[&[9; 48]]), Err(Unsent::Late));
    assert_eq!(drain(&mut reader, 0), (vec![vec![3; 6]], 1));
}

#[test]
fn wild_writes_lose_messages_but_never_change_one_or_end_the_flow() {
    for seed in 0..300 {
        let memory = zeroed(Ring::words_for(128));
        let ring = Ring::new(&memory).unwrap();
        let (mut reader, mut random) = (Reader::new(ring), fastrand::Rng::with_seed(seed));
        let mut now = 0;
        let mut settle = |reader: &mut Reader| {
            let rounds = (0..4).flat_map(|_| {
                now += Reader::TIMEOUT_NS;
                drain(reader, now).0
            });
            rounds.collect::<Vec<_>>()
        };
        for number in 0..50 {
            let _ = write(ring, Priority::High, &[number; 5]);
            memory[random.usize(..memory.len())].store(random.u64(..), Ordering::Relaxed);
            if random.bool() {
                assert!(settle(&mut reader).iter().all(|words| words == &[words[0]; 5]), "seed {seed}");
            }
        }
        settle(&mut reader);
        write(ring, Priority::High, &[99]).unwrap();
        assert_eq!(settle(&mut reader), [[99]], "seed {seed}");
    }
}

#[test]
fn concurrent_writers_lose_nothing_that_was_accepted() {
    const EACH: u64 = 20_000;
    let memory = zeroed(Ring::words_for(1 << 21));
    let ring = Ring::new(&memory).unwrap();
    let mut reader = Reader::new(ring);
    let mut expected = [0; 4];
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || (0..EACH).for_each(|n| write(ring, Priority::Low, &[writer, n]).unwrap()));
        }
        while expected != [EACH; 4] {
            let (messages, skips) = drain(&mut reader, 0);
            assert_eq!(skips, 0);
            for words in messages {
                assert_eq!(words[1], expected[words[0] as usize]);
                expected[words[0] as usize] += 1;
            }
        }
    });
}

#[test]
fn records_round_trip_and_no_truncation_decodes() {
    let memory = zeroed(Channel::WORDS);
    let channel = Channel::new(&memory).unwrap();
    let mut reader = channel.open(Settings {
        period_ns: 1,
        perf: skink_wire::PerfUse::Always,
        inline_caches: false,
        requests: false,
        allocation_interval: 0,
    });
    let from = Envelope { time_ns: 5, instance: InstanceId(6), tid: 7 };
    channel.send(from, &ThreadEnd { cpu_ns: 8 }, b"eleven byte").unwrap();
    let payload = drain(&mut reader, 0).0.remove(0);
    let message = Message::decode(&payload).unwrap();
    assert_eq!((message.from, message.body), (from, Some(Body::ThreadEnd(ThreadEnd { cpu_ns: 8 }))));
    assert_eq!(message.trailer, b"eleven byte");
    assert!((0..payload.len()).all(|length| Message::decode(&payload[..length]).is_none()));
}

#[test]
fn frames_round_trip() {
    let frames = [
        Frame::Machine(MachineFrame { kind: FrameKind::HasCfi, address: 0x7fff_ffff_f000, code: None }),
        Frame::Machine(MachineFrame {
            kind: FrameKind::Guessed,
            address: 1,
            code: Some(CodeOffset { id: CodeId(u64::MAX), offset: 3 }),
        }),
        Frame::Cut,
        Frame::Named(NamedFrame { id: CodeId(u64::MAX), line: u32::MAX, is_inlined: true }),
        Frame::Named(NamedFrame { id: CodeId(2), line: 0, is_inlined: false }),
    ];
    let words: Vec<u64> = frames.iter().map(Frame::encode).flat_map(|(all, n)| all[..n].to_vec()).collect();
    assert!(Frame::decode_all(bytemuck::cast_slice(&words)).eq(frames));
    assert_eq!(Frame::decode_all(bytemuck::cast_slice(&words[..3])).count(), 1);
}

use skink_abi::message::{self, Message, Optimization, Site};
use skink_profile::{Categories, Profile};
use skink_wire::CodeId;
use skink_wire::record::{Envelope, InstanceId};

use super::Library;
use crate::decisions::{Collector, Joined};
use crate::decoder::Context;
use crate::instance::ProcessInstance;

/// Indexes are often out of range or in a cycle, and a third of the messages have a byte changed.
#[test]
fn whatever_a_program_sends_decodes_and_joins_without_a_panic() {
    let (mut accepted, function) = (0, message::Function { name: "f", file: "a", line: 1, column: 0 });
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut library, mut process) = (Library::default(), ProcessInstance::default());
        let (mut decisions, mut categories) = (Collector::default(), Categories::default());
        let mut sampled = Vec::new();
        for time_us in 0..30 {
            let mut site =
                || Site { inside: random.bool().then(|| random.u32(..3)), line: random.u32(..3), column: 1 };
            let ([first, second, third, fourth], id) = ([(); 4].map(|()| site()), random.u64(..4));
            let message = match random.u8(..4) {
                0 => Message::Evict { id },
                1 => Message::Deopt { code: id, site: first, is_invalidated: random.bool(), reason: "r" },
                _ => Message::Code(message::Code {
                    id,
                    function,
                    tier: "Tier",
                    is_optimized: random.bool(),
                    compiled_ns: random.u64(..),
                    bytes: random.u32(..),
                    inlined: vec![(function, first), (function, second)],
                    positions: vec![(random.u32(..9), Some(third)), (random.u32(..9), None)],
                    optimizations: vec![Optimization {
                        site: fourth,
                        types: vec![],
                        attempts: vec![("a", "b")],
                    }],
                }),
            };
            let mut bytes = message.to_vec();
            if random.u8(..3) == 0 {
                let index = random.usize(..bytes.len());
                bytes[index] = random.u8(..);
            }
            let (decisions, categories) = (&mut decisions, &mut categories);
            let from = Envelope { time_ns: 1000 * time_us, instance: InstanceId(1), tid: 1 };
            let (texts, events) = (&mut Default::default(), &mut Vec::new());
            library.decode(
                &bytes,
                &mut Context {
                    from,
                    origin_ns: 0,
                    process: &mut process,
                    texts,
                    decisions,
                    categories,
                    events,
                },
            );
            if let Some(code) = process.descriptions.get(&CodeId(id)).map(|it| it.code_at(random.u32(..9))) {
                accepted += code.frames_at(random.u64(..9)).len();
                sampled.push(code.function.clone());
            }
            if random.u8(..10) == 0 {
                decisions.keep_only(time_us / 2..u64::MAX, &[random.u32(..4)].into_iter().collect());
            }
        }
        let mut profile = Profile::default();
        Joined::new(&decisions, &sampled, Default::default(), 10, &mut profile).finish(&mut profile);
        let mut saved = Vec::new();
        skink_profile::firefox::write(&profile, &mut saved).unwrap();
        assert_eq!(skink_profile::firefox::read(&saved[..]).unwrap().decisions, profile.decisions);
    }
    assert!(accepted > 1000);
}

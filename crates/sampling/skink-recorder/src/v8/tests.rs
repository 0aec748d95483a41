//! V8's tables, assembled here. The tests of `skink-cli` compare real ones with V8's log.

use std::cell::LazyCell;

use fastrand::Rng;
use skink_v8::Version;

use super::exits::{self, Exit};
use super::{feedback, kinds, positions, reasons};
use crate::code::{CacheState, Position, Positions};
use crate::decisions::Feedback;

fn version(node: u32) -> Version {
    Version::SUPPORTED.into_iter().find(|version| version.node == node).unwrap()
}

fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn random_position(random: &mut Rng) -> Position {
    Position { script_offset: Some(random.u32(..1 << 29)), inside: random.bool().then(|| random.u32(..500)) }
}

#[test]
fn source_positions_come_back_in_every_versions_encoding() {
    for (seed, version) in (0..70).zip(Version::SUPPORTED.into_iter().cycle()) {
        let (mut random, mut table, mut expected) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        let (mut offset, mut last) = (0, 0);
        for _ in 0..random.usize(..30) {
            let (step, position) = (random.u32(..5000), random_position(&mut random));
            let flag_bits = if version.node >= 25 { 2 } else { 1 };
            push_varint(&mut table, u64::from(step << flag_bits | random.u32(..1 << flag_bits)));
            let plus_one = |number: Option<u32>| number.map_or(0, |number| i64::from(number) + 1);
            let packed = plus_one(position.script_offset) << 1 | plus_one(position.inside) << 31;
            let change = packed - std::mem::replace(&mut last, packed);
            push_varint(&mut table, (change << 1 ^ change >> 63) as u64);
            offset += step;
            expected.push((offset, position));
        }
        assert_eq!(positions::source_positions(&table, version, 1), expected, "seed {seed}");
    }
}

/// A relocation table of V8 13.6 or 14.6, with exits at these offsets.
fn relocation(offsets: &[u32]) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), 0);
    for (index, &offset) in (0u32..).zip(offsets) {
        let distance = offset - std::mem::replace(&mut last, offset);
        bytes.push(22 << 2 | 3);
        push_varint(&mut bytes, (distance >> 6).into());
        // A record of another kind.
        bytes.push((distance as u8 & 63) << 2);
        let payloads: [&[u8]; 4] =
            [&(100 + index).to_le_bytes(), &[255; 4], &[index as u8], &index.to_le_bytes()];
        for (mode, payload) in (17..).zip(payloads) {
            bytes.extend([mode << 2 | 3, 0].iter().chain(payload));
        }
    }
    bytes.into_iter().rev().collect()
}

#[test]
fn a_deopt_finds_its_exit_whether_that_is_recorded_at_its_start_or_its_end() {
    for (node, offsets) in [(24, [1000, 1004, 1008]), (26, [1004, 1008, 1012])] {
        let exits = exits::read(&relocation(&offsets), 1000, version(node));
        let found = [1000, 1004, 1008, 1012, 2000].map(|offset| {
            exits::returning_to(&exits, offset)
                .map(|exit| (exit.reason, exit.position.script_offset.unwrap()))
        });
        assert_eq!(found, [None, Some((0, 100)), Some((1, 101)), Some((2, 102)), None], "Node {node}");
    }
}

#[test]
fn a_frame_that_awaits_a_lazy_deopt_has_the_position_of_the_exit_after_it() {
    let at = |script_offset| Position { script_offset: Some(script_offset), inside: None };
    let exit = |index, offsets| Exit { offsets, position: at(index), reason: 0, index };
    let ranges = exits::positions(&[exit(0, 40..44), exit(1, 44..48), exit(2, 48..52)], 1);
    assert_eq!(ranges, [(40..43, at(0)), (43..47, at(1)), (47..52, at(2))]);
}

#[test]
fn sparkplugs_table_is_refused_unless_it_fits_the_bytecode() {
    let (sizes, interpreted) = ([vec![1, 1, 2], vec![1, 1, 3], vec![1, 1, 5]], kinds::stub(""));
    let entries = (0..9).map(|offset| (offset, Position { script_offset: Some(offset), inside: None }));
    _ = interpreted.positions.set(LazyCell::new(Box::new(|| Positions::new(entries.collect(), Vec::new()))));
    let starts = |lengths: &[u8], bytecode: &[u8]| {
        let entries = positions::sparkplug_positions(lengths, bytecode, &sizes, &interpreted)?;
        Some(Vec::from_iter(entries.into_iter().map(|(start, _)| start)))
    };
    let bytecode = [2, 9, 0, 2, 9, 9, 2, 9];
    assert_eq!(starts(&[10, 4, 0x81, 1, 3], &bytecode), Some(vec![0, 10, 14, 143]));
    assert_eq!(starts(&[10, 4, 5], &bytecode), None);
    assert_eq!(starts(&[10, 4, 5, 3, 3], &bytecode), None);
    assert_eq!(starts(&[10, 4, 5, 3], &bytecode[..7]), None);
}

#[test]
fn damaged_tables_never_panic_and_their_exits_stay_in_order() {
    for (seed, version) in (0..2100).zip(Version::SUPPORTED.into_iter().cycle()) {
        let (mut random, mut bytes) = (Rng::with_seed(seed), relocation(&[10, 14, 900, 904]));
        for _ in 0..random.usize(..8) {
            let index = random.usize(..bytes.len());
            bytes[index] = [0, 255, random.u8(..)][random.usize(..3)];
        }
        positions::source_positions(&bytes, version, 0);
        let exits = exits::read(&bytes, random.u32(..20), version);
        assert!(exits.is_sorted_by_key(|exit| exit.offsets.start), "seed {seed}");
        exits::positions(&exits, random.u32(..4));
        exits::calls(&bytes, &exits, version);
    }
}

#[test]
fn a_reason_beyond_v8s_list_is_unknown() {
    assert_eq!(reasons::deopt(version(25), 0), "out of bounds");
    assert_eq!(reasons::deopt(version(20), 0), "array buffer was detached");
    assert_eq!(reasons::deopt(version(24), 255), reasons::UNKNOWN_DEOPT);
}

#[test]
fn an_inline_caches_key_is_unescaped() {
    let parsed = feedback::parse("KeyedLoadIC,0x1100,8,2,6,1,P,0xf1,a\\x2C\\u20ac,,\n", None);
    let Some(Feedback::Cache { is_keyed, state, shape, key, .. }) = parsed else { panic!("not a cache") };
    assert!(is_keyed && state == CacheState::Polymorphic);
    assert_eq!((shape, key.as_str()), (0xf1, "a,€"));
    assert!(feedback::parse("LoadIC,0x1100,8", None).is_none());
}

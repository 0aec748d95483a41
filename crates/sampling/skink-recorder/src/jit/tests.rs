use std::fs::File;
use std::io::Write;

use skink_unwind::arch::{Arch, Host};

use super::growing_file::{Format, GrowingFile};
use super::jitdump::JitDump;
use super::names;
use super::perf_map::PerfMap;
use crate::code::replay::{History, Replay};

const SECOND: u64 = 1_000_000_000;

fn record(kind: u32, time_ns: u64, words: &[u64], rest: &[u8]) -> Vec<u8> {
    let size = (16 + 8 * words.len() + rest.len()) as u32;
    [bytemuck::bytes_of(&[kind, size]), &time_ns.to_le_bytes(), bytemuck::cast_slice(words), rest].concat()
}

fn load(time_ns: u64, address: u64, name: &str) -> Vec<u8> {
    record(0, time_ns, &[0, address, address, 16, 0], &[name.as_bytes(), &[0; 17]].concat())
}

fn header() -> Vec<u8> {
    bytemuck::bytes_of(&[0x4a69_5444_u32, 1, 40, 62, 0, 1, 0, 0, 0, 0]).to_vec()
}

/// Reads a file after each of the pieces is added to it, a second apart.
fn follow<F: Format>(
    mut format: F,
    pieces: &[&[u8]],
    read: impl Fn(&mut F, &mut GrowingFile, std::ops::Range<u64>) -> bool,
) -> (History, Option<String>) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut growing = GrowingFile::open(file.path().to_owned(), Default::default()).unwrap();
    for (second, piece) in (0..).zip(pieces) {
        file.write_all(piece).unwrap();
        while read(&mut format, &mut growing, second * SECOND..(second + 1) * SECOND) {}
    }
    growing.finish(format)
}

fn dump(pieces: &[&[u8]]) -> (History, Option<String>) {
    follow(JitDump::new(1), pieces, |dump, file, written| {
        dump.history.begin_batch(written);
        file.read(|bytes, offset| dump.feed(bytes, offset, None))
    })
}

fn map(pieces: &[&[u8]]) -> (History, Option<String>) {
    follow(PerfMap::default(), pieces, |map, file, written| {
        map.history.begin_batch(written);
        file.read(|bytes, offset| map.feed(bytes, offset))
    })
}

fn name_at(history: &History, time_ns: u64, address: u64) -> Option<String> {
    let mut replay = Replay::default();
    replay.add(history, u64::MAX);
    replay.advance_to(time_ns);
    replay.find(address).map(|(code, _)| code.function.function.name.clone())
}

fn named(history: &History) -> Vec<String> {
    (1..=20).filter_map(|slot| name_at(history, u64::MAX, 16 * slot)).collect()
}

#[test]
fn however_a_file_grows_it_reads_the_same_and_a_cut_loses_only_the_rest() {
    let names: Vec<_> = (1..=20).map(|slot| format!("f{slot}")).collect();
    let entries = || (1..).map(|slot| 16 * slot).zip(&names);
    let records = [header()].into_iter().chain(entries().map(|(address, name)| load(5, address, name)));
    let lines = [Vec::new()]
        .into_iter()
        .chain(entries().map(|(address, name)| format!("{address:x} 10 {name}\n").into()));
    for (read, parts) in [(dump as fn(&[&[u8]]) -> _, records.collect::<Vec<_>>()), (map, lines.collect())] {
        let whole = parts.concat();
        let ends: Vec<_> = (1..=parts.len()).map(|count| parts[..count].concat().len()).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for length in 1..=whole.len() {
            let (history, flaw) = read(&whole[..length].chunks(random.usize(1..400)).collect::<Vec<_>>());
            let whole_entries = ends.iter().filter(|&&end| end <= length).count().saturating_sub(1);
            assert_eq!(named(&history)[..whole_entries], names[..whole_entries]);
            // The first bytes of a load are zeros, like those that a writer has yet to fill.
            let is_only_zeros =
                ends.iter().any(|&end| end < length && whole[end..length].iter().all(|&byte| byte == 0));
            assert_eq!(flaw.is_none(), ends.contains(&length) || is_only_zeros, "{length}: {flaw:?}");
        }
    }
}

#[test]
fn no_damage_to_a_jitdump_panics_or_spoils_what_comes_before() {
    let line = [&32_u64.to_le_bytes()[..], &[7, 0, 0, 0, 0, 0, 0, 0], b"a.src\0"].concat();
    let mut eh_frame = *b"\x10\0\0\0\0\0\0\0\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01\0\0\x18\0\0\0\x18\0\0\0\0\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\x41\x0e\x10\0";
    (eh_frame[12], eh_frame[14]) = (Host::RETURN_ADDRESS.0 as u8, Host::STACK_POINTER.0 as u8);
    let eh_frame = &eh_frame;
    assert_eq!(super::unwinding::rows(eh_frame, 16).len(), 2);
    let start = [header(), load(5, 1 << 40, "first")].concat();
    let rest = [
        record(2, 5, &[32, 1], &line),
        record(4, 5, &[eh_frame.len() as u64, 0, 0], eh_frame),
        load(5, 32, "second"),
        record(1, 6, &[0, 48, 32, 48, 16, 0], &[]),
    ]
    .concat();
    assert_eq!(named(&dump(&[&start, &rest]).0), ["second", "second"]);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let mut rest = rest.clone();
        for _ in 0..random.usize(1..4) {
            let (place, byte) = (random.usize(..rest.len()), random.u8(..));
            rest[place..]
                .iter_mut()
                .take(random.usize(1..9))
                .for_each(|to| *to = byte | random.u8(..2).wrapping_neg());
        }
        let (history, _) = dump(&[&start, &rest]);
        named(&history);
        assert_eq!(name_at(&history, 0, 1 << 40).as_deref(), Some("first"));
    }
}

#[test]
fn a_map_reads_alike_however_it_is_spelled() {
    for text in [
        "10 10 a b\n20 10 é\n",
        "\u{feff}0x10 0X10 a b\r\n\r\n20\t10\té\r\n",
        "  0010   10  a b \r20 10 é\n\0\0\0",
    ] {
        let (history, flaw) = map(&[text.as_bytes()]);
        assert_eq!((named(&history), flaw), (vec!["a b".to_owned(), "é".to_owned()], None), "{text:?}");
    }
    let long = format!("10 10 {}\n20 10 kept\nffffffffffffffff 10 wraps\n30 10\n", "x".repeat(5 << 20));
    let (history, flaw) = map(&[long.as_bytes()]);
    assert_eq!(named(&history), ["kept"]);
    assert!(flaw.unwrap().contains("has 3 lines without"));
}

#[test]
fn a_file_that_is_written_anew_is_read_anew() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut growing = GrowingFile::open(file.path().to_owned(), Default::default())
        .unwrap()
        .after(Some((10, b"10 10 old\n".to_vec())));
    let mut map = PerfMap::default();
    for text in ["10 10 old\n20 10 added\n", "30 10 quite another text\n"] {
        File::create(&file).unwrap().write_all(text.as_bytes()).unwrap();
        growing.read(|bytes, offset| map.feed(bytes, offset));
    }
    std::fs::remove_file(&file).unwrap();
    std::fs::write(&file, "40 10 in a new file\n").unwrap();
    growing.read(|bytes, offset| map.feed(bytes, offset));
    assert_eq!(named(&map.history), ["added", "quite another text", "in a new file"]);
    assert_eq!(
        named(&dump(&[&header(), &load(5, 16, "before"), &header(), &load(5, 32, "after")]).0),
        ["before", "after"]
    );
}

#[test]
fn reused_memory_is_named_only_when_it_is_known_what_was_there() {
    let through_time = |history: &History| {
        [0, 1, 2].map(|second| name_at(history, second * SECOND + 1, 16).unwrap_or_default())
    };
    assert_eq!(through_time(&map(&[b"10 10 old\n", b"8 10 new\n"]).0), ["old", "", "new"]);
    assert_eq!(through_time(&map(&[b"", b"10 10 old\n8 10 new\n"]).0), ["", "", "new"]);
    assert_eq!(through_time(&map(&[b"", b"", b"10 10 late\n10 10 late\n"]).0), ["late"; 3]);
    let timed = [header(), load(5, 16, "old"), load(2 * SECOND, 16, "new")].concat();
    assert_eq!(through_time(&dump(&[&timed]).0), ["old", "old", "new"]);
    let on_another_clock = [load(u64::MAX, 16, "old"), load(u64::MAX, 16, "new")];
    assert_eq!(
        through_time(&dump(&[&[header(), on_another_clock[0].clone()].concat(), &on_another_clock[1]]).0),
        ["old", "", "new"]
    );
}

#[test]
fn each_runtimes_names_are_understood() {
    for (text, expected) in [
        ("py::A.f:/a:b.py", "A.f|/a:b.py|0|"),
        ("int[] a.B.f(int, a.C)", "a.B.f(int, a.C)||0|"),
        ("int32 [p] P::F(int32)[OptimizedTier1]", "P::F(int32)||0|OptimizedTier1"),
        ("JS:*f /a b.js:3:4", "f|/a b.js|3|TurboFan"),
        ("LazyCompile:~f /a.js:3", "f|/a.js|3|Ignition"),
        ("JS:o+f file:///a.ts:3:4", "f|/a.ts|0|Maglev"),
        ("Builtin:LoadIC", "Builtins_LoadIC||0|Builtin"),
        ("JSC-FTL: f", "f||0|FTL"),
        ("JSC-DFG: #AbCdEf", "(anonymous)||0|DFG"),
        ("JSC-Thunk: bound", "Thunk: bound||0|Builtin"),
        ("void ns::f(double)", "void ns::f(double)||0|"),
    ] {
        let code = names::code(text, None, &mut Default::default());
        let function = &code.function.function;
        let (file, line) = (function.file.as_deref().unwrap_or_default(), function.line.unwrap_or(0));
        assert_eq!(format!("{}|{file}|{line}|{}", function.name, code.tier.name), expected);
    }
}

#[test]
fn a_line_table_counts_from_the_code_or_from_an_elf_header_before_it() {
    for first in [0_u32, 0x40] {
        let entry = |offset: u32, line, file: &str| names::LineEntry {
            offset: first + offset,
            line,
            file: file.into(),
        };
        let entries = [entry(0, 3, "own"), entry(8, 4, "own"), entry(16, 9, "inlined")];
        let code = names::code("f", Some((&entries, 200)), &mut Default::default());
        assert_eq!(
            [7, 8, 16].map(|offset| code.frames_at(offset)[0].1.script_offset),
            [Some(3), Some(4), None]
        );
    }
}

#[test]
fn functions_without_a_line_keep_a_mark_only_to_tell_them_apart() {
    let mut namesakes = names::Namesakes::default();
    for (text, expected) in [
        ("JSC-Baseline: f#AAA", "f"),
        ("JSC-DFG: f#BBB", "f#BBB"),
        ("JSC-FTL: f#AAA", "f"),
        ("JSC-YarrJIT: /#a/", "RegExp /#a/"),
        ("JS:~run /a.ts:2:6", "run"),
        ("JS:~run /a.ts:7:6", "run#7:6"),
        ("JS:*run /a.ts:2:6", "run"),
        ("JS:~run /b.ts:7:6", "run"),
    ] {
        assert_eq!(names::code(text, None, &mut namesakes).function.function.name, expected);
    }
}

#[test]
fn a_jvms_map_names_earlier_samples_only_if_it_never_freed_code() {
    for (keeps_code, expected) in [(false, [None, Some("a.B.f()")]), (true, [Some("a.B.f()"); 2])] {
        let mut map = PerfMap::new(keeps_code);
        map.history.begin_batch(100..200);
        map.feed(b"1000 10 void a.B.f()\n", 0);
        let mut replay = Replay::default();
        replay.add(&map.history, u64::MAX);
        for (time_ns, expected) in [150, 200].into_iter().zip(expected) {
            replay.advance_to(time_ns);
            assert_eq!(replay.find(0x1008).map(|(code, _)| code.function.function.name.as_str()), expected);
        }
    }
}

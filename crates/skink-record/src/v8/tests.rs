use super::{Event, Log};
use crate::code::{CodeEvent, CodeTable, Role};

const LOG: &str = "\
v8-version,13,6,233,17,-node.66,0
code-creation,Builtin,2,1,0x100,16,InterpreterEntryTrampoline
code-creation,BytecodeHandler,0,1,0x120,16,Add
code-creation,JS,9,2,0x1000,32, /my app/a\\x2C\\xe9.js:1:1,0xa0,~
code-source-info,0x1000,7,0,99,C0O0,,
builtins-copy,0x900
code-creation,JS,9,3,0x1100,8,GET /x,é /my app/a\\x2C\\xe9.js:2:5,0xb0,~
code-source-info,0x1100,7,10,20,C0O10,,
code-creation,JS,9,3,0x1200,8,two
lines file:///b%20c.mjs?v=1:3:7,0xc0,~
code-source-info,0x1200,8,30,40,C0O30,,
some-future-record,1,2
sfi-move,0xb0,0xb8
code-creation,JS,12,4,0x2000,64, /my app/a\\x2C\\xe9.js:1:1,0xa0,o*'
code-source-info,0x2000,7,0,99,C0O1C16O11I0C32O31I1C48O2I2C56O3,F0O5F1O12I0FO6,S0xb8S0xc0
code-creation,JS,4,5,0x3000,16,gr\\xc3\\xbc\\xc3\\x9f,0xd0,
code-creation,RegExp,3,6,0x4000,16,a\\x2C\\\\d\\u20ac
code-move,0x2000,0x5000
code-deopt,7,64,0x5000,1,31,deopt-eager,</a.js:3:8> inlined at <unknown>,some new reason\x2C too
LoadIC,0x1100,8,2,6,1,P,0xf1,x,,
map,Transition,9,0xf1,0xf9,0x1100,2,6,,x
";

fn feed(log: &mut Log, table: &mut CodeTable, text: &str) {
    log.feed(text.as_bytes(), true, |event| apply(table, event));
}

fn apply(table: &mut CodeTable, event: Event) {
    if let Event::Code(event) = event {
        table.apply(event);
    }
}

fn decoded() -> (Log, CodeTable) {
    let (mut log, mut table) = Default::default();
    feed(&mut log, &mut table, LOG);
    (log, table)
}

/// The tier, then each function at the address with its script offset, innermost first.
fn describe(table: &CodeTable, address: u64) -> Option<String> {
    let (code, offset) = table.find(address)?;
    let frames = code.frames_at(Some(offset)).into_iter().map(|(function, offset)| {
        let name = function.map_or("?", |function| &function.function.name);
        format!("{name}{}", offset.script_offset.map(|offset| format!("@{offset}")).unwrap_or_default())
    });
    Some(format!("{}: {}", code.tier, frames.collect::<Vec<_>>().join(" < ")))
}

#[test]
fn each_kind_of_code_is_decoded() {
    let (_, table) = decoded();
    for (address, expected) in [
        (0x920, "Builtin: Builtins_AddHandler"),
        (0x1100, "Ignition: GET /x,é@10"),
        (0x200f, "TurboFan: (top level)@1"),
        (0x2010, "TurboFan: GET /x,é@11 < (top level)@5"),
        (0x5020, "TurboFan: two\nlines@31 < GET /x,é@12 < (top level)@5"),
        (0x5030, "TurboFan: (top level)@2 < (top level)@6"),
        (0x3000, "Liftoff: grüß"),
        (0x4000, "RegExp: RegExp /a,\\d€/"),
    ] {
        assert_eq!(describe(&table, address).as_deref(), Some(expected));
    }
    let file = |address| table.find(address).unwrap().0.function.function.file.clone().unwrap();
    assert_eq!([file(0x1100), file(0x1200)], ["/my app/a,é.js", "/b c.mjs"]);
    assert_eq!(table.find(0x100).unwrap().0.role, Role::Interpreter);
}

#[test]
fn a_function_whose_address_was_taken_over_is_not_named() {
    let (mut log, mut table) = decoded();
    let text = "sfi-move,0xf0,0xb8\ncode-creation,JS,12,9,0x6000,8,f /a.js:1:1,0xe0,*\ncode-source-info,0x6000,7,0,9,C0O1I0C4O3,F0O2,S0xb8\n";
    feed(&mut log, &mut table, text);
    assert_eq!(describe(&table, 0x6000).unwrap(), "TurboFan: ?@1 < f@2");
}

#[test]
fn after_a_gap_only_builtins_and_new_code_have_names() {
    let (mut log, mut table) = decoded();
    table.apply(CodeEvent::Gap);
    log.on_gap();
    let rest = "code-creation,RegExp,3,6,0x7000,16,half of a lost line\ncode-creation,JS,12,9,0x6000,8,f /a.js:1:1,0xe0,*\n\
                code-source-info,0x6000,7,0,9,C0O1I0C4O3,F0O2,S0xb8\n";
    log.feed(rest.as_bytes(), false, |event| apply(&mut table, event));
    assert_eq!([0x1100, 0x5000, 0x7000].map(|address| describe(&table, address)), [None, None, None]);
    assert!(describe(&table, 0x920).is_some());
    assert_eq!(describe(&table, 0x6000).unwrap(), "TurboFan: ?@1 < f@2");
}

#[test]
fn a_cycle_of_inlined_calls_is_refused() {
    let (mut log, mut table) = decoded();
    feed(
        &mut log,
        &mut table,
        "code-creation,JS,12,9,0x6000,8,f /a.js:1:1,0xe0,*\ncode-source-info,0x6000,7,0,9,C0O1I0C4O3,FO2I1FO3I0,\n",
    );
    assert_eq!(describe(&table, 0x6000).unwrap(), "TurboFan: f");
}

fn everything(table: &CodeTable) -> Vec<Option<String>> {
    (0..0x5100).step_by(8).map(|address| describe(table, address)).collect()
}

#[test]
fn where_the_pieces_end_makes_no_difference() {
    let expected = everything(&decoded().1);
    for seed in 0..50 {
        let (mut log, mut table): (Log, CodeTable) = Default::default();
        let mut starts_line = true;
        for piece in LOG.as_bytes().chunks(fastrand::Rng::with_seed(seed).usize(1..80)) {
            log.feed(piece, starts_line, |event| apply(&mut table, event));
            starts_line = piece.ends_with(b"\n");
        }
        assert_eq!(everything(&table), expected, "seed {seed}");
    }
}

#[test]
fn a_damaged_log_never_panics_and_what_follows_it_is_read() {
    let insertions =
        [",", "\n", "\\", "\\u", "é", "-1", "ffffffffffffffff", "99999999999", "I0", "S", "%", " "];
    for seed in 0..500 {
        let (mut random, mut text) = (fastrand::Rng::with_seed(seed), LOG.as_bytes().to_vec());
        for _ in 0..random.usize(1..10) {
            let start = random.usize(..text.len());
            let end = text.len().min(start + random.usize(..6));
            text.splice(start..end, insertions[random.usize(..insertions.len())].bytes());
        }
        let (mut log, mut table): (Log, CodeTable) = Default::default();
        log.feed(&text, true, |event| apply(&mut table, event));
        everything(&table);
        log.on_gap();
        feed(&mut log, &mut table, "code-creation,RegExp,3,6,0x8000,16,x\n");
        assert_eq!(describe(&table, 0x8000).unwrap(), "RegExp: RegExp /x/", "seed {seed}");
    }
}

#[test]
fn jit_events_add_new_code_and_leave_known_code_its_positions() {
    let (mut log, mut table) = decoded();
    let text = "jit-added,1,0x2000,64,JS:o*' /my app/a,é.js:1:1\njit-added,1,0x6000,8,JS:+open /a.js:4:2\n\
                jit-added,0,0x6100,8,JS:open /a.js:4:2\njit-added,2,0x6200,8,JS:a-b-7-turbofan\n\
                jit-added,1,0x6300,8,RegExp.> src: 'a:b' flags: ''\njit-moved,0x6000,0x6400\n";
    feed(&mut log, &mut table, text);
    let found = [0x2010, 0x6400, 0x6100, 0x6200, 0x6300].map(|address| describe(&table, address).unwrap());
    let known = "TurboFan: GET /x,é@11 < (top level)@5";
    assert_eq!(found, [known, "Maglev: open", "Ignition: open", "TurboFan: a-b", "RegExp: RegExp /a:b/"]);
}

#[test]
fn deoptimization_exits_do_not_belong_to_the_last_inlined_function() {
    let (mut log, mut table) = decoded();
    feed(
        &mut log,
        &mut table,
        "code-creation,JS,12,9,0x6000,64,f /a.js:1:1,0xe0,*\ncode-source-info,0x6000,7,0,9,C0O1C8O11I0,F0O2,S0xb8\n",
    );
    assert_eq!(describe(&table, 0x603f).unwrap(), "TurboFan: f");
}

#[test]
fn a_reason_that_is_not_known_passes_through() {
    let mut found = Vec::new();
    Log::default().feed(LOG.as_bytes(), true, |event| {
        found.extend(if let Event::Decision(decision) = event { Some(decision) } else { None })
    });
    let expected = crate::decisions::Decision::Deopt {
        code: 0x5000,
        position: crate::code::Position { script_offset: Some(31), inside: Some(1) },
        logged: vec![Some((3, 8)), None],
        kind: "deopt-eager".to_owned(),
        reason: "some new reason, too".to_owned(),
    };
    assert_eq!((&found[0], found.len()), (&expected, 3));
}

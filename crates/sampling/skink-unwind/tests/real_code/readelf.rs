//! A library's CFI as `readelf` prints it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Same,
    Undefined,
    /// A register and an offset. For the CFA alone.
    Sum(u16, i64),
    /// From the CFA.
    SavedAt(i64),
    IsCfaPlus(i64),
    In(u16),
    SavedAtExpression(String),
    IsExpression(String),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub addresses: Range<u64>,
    pub cfa: Rule,
    pub registers: HashMap<u16, Rule>,
    pub return_address: u16,
    pub is_signal_frame: bool,
}

/// A CIE or FDE: its heading's words, and its other lines.
type Entry<'a> = (Vec<&'a str>, Vec<&'a str>);

fn entries(listing: &str) -> Vec<Entry<'_>> {
    let mut entries = Vec::<Entry>::new();
    for line in listing.lines().filter(|line| !line.is_empty()) {
        match (Vec::from_iter(line.split_whitespace()), entries.last_mut()) {
            (words, _) if matches!(words.get(3), Some(&"CIE" | &"FDE")) => entries.push((words, Vec::new())),
            (_, Some((_, lines))) if !line.contains("ZERO terminator") => lines.push(line.trim()),
            _ => {}
        }
    }
    entries
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap_or_else(|_| panic!("{text} is not hexadecimal"))
}

/// Without names for registers, readelf prints their numbers. So it gets a copy that is for no known machine.
pub fn rows(library: &Path) -> Vec<Row> {
    let (mut bytes, copy) = (std::fs::read(library).unwrap(), tempfile::NamedTempFile::new().unwrap());
    bytes[18..20].fill(0);
    std::fs::write(&copy, bytes).unwrap();
    let dump = |kind| {
        xtask::output(
            Command::new("readelf").arg(format!("--debug-dump={kind},no-follow-links")).arg(copy.path()),
        )
        .unwrap()
    };
    let (tables, programs) = (dump("frames-interp"), dump("frames"));
    let both = Vec::from_iter(entries(&tables).into_iter().zip(entries(&programs)));
    let by_offset = HashMap::<_, _>::from_iter(both.iter().map(|entry| (entry.0.0[0], entry)));
    let mut rows = Vec::new();
    for ((heading, table), (_, program)) in both.iter().filter(|((heading, _), _)| heading[3] == "FDE") {
        let ((cie, first_table), (_, first_program)) = by_offset[&heading[4]["cie=".len()..]];
        let (start, end) =
            heading[5]["pc=".len()..].split_once("..").map(|(start, end)| (hex(start), hex(end))).unwrap();
        let return_address = cie.last().unwrap()["ra=".len()..].parse().unwrap();
        // An FDE without instructions has no table of its own.
        let (names, lines) = if table.is_empty() { first_table } else { table }.split_first().unwrap();
        let starts = Vec::from_iter(lines.iter().map(|line| hex(&line[..16]).max(start)).chain([end]));
        for (line, addresses) in lines.iter().zip(starts.windows(2).map(|pair| pair[0]..pair[1].min(end))) {
            let last_said = |register| last_instruction(&[first_program, program], register, addresses.start);
            let mut cells = line.split_whitespace().skip(1);
            let cfa = match cells.next().unwrap() {
                "exp" => Rule::IsExpression(last_said(None).unwrap().to_owned()),
                sum => {
                    let (base, offset) = sum.split_at(sum.find(['+', '-']).unwrap());
                    Rule::Sum(number(base), offset.parse().unwrap())
                }
            };
            let numbers = names
                .split_whitespace()
                .skip(2)
                .map(|name| if name == "ra" { return_address } else { number(name) });
            let registers = numbers
                .zip(cells)
                .map(|(register, cell)| (register, rule(cell, || last_said(Some(register)))));
            let (registers, is_signal_frame) = (registers.collect(), cie[4].contains('S'));
            rows.push(Row { addresses, cfa, registers, return_address, is_signal_frame });
        }
    }
    rows.retain(|row| !row.addresses.is_empty());
    rows
}

fn number(register: &str) -> u16 {
    register[1..].parse().unwrap_or_else(|_| panic!("{register} is no register"))
}

fn rule<'a>(cell: &str, instruction: impl Fn() -> Option<&'a str>) -> Rule {
    match cell {
        // It is also what a register has before anything is said of it.
        "u" if instruction().is_some_and(|it| it.starts_with("DW_CFA_undefined")) => Rule::Undefined,
        "u" | "s" => Rule::Same,
        "exp" => Rule::SavedAtExpression(instruction().unwrap().to_owned()),
        "vexp" => Rule::IsExpression(instruction().unwrap().to_owned()),
        _ if let Some(offset) = cell.strip_prefix('c') => Rule::SavedAt(offset.parse().unwrap()),
        _ if let Some(offset) = cell.strip_prefix('v') => Rule::IsCfaPlus(offset.parse().unwrap()),
        _ => Rule::In(number(cell)),
    }
}

/// A table leaves out what an expression is. This finds the last instruction before `address` that gives one for a
/// register or, with none, for the CFA, or that makes the register undefined.
fn last_instruction<'a>(programs: &[&Vec<&'a str>], register: Option<u16>, address: u64) -> Option<&'a str> {
    let is_before =
        |line: &&str| !line.starts_with("DW_CFA_advance") || hex(line.rsplit(' ').next().unwrap()) <= address;
    let lines = programs.iter().flat_map(|lines| lines.iter().copied()).take_while(is_before);
    let is_about = |line: &&str| match register {
        None => line.starts_with("DW_CFA_def_cfa_expression"),
        Some(register) => {
            line.split(' ').nth(1) == Some(&format!("r{register}")) && !line.starts_with("DW_CFA_def")
        }
    };
    lines.filter(is_about).last()
}

/// The operations are those in brackets. `first` begins on the stack.
pub fn evaluate(
    instruction: &str,
    first: Option<u64>,
    register: impl Fn(u16) -> u64,
    word: impl Fn(u64) -> u64,
) -> u64 {
    let mut stack = Vec::from_iter(first);
    for operation in instruction.split("DW_OP_").skip(1) {
        let mut words = operation.split([' ', ':', ';', '(', ')']).filter(|word| !word.is_empty());
        let (name, operand) =
            (words.next().unwrap(), words.next_back().map(|it| it.parse::<i64>().unwrap() as u64));
        let mut pop = || stack.pop().unwrap();
        let value = match name {
            _ if let Some(number) = name.strip_prefix("breg") => {
                register(number.parse().unwrap()).wrapping_add(operand.unwrap())
            }
            _ if let Some(number) = name.strip_prefix("lit") => number.parse().unwrap(),
            _ if name.starts_with("const") => operand.unwrap(),
            "deref" => word(pop()),
            "plus_uconst" => pop().wrapping_add(operand.unwrap()),
            "plus" => pop().wrapping_add(pop()),
            "and" => pop() & pop(),
            "ge" => (pop() <= pop()).into(),
            "shl" => (1 << pop()) * pop(),
            _ => panic!("{instruction} has an operation that this test does not know"),
        };
        stack.push(value);
    }
    stack.pop().unwrap()
}

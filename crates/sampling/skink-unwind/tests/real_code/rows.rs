//! One step from every row of every FDE, on registers and memory in which each value tells where it came from.

use std::ops::ControlFlow;

use skink_unwind::arch::{Aarch64, Arch, Host, LoongArch64, Register, RiscV64};
use skink_unwind::{CachedRule, CodeAddress, End, Memory, Registers, walk};
use xtask::platform::Architecture;

use crate::library::Library;
use crate::readelf::{self, Row, Rule};

/// All that is loaded points here, and above the stack. Each word of code there is a call.
const LOADED: u64 = 1 << 46;

struct Numbered<'a> {
    library: &'a Library,
    call: [u8; 4],
}

fn word(address: u64) -> u64 {
    LOADED + 4 * address
}

/// The stack pointer is the lowest, as it has to be, and the link register could be a return address.
fn value<A: Arch>(register: u16) -> u64 {
    match Register(register) {
        it if it == A::STACK_POINTER => 1 << 32,
        it if it == A::RETURN_ADDRESS => word(8),
        _ => (1 << 32) + (u64::from(register + 1) << 18),
    }
}

impl Memory for Numbered<'_> {
    fn word(&mut self, address: u64) -> Option<u64> {
        Some(word(address))
    }

    fn code(&mut self, address: u64) -> &[u8] {
        if address >= LOADED { &self.call } else { self.library.code(address) }
    }
}

fn registers<A: Arch>(address: u64) -> Registers {
    let mut registers = Registers::new(CodeAddress::InstructionPointer(address));
    let count = if A::MACHINE == Architecture::named("x86_64").unwrap().machine { 16 } else { 32 };
    (0..count).for_each(|number| registers.set(Register(number), value::<A>(number)));
    registers
}

/// The caller's value of `register`, by readelf.
fn expected<A: Arch>(row: &Row, address: u64, register: Register) -> Option<u64> {
    let in_expression = |number| if number == row.return_address { address } else { value::<A>(number) };
    let evaluate = |text: &str, first| readelf::evaluate(text, first, in_expression, word);
    let cfa = match &row.cfa {
        Rule::Sum(base, offset) => value::<A>(*base).wrapping_add_signed(*offset),
        Rule::IsExpression(text) => evaluate(text, None),
        other => unreachable!("{other:?}"),
    };
    Some(match row.registers.get(&register.0).unwrap_or(&Rule::Same) {
        Rule::Same if register == A::STACK_POINTER => {
            match (&row.cfa, row.registers.get(&row.return_address)) {
                (Rule::Sum(base, _), Some(&Rule::SavedAt(offset @ 0..))) if *base == register.0 => {
                    cfa + offset as u64 + 8
                }
                _ => cfa,
            }
        }
        Rule::Same => value::<A>(register.0),
        Rule::Undefined | Rule::Sum(..) => return None,
        Rule::SavedAt(offset) => word(cfa.wrapping_add_signed(*offset)),
        Rule::IsCfaPlus(offset) => cfa.wrapping_add_signed(*offset),
        Rule::In(other) => value::<A>(*other),
        Rule::SavedAtExpression(text) => word(evaluate(text, Some(cfa))),
        Rule::IsExpression(text) => evaluate(text, Some(cfa)),
    })
}

fn assert_rows_agree<A: Arch>(library: &Library, rows: &[Row], call: [u8; 4]) {
    let mut memory = Numbered { library, call };
    assert!(rows.len() > 50, "{} has {} rows", library.path.display(), rows.len());
    let is_known_wrong = |row: &Row| {
        let is_on_frame_pointer = matches!(row.cfa, Rule::Sum(base, _) if base == A::FRAME_POINTER.0);
        let is_saved = row.registers.get(&A::FRAME_POINTER.0).is_some_and(|rule| *rule != Rule::Same);
        A::MISDESCRIBES_EPILOGUES && is_on_frame_pointer && !is_saved
    };
    let (wrong, rows): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| is_known_wrong(row));
    assert!(wrong.len() * 20 <= rows.len());
    for row in &rows {
        for address in [row.addresses.start, row.addresses.end - 1] {
            let (mut registers, mut is_first) = (registers::<A>(address), true);
            let visit = |_, _: &mut _| {
                if std::mem::take(&mut is_first) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            let end = walk::<A, _>(
                &mut registers,
                &mut [CachedRule::default()],
                &mut library.module(),
                &mut memory,
                visit,
            );
            let place = || format!("{} at {address:#x}: {row:?}", library.path.display());
            let Some(return_address) = expected::<A>(row, address, Register(row.return_address)) else {
                assert_eq!(end, End::Root, "{}", place());
                continue;
            };
            let kind = if row.is_signal_frame {
                CodeAddress::InstructionPointer
            } else {
                CodeAddress::ReturnAddress
            };
            assert_eq!(registers.address, kind(return_address), "{}", place());
            for &register in
                A::PRESERVED.iter().chain([&A::STACK_POINTER]).filter(|it| it.0 != row.return_address)
            {
                assert_eq!(
                    registers.get(register, &mut memory),
                    expected::<A>(row, address, register),
                    "{register:?} in {}",
                    place()
                );
            }
        }
    }
    println!(
        "{}: {} rows agree, and {} are GCC's wrong ones",
        library.path.display(),
        rows.len(),
        wrong.len()
    );
}

/// The instructions alone have to lead to the caller that the CFI gives. They cannot past a call that never returns, so
/// a few answers are wrong, and many paths end in none.
fn assert_instructions_agree<A: Arch>(library: &Library, rows: &[Row], call: [u8; 4]) {
    let (mut memory, mut counts) = (Numbered { library, call }, [0; 3]);
    let is_plain = |row: &Row| matches!(row.cfa, Rule::Sum(base, _) if base == A::STACK_POINTER.0);
    for row in rows.iter().filter(|row| is_plain(row)) {
        let address = row.addresses.start;
        let wanted =
            [A::RETURN_ADDRESS, A::STACK_POINTER].map(|register| expected::<A>(row, address, register));
        let found = A::read_to_return(&registers::<A>(address), &mut memory);
        let is_right = found.map(|caller| [caller.return_address, caller.stack_pointer].map(Some) == wanted);
        counts[is_right.map_or(0, |is_right| 1 + usize::from(is_right))] += 1;
    }
    let [unanswered, wrong, right] = counts;
    println!("{}: {right} right, {wrong} wrong, {unanswered} unanswered", library.path.display());
    assert!(wrong * 100 < right && unanswered * 3 < right);
}

fn assert_agrees(name: &str) {
    fn with_link_register<A: Arch>(library: &Library, rows: &[Row], call: u32) {
        assert_rows_agree::<A>(library, rows, call.to_le_bytes());
        assert_instructions_agree::<A>(library, rows, call.to_le_bytes());
    }
    let library = &Library::find(name);
    let rows = &readelf::rows(&library.path);
    match Architecture::tested().name {
        "aarch64" => with_link_register::<Aarch64>(library, rows, 0x9400_0000),
        "riscv64" => with_link_register::<RiscV64>(library, rows, 0x0000_00ef),
        "loongarch64" => with_link_register::<LoongArch64>(library, rows, 0x5400_0000),
        _ => assert_rows_agree::<Host>(library, rows, [0; 4]),
    }
}

#[test]
fn libc() {
    assert_agrees("libc.so.6");
}

#[test]
fn libstdcxx() {
    assert_agrees("libstdc++.so.6");
}

#[test]
fn libffi() {
    assert_agrees("libffi.so.8");
}

//! Decodes A64 instructions, by the top-level groups of their encoding.

use gimli::{AArch64 as R, Register};

use crate::arch::risc::{Bits, Op, ZERO, clobber};

pub fn decode(bits: Bits, address: u64) -> Op {
    const ADD_VECTOR_LENGTH: u32 = 0x0420_5000;
    match bits.field(28, 25) {
        0b1000 | 0b1001 => with_immediate(bits, address),
        0b1010 | 0b1011 => flow(bits, address),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => load_or_store(bits),
        0b0101 | 0b1101 => with_registers(bits),
        0b0010 if bits.0 & 0xffa0_f800 == ADD_VECTOR_LENGTH => clobber(or_stack_pointer(bits, 0)),
        0b0000 if !bits.has(31) => Op::Trap,
        _ => Op::Nothing,
    }
}

/// Register 31 is either the zero register or the stack pointer, depending on the instruction.
fn or_zero(bits: Bits, low: u32) -> Register {
    bits.register(low, 31)
}

fn or_stack_pointer(bits: Bits, low: u32) -> Register {
    Register(bits.field(low + 4, low) as u16)
}

fn target_of_sum(bits: Bits) -> Register {
    let sets_flags = bits.has(29);
    if sets_flags { or_zero(bits, 0) } else { or_stack_pointer(bits, 0) }
}

fn sign_of_sum(bits: Bits) -> i64 {
    if bits.has(30) { -1 } else { 1 }
}

fn with_immediate(bits: Bits, address: u64) -> Op {
    let (to, is_wide) = (or_zero(bits, 0), bits.has(31));
    match bits.field(25, 23) {
        0b000 | 0b001 => {
            let distance = bits.signed([(23, 5), (30, 29)]);
            let (from, distance) =
                if is_wide { (address & !0xfff, distance << 12) } else { (address, distance) };
            Op::Address { to, address: from.wrapping_add_signed(distance) }
        }
        0b010 if is_wide => {
            let amount = bits.unsigned([(21, 10)]) << (12 * bits.field(22, 22));
            Op::add(target_of_sum(bits), or_stack_pointer(bits, 5), sign_of_sum(bits) * amount)
        }
        0b100 if bits.field(30, 29) != 0b11 => clobber(or_stack_pointer(bits, 0)),
        0b101 => {
            let shift = 16 * bits.field(22, 21);
            let addend = bits.unsigned([(20, 5)]) << shift;
            match bits.field(30, 29) {
                0b00 if is_wide => Op::add(to, ZERO, !addend),
                0b10 => Op::add(to, ZERO, addend),
                0b11 if is_wide => Op::Compute { to, from: to, mask: !(0xffff << shift), addend },
                _ => clobber(to),
            }
        }
        _ => clobber(to),
    }
}

fn with_registers(bits: Bits) -> Op {
    const MOVE: u32 = 0xaa00_03e0;
    const UNSIGNED_WORD: u32 = 0b011;
    let other = or_zero(bits, 16);
    match bits.field(28, 21) {
        _ if bits.0 & 0xffe0_ffe0 == MOVE => Op::add(or_zero(bits, 0), other, 0),
        0b0101_1001 if bits.has(31) && bits.field(15, 13) == UNSIGNED_WORD => {
            let factor = sign_of_sum(bits) << bits.field(12, 10);
            Op::Add { to: target_of_sum(bits), from: or_stack_pointer(bits, 5), other, factor }
        }
        0b0101_1001 => clobber(target_of_sum(bits)),
        // A conditional comparison has flags where the others have their target.
        0b1101_0010 => Op::Nothing,
        // These instructions sign, authenticate or strip a pointer, which leaves its address the same.
        0b1101_0110 if bits.field(31, 16) == 0xdac1 => Op::Nothing,
        _ => clobber(or_zero(bits, 0)),
    }
}

fn flow(bits: Bits, address: u64) -> Op {
    const SYSTEM_CALL: u32 = 0xd400_0001;
    let link = |links| if links { R::X30 } else { ZERO };
    match (bits.field(30, 29), bits.field(25, 24)) {
        (0b00, _) => Op::jump(address, 4 * bits.signed([(25, 0)]), link(bits.has(31))),
        (0b01, 0b00 | 0b01) => Op::branch(address, 4 * bits.signed([(23, 5)])),
        (0b01, _) => Op::branch(address, 4 * bits.signed([(18, 5)])),
        (0b10, 0b00) if !bits.has(31) => Op::branch(address, 4 * bits.signed([(23, 5)])),
        (0b10, 0b00) if bits.0 == SYSTEM_CALL => clobber(R::X0),
        (0b10, 0b01) if bits.has(21) => clobber(or_zero(bits, 0)),
        (0b10, 0b01) => Op::Nothing,
        (0b10, 0b10 | 0b11) => {
            let checks_signature_and_returns = bits.field(24, 21) == 0b0010 && bits.has(11);
            let base = if checks_signature_and_returns { R::X30 } else { or_zero(bits, 5) };
            Op::Jump { base, offset: 0, link: link(bits.field(22, 21) == 0b01) }
        }
        _ => Op::Trap,
    }
}

fn load_or_store(bits: Bits) -> Op {
    const AFTER: u32 = 0b01;
    const BEFORE: u32 = 0b11;
    let (first, base, size, is_vector) =
        (or_zero(bits, 0), or_stack_pointer(bits, 5), bits.field(31, 30), bits.has(26));
    let is_load = bits.has(22) || (bits.has(23) && bits.field(29, 28) == 0b11);
    let access = |registers: [Register; 2], is_words: bool, offset: i64, when: u32| {
        let (offset, advance) = match when {
            AFTER => (0, offset),
            BEFORE => (offset, offset),
            _ => (offset, 0),
        };
        match (is_words && !is_vector, is_load && !is_vector) {
            (true, _) => Op::Transfer { is_load, registers, base, offset, advance },
            (false, true) if advance != 0 => Op::Clobber([first, base]),
            (false, true) => Op::Clobber(registers),
            (false, false) if advance != 0 => Op::add(base, base, advance),
            (false, false) => Op::Nothing,
        }
    };
    let is_word = size == 0b11 && !bits.has(23);
    match (bits.field(29, 28), bits.has(24), bits.has(21)) {
        (0b10, ..) => {
            let scale = if is_vector { 2 + size } else { 2 + size / 2 };
            access(
                [first, or_zero(bits, 10)],
                size == 0b10,
                bits.signed([(21, 15)]) << scale,
                bits.field(24, 23),
            )
        }
        // A prefetch has a hint in place of a register.
        (0b11, ..) if size == 0b11 && bits.field(23, 22) == 0b10 && (bits.has(24) || !bits.has(21)) => {
            Op::Nothing
        }
        (0b11, true, _) => access([first, ZERO], is_word, bits.unsigned([(21, 10)]) << size, 0),
        (0b11, false, false) => access([first, ZERO], is_word, bits.signed([(20, 12)]), bits.field(11, 10)),
        _ if is_vector => Op::Nothing,
        (0b11, false, true) if bits.field(11, 10) == 0b10 && !is_load => Op::Nothing,
        // An exclusive store writes a status register, and a swap writes a register in either field.
        (0b00, ..) => Op::Clobber([if is_load { first } else { ZERO }, or_zero(bits, 16)]),
        _ => clobber(first),
    }
}

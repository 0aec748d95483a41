//! Decodes RV64GC instructions, by major opcode.

use gimli::{Register, RiscV as R};

use crate::arch::risc::{Bits, Op, ZERO, clobber};

const LOAD: u32 = 0x03;
const OP_IMM: u32 = 0x13;
const AUIPC: u32 = 0x17;
const OP_IMM_32: u32 = 0x1b;
const STORE: u32 = 0x23;
const AMO: u32 = 0x2f;
const OP: u32 = 0x33;
const LUI: u32 = 0x37;
const OP_32: u32 = 0x3b;
const BRANCH: u32 = 0x63;
const JALR: u32 = 0x67;
const JAL: u32 = 0x6f;
const SYSTEM: u32 = 0x73;

const ECALL: u32 = SYSTEM;
const UNIMP: u32 = 0xc000_1073;

pub fn whole(bits: Bits, address: u64) -> Op {
    let [to, from, other] = [7, 15, 20].map(|low| bits.register(low, 0));
    let (immediate, upper) = (bits.signed([(31, 20)]), bits.signed([(31, 12)]) << 12);
    match (bits.field(6, 0), bits.field(14, 12), bits.field(31, 25)) {
        (LUI, ..) => Op::add(to, ZERO, upper),
        (AUIPC, ..) => Op::Address { to, address: address.wrapping_add_signed(upper) },
        (JAL, ..) => Op::jump(address, 2 * bits.signed([(31, 31), (19, 12), (20, 20), (30, 21)]), to),
        (JALR, ..) => Op::Jump { base: from, offset: immediate, link: to },
        (BRANCH, ..) => Op::branch(address, 2 * bits.signed([(31, 31), (7, 7), (30, 25), (11, 8)])),
        (LOAD, 0b011, _) => Op::load(to, from, immediate),
        (STORE, 0b011, _) => Op::store(other, from, bits.signed([(31, 25), (11, 7)])),
        // The 32-bit form finishes a constant.
        (OP_IMM | OP_IMM_32, 0b000, _) => Op::add(to, from, immediate),
        (OP_IMM, 0b111, _) => Op::Compute { to, from, mask: immediate.cast_unsigned(), addend: 0 },
        (OP, 0b000 | 0b110, 0) if other == ZERO => Op::add(to, from, 0),
        (OP, 0b000, 0) => Op::Add { to, from, other, factor: 1 },
        (OP, 0b000, 0b010_0000) => Op::Add { to, from, other, factor: -1 },
        (SYSTEM, ..) if bits.0 == ECALL => clobber(R::A0),
        (SYSTEM, kind, _) if kind == 0 || bits.0 == UNIMP => Op::Trap,
        (LOAD | OP_IMM | OP_IMM_32 | AMO | OP | OP_32 | SYSTEM, ..) => clobber(to),
        _ => Op::Nothing,
    }
}

pub fn compressed(bits: Bits, address: u64) -> Op {
    let [to, other] = [7, 2].map(|low| bits.register(low, 0));
    // A three-bit field names one of the eight most used registers.
    let [high, low] = [7, 2].map(|low| Register(8 + bits.field(low + 2, low) as u16));
    let (immediate, offset) = (bits.signed([(12, 12), (6, 2)]), 8 * bits.unsigned([(6, 5), (12, 10)]));
    match (bits.field(1, 0), bits.field(15, 13)) {
        (0b00, 0b000) if bits.field(12, 5) == 0 => Op::Trap,
        (0b00, 0b000) => Op::add(low, R::SP, 4 * bits.unsigned([(10, 7), (12, 11), (5, 5), (6, 6)])),
        (0b00, 0b010) => clobber(low),
        (0b00, 0b011) => Op::load(low, high, offset),
        (0b00, 0b100) if !bits.has(11) => clobber(low),
        (0b00, 0b111) => Op::store(low, high, offset),

        (0b01, 0b000 | 0b001) => Op::add(to, to, immediate),
        (0b01, 0b010) => Op::add(to, ZERO, immediate),
        (0b01, 0b011) if to == R::SP => {
            Op::add(to, to, 16 * bits.signed([(12, 12), (4, 3), (5, 5), (2, 2), (6, 6)]))
        }
        (0b01, 0b011) if immediate != 0 => Op::add(to, ZERO, immediate << 12),
        (0b01, 0b100) => clobber(high),
        (0b01, 0b101) => {
            let distance = bits.signed([(12, 12), (8, 8), (10, 9), (6, 6), (7, 7), (2, 2), (11, 11), (5, 3)]);
            Op::jump(address, 2 * distance, ZERO)
        }
        (0b01, 0b110 | 0b111) => {
            Op::branch(address, 2 * bits.signed([(12, 12), (6, 5), (2, 2), (11, 10), (4, 3)]))
        }

        (0b10, 0b000 | 0b010) => clobber(to),
        (0b10, 0b011) => Op::load(to, R::SP, 8 * bits.unsigned([(4, 2), (12, 12), (6, 5)])),
        (0b10, 0b100) => match (bits.has(12), to, other) {
            (_, ZERO, ZERO) => Op::Trap,
            (links, base, ZERO) => Op::Jump { base, offset: 0, link: if links { R::RA } else { ZERO } },
            (false, ..) => Op::add(to, other, 0),
            (true, ..) => Op::Add { to, from: to, other, factor: 1 },
        },
        (0b10, 0b111) => Op::store(other, R::SP, 8 * bits.unsigned([(9, 7), (12, 10)])),
        _ => Op::Nothing,
    }
}

//! Decodes LA64 instructions. An opcode is the bits above the operands, so its length varies.

use gimli::LoongArch as R;

use crate::arch::risc::{Bits, Op, ZERO, clobber};

pub fn decode(bits: Bits, address: u64) -> Op {
    let [to, from] = [0, 5].map(|low| bits.register(low, 0));
    let (short, long, upper) = (bits.signed([(21, 10)]), bits.signed([(25, 10)]), bits.signed([(24, 5)]));
    let relative =
        |from: u64, shift: u32| Op::Address { to, address: from.wrapping_add_signed(upper << shift) };
    match bits.field(31, 22) {
        0x000 => with_three_registers(bits),
        // addi.w, addi.d
        0x00a | 0x00b => Op::add(to, from, short),
        // lu52i.d
        0x00c => Op::Compute { to, from, mask: (1 << 52) - 1, addend: short << 52 },
        // andi, as a `nop`
        0x00d if to == ZERO => Op::Nothing,
        // ori, which finishes a constant, and is SpiderMonkey's move
        0x00e => {
            let addend = bits.unsigned([(21, 10)]);
            Op::Compute { to, from, mask: !addend.cast_unsigned(), addend }
        }
        // addu16i.d, lu12i.w, lu32i.d
        0x040..=0x04f => Op::add(to, from, long << 16),
        0x050..=0x057 => Op::add(to, ZERO, upper << 12),
        0x058..=0x05f => Op::Compute { to, from: to, mask: u32::MAX.into(), addend: upper << 32 },
        // pcaddi, pcalau12i, pcaddu12i, pcaddu18i
        0x060..=0x067 => relative(address, 2),
        0x068..=0x06f => relative(address & !0xfff, 12),
        0x070..=0x077 => relative(address, 12),
        0x078..=0x07f => relative(address, 18),
        // ldptr.d, stptr.d, ld.d, st.d
        0x098..=0x09b => Op::load(to, from, 4 * bits.signed([(23, 10)])),
        0x09c..=0x09f => Op::store(to, from, 4 * bits.signed([(23, 10)])),
        0x0a3 => Op::load(to, from, short),
        0x0a7 => Op::store(to, from, short),
        // Bit fields, other arithmetic, and narrow or linked loads
        0x001..=0x003 | 0x008..=0x00f | 0x080..=0x093 | 0x0a0..=0x0a2 | 0x0a8..=0x0aa => clobber(to),
        // Indexed loads, and atomic operations
        0x0e0 | 0x0e1 if matches!(bits.field(31, 15), 0x7000..=0x7018 | 0x7040..=0x7050 | 0x70b0..=0x70e3) => {
            clobber(to)
        }
        // beqz, bnez, bceqz, bcnez
        0x100..=0x12f => Op::branch(address, 4 * bits.signed([(4, 0), (25, 10)])),
        // jirl, b, bl
        0x130..=0x13f => Op::Jump { base: from, offset: 4 * long, link: to },
        0x140..=0x15f => {
            Op::jump(address, 4 * bits.signed([(9, 0), (25, 10)]), if bits.has(26) { R::RA } else { ZERO })
        }
        // The branches that compare two registers
        0x160..=0x1bf => Op::branch(address, 4 * long),
        _ => Op::Nothing,
    }
}

fn with_three_registers(bits: Bits) -> Op {
    const ADD: u32 = 0x21;
    const SUBTRACT: u32 = 0x23;
    const OR: u32 = 0x2a;
    const BREAK: u32 = 0x54;
    const SYSTEM_CALL: u32 = 0x56;
    let [to, from, other] = [0, 5, 10].map(|low| bits.register(low, 0));
    match bits.field(21, 15) {
        ADD => Op::Add { to, from, other, factor: 1 },
        SUBTRACT => Op::Add { to, from, other, factor: -1 },
        OR if other == ZERO => Op::add(to, from, 0),
        SYSTEM_CALL => clobber(R::A0),
        opcode if opcode == BREAK || bits.field(21, 12) == 0 => Op::Trap,
        _ => clobber(to),
    }
}

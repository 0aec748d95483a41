//! The effect of an instruction on the registers and the stack, as far as unwinding needs it.

use gimli::Register;

/// This register reads as 0, and writes to it are discarded. It also stands for "no register".
pub const ZERO: Register = Register(32);

/// Moves out of floating-point and vector registers decode as `Nothing`, since no address comes from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Nothing,
    /// These registers get values that are not tracked.
    Clobber([Register; 2]),
    /// `to = address`, which is relative to the instruction's own.
    Address {
        to: Register,
        address: u64,
    },
    /// `to = (from & mask) + addend`
    Compute {
        to: Register,
        from: Register,
        mask: u64,
        addend: i64,
    },
    /// `to = from + factor * other`
    Add {
        to: Register,
        from: Register,
        other: Register,
        factor: i64,
    },
    /// Loads or stores one or two words at `base + offset`, and then does `base += advance`.
    Transfer {
        is_load: bool,
        registers: [Register; 2],
        base: Register,
        offset: i64,
        advance: i64,
    },
    /// Jumps to `base + offset`, and leaves the address of the next instruction in `link`.
    Jump {
        base: Register,
        offset: i64,
        link: Register,
    },
    Branch {
        target: u64,
    },
    Trap,
}

pub const fn clobber(register: Register) -> Op {
    Op::Clobber([register, ZERO])
}

impl Op {
    pub const fn add(to: Register, from: Register, addend: i64) -> Self {
        Op::Compute { to, from, mask: !0, addend }
    }

    pub const fn load(to: Register, base: Register, offset: i64) -> Self {
        Op::Transfer { is_load: true, registers: [to, ZERO], base, offset, advance: 0 }
    }

    pub const fn store(from: Register, base: Register, offset: i64) -> Self {
        Op::Transfer { is_load: false, registers: [from, ZERO], base, offset, advance: 0 }
    }

    pub const fn jump(address: u64, distance: i64, link: Register) -> Self {
        Op::Jump { base: ZERO, offset: address.wrapping_add_signed(distance).cast_signed(), link }
    }

    pub const fn branch(address: u64, distance: i64) -> Self {
        Op::Branch { target: address.wrapping_add_signed(distance) }
    }
}

/// An instruction's encoding. Bit ranges are given from the highest to the lowest, as the manuals do.
#[derive(Clone, Copy)]
pub struct Bits(pub u32);

impl Bits {
    #[inline]
    pub const fn field(self, high: u32, low: u32) -> u32 {
        self.0 >> low & u32::MAX >> (31 - (high - low))
    }

    #[inline]
    pub const fn has(self, bit: u32) -> bool {
        self.field(bit, bit) == 1
    }

    /// Concatenates these bit ranges, with the first as the most significant.
    #[inline]
    pub fn unsigned<const N: usize>(self, ranges: [(u32, u32); N]) -> i64 {
        ranges
            .iter()
            .fold(0, |value, &(high, low)| value << (high - low + 1) | i64::from(self.field(high, low)))
    }

    #[inline]
    pub fn signed<const N: usize>(self, ranges: [(u32, u32); N]) -> i64 {
        let unused = 64 - ranges.iter().map(|(high, low)| high - low + 1).sum::<u32>();
        self.unsigned(ranges) << unused >> unused
    }

    /// Reads the five-bit register number from bit `low` up. The number `zero` means [`ZERO`].
    #[inline]
    pub const fn register(self, low: u32, zero: u32) -> Register {
        let number = self.field(low + 4, low);
        if number == zero { ZERO } else { Register(number as u16) }
    }
}

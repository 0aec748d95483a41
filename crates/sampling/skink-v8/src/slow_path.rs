//! Finds where an out-of-line call of optimized code returns to the main line.
//!
//! An allocation that is sampled takes its slow path, which the compilers put at the end of the function. Maglev gives that
//! code no source position, and nor does TurboFan before Node.js 22. The position that it seems to have is that of whatever
//! precedes it. The true one is where it jumps back to.

use skink_unwind::Memory;

use crate::heap::copy;

/// A slow path saves registers before its call and restores them after it, each within this many bytes.
const SLOW_PATH_REACH: u64 = 192;
/// The branch to a slow path lies within this many bytes before the place that the slow path jumps back to.
const FAST_PATH_REACH: u64 = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlowPath {
    pub start: u64,
    pub rejoins_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Transfer {
    Jump(i64),
    Branch(i64),
}

/// An instruction set's alignment, and the decoder of its direct jumps and branches, whose distances count from their start.
#[derive(Clone, Copy)]
struct Encoding(usize, fn(u64) -> Option<Transfer>);

const HOST: Encoding = if cfg!(target_arch = "x86_64") {
    Encoding(1, x86_64)
} else if cfg!(target_arch = "aarch64") {
    Encoding(4, aarch64)
} else if cfg!(target_arch = "riscv64") {
    Encoding(2, riscv64)
} else {
    Encoding(4, loongarch64)
};

impl SlowPath {
    /// Returns `None` unless the call at this address is followed by a jump back, and a branch just before that jump's target
    /// leads to the call. Since the two must agree, bytes that only look like a jump do no harm.
    pub fn around(call: u64, memory: &mut impl Memory) -> Option<SlowPath> {
        Self::find(HOST, call, memory)
    }

    fn find(Encoding(alignment, decode): Encoding, call: u64, memory: &mut impl Memory) -> Option<SlowPath> {
        let mut transfer_at = |address: u64| {
            let mut bytes = [0; 8];
            copy(memory, address, &mut bytes)?;
            let transfer = decode(u64::from_le_bytes(bytes))?;
            let (Transfer::Jump(distance) | Transfer::Branch(distance)) = transfer;
            Some((address.checked_add_signed(distance)?, matches!(transfer, Transfer::Jump(_))))
        };
        let after = call.checked_add(1)?;
        (after..after.checked_add(SLOW_PATH_REACH)?).step_by(alignment).find_map(|address| {
            let (rejoins_at, _) =
                transfer_at(address).filter(|&(target, is_jump)| is_jump && target < call)?;
            let starts = call.saturating_sub(SLOW_PATH_REACH).max(rejoins_at + 1)..=call;
            let fast_path = (rejoins_at.checked_sub(FAST_PATH_REACH)?..rejoins_at).step_by(alignment);
            let start = fast_path
                .filter_map(|address| Some(transfer_at(address)?.0))
                .filter(|it| starts.contains(it))
                .max()?;
            Some(SlowPath { start, rejoins_at })
        })
    }
}

/// Returns `count` bits from bit `low` on.
fn field(word: u64, low: u32, count: u32) -> u64 {
    word >> low & ((1 << count) - 1)
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)).cast_signed() >> (64 - bits)
}

fn x86_64(bytes: u64) -> Option<Transfer> {
    match bytes.to_le_bytes() {
        [0xe9, ..] => Some(Transfer::Jump(5 + signed(bytes >> 8, 32))),
        [0xeb, ..] => Some(Transfer::Jump(2 + signed(bytes >> 8, 8))),
        [0x0f, 0x80..=0x8f, ..] => Some(Transfer::Branch(6 + signed(bytes >> 16, 32))),
        _ => None,
    }
}

fn aarch64(word: u64) -> Option<Transfer> {
    match field(word, 24, 8) {
        0x14..=0x17 => Some(Transfer::Jump(4 * signed(word, 26))),
        0x54 => Some(Transfer::Branch(4 * signed(word >> 5, 19))),
        _ => None,
    }
}

fn riscv64(word: u64) -> Option<Transfer> {
    let part = |low, count, to: u32| field(word, low, count) << to;
    match (field(word, 0, 7), field(word, 7, 5)) {
        (0x6f, 0) => Some(Transfer::Jump(signed(
            part(21, 10, 1) | part(20, 1, 11) | part(12, 8, 12) | part(31, 1, 20),
            21,
        ))),
        (0x63, _) => Some(Transfer::Branch(signed(
            part(8, 4, 1) | part(25, 6, 5) | part(7, 1, 11) | part(31, 1, 12),
            13,
        ))),
        // A far jump is an `auipc`, and a `jalr` that links nothing.
        (0x17, _) if field(word, 32, 15) == 0x67 => {
            Some(Transfer::Jump(signed(part(12, 20, 12), 32) + signed(word >> 52, 12)))
        }
        _ => None,
    }
}

fn loongarch64(word: u64) -> Option<Transfer> {
    match field(word, 26, 6) {
        0x14 => Some(Transfer::Jump(4 * signed(field(word, 0, 10) << 16 | field(word, 10, 16), 26))),
        0x16..=0x1b => Some(Transfer::Branch(4 * signed(word >> 10, 16))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Transfer::{Branch, Jump};
    use super::*;

    #[test]
    fn jumps_and_branches_are_decoded_and_calls_are_not() {
        assert_eq!(
            [0xff_ffff_fbe9, 0xf0eb, 0x0694_860f, 0x0100_00e8].map(x86_64),
            [Some(Jump(0)), Some(Jump(-14)), Some(Branch(0x69a)), None]
        );
        assert_eq!(
            [0x17ff_fffc, 0x5400_0202, 0x9400_0004].map(aarch64),
            [Some(Jump(-16)), Some(Branch(64)), None]
        );
        assert_eq!(
            [0xff1f_f06f, 0x04b5_7063, 0xff0f_8067_ffff_ff97, 0x0100_00ef].map(riscv64),
            [Some(Jump(-16)), Some(Branch(64)), Some(Jump(-4112)), None]
        );
        assert_eq!(
            [0x53ff_f3ff, 0x6c00_4085, 0x5400_1000].map(loongarch64),
            [Some(Jump(-16)), Some(Branch(64)), None]
        );
    }
}

//! Prints the nanoseconds of one call of a function with a probe or, with `plain`, of the same without one.

use std::hint::black_box;
use std::time::Instant;

const CALLS: u32 = 1_000_000;
const LAPS: usize = 10;

#[inline(never)]
fn plain(value: u32) -> u32 {
    black_box(value)
}

#[inline(never)]
#[skink_probe::trace]
fn probed(value: u32) -> u32 {
    black_box(value)
}

fn main() {
    let function =
        black_box(if std::env::args().any(|argument| argument == "plain") { plain } else { probed });
    let lap = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|value| _ = function(value));
        start.elapsed()
    };
    println!("{}", (0..LAPS).map(lap).min().unwrap_or_default().as_nanos() as f64 / f64::from(CALLS));
}

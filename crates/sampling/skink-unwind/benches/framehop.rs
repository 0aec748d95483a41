//! Time per frame beside framehop, on the same x86_64 stacks and with warm caches. `cargo xtask bench` runs it.

#[path = "../tests/real_code/snapshots.rs"]
mod snapshots;

use std::hint::black_box;
use std::time::Instant;

use framehop::x86_64::{CacheX86_64, UnwinderX86_64};
use skink_unwind::CachedRule;
use skink_unwind::arch::Host;

use self::snapshots::{Snapshots, Stack, hop, x86_64_registers};

const ROUNDS: usize = 201;

fn nanoseconds_per_frame(stacks: &[Stack], mut unwind: impl FnMut(&Stack, &mut Vec<u64>)) -> f64 {
    let (mut found, mut frames, start) = (Vec::with_capacity(1000), 0, Instant::now());
    for stack in stacks.iter().cycle().take(50 * stacks.len()) {
        found.clear();
        unwind(black_box(stack), &mut found);
        frames += black_box(&found).len();
    }
    start.elapsed().as_nanos() as f64 / frames as f64
}

fn main() {
    for flag in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let output = snapshots::take(&[flag]);
        let snapshots = Snapshots::parse(&output);
        let (framehop, mut its_cache) = (snapshots.framehop::<UnwinderX86_64<_>>(), CacheX86_64::new());
        let mut cache = vec![CachedRule::default(); 8192];
        let rounds = [(); ROUNDS].map(|()| {
            let ours = nanoseconds_per_frame(&snapshots.stacks, |stack, found| {
                snapshots.walk::<Host>(stack, &mut cache, found);
            });
            let theirs = nanoseconds_per_frame(&snapshots.stacks, |stack, found| {
                hop(&framehop, &mut its_cache, stack, x86_64_registers(stack), found);
            });
            [ours, theirs, ours / theirs]
        });
        let [ours, theirs, ratio] = [0, 1, 2].map(|column| {
            let mut values = rounds.map(|round| round[column]);
            *values.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
        });
        println!("Unwinding, {flag}: {ours:.1} ns a frame, framehop {theirs:.1} ns, ratio {ratio:.2}");
    }
}

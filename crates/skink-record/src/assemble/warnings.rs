//! What a reader of the profile should not take at face value. Small amounts are only counted.

use skink_profile::Run;
use skink_profile::text::counted;

use skink_wire::record::Support;

use super::tally::Tally;

/// A flaw is worth a warning if it touches this share of the stacks, and more than a few.
const NOTABLE_SHARE: f64 = 0.02;
const FEW_STACKS: u64 = 10;

/// Missing CPU time is worth one above this share, and this amount.
const NOTABLE_CPU_SHARE: f64 = 0.1;
const NOTABLE_CPU_US: u64 = 100_000;

pub fn about(run: &Run, tally: &Tally) -> Vec<String> {
    let counts = &run.counts;
    let mut warnings = Vec::new();
    for (engine, support) in &tally.engines {
        let reason = match support {
            Support::Full => continue,
            Support::UnknownVersion => "is not supported (Node.js 20 to 26 are)",
            Support::OwnSnapshot => {
                "cannot be followed in a program with its own snapshot (Node.js 22 and later can)"
            }
        };
        warnings.push(format!("{engine} {reason}, so JavaScript frames have no names."));
    }
    if counts.dropped_samples > 0 {
        warnings
            .push(format!("Skink fell behind and dropped {}.", counted(counts.dropped_samples, "sample")));
    }
    if tally.has_outlined_code {
        warnings
            .push("While V8's own profiler ran, new code had no inlined frames or running lines.".to_owned());
    }
    if tally.has_gap {
        warnings.push(
            "Some of the engine's code events were lost, so for a while some frames are [unknown]."
                .to_owned(),
        );
    }
    if tally.threads_without_clock > 0 {
        let threads = counted(tally.threads_without_clock, "thread");
        warnings.push(format!("The kernel refused a timer to {threads}, which went unsampled."));
    }
    if counts.cut_stacks > 0 {
        warnings.push(format!(
            "Frames were left out of the middle of {} deeper than 16,384.",
            counted(counts.cut_stacks, "stack")
        ));
    }

    let stacks = (counts.cpu_samples + counts.wait_samples) as f64;
    for (count, flaw) in [
        (counts.incomplete_stacks, "could not be followed to their root"),
        (counts.stacks_with_unknown_frames, "have a frame in code without a name"),
    ] {
        if count > FEW_STACKS && count as f64 > NOTABLE_SHARE * stacks {
            warnings.push(format!("{:.0}% of the stacks {flaw}.", 100.0 * count as f64 / stacks));
        }
    }

    let missing_us = run.cpu_us.saturating_sub(counts.sampled_cpu_us);
    if missing_us > NOTABLE_CPU_US && missing_us as f64 > NOTABLE_CPU_SHARE * run.cpu_us as f64 {
        warnings.push(format!(
            "{:.0}% of the CPU time has no stack: it went into starting and ending processes, into programs or \
             threads that were not entered, or passed with SIGURG blocked.",
            100.0 * missing_us as f64 / run.cpu_us as f64
        ));
    }
    warnings
}

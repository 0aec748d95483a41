//! Warns about flaws in a profile that could mislead its reader. Minor flaws are only counted.

use skink_profile::notes::STALLED;
use skink_profile::text::counted;
use skink_profile::{Measure, Profile, Sample};
use skink_wire::record::Incident;

use super::tally::Tally;
use crate::decoder::Decoder;

/// A flaw gets a warning if it affects more than this share of the stacks, and more than `FEW_STACKS`.
const NOTABLE_SHARE: f64 = 0.02;
const FEW_STACKS: u64 = 10;

/// Missing CPU time gets a warning if it exceeds both this share and `NOTABLE_CPU_US`.
const NOTABLE_CPU_SHARE: f64 = 0.1;
const NOTABLE_CPU_US: u64 = 100_000;

pub fn about(profile: &Profile, tally: &Tally, decoders: &[Box<dyn Decoder>]) -> Vec<String> {
    let (run, counts) = (&profile.run, &profile.run.counts);
    let mut warnings = Vec::from_iter(decoders.iter().flat_map(|decoder| decoder.warnings(profile)));
    if let Some(&count) = tally.incidents.get(&Incident::EngineWalkFailed)
        && count > FEW_STACKS
        && count as f64 > NOTABLE_SHARE * tally.cpu_samples as f64
    {
        warnings.push(format!("The engine failed to list its frames for {}.", counted(count, "sample")));
    }
    if tally.incidents.contains_key(&Incident::AllocationsNotSampled) {
        warnings.push("Some allocations were not sampled, since the program used V8's sampling heap profiler itself, as --heap-prof does. Only one can use it at a time: if the program began to later, its own heap profile is empty, and what Skink shows as live is as of then.".to_owned());
    }
    if run.allocation_interval > 0
        && run.engines.iter().any(|engine| !engine.starts_with("V8"))
        && profile.other_samples(&Measure::AllocatedBytes).next().is_none()
    {
        warnings.push(format!("Skink cannot sample the allocations of {}. Only Node.js, and a JIT that reports them through the library, offer that.", run.engines.join(" or ")));
    }
    warnings.extend(crate::kernel::warning());
    if counts.dropped_samples > 0 {
        warnings.push(format!(
            "Skink fell behind and dropped {}. Try a lower sampling rate.",
            counted(counts.dropped_samples, "sample")
        ));
    }
    if tally.left_running > 0 {
        let processes = counted(tally.left_running, "process");
        warnings.push(format!("The recording ended with the command, which left {processes} running."));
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
    let notable_share = |count: u64| {
        (count > FEW_STACKS && count as f64 > NOTABLE_SHARE * stacks).then(|| 100.0 * count as f64 / stacks)
    };
    let has_unknown_frame = |sample: &&Sample| {
        profile
            .frames_of(sample.stack)
            .any(|frame| profile.functions[frame.function].name == skink_profile::notes::UNKNOWN)
    };
    // A thread that waits for the whole recording has a single stack.
    let is_late = tally.is_attached && run.engines.iter().any(|engine| engine.starts_with("V8"));
    let most_unknown = |thread: &skink_profile::Thread| {
        let weight: u64 = thread.samples.iter().filter(has_unknown_frame).map(|sample| sample.weight).sum();
        weight > NOTABLE_CPU_US.max(thread.samples.iter().map(|sample| sample.weight).sum::<u64>() / 4)
    };
    if is_late {
        if profile.threads.iter().any(most_unknown) {
            warnings.push(
                "Some frames have no name. After attaching, Skink cannot name WebAssembly, or the frames of a thread that has run no \
                 JavaScript since. Start the program with `skink record -- CMD` to see those."
                    .to_owned(),
            );
        }
    } else if let Some(share) = notable_share(counts.stacks_with_unknown_frames) {
        let advice = decoders.iter().find_map(|decoder| decoder.advice_on_unknown_code(profile));
        let advice = advice.filter(|_| tally.has_nameless_code).unwrap_or_default();
        let warning = format!("{share:.0}% of the stacks have a frame in code without a name. {advice}");
        warnings.push(warning.trim_end().to_owned());
    }
    if let Some(share) = notable_share(counts.incomplete_stacks) {
        warnings.push(format!("{share:.0}% of the stacks could not be followed to their root."));
    }

    let missing_us = run.cpu_us.saturating_sub(counts.sampled_cpu_us);
    if missing_us > NOTABLE_CPU_US && missing_us as f64 > NOTABLE_CPU_SHARE * run.cpu_us as f64 {
        let is_stall =
            |sample: &&Sample| profile.functions[profile.leaf(sample.stack).function].name == STALLED;
        let stalled_us: u64 = profile.samples().filter(is_stall).map(|sample| sample.weight).sum();
        let dropped_us = counts.dropped_samples as f64 * 1e6 / run.achieved_rate_hz().max(1.0);
        let cause = if stalled_us > missing_us / 2 {
            "the virtual machine stood still, and its kernel counted that as CPU time"
        } else if dropped_us > missing_us as f64 / 2.0 {
            "its samples were dropped"
        } else if tally.is_in_target {
            "its threads were short-lived or blocked SIGURG. Have them call `register_thread` as they start"
        } else {
            "it went into starting and ending processes, into programs or threads without the agent, or passed \
             with the sampler's signal blocked"
        };
        warnings.push(format!(
            "{:.0}% of the CPU time has no stack: {cause}.",
            100.0 * missing_us as f64 / run.cpu_us as f64
        ));
    }
    warnings
}

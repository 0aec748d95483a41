//! Compares a profile's samples with the oracle, and counts what kinds of stack that has covered.

use std::fmt;

use example_jit::tracking::{Oracle, OracleFrame, Truth};
use skink_profile::{Frame, FunctionKind, Profile, Sample};

use crate::toggler::JUST_TOGGLED;
use crate::{COUNTER, SCRIPT};

/// This frame stands for time between samples, and has no stack.
const NOT_SAMPLED: &str = "[not sampled]";

#[derive(Default)]
pub struct Tally {
    pub recordings: usize,
    pub mismatches: Vec<String>,
    /// Samples that were compared with exactly one stack.
    pub exact: usize,
    /// Samples that were compared with the stacks before and after a call or a return.
    pub during_call_or_return: usize,
    /// Samples during a bailout's handover, which were not compared.
    pub during_handover: usize,
    /// These four count subsets of `exact`.
    pub in_interpreter: usize,
    pub in_inlined_code: usize,
    pub after_bailout: usize,
    pub under_frames_older_than_a_toggle: usize,
}

impl Tally {
    pub fn add(&mut self, seed: u64, profile: &Profile, oracle: &Oracle) {
        self.recordings += 1;
        let counters = profile.counters.iter().filter(|counter| counter.name == COUNTER);
        let points: Vec<_> = counters.flat_map(|counter| &counter.points).collect();
        assert!(points.is_sorted_by_key(|(time_us, _)| time_us));

        // SAFETY: `gettid` has no preconditions.
        #[allow(unsafe_code)]
        let tid = unsafe { libc::gettid() } as u32;
        let samples =
            profile.threads.iter().filter(|thread| thread.tid == tid).flat_map(|thread| &thread.samples);
        for sample in samples
            .filter(|sample| profile.frames_of(sample.stack).all(|frame| name(profile, frame) != NOT_SAMPLED))
        {
            let known = &points[..points.partition_point(|(time_us, _)| *time_us <= sample.time_us)];
            let truth = oracle.truth(known.last().expect("the counter is read at each sample").1);
            if !self.agrees(profile, sample, &truth) {
                let stack: Vec<_> =
                    profile.frames_of(sample.stack).map(|frame| name(profile, frame)).collect();
                let seen = guest_stack(profile, sample);
                self.mismatches
                    .push(format!("seed {seed}: {truth:#?}\nbut sampled {seen:#?}\nin {stack:#?}"));
            }
        }
    }

    fn agrees(&mut self, profile: &Profile, sample: &Sample, truth: &Truth) -> bool {
        match truth {
            Truth::Exactly(stack) => {
                self.exact += 1;
                self.note_kind(profile, sample);
                *stack == guest_stack(profile, sample)
            }
            Truth::Either(stacks) => {
                self.during_call_or_return += 1;
                stacks.contains(&guest_stack(profile, sample))
            }
            Truth::HandingOver => {
                self.during_handover += 1;
                true
            }
        }
    }

    fn note_kind(&mut self, profile: &Profile, sample: &Sample) {
        let is_interpreted =
            |frame: &Frame| frame.tier.is_some_and(|tier| profile.tiers[tier].0 == "Interpreter");
        let is_inside =
            |part| profile.frames_of(sample.stack).any(|frame| name(profile, frame).contains(part));
        let is_resuming = |frame: &Frame| {
            let file = profile.functions[frame.function].file.as_deref().unwrap_or_default();
            name(profile, frame).ends_with("resume") && file.contains("example-jit")
        };
        let has_compiled = guest_frames(profile, sample).any(|frame| !is_interpreted(frame));
        let leaf = profile.leaf(sample.stack);
        self.in_interpreter += usize::from(is_interpreted(leaf));
        self.in_inlined_code += usize::from(leaf.inlining.is_some());
        self.after_bailout += usize::from(profile.frames_of(sample.stack).any(is_resuming));
        self.under_frames_older_than_a_toggle += usize::from(has_compiled && is_inside(JUST_TOGGLED));
    }
}

fn name<'a>(profile: &'a Profile, frame: &Frame) -> &'a str {
    &profile.functions[frame.function].name
}

/// Returns the frames from the leaf to the root.
fn guest_frames<'a>(profile: &'a Profile, sample: &Sample) -> impl Iterator<Item = &'a Frame> {
    profile
        .frames_of(sample.stack)
        .filter(|frame| profile.functions[frame.function].kind == FunctionKind::Guest)
}

fn guest_stack(profile: &Profile, sample: &Sample) -> Vec<OracleFrame> {
    let describe = |(depth, frame): (usize, &Frame)| {
        let function = &profile.functions[frame.function];
        assert_eq!(function.file.as_deref(), Some(SCRIPT));
        let calling_on_line = frame.line.filter(|_| depth > 0);
        OracleFrame { name: function.name.clone(), defined_on_line: function.line.unwrap(), calling_on_line }
    };
    let mut stack: Vec<_> = guest_frames(profile, sample).enumerate().map(describe).collect();
    stack.reverse();
    stack
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{} recordings, {} mismatches", self.recordings, self.mismatches.len())?;
        [
            (self.exact, "samples compared exactly"),
            (self.in_interpreter, "  in the interpreter"),
            (self.in_inlined_code, "  in inlined code"),
            (self.after_bailout, "  in frames that had bailed out"),
            (self.under_frames_older_than_a_toggle, "  under compiled frames, just after a start or resume"),
            (self.during_call_or_return, "compared with the stacks before and after a call or return"),
            (self.during_handover, "not compared, as a bailout handed frames over"),
        ]
        .iter()
        .try_for_each(|(count, what)| writeln!(formatter, "{count:>7} {what}"))
    }
}

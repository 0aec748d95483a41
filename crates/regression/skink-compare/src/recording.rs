//! Runs a program once under `skink record`.

use std::ffi::OsStr;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use skink_explain::difference::Totals;
use skink_profile::{Measure, Profile, firefox};

use crate::program::FinishedRun;
use crate::{Lab, Program};

/// At this rate the recorder samples allocations most densely, once in 32 KiB.
const ALLOCATION_OPTIONS: [&str; 3] = ["--alloc", "--rate", "8000"];
/// A busy machine can keep the recorder from reading in time. Such a run is repeated, up to this many times in all.
const ATTEMPTS: usize = 3;
/// The recorder's warning begins so if the program has taken the engine's heap profiler over.
const PARTLY_SAMPLED: &str = "Some allocations were not sampled";

impl Lab<'_> {
    /// Profiles the time of one run.
    pub(crate) fn record_time(&self, program: &Program, with_waits: bool) -> Result<(FinishedRun, Totals)> {
        let (run, profile) = self.record(program, if with_waits { &["--wall"] } else { &[] })?;
        // Otherwise a program that cannot be profiled would seem to have spent its time in the shell.
        let is_covered = run.cpu < Duration::from_millis(50) || profile.cpu_us() > profile.run.cpu_us / 4;
        ensure!(
            is_covered,
            "most of `{}` could not be profiled. {}",
            program.text,
            profile.run.warnings.join(" ")
        );
        Ok((run, program.with_relative_paths(Totals::of(profile, with_waits))))
    }

    /// Samples the allocations of one run. A run of which some are missing is a failure, since it would look like an
    /// improvement.
    pub(crate) fn record_allocations(&self, program: &Program) -> Result<(FinishedRun, Profile)> {
        let failure = |what: &str| program.failure(what, &[]);
        for _ in 0..ATTEMPTS {
            let (run, profile) = self.record(program, &ALLOCATION_OPTIONS)?;
            let allocated_bytes = profile.other_samples(&Measure::AllocatedBytes).map(|it| it.weight).sum();
            let about = &profile.run;
            if let Some(warning) = about.warnings.iter().find(|it| it.starts_with(PARTLY_SAMPLED)) {
                bail!(failure(&format!("could not be measured. {}", warning.trim_end_matches('.'))));
            } else if allocated_bytes == 0 {
                bail!(failure(
                    "has no sampled allocations. Only Node.js, and a JIT that reports them through the library, offer those"
                ));
            } else if about.earlier_us > 0 {
                bail!(failure("ran too long for the recorder to retain all its allocations"));
            } else if about.counts.dropped_samples == 0 {
                return Ok((FinishedRun { allocated_bytes, ..run }, profile));
            }
        }
        bail!(failure(&format!(
            "allocated faster than the recorder could follow, in {ATTEMPTS} runs in a row"
        )))
    }

    /// The returned times are the program's own, without the recorder's.
    fn record(&self, program: &Program, options: &[&str]) -> Result<(FinishedRun, Profile)> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let path = folder.path().join("profile.json");
        let mut wrapper = vec![self.recorder.as_os_str()];
        wrapper.extend(["record", "--quiet"].iter().chain(options).map(OsStr::new));
        wrapper.extend(["--output".as_ref(), path.as_os_str(), "--".as_ref()]);
        let run = program.run(&wrapper, self.metric.is_printed(), self.timeout)?;
        let profile = firefox::read(File::open(&path)?)?;
        let [wall, cpu] = [profile.run.duration_us, profile.run.cpu_us].map(Duration::from_micros);
        Ok((FinishedRun { wall, cpu, ..run }, profile))
    }
}

impl Program {
    /// Makes paths relative to the program's worktree, if it has one.
    pub(crate) fn with_relative_paths(&self, mut totals: Totals) -> Totals {
        self.worktree.iter().for_each(|worktree| totals.strip_folder(&worktree.top.to_string_lossy()));
        totals
    }
}

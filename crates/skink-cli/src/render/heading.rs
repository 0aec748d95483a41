//! The lines that open a report or a page: what ran, how much was measured, and how.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use skink_profile::text::{counted, printable, shell_words};
use skink_profile::trace::Trace;
use skink_profile::{Clock, Measure, Profile, Run};
use skink_view::{amount_of, grouped};

use super::calls::short_duration;
use super::layout::{Layout, duration, keep_start};
use crate::measure;

const MAX_COMMAND_WIDTH: usize = 200;

/// All of its text is printable.
pub struct Heading {
    /// The command, or the format that the profile was imported from.
    pub subject: String,
    pub totals: String,
    /// How the totals were measured, or else which other measures there are.
    pub method: Option<String>,
}

/// Returns the command that ran, or else the file's name.
pub fn title(profile: &Profile, file: &Path) -> String {
    match &profile.run.command[..] {
        [] => file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        command => shell_words(command),
    }
}

pub fn heading(out: &mut impl Write, profile: &Profile, layout: &Layout) -> io::Result<()> {
    let Heading { subject, totals, method } = Heading::of(profile);
    writeln!(out, "{}\n{totals}", layout.fit(&subject))?;
    if let Some(method) = method {
        layout.paragraph(out, "", &method)?;
    }
    writeln!(out)
}

impl Heading {
    pub fn of(profile: &Profile) -> Self {
        let run = &profile.run;
        let subject = match (&run.imported_from, &profile.trace) {
            (Some(format), _) => format!("Imported from {format}"),
            (None, Some(_)) => format!("Trace of {}", shell_words(&run.command)),
            (None, None) => format!("Profile of {}", shell_words(&run.command)),
        };
        let (mut totals, method) = match &profile.trace {
            Some(trace) => (traced_totals(run, trace), Some(tracing_method(run, trace))),
            None if profile.measure.is_thread_time() => {
                (sampled_time(profile), sampling_method(run).or_else(|| other_measures(profile)))
            }
            None => (amount_of(profile.total_weight(), &profile.measure), other_measures(profile)),
        };
        if run.exit_status != 0 {
            totals += &format!("; exit status {}", run.exit_status);
        }
        Heading {
            subject: keep_start(&printable(&subject), MAX_COMMAND_WIDTH),
            totals,
            method: method.map(|method| printable(&method).into_owned()),
        }
    }
}

/// Takes each thread's process id and thread id.
fn threads_and_duration(ids: impl Iterator<Item = (u32, u32)>, run: &Run) -> String {
    // A recorded thread appears again after `exec`. Imported threads are distinct even if they share their ids.
    let instance = |index: usize| run.imported_from.is_some().then_some(index);
    let (processes, threads): (BTreeSet<_>, BTreeSet<_>) =
        ids.enumerate().map(|(index, (pid, tid))| (pid, (pid, tid, instance(index)))).unzip();
    format!(
        "{} of {}; {} elapsed",
        counted(threads.len(), "thread"),
        counted(processes.len(), "process"),
        duration(run.duration_us)
    )
}

fn sampled_time(profile: &Profile) -> String {
    let run = &profile.run;
    let mut text = format!(
        "{} of {} in {}",
        duration(profile.total_weight()),
        if profile.measure == Measure::ElapsedTime { "running and waiting" } else { "CPU time" },
        threads_and_duration(profile.threads.iter().map(|thread| (thread.pid, thread.tid)), run),
    );
    if !run.pauses.is_empty() {
        text += &format!(", {} of it paused", duration(run.paused_us()));
    }
    if run.earlier_us > 0 {
        text += &format!("; begins {} into the recording", duration(run.earlier_us));
    }
    text
}

/// Returns `None` for an imported profile, whose clock is not known.
fn sampling_method(run: &Run) -> Option<String> {
    let clock = match run.clock {
        _ if run.imported_from.is_some() => return None,
        Clock::Perf => "perf clock",
        Clock::Timer => "CPU timer, without perf events",
        Clock::Mixed => "perf clock, and the CPU timer where that was refused",
    };
    let samples = counted(run.counts.cpu_samples, "sample");
    Some(format!("{samples} at {:.0} Hz of {} asked ({clock})", run.achieved_rate_hz(), run.rate_hz))
}

fn other_measures(profile: &Profile) -> Option<String> {
    let measures = profile.measures();
    // CPU time that is only the running part of the elapsed time is not worth a line.
    let is_stored =
        |measure: &&Measure| profile.threads.iter().any(|thread| thread.other_samples.contains_key(measure));
    let others = Vec::from_iter(measures.iter().filter(is_stored).map(measure::key));
    (!others.is_empty()).then(|| format!("Also measured: {}. Choose one with --measure.", others.join(", ")))
}

fn traced_totals(run: &Run, trace: &Trace) -> String {
    let rows = trace.threads.iter().flat_map(|thread| &thread.functions);
    let functions: BTreeSet<_> = rows.map(|row| row.function.index()).collect();
    format!(
        "{} call{} of {} in {}",
        grouped(trace.calls()),
        if trace.calls() == 1 { "" } else { "s" },
        counted(functions.len(), "function"),
        threads_and_duration(trace.threads.iter().map(|thread| (thread.pid, thread.tid)), run),
    )
}

fn tracing_method(run: &Run, trace: &Trace) -> String {
    let cost = short_duration(trace.subtracted_ns as f64);
    let costs: Vec<_> =
        trace.call_costs.iter().map(|cost| format!("{:.0} ns for a {} call", cost.ns, cost.code)).collect();
    if !trace.is_timed {
        let samples = counted(run.counts.cpu_samples, "sample");
        format!("Times are CPU times, from {samples}. The {cost} that were sampled in probes are subtracted.")
    } else if costs.is_empty() {
        "Times are elapsed times.".to_owned()
    } else {
        let costs = costs.join(", ");
        format!(
            "Times are elapsed times. The probes' measured cost is subtracted: {costs}, and {cost} in all."
        )
    }
}

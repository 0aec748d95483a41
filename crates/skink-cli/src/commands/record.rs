//! `skink record`: samples a command or a running process, saves its profile and prints a summary.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};
use std::{mem, panic, thread};

use clap::builder::ArgPredicate::IsPresent;
use skink_files::{Journal, OutputFile};
use skink_profile::{Profile, firefox};
use skink_recorder::{Keep, MAX_RATE_HZ, Options};
use skink_session::{Agent, Attach, Error, Finished, Launch, Observer, Subject};

use crate::DEFAULT_PROFILE;
use crate::output::say;
use crate::pushing::{self, NO_FILE, Pushing};
use crate::render::{Layout, Summary};
use crate::values::parse_time;

pub const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

pub const AGENT: Agent =
    Agent { library: include_bytes!(env!("SKINK_AGENT_PATH")), content_hash: env!("SKINK_AGENT_HASH") };

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink record -- node app.js
  skink record --pid 4242 --duration 30s
  skink record --wall -o slow-start.json.gz -- npm test
  skink record --requests --keep 30s -- node server.js
  skink record --push http://localhost:4040 --tag service.name=shop -- node server.js")]
pub struct Arguments {
    /// Where to save the profile. It is compressed unless the name ends in .json
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_PROFILE)]
    #[arg(default_value_ifs = [("rotate", IsPresent, DEFAULT_PROFILE), ("push", IsPresent, NO_FILE)])]
    output: PathBuf,

    /// Samples for each second of CPU time, from 1 to 10000
    #[arg(long, value_name = "HZ", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RATE_HZ)))]
    #[arg(default_value_if("push", IsPresent, pushing::DEFAULT_RATE_HZ))]
    rate: u32,

    /// Also sample threads while they wait
    #[arg(long)]
    wall: bool,

    /// Also sample allocations, to see who allocates and what stays live
    #[arg(long)]
    alloc: bool,

    /// Also follow the HTTP requests of a Node.js service, to give the time of each route
    #[arg(long)]
    requests: bool,

    /// Also follow V8's inline caches, so that `skink explain` can say which shapes a slow access has met
    #[arg(long)]
    ics: bool,

    /// Leave lines of the program's source out of the profile
    #[arg(long)]
    no_source: bool,

    /// Take no samples until `skink ctl PID start`
    #[arg(long)]
    paused: bool,

    /// Keep only the last part of the recording: a time such as 30s, or a size such as 64MB
    #[arg(long, value_name = "TIME|SIZE", value_parser = parse_keep)]
    keep: Vec<Keep>,

    /// Save a file for each period, with the time of its start in its name
    #[arg(long, value_name = "TIME", value_parser = parse_period, conflicts_with = "keep")]
    rotate: Option<Duration>,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// What interrupts the threads
    #[arg(long, value_enum, default_value_t = Clock::Auto)]
    clock: Clock,

    /// Attach to this running process and its children, in place of running a command
    #[arg(short, long, conflicts_with_all = ["command", "requests", "ics"], value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,

    /// With --pid, detach after this time, such as 30s. The default is to wait for Ctrl-C
    #[arg(long, value_name = "TIME", requires = "pid", conflicts_with = "command", value_parser = |text: &str| parse_time(text).map(Duration::from_micros))]
    duration: Option<Duration>,

    /// With --pid, attach through the inspector of Node.js, not with ptrace. Every local user can reach its port for a moment
    #[arg(long, requires = "pid", conflicts_with = "command")]
    inspector: bool,

    /// With --pid, attach even if the process has a seccomp filter that may kill it for that
    #[arg(long, requires = "pid", conflicts_with = "command")]
    ignore_seccomp: bool,

    /// The command to run, and its arguments
    #[arg(value_name = "CMD", required_unless_present = "pid", trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    pushing: Pushing,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Clock {
    /// A perf event where the kernel allows one, and otherwise the timer
    Auto,
    /// The CPU timer alone, which is no faster than the kernel's tick
    Timer,
}

pub fn run(mut arguments: Arguments) -> ExitCode {
    let Some(output) = check(&arguments.output) else { return OWN_FAILURE.into() };
    if let Err(error) = arguments.pushing.prepare(&mut arguments.rotate, arguments.quiet) {
        say(format_args!("{error:#}"));
        return OWN_FAILURE.into();
    }
    let keep = Keep {
        time: arguments.keep.iter().rev().find_map(|keep| keep.time),
        bytes: arguments.keep.iter().rev().find_map(|keep| keep.bytes),
    };
    let options = Options {
        rate_hz: arguments.rate,
        wall: arguments.wall,
        use_perf: arguments.clock == Clock::Auto,
        inline_caches: arguments.ics,
        requests: arguments.requests,
        source: !arguments.no_source,
        allocations: arguments.alloc,
        source_maps: true,
        keep,
        starts_paused: arguments.paused,
        is_in_target: false,
    };
    let launch = Launch {
        subject: match arguments.pid {
            Some(pid) => Subject::Process(Attach {
                pid,
                duration: arguments.duration,
                uses_inspector: arguments.inspector,
                ignores_seccomp: arguments.ignore_seccomp,
            }),
            None => Subject::Command(mem::take(&mut arguments.command)),
        },
        options,
        journal: journal_for(&output, arguments.rotate.is_some()),
        output,
        period: arguments.rotate,
        tracer: None,
    };
    let (profile, signal) = match skink_session::record(&launch, &AGENT, &arguments) {
        // The profile is leaked, since freeing it would only delay the exit.
        Ok(Finished { profile, signal }) => (&*Box::leak(Box::new(profile)), signal),
        Err(error) => return fail(&error).into(),
    };

    let save = || match arguments.rotate {
        Some(_) => save_period(profile, &arguments.output),
        None => save(profile, arguments.output.clone(), Ok(launch.output.clone())),
    };
    let summarize = || summarize(Cow::Borrowed(profile));
    let (saved, summary) = thread::scope(|scope| {
        let summarizing = (!arguments.quiet).then(|| thread::Builder::new().spawn_scoped(scope, summarize));
        (save(), summarizing.and_then(Result::ok).map(|thread| thread.join()))
    });
    let summary = match summary {
        Some(joined) => Some(joined.unwrap_or_else(|payload| panic::resume_unwind(payload))),
        None => (!arguments.quiet || saved.1.is_some()).then(summarize),
    };
    arguments.pushing.finish(profile);
    conclude(&launch, summary, saved, (profile.run.exit_status, signal))
}

/// Returns `None` for a device or a pipe. With periods, the name has the time of the start, so that the next recording
/// leaves the journal of a killed one alone, as it does its periods.
pub fn journal_for(output: &OutputFile, has_periods: bool) -> Option<Journal> {
    let path =
        if has_periods { with_time(output.path(), SystemTime::now()) } else { output.path().to_owned() };
    (!output.is_stream()).then(|| Journal::beside(&path))
}

/// Returns `None`, after saying why, if the profile could not be saved at this path.
pub fn check(path: &Path) -> Option<OutputFile> {
    match OutputFile::check(path) {
        Ok(output) => Some(output),
        Err(error) => {
            say(format_args!("cannot write {}: {error}", path.display()));
            None
        }
    }
}

/// The path at which the profile was saved, and a message if saving failed. A rescued profile has both.
type Saved = (Option<PathBuf>, Option<String>);

pub fn summarize(profile: Cow<Profile>) -> Summary {
    Summary::new(profile, &Layout::for_stream(io::stderr()))
}

/// Prints the summary, and ends as the command did: with its exit status, or by its signal.
pub fn conclude(
    launch: &Launch,
    summary: Option<Summary>,
    (saved_as, failure): Saved,
    (status, signal): (i32, Option<i32>),
) -> ExitCode {
    if let Some(journal) = launch.journal.as_ref().filter(|_| saved_as.is_some()) {
        journal.remove();
    }
    if let Some(summary) = summary {
        _ = io::stderr().write_all(&summary.text(saved_as.as_deref()));
        // The process is about to exit, so freeing the summary's profile would only delay that.
        mem::forget(summary);
    }
    if let Some(failure) = failure {
        say(failure);
        return OWN_FAILURE.into();
    }
    if let Some(signal) = signal {
        skink_session::end_by_signal(signal);
    }
    ExitCode::from(status as u8)
}

impl Observer for Arguments {
    fn on_warning(&self, warning: &str) {
        say(format_args!("warning: {warning}"));
    }

    fn on_started(&self, pid: u32, _: u64) {
        if self.pid.is_some() && self.duration.is_none() && !self.quiet {
            say(format_args!("attached to process {pid}. Press Ctrl-C to end the recording"));
        }
        if self.paused {
            say(format_args!("sampling is paused. To start it: skink ctl {pid} start"));
        } else if !self.keep.is_empty() {
            say(format_args!("to save the recent past: skink ctl {pid} dump"));
        }
    }

    fn on_period(&self, profile: Profile) {
        self.pushing.push(&profile);
        let was_paused =
            profile.run.counts.cpu_samples == 0 && profile.run.pauses == [[0, profile.run.duration_us]];
        if !was_paused && let (_, Some(failure)) = save_period(&profile, &self.output) {
            say(failure);
        }
    }
}

/// Saves one period of `--rotate`.
fn save_period(profile: &Profile, path: &Path) -> Saved {
    if path == NO_FILE {
        return (None, None);
    }
    let path = with_time(path, SystemTime::UNIX_EPOCH + Duration::from_millis(profile.run.started_unix_ms));
    save(profile, path.clone(), OutputFile::check(&path))
}

/// The path `app.json.gz` becomes `app-20240229T235959Z.json.gz`.
fn with_time(path: &Path, time: SystemTime) -> PathBuf {
    let stamp = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "");
    let name = path.file_name().unwrap_or_default().as_bytes();
    let endings: [&[u8]; 3] = [b".json.gz", b".json", b".gz"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(*ending)).unwrap_or(name);
    path.with_file_name(OsString::from_vec([stem, b"-", stamp.as_bytes(), &name[stem.len()..]].concat()))
}

pub fn save(profile: &Profile, path: PathBuf, output: io::Result<OutputFile>) -> Saved {
    let Err(error) = output.and_then(|output| output.save_in_parallel(profile)) else {
        return (Some(path), None);
    };
    let rescued = rescue(profile).ok();
    let instead =
        rescued.as_ref().map(|rescued| format!(". The profile is in {} instead", rescued.display()));
    (rescued, Some(format!("cannot write {}: {error}{}", path.display(), instead.unwrap_or_default())))
}

fn parse_keep(text: &str) -> Result<Keep, String> {
    const UNITS: [(&str, u32); 6] =
        [("kib", 10), ("mib", 20), ("gib", 30), ("kb", 10), ("mb", 20), ("gb", 30)];
    let lower = text.to_lowercase();
    let bytes = UNITS.iter().find_map(|&(unit, shift)| {
        Some((lower.strip_suffix(unit)?.trim().parse::<f64>().ok()? * f64::from(1 << shift)) as usize)
    });
    match (bytes, parse_time(text).ok().map(Duration::from_micros)) {
        (Some(bytes), _) if bytes >= Keep::LEAST_BYTES => Ok(Keep { bytes: Some(bytes), time: None }),
        (_, Some(time)) if time >= Keep::LEAST_TIME => Ok(Keep { time: Some(time), bytes: None }),
        (None, None) => Err("expected a time such as 30s or 5m, or a size such as 64MB".to_owned()),
        _ => Err("the least is 10ms, or 64KB".to_owned()),
    }
}

/// A period must last at least a second, because files are named to the second.
pub fn parse_period(text: &str) -> Result<Duration, String> {
    let period = Duration::from_micros(parse_time(text)?);
    if period < Duration::from_secs(1) { Err("the least is 1s".to_owned()) } else { Ok(period) }
}

/// Reports the error and returns the exit status for it.
pub fn fail(error: &Error) -> u8 {
    match error {
        Error::Start { program, cause } if cause.kind() == io::ErrorKind::NotFound => {
            let cause = if Path::new(program).is_file() && program.contains('/') {
                "its interpreter was"
            } else {
                "command"
            };
            say(format_args!("{program}: {cause} not found"));
            NOT_FOUND
        }
        _ => {
            say(error);
            if matches!(error, Error::Start { .. }) { CANNOT_RUN } else { OWN_FAILURE }
        }
    }
}

/// Saves a profile to the temporary folder when its own path has failed, so that a long run is not lost.
fn rescue(profile: &Profile) -> io::Result<PathBuf> {
    let file = tempfile::Builder::new().prefix("skink-profile-").suffix(".json.gz").tempfile()?;
    firefox::write_gzip(profile, file.as_file())?;
    Ok(file.keep()?.1)
}

//! `skink trace`: runs a command with a probe at each function's entry and exit.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use skink_files::OutputFile;
use skink_preload::TRACER_FILE_PREFIX;
use skink_profile::Profile;
use skink_recorder::{Keep, MAX_RATE_HZ, Options};
use skink_session::{Error, Finished, Launch, Observer, Subject};
use skink_trace_reader::{Selection, Session};

use super::record::{self, AGENT, OWN_FAILURE};
use crate::DEFAULT_PROFILE;
use crate::output::say;

const TRACER: &[u8] = include_bytes!(env!("SKINK_TRACER_PATH"));
const NODE_LOADER: &[u8] = include_bytes!("../../../tracing/skink-trace-agent/js/node.js");

const DEFAULT_RATE_HZ: u32 = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink trace -- node app.js
  skink trace --counts --include 'src/**' -- npm test")]
pub struct Arguments {
    /// Where to save the profile. It is compressed unless the name ends in .json
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,

    /// Only count calls and their callers, which is much cheaper, and take times from samples
    #[arg(long)]
    counts: bool,

    /// Trace only the files, folders and functions that match. This is how to trace code in node_modules
    #[arg(long, value_name = "GLOB", value_parser = parse_pattern)]
    include: Vec<String>,

    /// Leave out the files, folders and functions that match
    #[arg(long, value_name = "GLOB", value_parser = parse_pattern)]
    exclude: Vec<String>,

    /// Load this library into each process, and pass every entry and exit to its function skink_listener
    #[arg(long, value_name = "LIBRARY", value_parser = parse_listener, conflicts_with = "counts")]
    listener: Vec<String>,

    /// How many calls the call log holds, up to 10000000. Counts and sums go on beyond it
    #[arg(long, value_name = "CALLS", default_value_t = 250_000, value_parser = clap::value_parser!(u64).range(..=10_000_000), conflicts_with = "counts")]
    log_limit: u64,

    /// Samples for each second of CPU time: 1000 with --counts. Otherwise none, and they only tell each function's tier
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RATE_HZ)))]
    rate: Option<u32>,

    /// Leave lines of the program's source out of the profile. Only --counts saves any
    #[arg(long)]
    no_source: bool,

    /// The command to run, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

struct Tracing {
    session: Session,
    /// The moment from which the profile's times count.
    origin_ns: OnceLock<u64>,
    keeps_source: bool,
}

impl Observer for Tracing {
    fn on_warning(&self, warning: &str) {
        say(format_args!("warning: {warning}"));
    }

    fn on_started(&self, _: u32, origin_ns: u64) {
        self.origin_ns.get_or_init(|| origin_ns);
    }

    fn on_period(&self, _: Profile) {}

    fn add_calls(&self, checkpoint: &mut Profile) {
        let scripts = self.session.add_calls(checkpoint, self.origin_ns.get().copied().unwrap_or_default());
        skink_sources::map_traced(checkpoint, &scripts, self.keeps_source);
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    let path = arguments.output.clone();
    let Some(output) = record::check(&path) else { return OWN_FAILURE.into() };
    match trace(arguments, output) {
        Ok((Finished { profile, signal }, launch)) => {
            let (saved, status) =
                (record::save(&profile, path, Ok(launch.output.clone())), profile.run.exit_status);
            record::conclude(&launch, Some(record::summarize(Cow::Owned(profile))), saved, (status, signal))
        }
        Err(error) => record::fail(&error).into(),
    }
}

fn trace(arguments: Arguments, output: OutputFile) -> Result<(Finished, Launch), Error> {
    let install = |extension, content| {
        skink_session::install(
            &format!("{TRACER_FILE_PREFIX}{}.{extension}", env!("SKINK_TRACER_HASH")),
            content,
        )
    };
    let (tracer, node_loader) = (install("so", TRACER)?, install("cjs", NODE_LOADER)?);
    let options = skink_trace_reader::Options {
        is_timed: !arguments.counts,
        folder: std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(),
        includes: arguments.include,
        excludes: arguments.exclude,
        listeners: arguments.listener,
        log_limit: if arguments.counts { 0 } else { arguments.log_limit },
    };
    let session = Session::start(&options, &node_loader)
        .map_err(|cause| Error::System { action: "set up the trace's shared memory", cause })?;
    let launch = Launch {
        subject: Subject::Command(arguments.command),
        options: Options {
            rate_hz: arguments.rate.unwrap_or(DEFAULT_RATE_HZ),
            wall: false,
            use_perf: true,
            inline_caches: false,
            requests: false,
            source: arguments.counts && !arguments.no_source,
            allocations: false,
            source_maps: false,
            keep: Keep::default(),
            starts_paused: !arguments.counts && arguments.rate.is_none(),
            is_in_target: false,
        },
        journal: record::journal_for(&output, false),
        output,
        period: None,
        tracer: Some(tracer),
    };
    let tracing = Tracing { session, origin_ns: OnceLock::new(), keeps_source: launch.options.source };
    let mut finished = skink_session::record(&launch, &AGENT, &tracing)?;
    let scripts =
        tracing.session.finish(&mut finished.profile, tracing.origin_ns.into_inner().unwrap_or_default());
    skink_sources::map_traced(&mut finished.profile, &scripts, launch.options.source);
    Ok((finished, launch))
}

fn parse_pattern(text: &str) -> Result<String, String> {
    Selection::new("", &[text.to_owned()], &[]).map(|_| text.to_owned())
}

/// Returns an absolute path, since the targets may change their working directory.
fn parse_listener(text: &str) -> Result<String, String> {
    let path = std::fs::canonicalize(text).map_err(|error| error.to_string())?;
    path.to_str()
        .filter(|_| path.is_file())
        .map(str::to_owned)
        .ok_or_else(|| "expected a shared library".to_owned())
}

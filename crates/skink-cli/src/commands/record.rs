use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skink_profile::{Profile, firefox};
use skink_record::{Agent, Error, Options};

use crate::output_file::OutputFile;
use crate::render::{self, Layout};
use crate::{DEFAULT_PROFILE, say};

pub const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const AGENT: Agent =
    Agent { library: include_bytes!(env!("SKINK_AGENT_PATH")), content_hash: env!("SKINK_AGENT_HASH") };

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to save the profile. It is compressed unless the name ends in .json
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,

    /// Samples for each second of CPU time, from 1 to 10000
    #[arg(long, value_name = "HZ", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    rate: u32,

    /// Also sample threads while they wait
    #[arg(long)]
    wall: bool,

    /// Also follow V8's inline caches, so that `skink explain` can say which shapes a slow access has met
    #[arg(long)]
    ics: bool,

    /// Leave lines of the program's source out of the profile
    #[arg(long)]
    no_source: bool,

    /// What interrupts the threads
    #[arg(long, value_enum, default_value_t = Clock::Auto)]
    clock: Clock,

    /// The command to run, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Clock {
    /// A perf event where the kernel allows one, and otherwise the timer
    Auto,
    /// The CPU timer alone, which is no faster than the kernel's tick
    Timer,
}

pub fn run(
    Arguments { output: path, rate, wall, ics, no_source, clock, mut command }: Arguments,
) -> ExitCode {
    let output = match OutputFile::check(&path) {
        Ok(output) => output,
        Err(error) => {
            say(format_args!("cannot write {}: {error}", path.display()));
            return OWN_FAILURE.into();
        }
    };
    let options = Options {
        program: command.remove(0),
        arguments: command,
        rate_hz: rate,
        wall,
        use_perf: clock == Clock::Auto,
        inline_caches: ics,
        source: !no_source,
    };
    let profile =
        match skink_record::record(&options, &AGENT, |warning| say(format_args!("warning: {warning}"))) {
            Ok(profile) => profile,
            Err(error) => return fail(&error).into(),
        };

    let is_plain = path.extension().is_some_and(|extension| extension == "json");
    let saved = output.write(|out| {
        if is_plain { firefox::write(&profile, out) } else { firefox::write_gzip(&profile, out) }
    });
    let rescued = saved.as_ref().err().and_then(|_| rescue(&profile).ok());
    let saved_as = if saved.is_ok() { Some(path.as_path()) } else { rescued.as_deref() };
    let exit_status = profile.run.exit_status;
    summarize(profile, saved_as);
    match saved {
        Ok(()) => ExitCode::from(exit_status as u8),
        Err(error) => {
            let instead = rescued.map(|rescued| format!(". The profile is in {} instead", rescued.display()));
            say(format_args!("cannot write {}: {error}{}", path.display(), instead.unwrap_or_default()));
            OWN_FAILURE.into()
        }
    }
}

fn fail(error: &Error) -> u8 {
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

/// The run may have been long, so a profile that cannot go where it was meant to goes somewhere else.
fn rescue(profile: &Profile) -> io::Result<PathBuf> {
    let file = tempfile::Builder::new().prefix("skink-profile-").suffix(".json.gz").tempfile()?;
    firefox::write_gzip(profile, file.as_file())?;
    Ok(file.keep()?.1)
}

fn summarize(profile: Profile, saved_as: Option<&Path>) {
    let mut text = Vec::new();
    _ = render::summary(&mut text, profile, saved_as, &Layout::for_stream(io::stderr()));
    _ = io::stderr().write_all(&text);
}

//! `skink ctl`: controls a running recording.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use skink_files::OutputFile;
use skink_profile::text::printable;
use skink_recorder::control::{Client, Request};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink ctl 4242 dump -o incident.json.gz
  skink ctl 4242 stop")]
pub struct Arguments {
    /// The id of `skink record`, or of any process that it records
    pid: u32,

    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Resume sampling
    Start,
    /// Pause sampling. The program runs on, and what has been recorded stays
    Stop,
    /// Discard what has been recorded so far
    Clear,
    /// Save the profile so far, and print its path
    Dump {
        /// Where to save it, in place of the recording's own file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub fn run(Arguments { pid, action }: &Arguments) -> Result<()> {
    let connect =
        || Client::connect(&pid.to_string()).with_context(|| format!("cannot control process {pid}"));
    let saved_as = match action {
        Action::Start => return Ok(connect()?.ask(Request::Start).map(drop)?),
        Action::Stop => return Ok(connect()?.ask(Request::Stop).map(drop)?),
        Action::Clear => return Ok(connect()?.ask(Request::Clear).map(drop)?),
        Action::Dump { output: None } => {
            String::from_utf8_lossy(&connect()?.ask(Request::Save)?).into_owned()
        }
        Action::Dump { output: Some(path) } => {
            let output =
                OutputFile::check(path).with_context(|| format!("cannot write {}", path.display()))?;
            connect()?.dump(&output).with_context(|| format!("cannot save {}", path.display()))?;
            // The profile itself may have gone to standard output.
            if !output.path().is_file() {
                return Ok(());
            }
            output.path().to_string_lossy().into_owned()
        }
    };
    Ok(writeln!(io::stdout(), "{}", printable(&saved_as))?)
}

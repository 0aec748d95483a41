//! The options with which `skink record` sends its periods to a server, and what it says about that.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use skink_profile::Profile;
use skink_push::{Pusher, Settings, Totals};

use crate::commands::record::parse_period;
use crate::output::say;
use crate::values::parse_tag;

pub const DEFAULT_RATE_HZ: &str = "100";
const DEFAULT_PERIOD: Duration = Duration::from_secs(10);
/// The output of a recording that only pushes. It needs no writable folder, and gets no journal.
pub const NO_FILE: &str = "/dev/null";

#[derive(clap::Args)]
#[command(next_help_heading = "Pushing")]
pub struct Pushing {
    /// Send each period to Pyroscope, or as OTLP if the URL ends in /v1development/profiles or has port 4318. The rate is then 100 by default, and files are saved only with -o or --rotate
    #[arg(long, value_name = "URL", conflicts_with = "keep")]
    push: Option<String>,

    /// A label for all that is pushed, such as service.name=shop or region=eu
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag, requires = "push")]
    tag: Vec<(String, String)>,

    /// The length of each period [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_period, requires = "push", conflicts_with = "rotate")]
    push_period: Option<Duration>,

    /// A file of HTTP headers, one on each line, such as `Authorization: Bearer TOKEN`
    #[arg(long, value_name = "FILE", requires = "push")]
    push_headers: Option<PathBuf>,

    #[arg(skip)]
    pusher: Option<Pusher>,

    #[arg(skip)]
    is_quiet: bool,
}

impl Pushing {
    /// Checks the options before the recording starts, and gives the recording a `period` if it has none. Without
    /// `--push`, this and the other methods do nothing.
    pub fn prepare(&mut self, period: &mut Option<Duration>, is_quiet: bool) -> Result<()> {
        let Some(url) = &self.push else { return Ok(()) };
        let warn = |warning: &str| say(format_args!("warning: {warning}"));
        let settings = Settings { url, tags: &self.tag, headers_file: self.push_headers.as_deref(), warn };
        let pusher = Pusher::new(&settings).context("cannot push")?;
        let period = *period.get_or_insert(self.push_period.unwrap_or(DEFAULT_PERIOD));
        if !is_quiet {
            say(format_args!("pushing {pusher} every {}", humantime::format_duration(period)));
        }
        (self.pusher, self.is_quiet) = (Some(pusher), is_quiet);
        Ok(())
    }

    pub fn push(&self, period: &Profile) {
        if let Some(pusher) = &self.pusher {
            pusher.push(period);
        }
    }

    /// Sends the last period, and says how many were sent and dropped.
    pub fn finish(&self, last: &Profile) {
        let Some(pusher) = &self.pusher else { return };
        let Totals { sent, dropped, last_failure } = pusher.finish(last);
        let pushed = format!("pushed {sent} {}", if sent == 1 { "period" } else { "periods" });
        if dropped > 0 {
            let cause = last_failure.map(|cause| format!(". The last failure: {cause}")).unwrap_or_default();
            say(format_args!("warning: {pushed}, and dropped {dropped}{cause}."));
        } else if !self.is_quiet {
            say(pushed);
        }
    }
}

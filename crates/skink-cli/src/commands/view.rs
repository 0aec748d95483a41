//! `skink view`: serves a profile's page, or writes it to a file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use skink_profile::firefox;
use skink_view::{FIREFOX_PROFILER, Resource, Server};

use crate::destination::Destination;
use crate::output::{print, say};
use crate::render::pages;
use crate::selection::Selection;
use crate::values::parse_time;
use crate::{browser, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink view
  skink view app.cpuprofile --html profile.html
  skink view --firefox")]
pub struct Arguments {
    /// Write the page to this file, which needs no network, in place of opening it
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,

    /// Open the profile at profiler.firefox.com, which reads it from this machine and uploads nothing
    #[arg(long, conflicts_with = "html")]
    firefox: bool,

    /// The port on 127.0.0.1 to serve it at [default: any that is free]
    #[arg(long, conflicts_with = "html")]
    port: Option<u16>,

    /// Only print the address
    #[arg(long, conflicts_with = "html")]
    no_open: bool,

    #[command(flatten)]
    selection: Selection,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Filters")]
    to: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let file = &arguments.selection.file;
    let destination = Destination::check(arguments.html.as_ref(), &[file])?;
    let profile = arguments.selection.load(arguments.to)?;
    let write = |out: &mut dyn Write| {
        progress::during("Preparing the page", || {
            if arguments.firefox {
                firefox::write_gzip(&profile, out)
            } else {
                pages::viewer(out, &profile, file)
            }
        })
    };
    if let Some(destination) = destination {
        return destination.write(write);
    }

    let mut content = Vec::new();
    write(&mut content)?;
    drop(profile);
    let (name, media_type, reader) = if arguments.firefox {
        ("profile.json.gz", "application/gzip", Some(FIREFOX_PROFILER))
    } else {
        ("", "text/html; charset=utf-8", None)
    };
    let port = arguments.port.unwrap_or(0);
    let server = Server::bind(port, Resource { name, media_type, content, reader })
        .with_context(|| format!("cannot listen on port {port} of 127.0.0.1"))?;
    let url = if arguments.firefox { server.url_in_firefox_profiler() } else { server.url() };
    print(|out| writeln!(out, "{url}"))?;
    let is_opening = !arguments.no_open && browser::open(&url);
    let what =
        if is_opening { "opening that in your browser" } else { "open that in a browser on this machine" };
    say(format_args!("{what}. It is served until you press Ctrl-C"));
    server.run();
    Ok(())
}

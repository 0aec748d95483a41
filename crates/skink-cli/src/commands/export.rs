//! `skink export`: converts a profile for another tool.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use skink_formats::{chrome_trace, collapsed, cpuprofile, heapprofile, otlp, pprof};

use crate::destination::Destination;
use crate::selection::Selection;
use crate::values::parse_time;
use crate::{progress, render};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink export --to svg --js-only -o flame.svg
  skink export --to pprof -o cpu.pb.gz
  skink export --measure live --to heapprofile -o app.heapprofile
  skink export app.cpuprofile --to collapsed")]
pub struct Arguments {
    /// The format to write
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Format,

    /// Where to write it, in place of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Filters")]
    until: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One line for each stack, with its weight in microseconds, bytes or events, for flame graph tools
    Collapsed,
    /// For `go tool pprof` and continuous profilers
    Pprof,
    /// OpenTelemetry profiles, as the body of an OTLP request in binary protobuf
    Otlp,
    /// For Chrome's DevTools and VS Code
    Cpuprofile,
    /// Bytes of memory, for the Memory panel of Chrome's DevTools
    Heapprofile,
    /// Trace events, for Perfetto
    ChromeTrace,
    /// Skink's own gzipped format, which the Firefox Profiler opens
    Firefox,
    /// A flame graph
    Svg,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let file = &arguments.selection.file;
    let destination = Destination::check(arguments.output.as_ref(), &[file])?;
    let is_shown = destination.is_none() && io::stdout().is_terminal();
    let is_binary = matches!(arguments.to, Format::Pprof | Format::Otlp | Format::Firefox);
    ensure!(!is_shown || !is_binary, "this format is not text: give it a file with -o");
    let resource = if arguments.to == Format::Otlp { skink_push::resource(&[])? } else { BTreeMap::new() };
    let profile = arguments.selection.load(arguments.until)?;
    let write = |out: &mut dyn Write| {
        match arguments.to {
            Format::Collapsed => collapsed::write(&profile, out),
            Format::Pprof => pprof::write(&profile, out),
            Format::Otlp => otlp::write(&profile, &resource, out),
            Format::Cpuprofile => cpuprofile::write(&profile, out),
            Format::Heapprofile => heapprofile::write(&profile, out),
            Format::ChromeTrace => chrome_trace::write(&profile, out),
            Format::Firefox => skink_profile::firefox::write_gzip(&profile, &mut *out),
            Format::Svg => skink_view::flame_svg(out, &profile, &render::title(&profile, file)),
        }?;
        out.flush()
    };
    match destination {
        Some(destination) => progress::during("Writing", || destination.write(write)),
        None => Ok(write(&mut BufWriter::new(io::stdout().lock()))?),
    }
}

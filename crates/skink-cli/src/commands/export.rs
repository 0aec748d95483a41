use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use skink_profile::collapsed;
use skink_record::OutputFile;

use crate::selection::{Selection, parse_time};

#[derive(clap::Args)]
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One line for each stack, with its weight in microseconds, for flame graph tools
    Collapsed,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let profile = arguments.selection.load(arguments.until)?;
    let write = |mut out: &mut dyn Write| {
        match arguments.to {
            Format::Collapsed => collapsed::write(&profile, &mut out)?,
        }
        out.flush()
    };
    match &arguments.output {
        Some(path) => OutputFile::check(path)
            .and_then(|output| output.write(|out| write(out)))
            .with_context(|| format!("cannot write {}", path.display())),
        None => Ok(write(&mut BufWriter::new(io::stdout().lock()))?),
    }
}

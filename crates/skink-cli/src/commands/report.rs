use std::io::{self, BufWriter, Write};

use anyhow::Result;
use skink_profile::analysis::{Direction, call_tree, function_times};

use crate::render::{self, Layout, Section};
use crate::selection::{Selection, parse_time};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the call tree, from the roots down
    #[arg(long)]
    tree: bool,

    /// Show the call tree from the leaves up: who calls the functions that take the time
    #[arg(long)]
    bottom_up: bool,

    /// Show the markers and counters
    #[arg(long, conflicts_with_all = ["tree", "bottom_up"])]
    markers: bool,

    /// Print JSON, with every function
    #[arg(long)]
    json: bool,

    /// How many functions the table shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 40)]
    limit: usize,

    /// Leave out of a tree whatever has less than this share of the time
    #[arg(long, value_name = "PERCENT", default_value_t = 0.5, value_parser = parse_percent)]
    min_percent: f64,

    #[command(flatten)]
    selection: Selection,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Filters")]
    to: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let profile = arguments.selection.load(arguments.to)?;
    let direction = if arguments.bottom_up {
        Some(Direction::BottomUp)
    } else {
        arguments.tree.then_some(Direction::TopDown)
    };
    let min_us = (profile.total_us() as f64 * arguments.min_percent / 100.0).ceil() as u64;
    let tree = direction.map(|direction| call_tree(&profile, direction, min_us));

    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        render::json(&mut out, &profile, tree.as_deref())?;
        return Ok(out.flush()?);
    }
    let layout = Layout::for_stream(io::stdout());
    render::heading(&mut out, &profile, &layout)?;
    match tree {
        Some(tree) => render::tree(&mut out, &profile, &tree, &layout)?,
        None if arguments.markers => render::timeline(&mut out, &profile, &layout)?,
        None => {
            let times = function_times(&profile);
            let shown = if arguments.limit == 0 { times.len() } else { times.len().min(arguments.limit) };
            render::functions(
                &mut out,
                &[Section::new("Function", &profile, &times[..shown], &layout)],
                &layout,
            )?;
            if shown < times.len() {
                writeln!(out, "  ... and {} more (--limit 0 shows all)", times.len() - shown)?;
            }
        }
    }
    render::categories(&mut out, &profile)?;
    render::warnings(&mut out, &profile.run.warnings)?;
    Ok(out.flush()?)
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or_else(|| "expected a number from 0 to 100".to_owned())
}

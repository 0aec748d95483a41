//! `skink report`: shows a profile as a table, a tree or JSON.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use skink_profile::analysis::{Direction, Filter, add_wait_leaves, call_tree, function_weights};
use skink_profile::{Profile, trace};

use crate::grouping::Grouping;
use crate::render::{self, Layout, Order, Parts, Section};
use crate::selection::Selection;
use crate::values::{parse_percent, parse_time};

const TABLE_ROWS: usize = 40;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink report --tree --js-only
  skink report --from 2s --to 9s --bottom-up
  skink report --by package --js-only
  skink report --by module
  skink report --requests
  skink report app.cpuprofile --json")]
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

    /// Show a trace's calls in the order in which they happened
    #[arg(long, conflicts_with_all = ["tree", "bottom_up", "markers"])]
    log: bool,

    /// Show the routes of a recording made with --requests, and what their time went to
    #[arg(long, conflicts_with_all = ["tree", "bottom_up", "markers", "log", "sort", "measure"])]
    requests: bool,

    /// Add up the time by file, package, module, process, thread or tag:KEY
    #[arg(long, value_name = "WHAT", value_parser = Grouping::parse)]
    #[arg(conflicts_with_all = ["tree", "bottom_up", "markers", "log", "requests"])]
    by: Option<Grouping>,

    /// Keep the frames of Node.js itself in a tree
    #[arg(long)]
    internals: bool,

    /// What a table is ranked by. Only a trace has more than self and total [default: self, or calls for `trace --counts`]
    #[arg(long, value_enum, conflicts_with_all = ["tree", "bottom_up", "markers", "log"])]
    sort: Option<Order>,

    /// Print JSON, with every function
    #[arg(long)]
    json: bool,

    /// How many rows a table shows, or calls of each thread the log; 0 for all [default: 40, and all of a log]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,

    /// Leave out of a tree whatever has less than this share of the total
    #[arg(long, value_name = "PERCENT", default_value_t = 0.5, value_parser = parse_percent)]
    min_percent: f64,

    #[command(flatten)]
    selection: Selection,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Filters")]
    to: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut profile = arguments.selection.load(arguments.to)?;
    let is_tree_for_people = (arguments.tree || arguments.bottom_up) && !arguments.json;
    Filter { fold_internals: is_tree_for_people && !arguments.internals, ..Filter::default() }
        .apply(&mut profile);
    if arguments.tree && !arguments.json && profile.trace.is_none() {
        add_wait_leaves(&mut profile);
    }
    let (trace, timed) = (profile.trace.as_ref(), profile.trace.as_ref().filter(|trace| trace.is_timed));
    ensure!(
        timed.is_some() || !arguments.log,
        "there is no call log: only `skink trace` without --counts keeps one"
    );
    ensure!(
        (trace.is_some() && arguments.by.is_none())
            || matches!(arguments.sort, None | Some(Order::SelfTime | Order::Total)),
        "that --sort is for the calls of a profile from `skink trace`. Here it can be self or total"
    );
    ensure!(
        timed.is_some() || !arguments.sort.is_some_and(Order::needs_times),
        "--counts does not know the worst call or elapsed times. Trace without it, or choose another --sort"
    );
    ensure!(
        profile.run.requests || !arguments.requests,
        "the profile has no figures of routes. Record with --requests, and use no filter but --tag route=ROUTE"
    );
    ensure!(
        !arguments.json || matches!(arguments.sort, None | Some(Order::SelfTime | Order::Total)),
        "with --json, --sort can be self or total"
    );
    ensure!(
        arguments.sort.is_none() || arguments.by != Some(Grouping::Module),
        "--by module is a tree, which is always sorted by total time"
    );
    let mut groups = arguments.by.as_ref().map(|grouping| grouping.groups(&profile)).transpose()?;
    let is_by_total = arguments.sort == Some(Order::Total);
    groups
        .iter_mut()
        .filter(|_| is_by_total)
        .for_each(|groups| groups.sort_by_key(|group| Reverse(group.total_weight)));

    let min_weight = profile.total_weight() as f64 * arguments.min_percent / 100.0;
    if let Some(modules) =
        groups.as_mut().filter(|_| arguments.by == Some(Grouping::Module) && !arguments.json)
    {
        modules.retain(|module| module.total_weight as f64 >= min_weight);
    }
    let sampled_tree = |direction| Some(call_tree(&profile, direction, min_weight.ceil() as u64));
    let mut parts = Parts {
        has_log: arguments.log,
        has_requests: arguments.requests,
        groups,
        is_by_total,
        ..Parts::default()
    };
    match (arguments.bottom_up, arguments.tree, timed) {
        (true, ..) => parts.tree = sampled_tree(Direction::BottomUp),
        (_, true, None) => parts.tree = sampled_tree(Direction::TopDown),
        (_, true, Some(trace)) => {
            parts.calls_tree = Some(trace::call_tree(trace, (min_weight * 1000.0) as u64))
        }
        _ => {}
    }

    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        render::json(&mut out, &profile, &parts)?;
    } else {
        write_text(&mut out, arguments, &profile, &parts)?;
    }
    Ok(out.flush()?)
}

fn write_text(
    out: &mut impl Write,
    arguments: &Arguments,
    profile: &Profile,
    parts: &Parts,
) -> io::Result<()> {
    let (layout, limit) = (&Layout::for_stream(io::stdout()), arguments.limit.unwrap_or(TABLE_ROWS));
    render::heading(out, profile, layout)?;
    if parts.has_requests {
        render::requests(out, profile, limit, layout)?;
        return render::warnings(out, &profile.run.warnings);
    }
    match (&parts.tree, &parts.calls_tree, &profile.trace) {
        (Some(tree), ..) => render::tree(out, profile, tree, layout)?,
        (_, Some(tree), _) => render::calls_tree(out, profile, tree, layout)?,
        _ if let Some((grouping, groups)) = arguments.by.as_ref().zip(parts.groups.as_deref()) => {
            // A tree is cut by --min-percent.
            let limit = if *grouping == Grouping::Module { arguments.limit.unwrap_or(0) } else { limit };
            render::groups(out, profile, (grouping, groups), limit, layout)?;
            if groups.iter().take(3).any(|group| group.name == "(native code)") {
                writeln!(out, "With --js-only, native code counts for the package that called it.")?;
            }
        }
        _ if arguments.markers => render::timeline(out, profile, layout)?,
        (.., Some(trace)) if parts.has_log => {
            render::call_log(out, profile, trace, arguments.limit.unwrap_or(0), layout)?
        }
        (.., Some(trace)) => {
            let shown = render::call_ranking(out, profile, trace, (arguments.sort, limit), layout)?;
            for row in shown.iter().filter(|_| arguments.selection.names_a_function()) {
                render::neighbours(out, profile, trace, row, layout)?;
            }
        }
        _ => {
            let mut weights = function_weights(profile);
            if parts.is_by_total {
                weights.sort_by_key(|weight| Reverse(weight.total_weight));
            }
            let shown = if limit == 0 { weights.len() } else { weights.len().min(limit) };
            render::functions(out, &[Section::new("Function", profile, &weights[..shown], layout)], layout)?;
            if shown < weights.len() {
                writeln!(out, "  ... and {} more (--limit 0 shows all)", weights.len() - shown)?;
            }
        }
    }
    match &profile.trace {
        Some(trace) => render::omissions(out, trace, layout)?,
        None => render::categories(out, profile)?,
    }
    render::warnings(out, &profile.run.warnings)
}

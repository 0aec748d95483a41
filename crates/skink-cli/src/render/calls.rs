//! A trace as text: the ranking, a function's callers and callees, the tree and the log.

use std::cmp::Reverse;
use std::io::{self, Write};

use skink_profile::analysis::ranked;
use skink_profile::text::{counted, printable};
use skink_profile::trace::{CallNode, Ranked, Trace, ranking};
use skink_profile::{Function, Id, Profile};
use skink_view::grouped;
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, duration, keep_end, keep_start, pad, short_name};
use super::tree::indentation;

const TIME_WIDTH: usize = 8;
/// Longer names do not widen their column.
const WIDEST_NAME: usize = 48;
const MAX_NEIGHBOURS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    Calls,
    #[value(name = "self")]
    SelfTime,
    Total,
    Mean,
    Worst,
    Elapsed,
    Longest,
}

impl Order {
    /// Whether a trace only has this figure if its calls were timed.
    pub fn needs_times(self) -> bool {
        matches!(self, Order::Worst | Order::Elapsed | Order::Longest)
    }
}

pub fn short_duration(ns: f64) -> String {
    match ns {
        ..999.5 => format!("{ns:.0} ns"),
        ..9_950.0 => format!("{:.1} µs", ns / 1000.0),
        ..999_500.0 => format!("{:.0} µs", ns / 1000.0),
        _ => duration((ns / 1000.0) as u64),
    }
}

/// Formats a time for its column, or a dash if it is not known.
fn cell(ns: Option<f64>) -> String {
    format!("{:>TIME_WIDTH$}", ns.map_or("-".to_owned(), short_duration))
}

/// Writes a note for each thing that the trace leaves out.
pub fn omissions(out: &mut impl Write, trace: &Trace, layout: &Layout) -> io::Result<()> {
    let dependencies = (trace.untraced_dependencies > 0).then(|| {
        let files = counted(trace.untraced_dependencies, "file");
        format!("node_modules is not traced, which left out {files}. Name a package, or node_modules, with --include.")
    });
    let log = trace.log_end_ns().filter(|_| trace.log_limit > 0).map(|end_ns| {
        let (limit, end) = (grouped(trace.log_limit), short_duration(end_ns as f64));
        format!("The call log reached its --log-limit of {limit} calls after {end}. The counts and sums are still exact.")
    });
    let rows = trace.threads.iter().flat_map(|thread| &thread.functions);
    let earlier_calls = rows.fold(0, |sum: u64, row| sum.saturating_add(row.earlier_calls));
    let earlier = (earlier_calls > 0).then(|| {
        let calls = counted(earlier_calls, "call");
        format!("The counts leave out {calls} that began before the range. The times have the part of every call that lies in it.")
    });
    [dependencies, log, earlier]
        .into_iter()
        .flatten()
        .try_for_each(|note| layout.paragraph(out, "note: ", &note))
}

/// Writes the table of functions, and returns the rows that it shows. A `limit` of 0 shows all.
pub fn call_ranking(
    out: &mut impl Write,
    profile: &Profile,
    trace: &Trace,
    (order, limit): (Option<Order>, usize),
    layout: &Layout,
) -> io::Result<Vec<Ranked>> {
    let mut rows: Vec<_> = ranking(profile).into_values().collect();
    let order = order.unwrap_or(if trace.is_timed { Order::SelfTime } else { Order::Calls });
    rows.sort_by_key(|row @ Ranked { sums, .. }| {
        let first = match order {
            Order::Calls => sums.calls,
            Order::SelfTime => sums.self_ns,
            Order::Total => sums.total_ns,
            Order::Mean => (row.mean_ns().unwrap_or(0.0) * 1000.0) as u64,
            Order::Worst => sums.worst_ns,
            Order::Elapsed => sums.elapsed.map_or(0, |elapsed| elapsed.mean_ns() as u64),
            Order::Longest => sums.elapsed.map_or(0, |elapsed| elapsed.worst_ns),
        };
        Reverse((first, sums.self_ns, sums.calls))
    });
    let hidden = rows.drain(if limit == 0 { rows.len() } else { limit.min(rows.len()) }..).count();

    let has_elapsed = rows.iter().any(|row| row.sums.elapsed.is_some());
    let columns = 3 + usize::from(trace.is_timed) + 2 * usize::from(has_elapsed);
    let titles =
        ["Self", "Total", "Mean", "Worst", "Elapsed", "Longest"].map(|title| format!("{title:>TIME_WIDTH$}"));
    let cells = |row @ Ranked { sums, .. }: &Ranked| {
        // With `--counts`, a function without samples has an unknown time, not a time of zero.
        let known = |ns: f64| Some(ns).filter(|&ns| trace.is_timed || ns > 0.0);
        let times = [
            Some(sums.self_ns as f64),
            Some(sums.total_ns as f64),
            row.mean_ns(),
            Some(sums.worst_ns as f64),
            sums.elapsed.map(|elapsed| elapsed.mean_ns()),
            sums.elapsed.map(|elapsed| elapsed.worst_ns as f64),
        ];
        let function = &profile.functions[sums.function];
        let name = short_name(&function.name);
        (
            grouped(sums.calls),
            times.map(|ns| cell(ns.and_then(known))),
            name,
            layout.definition(profile, function),
        )
    };
    let heading = ("Calls".to_owned(), titles, "Function".to_owned(), "Where".to_owned());
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(cells)).collect();
    let calls_width = lines.iter().map(|line| line.0.len()).max().unwrap_or(0);
    let mut name_width =
        lines.iter().map(|line| line.2.width()).filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
    for (calls, times, name, location) in lines {
        let numbers = format!("{calls:>calls_width$}  {}  ", times[..columns].join(" "));
        let (name, location) = match layout.width.map(|width| width.saturating_sub(numbers.width() + 2)) {
            Some(room) => {
                name_width = name_width.min(room * 11 / 20);
                (keep_start(&name, name_width), keep_end(&location, room - name_width))
            }
            None => (name, location),
        };
        writeln!(out, "{}", format!("{numbers}{}  {location}", pad(&name, name_width)).trim_end())?;
    }
    if hidden > 0 {
        writeln!(out, "  ... and {hidden} more (`skink report --limit 0` shows all)")?;
    }
    if has_elapsed {
        let note = "Elapsed and Longest are an async function's mean and worst time from entry to exit, with its waits.";
        layout.paragraph(out, "note: ", note)?;
    }
    Ok(rows)
}

fn name_and_location(profile: &Profile, function: Id<Function>, layout: &Layout) -> String {
    let function = &profile.functions[function];
    format!("{}  {}", short_name(&function.name), layout.definition(profile, function)).trim_end().to_owned()
}

/// Writes a function's callers and callees.
pub fn neighbours(
    out: &mut impl Write,
    profile: &Profile,
    trace: &Trace,
    row: &Ranked,
    layout: &Layout,
) -> io::Result<()> {
    let edges = trace.threads.iter().flat_map(|thread| &thread.edges);
    let callees = ranked(
        edges
            .filter(|edge| edge.caller == Some(row.sums.function))
            .map(|edge| (Some(edge.callee), edge.calls)),
    );
    writeln!(out, "\n{}", layout.fit(&name_and_location(profile, row.sums.function, layout)))?;
    for (verb, others) in [("from", &row.callers), ("to", &callees)] {
        for &(other, calls) in others.iter().take(MAX_NEIGHBOURS) {
            let other = other
                .map_or("no traced function".to_owned(), |other| name_and_location(profile, other, layout));
            writeln!(out, "{}", layout.fit(&format!("{:>13} {verb:<4} {other}", grouped(calls))))?;
        }
        if others.len() > MAX_NEIGHBOURS {
            writeln!(
                out,
                "{:>13} {verb:<4} {} more, which --json lists",
                "...",
                others.len() - MAX_NEIGHBOURS
            )?;
        }
    }
    Ok(())
}

pub fn calls_tree(
    out: &mut impl Write,
    profile: &Profile,
    nodes: &[CallNode],
    layout: &Layout,
) -> io::Result<()> {
    let width = nodes.iter().map(|node| grouped(node.calls).len()).fold("Calls".len(), usize::max);
    writeln!(out, "{:>width$}  {:>TIME_WIDTH$} {:>TIME_WIDTH$}  Function", "Calls", "Total", "Self")?;
    for node in nodes {
        let [total, self_time] = [node.total_ns, node.self_ns].map(|ns| cell(Some(ns as f64)));
        let (indent, function) = (indentation(node.depth), name_and_location(profile, node.function, layout));
        writeln!(
            out,
            "{}",
            layout.fit(&format!("{:>width$}  {total} {self_time}  {indent}{function}", grouped(node.calls)))
        )?;
    }
    Ok(())
}

/// Writes up to `limit` calls of each thread. A `limit` of 0 shows all.
pub fn call_log(
    out: &mut impl Write,
    profile: &Profile,
    trace: &Trace,
    limit: usize,
    layout: &Layout,
) -> io::Result<()> {
    for (index, thread) in trace.threads.iter().filter(|thread| !thread.log.is_empty()).enumerate() {
        let title = format!("Thread {} ({}) of {} ({})", thread.name, thread.tid, thread.process, thread.pid);
        writeln!(out, "{}{}", if index > 0 { "\n" } else { "" }, layout.fit(&printable(&title)))?;
        writeln!(out, "{:>12}  {:>TIME_WIDTH$}  Function", "At (ms)", "Took")?;
        let shown = if limit == 0 { thread.log.len() } else { limit.min(thread.log.len()) };
        for call in &thread.log[..shown] {
            let line = format!(
                "{:>12.4}  {}  {}{}{}",
                call.start_ns as f64 / 1e6,
                cell(Some(call.duration_ns as f64)),
                indentation(call.depth as usize),
                name_and_location(profile, call.function, layout),
                if call.is_resumed { "  [resumed]" } else { "" },
            );
            writeln!(out, "{}", layout.fit(&line))?;
        }
        if shown < thread.log.len() {
            writeln!(out, "  ... and {} more (--limit 0 shows all)", thread.log.len() - shown)?;
        }
    }
    Ok(())
}

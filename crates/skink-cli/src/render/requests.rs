//! The routes of a service: their table, what each one's time went to, and the slowest requests.

use std::cmp::Reverse;
use std::io::{self, Write};

use skink_profile::Profile;
use skink_profile::requests::{Breakdown, Part, Route};
use skink_profile::text::printable;
use skink_view::grouped;
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, duration, keep_start, pad, percent};

const WIDEST_ROUTE: usize = 48;
/// A part with a lower share is not listed.
const LEAST_PERCENT: f64 = 1.0;
const SHOWN_CAUSES: usize = 3;
const SHOWN_SLOWEST: usize = 5;

/// Shows the first `limit` routes, or with 0 all.
pub fn requests(out: &mut impl Write, profile: &Profile, limit: usize, layout: &Layout) -> io::Result<()> {
    let limit = if limit == 0 { usize::MAX } else { limit };
    route_table(out, profile, limit, layout)?;
    if profile.routes.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nThe mean elapsed time of a request:")?;
    for (route, _) in profile.routes_with_cpu().into_iter().take(limit) {
        let count @ 1.. = route.latencies.count() else { continue };
        writeln!(
            out,
            "{}",
            layout.fit(&format!("{}: {}", printable(&route.name), latency(route.time.total_us() / count)))
        )?;
        layout.paragraph(out, "    ", &parts(&route.time))?;
    }
    let all =
        profile.routes.iter().flat_map(|route| route.slowest.iter().map(move |request| (route, request)));
    let mut slowest = Vec::from_iter(all);
    slowest.sort_by_key(|(_, request)| Reverse(request.duration_us));
    writeln!(out, "\nThe slowest requests:")?;
    for (route, request) in slowest.iter().take(SHOWN_SLOWEST) {
        let status = request.status.map_or("closed early".to_owned(), |status| format!("status {status}"));
        let (length, start) = (latency(request.duration_us), duration(request.start_us));
        let line = format!("{}: {length} at {start}, {status}, request={}", route.name, request.id);
        writeln!(out, "{}", layout.fit(&printable(&line)))?;
        layout.paragraph(out, "    ", &parts(&request.time))?;
    }
    writeln!(
        out,
        "\nFor the functions of one, pass --tag 'route=ROUTE' or --tag request=ID in place of --requests."
    )
}

/// Shows the first `limit` routes.
pub fn route_table(out: &mut impl Write, profile: &Profile, limit: usize, layout: &Layout) -> io::Result<()> {
    let routes = profile.routes_with_cpu();
    if routes.is_empty() {
        return writeln!(
            out,
            "No request was answered. Skink follows HTTP/1.1 requests to the servers of Node.js."
        );
    }
    let name = |route: &Route| keep_start(&printable(&route.name), WIDEST_ROUTE);
    let width =
        routes.iter().take(limit).map(|(route, _)| name(route).width()).fold("Route".len(), usize::max);
    let mut row = |name: &str, [count, p50, p99, cpu]: [&str; 4], mostly: &str| {
        writeln!(
            out,
            "{}",
            layout.fit(&format!("{}  {count:>7}  {p50:>8}  {p99:>8}  {cpu:>7}  {mostly}", pad(name, width)))
        )
    };
    row("Route", ["Count", "p50", "p99", "CPU"], "Elapsed time")?;
    for &(route, cpu_us) in routes.iter().take(limit) {
        if route.latencies.count() == 0 {
            row(&name(route), ["0", "", "", &duration(cpu_us)], "no request has ended")?;
            continue;
        }
        let [p50, p99] = [0.5, 0.99].map(|share| latency(route.latencies.quantile_us(share)));
        let mostly = route.time.ranked_parts().first().map(|&(part, us)| {
            let cause =
                route.time.ranked_causes().first().filter(|_| part == Part::Behind).map(|&(cause, _)| cause);
            let label = cause.map_or(part.name().to_owned(), |cause| format!("behind {}", printable(cause)));
            format!("{:.0}% {label}", percent(us, route.time.total_us()))
        });
        row(
            &name(route),
            [&grouped(route.latencies.count()), &p50, &p99, &duration(cpu_us)],
            &mostly.unwrap_or_default(),
        )?;
    }
    if routes.len() > limit {
        writeln!(
            out,
            "  ... and {} more (`skink report --requests --limit 0` shows all)",
            routes.len() - limit
        )?;
    }
    Ok(())
}

/// A request often takes less than the tenth of a millisecond that other times are rounded to.
fn latency(us: u64) -> String {
    if us < 1000 { format!("{:.2} ms", us as f64 / 1000.0) } else { duration(us) }
}

fn parts(time: &Breakdown) -> String {
    let share = |us: u64| Some(percent(us, time.total_us())).filter(|&share| share >= LEAST_PERCENT);
    let causes = time.ranked_causes().into_iter().take(SHOWN_CAUSES);
    let causes = Vec::from_iter(causes.filter_map(|(route, us)| Some(format!("{route} {:.0}%", share(us)?))))
        .join(", ");
    let part = |(part, us): (Part, u64)| {
        let detail =
            if part == Part::Behind && !causes.is_empty() { format!(" ({causes})") } else { String::new() };
        Some(format!("{} {:.0}%{detail}", part.name(), share(us)?))
    };
    Vec::from_iter(time.ranked_parts().into_iter().filter_map(part)).join(", ")
}

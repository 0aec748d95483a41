//! `report --markers`.

use std::io::{self, Write};

use skink_profile::analysis::marker_totals;
use skink_profile::text::printable;
use skink_profile::{Profile, Unit};
use skink_view::amount;

use super::layout::{Layout, duration};

pub fn timeline(out: &mut impl Write, profile: &Profile, layout: &Layout) -> io::Result<()> {
    let mut row = |[first, second, third]: [&str; 3], name: &str| {
        writeln!(
            out,
            "{}",
            layout.fit(&format!("{first:>12} {second:>12} {third:>12}  {}", printable(name))).trim_end()
        )
    };
    let totals = marker_totals(profile);
    row(["Count", "Total", "Longest"], if totals.is_empty() { "Marker (there are none)" } else { "Marker" })?;
    for total in totals {
        let [all, longest] =
            [total.total_us, total.longest_us].map(|us| if us > 0 { duration(us) } else { String::new() });
        let name = format!("{} ({})", total.name, profile.categories.name(total.category));
        row([&total.count.to_string(), &all, &longest], &name)?;
    }
    if !profile.counters.is_empty() {
        row([""; 3], "")?;
        row(["Least", "Greatest", "Last"], "Counter")?;
    }
    let has_several_processes = profile.counters.windows(2).any(|pair| pair[0].pid != pair[1].pid);
    for counter in &profile.counters {
        let shown = |value: i64| {
            if counter.is_memory { amount(value.max(0) as u64, Unit::Bytes) } else { value.to_string() }
        };
        let name = if has_several_processes {
            format!("{} (process {})", counter.name, counter.pid)
        } else {
            counter.name.clone()
        };
        let values = counter.extremes_and_last().map(|values| values.map(shown));
        row(values.unwrap_or_default().each_ref().map(String::as_str), &name)?;
    }
    Ok(())
}

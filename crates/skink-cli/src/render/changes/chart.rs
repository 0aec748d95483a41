//! The picture of `alerts --chart`: the histories below one another.

use std::io::{self, Write};

use skink_profile::text::printable;
use skink_series::alerts::Checked;

use crate::render::layout::keep_start;
use crate::render::plot::{Drawing, History, STYLE};

const MOST_CHARTS: usize = 60;
const WIDTH: f64 = 960.0;
const MARGIN: f64 = 8.0;
const LONGEST_LINE: usize = 120;
const BACKGROUND: &str = "svg{background:#fff}@media(prefers-color-scheme:dark){svg{background:#1b1b1f}}";

/// Returns the benchmarks to draw, those with alerts first, and a sentence on any that are left out. Beyond the usual
/// number, only those with alerts are drawn, up to `most_with_alerts`.
pub fn charted(checked: &[Checked], most_with_alerts: usize) -> (Vec<&Checked>, Option<String>) {
    let mut shown = Vec::from_iter(checked.iter().filter(|series| series.series.points.len() > 1));
    shown.sort_by_key(|series| series.alerts.is_empty());
    let with_alerts = shown.partition_point(|series| !series.alerts.is_empty());
    let left_out = shown.split_off(with_alerts.min(most_with_alerts).max(MOST_CHARTS).min(shown.len())).len();
    (shown, (left_out > 0).then(|| format!("... and {left_out} more, which --only can pick")))
}

pub fn chart(out: &mut impl Write, checked: &[Checked]) -> io::Result<()> {
    let ((shown, left_out), mut picture) = (charted(checked, MOST_CHARTS), Drawing::default());
    let add_line = |picture: &mut Drawing, text: &str| {
        picture.append_line(MARGIN, &keep_start(&printable(text), LONGEST_LINE));
    };
    for series in shown {
        let history = History::of(series);
        picture.height += 2.0 * MARGIN;
        picture.group(r#"class="name""#, "", |picture| add_line(picture, &series.series.name));
        history.caption().iter().for_each(|sentence| add_line(&mut picture, sentence));
        picture.append(&history.draw(WIDTH));
    }
    left_out.iter().for_each(|sentence| add_line(&mut picture, sentence));
    picture.height += MARGIN;
    writeln!(out, "{}", picture.svg(WIDTH, "Histories", Some(&format!("{BACKGROUND}{STYLE}"))))
}

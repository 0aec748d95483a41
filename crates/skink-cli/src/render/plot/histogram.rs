//! The distribution of one command's runs: a histogram, its modes above it, and a tick for every run below it.

use skink_stats::Mode;

use super::{Drawing, Scale, spread, text_width};
use crate::render::changes::words::Meaning;

/// The space at each side, where runs beyond the scale are marked.
const GUTTER: f64 = 18.0;
const LABELS_HEIGHT: f64 = 44.0;
const TALLEST: f64 = 72.0;
const FLOOR: f64 = LABELS_HEIGHT + TALLEST;
const BIN_WIDTH: f64 = 11.0;

pub struct Histogram<'a> {
    /// The CSS class that colours it.
    pub class: &'a str,
    pub values: &'a [f64],
    pub modes: &'a [Mode],
    pub scale: Scale,
    pub meaning: Meaning<'a>,
}

impl Histogram<'_> {
    pub fn draw(&self, width: f64) -> Drawing {
        let mut drawing = Drawing::default();
        drawing.height = FLOOR + 36.0;
        drawing.group(&format!(r#"class="{}""#, self.class), "", |drawing| self.draw_runs(drawing, width));
        self.draw_modes(&mut drawing, width);
        self.draw_axis(&mut drawing, width);
        drawing
    }

    fn x(&self, width: f64, value: f64) -> f64 {
        GUTTER + (width - 2.0 * GUTTER) * self.scale.share(value)
    }

    fn draw_runs(&self, drawing: &mut Drawing, width: f64) {
        let mut bins = vec![0.0; ((width - 2.0 * GUTTER) / BIN_WIDTH) as usize];
        let (count, mut ticks) = (bins.len(), std::collections::BTreeSet::new());
        let [mut has_lower, mut has_higher] = [false; 2];
        for &value in self.values {
            match self.scale.share(value) {
                ..0.0 => has_lower = true,
                share @ ..=1.0 => {
                    bins[((share * count as f64) as usize).min(count - 1)] += 1.0;
                    ticks.insert(self.x(width, value).round() as u32);
                }
                _ => has_higher = true,
            }
        }
        let (tallest, step) =
            (bins.iter().copied().fold(0.0, f64::max), (width - 2.0 * GUTTER) / count as f64);
        let bars = bins.iter().enumerate().filter(|(_, runs)| **runs > 0.0).map(|(bin, runs)| {
            let (left, height) = (GUTTER + step * bin as f64 + 1.0, TALLEST * runs / tallest);
            format!("M{left:.1} {FLOOR}v-{height:.1}h{:.1}V{FLOOR}z", step - 2.0)
        });
        let ticks = ticks.iter().map(|x| format!("M{x} {}v7", FLOOR + 4.0));
        drawing.path("bars", &String::from_iter(bars.chain(ticks)));
        for (is_marked, base, reach) in
            [(has_lower, GUTTER - 4.0, -11), (has_higher, width - GUTTER + 4.0, 11)]
        {
            if is_marked {
                drawing.path("beyond", &format!("M{base} {FLOOR}v-12l{reach} 6z"));
            }
        }
    }

    fn draw_modes(&self, drawing: &mut Drawing, width: f64) {
        let mut modes = Vec::from_iter(self.modes.iter().filter(|mode| mode.share > 0.0));
        let label_width = |mode: &Mode| text_width(&self.meaning.quantity(mode.value));
        // Where the labels do not all fit, the rarest modes have none.
        modes.sort_by(|one, other| other.share.total_cmp(&one.share));
        while modes.iter().map(|mode| label_width(mode)).sum::<f64>() > width {
            modes.pop();
        }
        modes.sort_by(|one, other| one.value.total_cmp(&other.value));
        let wanted = Vec::from_iter(
            modes.iter().map(|mode| (self.x(width, mode.value), label_width(mode).max(text_width("100%")))),
        );
        for ((mode, (x, _)), centre) in modes.iter().zip(&wanted).zip(spread(&wanted, width)) {
            drawing.path("cut", &format!("M{x:.1} {FLOOR}V{}L{centre:.1} 32", LABELS_HEIGHT - 3.0));
            drawing.text([centre, 28.0], "middle", &self.meaning.quantity(mode.value));
            if mode.share < 1.0 {
                drawing.text([centre, 13.0], "middle", &format!("{:.0}%", 100.0 * mode.share));
            }
        }
    }

    fn draw_axis(&self, drawing: &mut Drawing, width: f64) {
        drawing.path("grid", &format!("M{GUTTER} {FLOOR}H{}", width - GUTTER));
        let mut free_from = 0.0;
        for tick in self.scale.ticks(((width / 110.0) as usize).max(5)) {
            let (x, label) = (self.x(width, tick), self.meaning.quantity(tick));
            let half = text_width(&label) / 2.0;
            let centre = x.max(half).min(width - half);
            if centre - half >= free_from {
                drawing.path("grid", &format!("M{x:.1} {LABELS_HEIGHT}V{}", FLOOR + 17.0));
                drawing.text([centre, FLOOR + 30.0], "middle", &label);
                free_from = centre + half;
            }
        }
    }
}

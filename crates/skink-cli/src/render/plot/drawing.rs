//! An SVG picture whose text has a known width, so that labels can be placed without a browser.

use skink_profile::text::printable;
use skink_view::escaped;
use unicode_width::UnicodeWidthStr;

/// The width of a character in the font of [`STYLE`], rounded up.
const CHARACTER: f64 = 7.3;
/// The least space between two labels.
const GAP: f64 = 10.0;

/// The orange and the blue are from Okabe and Ito's, which colour-blind readers can tell apart.
pub const STYLE: &str = ".plot{font:12px monospace;color:#222}.plot text,.plot .beyond{fill:currentColor}\
    .plot .name{font-weight:bold}.plot .grid{stroke:#8884}.plot .points{stroke:#888;stroke-width:3;stroke-linecap:round}\
    .plot .cut,.plot .level,.plot .newest{fill:none;stroke:currentColor}.plot .base{color:#8a919b}.plot .bars{fill:currentColor;stroke:currentColor}\
    .plot .range{fill:currentColor;opacity:.15}.plot .regression{color:#b34d00}.plot .improvement,.plot .new{color:#0072b2}\
    @media(prefers-color-scheme:dark){.plot{color:#ddd}.plot .improvement,.plot .new{color:#56b4e9}.plot .regression{color:#e69f00}}";

/// The elements of a picture. All text is escaped on its way in.
#[derive(Default)]
pub struct Drawing {
    elements: String,
    pub height: f64,
}

impl Drawing {
    /// `anchor` is `start`, `middle` or `end`.
    pub fn text(&mut self, [x, y]: [f64; 2], anchor: &str, text: &str) {
        self.elements +=
            &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>\n", escaped(text));
    }

    pub fn path(&mut self, class: &str, commands: &str) {
        if !commands.is_empty() {
            self.elements += &format!("<path class=\"{class}\" d=\"{commands}\"/>\n");
        }
    }

    /// Groups whatever `draw` adds. `attributes` is markup, and `tooltip` is text that may be empty.
    pub fn group(&mut self, attributes: &str, tooltip: &str, draw: impl FnOnce(&mut Self)) {
        self.elements += &format!("<g {attributes}>");
        if !tooltip.is_empty() {
            self.elements += &format!("<title>{}</title>", escaped(tooltip));
        }
        draw(self);
        self.elements += "</g>\n";
    }

    /// Adds a line of text at the bottom.
    pub fn append_line(&mut self, x: f64, text: &str) {
        self.height += 18.0;
        self.text([x, self.height - 5.0], "start", text);
    }

    /// Adds another picture at the bottom.
    pub fn append(&mut self, other: &Drawing) {
        let offset = format!(r#"transform="translate(0 {})""#, self.height);
        self.group(&offset, "", |own| own.elements += &other.elements);
        self.height += other.height;
    }

    /// `style` is CSS, for a picture that stands alone.
    pub fn svg(&self, width: f64, description: &str, style: Option<&str>) -> String {
        let (Drawing { elements, height }, description) = (self, escaped(description));
        let style = style.map_or(String::new(), |style| format!("<style>{style}</style>"));
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"plot\" role=\"img\" aria-label=\"{description}\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">{style}\n{elements}</svg>"
        )
    }
}

/// Returns the width of a label, with the space that it needs beside it.
pub fn text_width(text: &str) -> f64 {
    // A character that the font lacks comes from another font, which may be wider.
    let text = printable(text);
    CHARACTER * (text.width() as f64 + 0.6 * text.chars().filter(|it| !it.is_ascii()).count() as f64) + GAP
}

/// Moves labels apart within a row that is `width` wide, and returns their centres. Each label is the centre that it
/// wants and its width, from left to right. Together they must fit.
pub fn spread(labels: &[(f64, f64)], width: f64) -> Vec<f64> {
    let (mut centres, mut edge) = (Vec::new(), 0.0);
    for &(wanted, own) in labels {
        centres.push(wanted.max(edge + own / 2.0));
        edge = centres[centres.len() - 1] + own / 2.0;
    }
    edge = width;
    for (centre, (_, own)) in centres.iter_mut().zip(labels).rev() {
        *centre = centre.min(edge - own / 2.0);
        edge = *centre - own / 2.0;
    }
    centres
}

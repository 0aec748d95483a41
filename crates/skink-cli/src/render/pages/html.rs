//! A page's body. All text is escaped on its way in.

use std::io::{self, Write};

use skink_view::{Script, document, escaped};

use crate::render::plot::{self, Drawing};

/// A chart is laid out once for each of these classes and widths. The style sheet shows the one that suits the screen.
const CHART_WIDTHS: [(&str, f64); 3] = [("narrow", 340.0), ("medium", 620.0), ("wide", 1040.0)];

#[derive(Default)]
pub struct Html {
    body: String,
    has_charts: bool,
}

/// A cell that leads to the element with this id.
pub struct Link {
    pub column: usize,
    pub id: String,
}

impl Html {
    /// `opening` is a tag's name and its attributes.
    pub fn element(&mut self, opening: &str, text: &str) {
        let name = opening.split(' ').next().unwrap_or_default();
        self.markup(&format!("<{opening}>{}</{name}>", escaped(text)));
    }

    /// Appends raw HTML. The caller must have escaped all text in it.
    pub fn markup(&mut self, markup: &str) {
        self.body += markup;
        self.body += "\n";
    }

    /// The first row has the titles. Each column has a class, which may be empty.
    pub fn table<const N: usize>(&mut self, classes: [&str; N], rows: &[[String; N]]) {
        self.linked_table(classes, rows, |_| None);
    }

    /// Like [`Self::table`]. `link` takes the index of a row below the titles.
    pub fn linked_table<const N: usize>(
        &mut self,
        classes: [&str; N],
        rows: &[[String; N]],
        link: impl Fn(usize) -> Option<Link>,
    ) {
        let Some((titles, rows)) = rows.split_first() else { return };
        self.markup("<table><thead><tr>");
        for (title, class) in titles.iter().zip(classes) {
            self.element(&format!(r#"th class="{class}""#), title);
        }
        self.markup("</thead>");
        for (index, row) in rows.iter().enumerate() {
            self.markup("<tr>");
            let link = link(index);
            for (column, class) in classes.into_iter().enumerate() {
                let mut content = escaped(&row[column]);
                if let Some(Link { id, .. }) = link.as_ref().filter(|link| link.column == column) {
                    content = format!(r##"<a href="#{id}">{content}</a>"##);
                }
                // A narrow screen has no columns, and shows a number's title beside it.
                let title = escaped(&titles[column]);
                self.markup(&format!(r#"<td class="{class}" data-title="{title}">{content}</td>"#));
            }
        }
        self.markup("</table>");
    }

    /// Adds a chart below its title and its caption's sentences. `draw` lays it out for a width.
    pub fn chart(&mut self, title: &str, caption: &[String], draw: impl Fn(f64) -> Drawing) {
        if !std::mem::replace(&mut self.has_charts, true) {
            self.markup(&format!("<style>{}</style>", plot::STYLE));
        }
        self.markup("<figure><figcaption>");
        self.element("h3", title);
        self.element(r#"p class="faint""#, &caption.join(" "));
        self.markup("</figcaption>");
        for (class, width) in CHART_WIDTHS {
            self.markup(&format!(r#"<div class="{class}">{}</div>"#, draw(width).svg(width, title, None)));
        }
        self.markup("</figure>");
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        class: &str,
        title: &str,
        script: Option<&Script>,
    ) -> io::Result<()> {
        document(out, title, &format!("<body class=\"{class}\">\n{}", self.body), script)
    }
}

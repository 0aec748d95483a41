//! A page's body. All text is escaped on its way in.

use std::io::{self, Write};

use skink_view::{Script, document, escaped};

#[derive(Default)]
pub struct Html(String);

impl Html {
    /// `opening` is a tag's name and its attributes.
    pub fn element(&mut self, opening: &str, text: &str) {
        let name = opening.split(' ').next().unwrap_or_default();
        self.markup(&format!("<{opening}>{}</{name}>", escaped(text)));
    }

    /// Appends raw HTML. The caller must have escaped all text in it.
    pub fn markup(&mut self, markup: &str) {
        self.0 += markup;
        self.0 += "\n";
    }

    /// The first row has the titles. Each column has a class, which may be empty.
    pub fn table<const N: usize>(&mut self, classes: [&str; N], rows: &[[String; N]]) {
        self.markup("<table>");
        for (row, tag) in rows.iter().zip(["th"].into_iter().chain(std::iter::repeat("td"))) {
            self.markup("<tr>");
            row.iter()
                .zip(classes)
                .for_each(|(cell, class)| self.element(&format!(r#"{tag} class="{class}""#), cell));
        }
        self.markup("</table>");
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        class: &str,
        title: &str,
        script: Option<&Script>,
    ) -> io::Result<()> {
        document(out, title, &format!("<body class=\"{class}\">\n{}", self.0), script)
    }
}

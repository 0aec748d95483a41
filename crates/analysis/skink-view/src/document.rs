//! One HTML file that needs nothing else.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Value, json};
use skink_profile::text::printable;

use crate::tables::Tables;

const STYLE: &str = include_str!("../page/style.css");

/// The content security policy forbids every request, so that a page can neither need the network nor leak to it.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; script-src-attr 'none'; \
                      style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

const UNSAFE_IN_URL: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b'<');

macro_rules! modules {
    ($($name:literal),*) => { &[$((concat!($name, ".js"), include_str!(concat!("../page/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules![
    "address",
    "call-counts",
    "call-tree",
    "calls",
    "colors",
    "details",
    "difference",
    "dom",
    "findings",
    "flame",
    "format",
    "function-times",
    "hot-code",
    "legend",
    "memo",
    "memory-track",
    "neighbours",
    "notices",
    "profile",
    "requests",
    "rows",
    "search",
    "search-box",
    "selection",
    "source",
    "tabs",
    "tags",
    "timeline",
    "track",
    "tree-table",
    "viewer",
    "weights"
];

/// The JavaScript of an interactive page, and its data.
pub struct Script<'a> {
    /// The name of the module to run.
    pub entry: &'static str,
    pub tables: Tables<'a>,
    /// Whatever else that module needs.
    pub extras: Value,
}

/// `body` is HTML, in which all of the user's text has been [`escaped`].
pub fn document(out: &mut dyn Write, title: &str, body: &str, script: Option<&Script>) -> io::Result<()> {
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{} - Skink</title>\n<style>\n{STYLE}</style>\n{body}\n",
        escaped(title)
    )?;
    let Some(Script { entry, tables, extras }) = script else { return Ok(()) };
    // A module at a `data:` URL cannot use relative imports, so its imports go through an import map.
    let module = |&(name, source): &(&str, &str)| {
        let source = source.replace("from './", "from 'skink/");
        (
            format!("skink/{name}"),
            json!(format!(
                "data:text/javascript;charset=utf-8,{}",
                utf8_percent_encode(&source, UNSAFE_IN_URL)
            )),
        )
    };
    data(
        out,
        r#"type="importmap""#,
        &json!({ "imports": Value::Object(MODULES.iter().map(module).collect()) }),
    )?;
    data(out, r#"type="application/json" id="tables""#, tables)?;
    data(out, r#"type="application/json" id="extras""#, extras)?;
    writeln!(
        out,
        "<noscript>This page needs JavaScript.</noscript>\n<script type=\"module\">import 'skink/{entry}.js';</script>"
    )
}

/// Writes JSON in a `<script>` element. Every `<` is escaped, so that no string can end the element.
fn data(out: &mut dyn Write, attributes: &str, value: &impl Serialize) -> io::Result<()> {
    struct WithoutTags;
    impl Formatter for WithoutTags {
        fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
            out.write_all(text.replace('<', r"\u003c").as_bytes())
        }
    }
    write!(out, "<script {attributes}>")?;
    let mut buffered = io::BufWriter::new(&mut *out);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut buffered, WithoutTags))?;
    writeln!(buffered, "</script>")?;
    buffered.flush()
}

/// Escapes text for HTML and SVG, in content and in attributes. It also replaces U+FFFE and U+FFFF, which XML forbids.
pub fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

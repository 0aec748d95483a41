//! Reads JSON and JSON Lines: numbers, rows, columns, hyperfine's results and Perfherder's artifacts.

use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use crate::table::{Row, Table};
use crate::{History, Options, Point, Series, Traits, logs};

/// A JSON value. Unlike `serde_json::Value`, it keeps keys in order, and holds a scalar as the text of a table cell.
enum Node {
    Cell(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

pub fn is_json(text: &str) -> bool {
    // A title such as `[nightly] results` begins in the same way.
    let opens_list = |rest: &str| {
        let rest = rest.trim_start();
        !rest.starts_with(char::is_alphabetic)
            || ["null", "NaN", "Infinity"].iter().any(|word| rest.starts_with(word))
    };
    text.trim_start().starts_with('{') || text.trim_start().strip_prefix('[').is_some_and(opens_list)
}

pub fn read(text: &str, options: &Options) -> Result<History> {
    let documents = || serde_json::Deserializer::from_str(text);
    let nodes: Vec<Node> =
        documents().into_iter().collect::<Result<_, _>>().map_err(|error| explained(error, text))?;
    if nodes.first().is_some_and(|node| matches!(node.get("suites"), Some(Node::List(_)))) {
        let reports: Vec<_> = documents().into_iter().collect::<Result<_, _>>()?;
        return logs::history(reports.into_iter().map(|report| (report, Point::default())), options);
    }
    let table = match &nodes[..] {
        [node] if is_hyperfines(node) => return hyperfine(text),
        [Node::List(items)] => rows(items)?,
        [Node::Map(map)] if !lists(map).is_empty() => columns(map)?,
        lines => rows(lines)?,
    };
    table.history(options)
}

/// Turns a parse error into advice. Python writes `NaN` and `Infinity`, which JSON does not allow.
fn explained(error: serde_json::Error, text: &str) -> anyhow::Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
        Some(word) => anyhow!(
            "line {} has {word}, which is not a result. Write null for a run that failed",
            error.line()
        ),
        None if error.is_eof() => anyhow!("it is cut short"),
        None => anyhow!("it is not valid JSON: {error}"),
    }
}

fn lists(map: &IndexMap<String, Node>) -> Vec<(&String, &[Node])> {
    let lists = map
        .iter()
        .filter_map(|(key, node)| if let Node::List(items) = node { Some((key, &items[..])) } else { None });
    lists.collect()
}

/// Reads an object that has a list for each benchmark, or one list of rows under any key.
fn columns(map: &IndexMap<String, Node>) -> Result<Table> {
    let lists = lists(map);
    if let [(_, items @ [Node::Map(_), ..])] = lists[..] {
        return rows(items);
    }
    let row = |index: usize| {
        let cell = |(key, items): &(&String, &[Node])| match items.get(index) {
            Some(Node::Cell(text)) => Ok(text.clone()),
            Some(_) => bail!("{key} is not a list of numbers"),
            None => Ok(String::new()),
        };
        Ok(Row { number: index + 1, cells: lists.iter().map(cell).collect::<Result<_>>()? })
    };
    let length = lists.iter().map(|(_, items)| items.len()).max().unwrap_or(0);
    Table::from_json(
        lists.iter().map(|&(key, _)| key.clone()).collect(),
        (0..length).map(row).collect::<Result<_>>()?,
    )
}

fn rows(items: &[Node]) -> Result<Table> {
    let (mut headings, mut rows, mut cell_count) = (IndexSet::new(), Vec::new(), 0);
    for (item, number) in items.iter().zip(1..) {
        ensure!(
            !matches!(item, Node::List(_)),
            "item {number} is a list. Each must be a number, or an object with named fields"
        );
        let mut fields = Vec::new();
        item.flatten(String::new(), &mut fields);
        // A list in a row holds replicates, each of which gets a row of its own.
        let replicates = fields.iter().map(|(_, texts)| texts.len()).max().unwrap_or(0);
        let columns = Vec::from_iter(fields.iter().map(|(key, _)| headings.insert_full(key.clone()).0));
        cell_count += replicates * headings.len();
        Table::check_size(cell_count)?;
        for replicate in 0..replicates {
            let mut cells = vec![String::new(); headings.len()];
            for (&column, (_, texts)) in columns.iter().zip(&fields) {
                cells[column] =
                    (*texts.get(if texts.len() == 1 { 0 } else { replicate }).unwrap_or(&"")).to_owned();
            }
            rows.push(Row { number, cells });
        }
    }
    Table::from_json(headings.into_iter().collect(), rows)
}

fn is_hyperfines(node: &Node) -> bool {
    matches!(node.get("results"), Some(Node::List(results)) if results.first().is_some_and(|first| first.get("times").is_some()))
}

fn hyperfine(text: &str) -> Result<History> {
    #[derive(Deserialize)]
    struct Export {
        results: Vec<Runs>,
    }
    #[derive(Deserialize)]
    struct Runs {
        #[serde(default)]
        command: String,
        times: Vec<f64>,
        /// An exit code is null if a signal ended the run.
        #[serde(default)]
        exit_codes: Vec<Option<i64>>,
    }
    let mut history = History::default();
    for Runs { command, times, exit_codes } in serde_json::from_str::<Export>(text)?.results {
        let failures = exit_codes.iter().filter(|&&code| code != Some(0)).count();
        ensure!(
            failures == 0,
            "{failures} of the {} runs of {command} failed, and a failed run has no time",
            exit_codes.len()
        );
        ensure!(!times.is_empty(), "{command} has no times");
        let points = times.into_iter().map(|value| Point { value, ..Point::default() }).collect();
        history.series.push(Series {
            name: command,
            traits: Traits { unit: Some("s".to_owned()), ..Traits::default() },
            points,
        });
    }
    Ok(history)
}

impl Node {
    fn get(&self, key: &str) -> Option<&Node> {
        if let Node::Map(map) = self { map.get(key) } else { None }
    }

    /// Joins nested keys with dots. The JSON parser's depth limit bounds this recursion.
    fn flatten<'a>(&'a self, path: String, fields: &mut Vec<(String, Vec<&'a str>)>) {
        let cell = |node: &'a Node| if let Node::Cell(text) = node { Some(&**text) } else { None };
        match self {
            Node::Cell(text) => fields.push((path, vec![text])),
            Node::List(items) => fields.push((
                path,
                items.iter().filter_map(cell).filter(|it| crate::number::parse(it).is_some()).collect(),
            )),
            Node::Map(map) => {
                let dot = if path.is_empty() { "" } else { "." };
                map.iter().for_each(|(key, node)| node.flatten(format!("{path}{dot}{key}"), fields));
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! as_cells {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Cell(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    as_cells!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Cell(String::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}

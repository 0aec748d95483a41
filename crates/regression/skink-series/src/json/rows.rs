//! Reads JSON that is a plain table: numbers, flat objects as rows, or an object with a list for each benchmark.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexSet;

use super::{Node, documents};
use crate::table::{Row, Table};
use crate::{limits, number, tools};

pub fn table(text: &str) -> Result<Table> {
    let mut documents = documents::<Node>(text).peekable();
    let first = documents.next().context("it is empty")??;
    let lists = Vec::from_iter(first.fields().filter(|(_, node)| matches!(node, Node::List(_))));
    let mut rows = Rows::default();
    if documents.peek().is_some() || matches!(first, Node::Map(_)) && lists.is_empty() {
        rows.add(&first)?;
        documents.try_for_each(|line| rows.add(&line?))?;
    } else if let Some((key, _)) = first.fields().find(|(_, node)| matches!(node, Node::Map(_))) {
        return Err(unknown_shape(key));
    } else if let [(_, list)] = lists[..]
        && matches!(list.items(), [Node::Map(_), ..])
    {
        list.items().iter().try_for_each(|item| rows.add(item))?;
    } else if lists.is_empty() {
        first.items().iter().try_for_each(|item| rows.add(item))?;
    } else {
        return columns(&lists);
    }
    Table::from_json(rows.headings.into_iter().collect(), rows.rows, rows.lists)
}

fn unknown_shape(place: &str) -> anyhow::Error {
    anyhow!("it is JSON of an unknown shape, with nested data in {place}. {}", tools::list_of_formats())
}

fn cells<'a>(key: &str, items: &'a [Node]) -> Result<Vec<&'a str>> {
    items.iter().map(|item| item.cell().ok_or_else(|| unknown_shape(key))).collect()
}

fn columns(lists: &[(&String, &Node)]) -> Result<Table> {
    let columns = lists.iter().map(|(key, list)| cells(key, list.items())).collect::<Result<Vec<_>>>()?;
    let length = columns.iter().map(Vec::len).max().unwrap_or(0);
    Table::check_size(length, length * columns.len())?;
    let row = |index: usize| {
        let cell = |column: &Vec<&str>| column.get(index).copied().unwrap_or_default().to_owned();
        Row::new(index + 1, columns.iter().map(cell).collect())
    };
    let headings = lists.iter().map(|&(key, _)| key.clone()).collect();
    Table::from_json(headings, (0..length).map(row).collect(), HashSet::new())
}

#[derive(Default)]
struct Rows {
    headings: IndexSet<String>,
    rows: Vec<Row>,
    /// The columns that hold lists of replicates.
    lists: HashSet<usize>,
    item_count: usize,
    cell_count: usize,
    bytes: usize,
}

impl Rows {
    /// A list in an item holds replicates, each of which gets a row with copies of the item's scalars.
    fn add(&mut self, item: &Node) -> Result<()> {
        self.item_count += 1;
        ensure!(!matches!(item, Node::List(_)), unknown_shape(&format!("item {}", self.item_count)));
        let (mut scalars, mut lists) = (Vec::new(), Vec::new());
        let bare_number = item.cell().map(|_| ("", item));
        for (key, node) in item.fields().map(|(key, node)| (&**key, node)).chain(bare_number) {
            let column = self.headings.insert_full(key.to_owned()).0;
            match node {
                Node::Cell(text) => scalars.push((column, text)),
                Node::List(items) => {
                    let mut numbers = cells(key, items)?;
                    numbers.retain(|text| number::parse(text).is_some());
                    lists.push((column, numbers));
                    self.lists.insert(column);
                }
                Node::Map(_) => return Err(unknown_shape(key)),
            }
        }
        let count = lists.iter().map(|(_, numbers)| numbers.len()).max().unwrap_or(0).max(1);
        self.cell_count += count * self.headings.len();
        self.bytes += count * scalars.iter().map(|(_, text)| text.len()).sum::<usize>();
        Table::check_size(self.rows.len() + count, self.cell_count)?;
        limits::TEXT.check(self.bytes)?;
        let copies = Rc::from_iter(scalars.iter().map(|&(column, _)| column));
        for replicate in 0..count {
            let mut cells = vec![String::new(); self.headings.len()];
            for &(column, text) in &scalars {
                cells[column].clone_from(text);
            }
            for (column, numbers) in &lists {
                cells[*column] = numbers.get(replicate).copied().unwrap_or_default().to_owned();
            }
            let copies = (replicate > 0).then(|| Rc::clone(&copies));
            self.rows.push(Row { number: self.item_count, cells, copies });
        }
        Ok(())
    }
}

//! Finds the table in delimited text: its delimiter, its headings, and the titles and totals around it.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use skink_stats::summary::median;

use super::cells::{Row, Table};
use super::headings::is_known_heading;
use crate::number::Written;
use crate::time::Time;
use crate::{limits, unit};

/// The candidate delimiters. Among those that split most lines, the one that yields the most known headings wins, or
/// else the first. The comma comes late, because it may be a decimal mark.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// The delimiter for a file with one column.
const NO_DELIMITER: u8 = 0;
const BRACKETS: [char; 4] = ['(', ')', '[', ']'];
const SAMPLED_LINES: usize = 200;
/// The first cells of the summary rows that spreadsheets have below their data.
const SUMMARIES: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "average",
    "avg",
    "mean",
    "median",
    "min",
    "max",
    "stdev",
    "count",
];

impl Table {
    pub fn from_csv(text: &str) -> Result<Self> {
        // The CSV reader holds a whole line's cells before they can be counted.
        for line in text.split(['\r', '\n']).filter(|line| line.len() > limits::RESULTS.most) {
            let cells = DELIMITERS.map(|delimiter| line.matches(char::from(delimiter)).count());
            cells.into_iter().try_for_each(|count| limits::RESULTS.check(count))?;
        }
        let delimiter = delimiter_of(text);
        let mut rows = rows(text, delimiter).collect::<Result<Vec<_>>>()?;
        if let [row] = &rows[..]
            && row.cells.iter().all(|cell| is_number(cell))
        {
            Self::check_size(row.cells.len(), row.cells.len())?;
            rows = row.cells.iter().map(|cell| Row::new(row.number, vec![cell.clone()])).collect();
        }
        let width = usual_width(&rows);
        let mut headings = match heading_row(&rows, width) {
            Some(index) => rows.drain(..=index).next_back().map(|row| row.cells).unwrap_or_default(),
            None if width > 1 && rows.iter().all(|row| row.cells.iter().all(|cell| is_number(cell))) => {
                bail!(
                    "it has {width} columns of numbers and no headings. Put a line with their names above them"
                )
            }
            None if width == 1 => vec![String::new()],
            None => (1..=width).map(|number| format!("column {number}")).collect(),
        };
        rows.retain(|row| row.cells != headings);
        if rows.len() > 1 && is_row_of_units(&rows[0]) {
            for (heading, unit) in headings.iter_mut().zip(rows.remove(0).cells) {
                if !unit.is_empty() && unit::in_heading(heading).is_none() {
                    *heading += &format!(" ({})", unit.trim_matches(BRACKETS));
                }
            }
        }
        let (mut notes, is_summary) = (Vec::new(), |row: &mut Row| {
            SUMMARIES.contains(&row.cell(0).trim_end_matches(':').to_lowercase().as_str())
        });
        // In long form, `total` may be a benchmark's name.
        let is_name = |rows: &[Row]| {
            rows.last().is_some_and(|last| rows.iter().filter(|row| row.cell(0) == last.cell(0)).count() > 1)
        };
        while !is_name(&rows)
            && let Some(row) = rows.pop_if(|row| is_summary(row) || (width > 1 && row.cells.len() == 1))
        {
            notes.push(format!("Line {} was left out, since it is not a run: {}", row.number, row.cell(0)));
        }
        if let Some(row) = rows.iter().find(|row| row.cells.len() > headings.len()) {
            bail!(
                "line {} has {} cells, and there are {} headings. A cell with a {:?} in it needs quotes",
                row.number,
                row.cells.len(),
                headings.len(),
                char::from(delimiter)
            );
        }
        Self::check_size(rows.len(), headings.len() * rows.len())?;
        Ok(Table { headings, rows, delimiter: Some(delimiter), lists: HashSet::new(), notes })
    }
}

/// Parses the rows, leaving out empty rows, comments and trailing empty cells.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut cell_count, mut line, mut counted_to) = (0, 1, 0);
    let rows = reader.into_records().enumerate().map(move |(index, record)| {
        let record = record?;
        // The reader's own count of lines is one short after CR LF and after an empty line.
        let start = record.position().map_or(counted_to, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text[std::mem::replace(&mut counted_to, start)..start].matches('\n').count();
        cell_count += record.len();
        Table::check_size(index, cell_count)?;
        // The CSV reader keeps the quotes of a cell that starts with a space.
        let cells = record
            .iter()
            .map(str::trim)
            .map(|cell| cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell));
        let mut cells =
            Vec::from_iter(cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).map(str::to_owned));
        ensure!(
            cells.last().is_none_or(|cell| cell.matches('\n').count() <= 50),
            "the quote in line {line} is never closed"
        );
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        cells.shrink_to_fit();
        Ok(Row::new(line, cells))
    });
    let is_blank = |row: &Row| row.cells.first().is_none_or(|cell| cell.starts_with("# "));
    rows.filter(move |row| !row.as_ref().is_ok_and(is_blank))
}

fn delimiter_of(text: &str) -> u8 {
    let first_rows =
        |delimiter| Vec::from_iter(rows(text, delimiter).take(SAMPLED_LINES).map_while(Result::ok));
    let splits = |&delimiter: &u8| {
        let rows = first_rows(delimiter);
        let has_result = |row: &Row| row.cells.iter().any(|cell| is_number(cell));
        usual_width(&rows) > 1 && (rows.iter().any(has_result) || delimiter != b' ')
    };
    // A column of values such as `1,5` or `2 ms` must not be split at the comma or the space.
    let whole_lines = first_rows(NO_DELIMITER);
    let is_one_column = |&delimiter: &u8| {
        let data = whole_lines.iter().skip_while(|row| !is_number(&row.cells[0]));
        let heading = whole_lines.iter().take_while(|row| !is_number(&row.cells[0])).last();
        data.clone().count() > 1
            && data.clone().all(|row| is_number(&row.cells[0]))
            && (delimiter == b' ' || heading.is_some_and(|row| !row.cells[0].contains(char::from(delimiter))))
    };
    let known_headings = |&delimiter: &u8| {
        let known = |row: &Row| row.cells.iter().filter(|cell| is_known_heading(cell)).count();
        Reverse(first_rows(delimiter).iter().map(known).max().filter(|_| delimiter != b' '))
    };
    let best = DELIMITERS.into_iter().filter(splits).min_by_key(known_headings);
    best.filter(|it| !is_one_column(it)).unwrap_or(NO_DELIMITER)
}

fn is_row_of_units(row: &Row) -> bool {
    let is_unit = |cell: &String| unit::in_heading(&format!("({})", cell.trim_matches(BRACKETS))).is_some();
    row.cells.iter().filter(|cell| !cell.is_empty()).all(is_unit)
}

fn usual_width(rows: &[Row]) -> usize {
    if rows.is_empty() { 0 } else { median(rows.iter().map(|row| row.cells.len() as f64)).ceil() as usize }
}

/// Finds the headings above the runs: the last full-width row with a known heading, or else the first row of words
/// above a row with numbers.
fn heading_row(rows: &[Row], width: usize) -> Option<usize> {
    let has_numbers = |row: &Row| row.cells.iter().any(|cell| is_number(cell));
    // Once runs have begun, a row without numbers is a failed run and not a heading.
    let runs = rows
        .array_windows::<3>()
        .position(|three| three.iter().all(|row| row.cells.len() >= width && has_numbers(row)));
    let wide =
        (0..runs.map_or(rows.len(), |first| first + 1)).filter(|&index| rows[index].cells.len() >= width);
    let is_data = |cell: &String| is_number(cell) || Time::parse_either_way(cell).is_some();
    let is_known = |index: &usize| {
        let cells = &rows[*index].cells;
        width > 1
            && cells.iter().filter(|cell| is_known_heading(cell)).count()
                > usize::from(cells.iter().any(is_data))
    };
    let is_above_numbers =
        |index: &usize| !has_numbers(&rows[*index]) && rows.get(index + 1).is_none_or(has_numbers);
    wide.clone().rfind(is_known).or_else(|| wide.clone().find(is_above_numbers))
}

/// NaN counts as a number, so that it is not taken for a heading.
fn is_number(cell: &str) -> bool {
    Written::find(cell).is_some() || cell.parse::<f64>().is_ok()
}

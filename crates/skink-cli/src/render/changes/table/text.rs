//! A [`ComparisonTable`] as text.

use std::io::{self, Write};

use skink_profile::text::printable;

use super::{ComparisonTable, TITLES};
use crate::render::changes::comparison::sides;
use crate::render::changes::words::columns;
use crate::render::layout::Layout;

/// How many of the columns hold numbers.
const NUMBERS: usize = 5;

pub fn table_text(out: &mut impl Write, table: &ComparisonTable, layout: &Layout) -> io::Result<()> {
    sides(out, &table.names, layout)?;
    let rows = table.rows.iter().map(|row| row.cells().map(|cell| printable(&cell).into_owned()));
    let rows = Vec::from_iter([TITLES.map(str::to_owned)].into_iter().chain(rows));
    // The name comes last, so a narrow terminal wraps these lines and does not cut them.
    columns(&rows, NUMBERS, &Layout::for_page()).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out)?;
    [&table.conclusion()]
        .into_iter()
        .chain(&table.warnings)
        .try_for_each(|text| layout.paragraph(out, "", text))
}

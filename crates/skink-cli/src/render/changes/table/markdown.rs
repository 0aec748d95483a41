//! A [`ComparisonTable`] for a pull request.

use std::io::{self, Write};

use super::{ComparisonTable, TITLES};
use crate::render::changes::markdown::escaped;

pub fn table_markdown(out: &mut impl Write, table: &ComparisonTable) -> io::Result<()> {
    let [base, new] = table.names.each_ref().map(|name| escaped(name));
    writeln!(
        out,
        "## Benchmark comparison\n\nBase is {base}, and new is {new}.\n\n{}\n",
        table.conclusion()
    )?;
    let line = |mut cells: [String; 8]| {
        // Here the name comes first.
        cells.rotate_right(1);
        format!("| {} |", cells.join(" | "))
    };
    writeln!(out, "{}\n|---|--:|--:|--:|--:|--:|---|---|", line(TITLES.map(str::to_owned)))?;
    for row in &table.rows {
        let mut cells = row.cells().map(|cell| escaped(&cell));
        if let [.., verdict, _] = &mut cells
            && verdict == "regression"
        {
            *verdict = format!("**{verdict}**");
        }
        writeln!(out, "{}", line(cells))?;
    }
    table.warnings.iter().try_for_each(|warning| writeln!(out, "\nNote: {}", escaped(warning)))
}

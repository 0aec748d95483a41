//! `compare --json` for many benchmarks. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_stats::compare::ERROR_RATE;

use super::{ComparisonTable, TableRow, reason};
use crate::render::changes::comparison_json::{better_name, outcome_json, verdict_name};
use crate::render::changes::words::write_json;
use crate::render::json_values::joined;

pub fn table_json(out: &mut impl Write, table: &ComparisonTable) -> io::Result<()> {
    let names = table.names.each_ref().map(String::as_str);
    let benchmark = |row: &TableRow| match row {
        TableRow::Judged { name, outcome } => {
            joined(json!({ "name": name, "skipped": null }), outcome_json(outcome, names, None, None))
        }
        TableRow::Skipped(pair) => {
            let [base, new] =
                [0, 1].map(|side| json!({ "name": names[side], "runs": pair.values[side].len(), "values": pair.values[side] }));
            json!({
                "name": pair.name,
                "skipped": reason(pair),
                "verdict": null,
                "unit": pair.traits.unit,
                "better": better_name(pair.traits.better.unwrap_or_default()),
                "base": base,
                "new": new,
            })
        }
    };
    let all = json!({
        "verdict": table.verdict().map(verdict_name),
        "confidence": 1.0 - ERROR_RATE,
        "benchmarks": Value::from_iter(table.rows.iter().map(benchmark)),
        "warnings": table.warnings,
    });
    write_json(out, &all)
}

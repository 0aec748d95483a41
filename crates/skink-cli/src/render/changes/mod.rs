//! What `diff`, `compare`, `alerts` and `bisect` print.

mod alerts;
mod alerts_json;
mod alerts_report;
mod bisection;
mod chart;
mod comparison;
mod comparison_json;
mod comparison_report;
mod difference;
mod difference_json;
mod difference_report;
mod doubts;
mod markdown;
mod quantities;
mod table;
pub(super) mod words;

pub use alerts::alerts;
pub use alerts_json::alerts_json;
pub use alerts_report::{AlertsReport, Row, meaning, revision};
pub use bisection::{bisection, bisection_event, bisection_json};
pub use chart::{chart, charted};
pub use comparison::{comparison, modes};
pub use comparison_json::{comparison_json, modes_json};
pub use comparison_report::{Compared, Conclusion};
pub use difference::diff;
pub use difference_json::diff_json;
pub use difference_report::DifferenceReport;
pub use markdown::alerts_markdown;
pub use table::{ComparisonTable, TableRow, table_json, table_markdown, table_text};

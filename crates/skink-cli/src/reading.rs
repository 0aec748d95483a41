//! The arguments that resolve ambiguities in a file of results.

use skink_series::Options;
use skink_series::number::Decimal;
use skink_series::time::DateOrder;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading results")]
pub struct Reading {
    /// The decimal mark, where the numbers do not show it
    #[arg(long, value_enum)]
    decimal: Option<Mark>,

    /// What a date such as 01/02/2024 means, where the dates do not show it
    #[arg(long, value_enum)]
    dates: Option<Order>,

    /// The newest results come first, in a file without times
    #[arg(long)]
    newest_first: bool,

    /// The column of revisions
    #[arg(long, value_name = "HEADING")]
    revision_column: Option<String>,

    /// The column of dates or times
    #[arg(long, value_name = "HEADING")]
    time_column: Option<String>,

    /// The column that names each row's benchmark
    #[arg(long, value_name = "HEADING")]
    name_column: Option<String>,

    /// A column of results. It may be repeated [default: every column of numbers that has no other role]
    #[arg(long, value_name = "HEADING")]
    value_column: Vec<String>,

    /// Keep a series for each value in this column. It may be repeated
    #[arg(long, value_name = "HEADING")]
    split_by: Vec<String>,

    /// Read the table without this column. It may be repeated
    #[arg(long, value_name = "HEADING")]
    ignore_column: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    Dmy,
    Mdy,
}

impl Reading {
    pub fn options(&self) -> Options {
        Options {
            decimal: self
                .decimal
                .map(|mark| if mark == Mark::Point { Decimal::Point } else { Decimal::Comma }),
            dates: self
                .dates
                .map(|order| if order == Order::Dmy { DateOrder::DayFirst } else { DateOrder::MonthFirst }),
            newest_first: self.newest_first,
            revision_column: self.revision_column.clone(),
            time_column: self.time_column.clone(),
            name_column: self.name_column.clone(),
            value_columns: self.value_column.clone(),
            split_columns: self.split_by.clone(),
            ignored_columns: self.ignore_column.clone(),
            replicates: false,
        }
    }
}

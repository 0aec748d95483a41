//! `cargo xtask test [ARGUMENTS FOR CARGO TEST]` and `cargo xtask bench [ROUNDS]`.

mod bench;

use anyhow::{Context, Result, bail};
use xtask::{cargo, run, tools};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("test", rest)) => {
            tools::install()?;
            run(cargo().args(["test", "--workspace", "--locked"]).args(rest))
        }
        Some(("bench", rest)) => {
            let rounds =
                rest.first().map(|rounds| rounds.parse()).transpose().context("ROUNDS must be a number")?;
            tools::install()?;
            bench::run_all(rounds.unwrap_or(bench::DEFAULT_ROUNDS))
        }
        _ => bail!("usage: cargo xtask test [ARGUMENTS FOR CARGO TEST] | cargo xtask bench [ROUNDS]"),
    }
}

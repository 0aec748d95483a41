//! `skink compare`: compares two commands, or two sets of stored results.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use skink_compare::{Lab, Outcome, Program, bisect};
use skink_profile::text::counted;
use skink_series::pair::{Pair, SAMPLES_THRESHOLD_PERCENT};
use skink_series::time::Time;
use skink_series::{Appender, Entry};
use skink_stats::Better;
use skink_stats::compare::{LEAST_VALUES, Question, Verdict};

use crate::destination::Destination;
use crate::measuring::Measuring;
use crate::output::{print, say};
use crate::reading::Reading;
use crate::render::changes::{self, Compared, ComparisonTable, TableRow};
use crate::render::{Layout, pages};
use crate::stored::Stored;
use crate::{REGRESSION, progress};

const MORE_RUNS: &str =
    "Run the benchmarks several times, and give a folder with the runs' files for each side";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink compare 'node old/app.js' 'node new/app.js'
  skink compare --pattern 'Score: (\\d+)' --higher-is-better './old' './new'
  skink compare --modes 'node app.js'
  skink compare before.json after.json --markdown")]
pub struct Arguments {
    /// A shell command, or a file or folder of stored results
    base: OsString,

    /// The command or file after the change. Leave it out if BASE is a file with two results
    new: Option<OsString>,

    /// Profile one command many times, and say what sets its slow runs apart from its fast ones
    #[arg(long, conflicts_with_all = ["new", "append", "no_cause"])]
    modes: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Print a table in Markdown, for a pull request
    #[arg(long, conflicts_with_all = ["json", "modes"])]
    markdown: bool,

    /// The number is a cost, whatever its unit
    #[arg(long, conflicts_with = "higher_is_better")]
    lower_is_better: bool,

    /// Also write a page with the distributions and the cause
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,

    /// Add NEW's results to this history, in CSV or JSON Lines, for `skink alerts`
    #[arg(long, value_name = "FILE")]
    append: Option<PathBuf>,

    /// The benchmark's name in that history [default: NEW]
    #[arg(long, requires = "append")]
    name: Option<String>,

    /// Its revision there [default: git's HEAD]
    #[arg(long, requires = "append")]
    revision: Option<String>,

    #[command(flatten)]
    measuring: Measuring,

    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (mut lab, layout) = (arguments.measuring.lab()?, Layout::for_stream(io::stdout()));
    lab.better = lab.better.or(arguments.lower_is_better.then_some(Better::Lower));
    let words = Vec::from_iter([&arguments.base].into_iter().chain(&arguments.new));
    ensure!(words.iter().all(|word| !word.as_encoded_bytes().trim_ascii().is_empty()), "a command is empty");
    let inputs = Vec::from_iter(words.iter().map(Path::new).chain(arguments.append.as_deref()));
    let html = Destination::check(arguments.html.as_ref(), &inputs)?;
    if arguments.modes {
        let program = Program::in_shell(&arguments.base);
        let found = lab.cause_of_modes(&program);
        progress::clear();
        let found = found?;
        print(|out| {
            if arguments.json {
                changes::modes_json(out, &program.text, &lab, &found)
            } else {
                changes::modes(out, &program.text, &lab, &found, &layout)
            }
        })?;
        html.iter().try_for_each(|html| html.write(|out| pages::modes(out, &program.text, &lab, &found)))?;
        return Ok(ExitCode::SUCCESS);
    }

    let history = arguments.append.as_deref().map(|path| History::open(path, arguments)).transpose()?;
    let (mut benchmark, mut notes) = (lab.metric.name().to_owned(), Vec::new());
    let compared = match (
        &words[..],
        Vec::from_iter(words.iter().map(|word| is_stored(word.as_ref()))).as_slice(),
    ) {
        (_, [true] | [true, true]) => {
            let (files, test) =
                (Vec::from_iter(words.iter().map(Path::new)), arguments.measuring.test.as_deref());
            let mut stored = Stored::read(&files, arguments.reading.options(), test, lab.better)?;
            stored.notes.extend(samples_note(&stored.pairs, arguments));
            if stored.pairs.len() > 1 {
                return many_stored(stored, arguments, &lab, &layout);
            }
            stored.notes.iter().for_each(say);
            (benchmark, notes) = (stored.pairs[0].name.clone(), stored.notes);
            one_stored(stored.names, stored.pairs.remove(0), arguments, &lab)
        }
        ([base, new], [false, false]) => {
            live([base, new].map(|line| Program::in_shell(line)), arguments, &lab)
        }
        ([_], _) => bail!(
            "give two commands, two files of results, one file with two results, or one command with --modes"
        ),
        (_, kinds) => bail!(
            "{} is a file of results, and {} is not. Give two commands or two files",
            words[usize::from(kinds[1])].display(),
            words[usize::from(kinds[0])].display()
        ),
    };
    progress::clear();
    let compared = compared?;
    print(|out| {
        if arguments.json {
            changes::comparison_json(out, &compared)
        } else if arguments.markdown {
            let row = TableRow::Judged { name: benchmark, outcome: Box::new(compared.outcome.clone()) };
            changes::table_markdown(out, &ComparisonTable::new(compared.names.clone(), vec![row], notes))
        } else {
            changes::comparison(out, &compared, &layout)
        }
    })?;
    history.map_or(Ok(()), |history| history.append(&compared.outcome))?;
    html.iter().try_for_each(|html| html.write(|out| pages::comparison(out, &compared)))?;
    Ok(status(compared.outcome.comparison.verdict))
}

fn status(verdict: Verdict) -> ExitCode {
    if verdict == Verdict::Regression { REGRESSION.into() } else { ExitCode::SUCCESS }
}

/// Returns whether the word names stored results rather than a command. The extension counts too, since some file
/// systems mark every file as executable, and a missing file must be reported as such.
fn is_stored(word: &Path) -> bool {
    let has_ending = ["json", "jsonl", "csv", "tsv", "txt", "log"]
        .iter()
        .any(|ending| word.extension() == Some(ending.as_ref()));
    match word.metadata() {
        Ok(status) => has_ending || !status.is_file() || status.permissions().mode() & 0o111 == 0,
        Err(_) => has_ending && !word.to_string_lossy().contains(char::is_whitespace),
    }
}

fn live(programs: [Program; 2], arguments: &Arguments, lab: &Lab) -> Result<Compared> {
    let outcome = lab.compare(programs.each_ref())?;
    let needs_cause = outcome.comparison.verdict == Verdict::Regression && !arguments.measuring.no_cause;
    let cause = needs_cause.then(|| lab.cause(programs.each_ref(), &outcome));
    Ok(Compared {
        names: programs.map(|program| program.text),
        metric: Some(lab.metric.name()),
        outcome,
        cause,
    })
}

fn one_stored(names: [String; 2], pair: Pair, arguments: &Arguments, lab: &Lab) -> Result<Compared> {
    for (name, values) in names.iter().zip(&pair.values) {
        let count = values.len();
        ensure!(
            count >= LEAST_VALUES,
            "{name} has too few values: {count}, where {LEAST_VALUES} are needed. {MORE_RUNS}"
        );
    }
    Ok(Compared { names, metric: None, outcome: judged(pair, 1, arguments, lab), cause: None })
}

fn many_stored(stored: Stored, arguments: &Arguments, lab: &Lab, layout: &Layout) -> Result<ExitCode> {
    let Stored { names, pairs, notes } = stored;
    ensure!(
        arguments.html.is_none() && arguments.append.is_none(),
        "--html and --append are for one benchmark. Choose it with --test, as in --test '{}'",
        pairs[0].name
    );
    let count = pairs.iter().filter(|pair| pair.has_enough_values()).count();
    let threshold = arguments.measuring.threshold.unwrap_or(lab.threshold_percent);
    let unjudged =
        pairs.iter().find(|pair| pair.has_unjudged_change(threshold)).map(|pair| pair.name.clone());
    let row = |pair: Pair| {
        if pair.has_enough_values() {
            TableRow::Judged {
                name: pair.name.clone(),
                outcome: Box::new(judged(pair, count, arguments, lab)),
            }
        } else {
            TableRow::Skipped(pair)
        }
    };
    let table = ComparisonTable::new(names, pairs.into_iter().map(row).collect(), notes);
    print(|out| match (arguments.json, arguments.markdown) {
        (true, _) => changes::table_json(out, &table),
        (_, true) => changes::table_markdown(out, &table),
        _ => changes::table_text(out, &table, layout),
    })?;
    // A gate must not pass when it could never have failed.
    let verdict = table.verdict().with_context(|| {
        format!(
            "every benchmark has too few values: a verdict needs {LEAST_VALUES} on each side. {MORE_RUNS}"
        )
    })?;
    if let Some(name) = unjudged.filter(|_| verdict != Verdict::Regression) {
        bail!(
            "{name} changed by more than {threshold}%, and has too few values: a verdict needs {LEAST_VALUES} on each side. {MORE_RUNS}"
        );
    }
    Ok(status(verdict))
}

/// Judges one benchmark of a table with `rows` rows.
fn judged(pair: Pair, rows: usize, arguments: &Arguments, lab: &Lab) -> Outcome {
    let default = if pair.are_samples { SAMPLES_THRESHOLD_PERCENT } else { lab.threshold_percent };
    let question = Question {
        better: pair.traits.better.unwrap_or_default(),
        threshold_percent: arguments.measuring.threshold.unwrap_or(default),
    };
    Outcome::of_table_row(pair.values, &pair.traits, question, rows)
}

fn samples_note(pairs: &[Pair], arguments: &Arguments) -> Option<String> {
    let count = pairs.iter().filter(|pair| pair.are_samples).count();
    let threshold = arguments.measuring.threshold.unwrap_or(SAMPLES_THRESHOLD_PERCENT);
    (count > 0).then(|| {
        format!(
            "For {}, the values are samples from within a process, which do not show how processes differ. The threshold there is {threshold}%. {MORE_RUNS}.",
            counted(count, "benchmark")
        )
    })
}

/// The file of `--append`. It is opened before the runs, so that a bad path does not waste them.
struct History {
    appender: Appender,
    name: String,
    revision: String,
}

impl History {
    fn open(path: &Path, arguments: &Arguments) -> Result<Self> {
        let new = arguments.new.as_ref().unwrap_or(&arguments.base);
        let name = arguments
            .name
            .clone()
            .unwrap_or_else(|| skink_profile::secrets::redact_text(&new.to_string_lossy()));
        let revision = arguments
            .revision
            .clone()
            .map_or_else(bisect::head, Ok)
            .context("--append needs --revision here")?;
        Ok(History { appender: Appender::new(path, &name, &arguments.reading.options())?, name, revision })
    }

    fn append(&self, outcome: &Outcome) -> Result<()> {
        let new = &outcome.sides[1];
        self.appender.append(&Entry {
            revision: &self.revision,
            time: Time::of(SystemTime::now()),
            name: &self.name,
            unit: new.traits.unit.as_deref().unwrap_or_default(),
            better: outcome.question.better,
            values: &new.values,
        })
    }
}

//! `skink compare`: compares two commands, or two sets of stored results.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use skink_compare::{Lab, Outcome, Program, bisect};
use skink_series::time::Time;
use skink_series::{Appender, Entry, Options, Series};
use skink_stats::compare::{LEAST_VALUES, Question, Verdict};

use crate::destination::Destination;
use crate::measuring::Measuring;
use crate::output::{print, say};
use crate::reading::Reading;
use crate::render::changes::{self, Compared};
use crate::render::{Layout, pages};
use crate::{REGRESSION, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink compare 'node old/app.js' 'node new/app.js'
  skink compare --pattern 'Score: (\\d+)' --higher-is-better './old' './new'
  skink compare --modes 'node app.js'
  skink compare before.json after.json")]
pub struct Arguments {
    /// A shell command, or a file of stored results
    base: OsString,

    /// The command or file after the change. Leave it out if BASE is a file with two results
    new: Option<OsString>,

    /// Profile one command many times, and say what sets its slow runs apart from its fast ones
    #[arg(long, conflicts_with_all = ["new", "append", "no_cause"])]
    modes: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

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
    let (lab, layout) = (arguments.measuring.lab()?, Layout::for_stream(io::stdout()));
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
    let compared = match (
        &words[..],
        Vec::from_iter(words.iter().map(|word| is_stored(word.as_ref()))).as_slice(),
    ) {
        (_, [true] | [true, true]) => stored(&words, arguments, &lab),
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
        } else {
            changes::comparison(out, &compared, &layout)
        }
    })?;
    history.map_or(Ok(()), |history| history.append(&compared.outcome))?;
    html.iter().try_for_each(|html| html.write(|out| pages::comparison(out, &compared)))?;
    Ok(if compared.outcome.comparison.verdict == Verdict::Regression {
        REGRESSION.into()
    } else {
        ExitCode::SUCCESS
    })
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

fn stored(files: &[&OsString], arguments: &Arguments, lab: &Lab) -> Result<Compared> {
    let (options, mut sides) =
        (Options { replicates: true, ..arguments.reading.options() }, Vec::<Series>::new());
    for file in files {
        let mut history = skink_series::read(file.as_ref(), &options)?;
        history.notes.iter().for_each(say);
        let names = Vec::from_iter(history.series.iter().map(|series| &*series.name)).join(", ");
        history
            .series
            .retain(|series| arguments.measuring.test.as_ref().is_none_or(|name| series.name == *name));
        match (files.len(), history.series.len()) {
            (1, 2) => {}
            (1, _) => bail!(
                "a file that is compared alone must have two results, and {} has: {names}",
                file.display()
            ),
            (_, 1) => history.series[0].name = file.to_string_lossy().into_owned(),
            _ => bail!("{} has these results, of which --test must name one: {names}", file.display()),
        }
        sides.extend(history.series);
    }
    let [base, new] = <[Series; 2]>::try_from(sides).ok().context("there must be two results")?;
    for side in [&base, &new] {
        ensure!(
            side.points.len() >= LEAST_VALUES,
            "{} has too few values: {}, where {LEAST_VALUES} are needed",
            side.name,
            side.points.len()
        );
    }
    if let (Some(one), Some(other)) = (&base.traits.unit, &new.traits.unit) {
        ensure!(
            one == other,
            "{} is in {one}, and {} in {other}. Convert them to one unit",
            base.name,
            new.name
        );
    }
    let question = Question {
        better: lab.better.or(new.traits.better).unwrap_or_default(),
        threshold_percent: lab.threshold_percent,
    };
    let outcome = Outcome::of_lists([base.values(), new.values()], &new.traits, question);
    Ok(Compared { names: [base.name, new.name], metric: None, outcome, cause: None })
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

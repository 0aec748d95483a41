//! `skink explain`: shows the findings, or one function's story.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Result, bail};
use skink_explain::{Lookup, find_function, findings, story};
use skink_profile::Measure;
use skink_profile::analysis::function_weights;

use crate::render::{self, Layout};
use crate::{DEFAULT_PROFILE, measure, selection};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink explain
  skink explain profile.json.gz parseLine")]
pub struct Arguments {
    /// The profile [default: profile.json.gz]
    file: Option<OsString>,

    /// Tell this function's story: its name, or FILE:LINE where it is defined
    function: Option<String>,

    /// What to explain, in a profile with several measures: cpu or elapsed [default: cpu if the profile has it separately]
    #[arg(long, value_name = "MEASURE")]
    measure: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// How many findings, or functions of one name, to show as text; 0 for all
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (file, name) = match (&arguments.file, arguments.function.as_deref()) {
        (Some(word), None) if !is_file_name(word.as_ref()) => (Path::new(DEFAULT_PROFILE), word.to_str()),
        (file, name) => (file.as_ref().map_or(Path::new(DEFAULT_PROFILE), Path::new), name),
    };
    let mut profile = selection::read(file)?;
    // An import with CPU time of its own need not say which of its elapsed time was spent waiting.
    let has_cpu_time =
        profile.threads.iter().any(|thread| thread.other_samples.contains_key(&Measure::CpuTime));
    let default = has_cpu_time.then(|| measure::key(&Measure::CpuTime));
    measure::choose(&mut profile, arguments.measure.as_deref().or(default))?;
    let (findings, limit) =
        (findings(&profile), if arguments.limit == 0 { usize::MAX } else { arguments.limit });
    let (mut out, layout) = (BufWriter::new(io::stdout().lock()), Layout::for_stream(io::stdout()));
    // A story is about time too. Without that, the notes say why there is nothing to explain.
    let Some(name) = name.filter(|_| profile.measure.is_thread_time()) else {
        if arguments.json {
            render::findings_json(&mut out, &profile, &findings)?
        } else {
            render::findings(&mut out, &profile, &findings, limit, &layout)?
        }
        return Ok(out.flush()?);
    };

    let times = function_weights(&profile);
    let found = match find_function(&profile, &times, name) {
        Lookup::Found(found) => found,
        Lookup::Missing(nearest) if nearest.is_empty() => {
            bail!("{} has no samples. Record a longer run, or raise --rate", file.display())
        }
        Lookup::Missing(nearest) => {
            bail!("no sample has a function called {name}. The nearest are: {}", nearest.join(", "))
        }
    };
    let stories: Vec<_> =
        found.iter().take(limit).map(|&time| (time, story(&profile, time.function))).collect();
    if arguments.json {
        render::stories_json(&mut out, &profile, &stories, &findings)?;
        return Ok(out.flush()?);
    }
    stories
        .iter()
        .try_for_each(|(time, story)| render::story(&mut out, &profile, time, story, &findings, &layout))?;
    if found.len() > stories.len() {
        writeln!(
            out,
            "... and {} more of that name. Pick one by its FILE:LINE.",
            found.len() - stories.len()
        )?;
    }
    render::notes(&mut out, &profile, &layout)?;
    Ok(out.flush()?)
}

/// Decides whether a lone argument names the profile or a function.
fn is_file_name(word: &Path) -> bool {
    let ends_in = |ending| word.extension().is_some_and(|extension| extension == ending);
    (word.exists() && !word.is_dir()) || ends_in("json") || ends_in("gz") || word.to_str().is_none()
}

//! The arguments with which a command picks a profile, and a part of it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use skink_files::Journal;
use skink_profile::analysis::Filter;
use skink_profile::{Profile, Run, secrets};

use crate::output::say;
use crate::render::duration;
use crate::values::{parse_tag, parse_time};
use crate::{DEFAULT_PROFILE, measure, progress};

/// How many names an error lists.
const EXAMPLES: usize = 8;

#[derive(clap::Args)]
pub struct Selection {
    /// The profile: Skink's, or another tool's
    #[arg(default_value = DEFAULT_PROFILE)]
    pub file: PathBuf,

    /// What to add up: cpu, elapsed, queued, pool, awaited, allocated, live, promoted, freed, or a measure of an imported profile [default: the profile's own]
    #[arg(long, value_name = "MEASURE", help_heading = "Filters")]
    measure: Option<String>,

    /// Only from this time on, such as 2s or 500ms
    #[arg(long, value_name = "TIME", value_parser = parse_time, help_heading = "Filters")]
    from: Option<u64>,

    /// Only threads with this id, or with this text in their name
    #[arg(long, value_name = "ID|TEXT", help_heading = "Filters")]
    thread: Option<String>,

    /// Only processes with this id, or with this text in their command line
    #[arg(long, value_name = "ID|TEXT", help_heading = "Filters")]
    process: Option<String>,

    /// Only samples with this function in their stack: its name, or else a part of it
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    function: Option<String>,

    /// Only samples with a function in their stack whose file has this text in its path
    #[arg(long = "file", value_name = "TEXT", help_heading = "Filters")]
    in_file: Option<String>,

    /// Only samples with a function of this package in their stack
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    package: Option<String>,

    /// Only samples with this tag, such as 'route=GET /item/:id' or request=4242.17
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag, help_heading = "Filters")]
    tag: Vec<(String, String)>,

    /// Give the time of native code and builtins to the JavaScript function that called them
    #[arg(long, help_heading = "Filters")]
    js_only: bool,

    /// Give the time of inlined functions to the function that they were inlined into
    #[arg(long, help_heading = "Filters")]
    fold_inlined: bool,

    /// Leave out the functions that only await the code below them, or have queued it for the thread pool
    #[arg(long, help_heading = "Filters")]
    no_async: bool,
}

impl Selection {
    pub fn names_a_function(&self) -> bool {
        self.function.is_some()
    }

    /// Reads the profile and applies the filters. The caller passes `until_us`, because `export` calls that option
    /// `--until` and the other commands `--to`.
    pub fn load(&self, until_us: Option<u64>) -> Result<Profile> {
        let time_us = self.from.unwrap_or(0)..until_us.unwrap_or(u64::MAX);
        ensure!(
            !time_us.is_empty(),
            "the time range is empty: it must end after {}",
            duration(time_us.start)
        );
        let mut profile = read(&self.file)?;
        measure::choose(&mut profile, self.measure.as_deref())?;
        let has_times =
            profile.measure.is_thread_time() || profile.samples().any(|sample| sample.time_us > 0);
        ensure!(
            has_times || time_us == (0..u64::MAX),
            "this profile of {} has no timeline. Leave out the time range",
            profile.measure.name()
        );

        // The filters are applied one at a time, so that an error can name the one that leaves no samples.
        let threads =
            examples(profile.threads.iter().map(|thread| format!("{} ({})", thread.name, thread.tid)));
        let processes =
            examples(profile.threads.iter().map(|thread| format!("{} ({})", thread.process, thread.pid)));
        let has_key = |key: &String| self.tag.iter().any(|(wanted, _)| wanted == key);
        let all_tags = || profile.contexts.values().flat_map(|context| &context.0);
        let is_key_known = all_tags().any(|(key, _)| has_key(key));
        let tags = examples(
            all_tags()
                .filter(|(key, _)| !is_key_known || has_key(key))
                .map(|(key, value)| format!("{key}={value}")),
        );
        let tags =
            if tags.is_empty() { "The profile has no tags".to_owned() } else { format!("There are: {tags}") };
        let length = duration(profile.run.duration_us);
        let all = Filter::default;
        Filter { without_async: self.no_async, ..all() }.apply(&mut profile);
        for (filter, complaint) in [
            (
                Filter { process: self.process.clone(), ..all() },
                format!("matches --process. There are: {processes}"),
            ),
            (
                Filter { thread: self.thread.clone(), ..all() },
                format!("matches --thread. There are: {threads}"),
            ),
            (
                Filter { time_us: Some(time_us), ..all() },
                format!("lies in that time range. The profile is {length} long"),
            ),
            (Filter { tags: self.tag.clone(), ..all() }, format!("matches --tag. {tags}")),
            (
                Filter { function: self.function.clone(), ..all() },
                "has a function that matches --function".to_owned(),
            ),
            (
                Filter { file: self.in_file.clone(), ..all() },
                "has a file that matches --file. `--by file` lists them".to_owned(),
            ),
            (
                Filter { package: self.package.clone(), ..all() },
                "has that package. `--by package` lists them".to_owned(),
            ),
        ] {
            let has_any = |profile: &Profile| {
                profile.threads.iter().any(|thread| !thread.samples.is_empty() || !thread.markers.is_empty())
                    || profile.trace.iter().any(|trace| !trace.threads.is_empty())
            };
            let (had_any, trace) =
                (has_any(&profile), profile.trace.as_ref().map(|trace| (trace.is_timed, trace.log_end_ns())));
            filter.apply(&mut profile);
            match trace.filter(|_| profile.trace.is_none()) {
                Some((true, end_ns)) => bail!(
                    "the time range must end within the call log, which was full after {}. Trace with a higher --log-limit",
                    duration(end_ns.unwrap_or(0) / 1000)
                ),
                Some(_) => profile
                    .run
                    .warnings
                    .push("Calls are left out: --counts does not know when they happened.".to_owned()),
                None => {}
            }
            if had_any && !has_any(&profile) {
                bail!("no sample {complaint}");
            }
        }
        Filter { guest_only: self.js_only, fold_inlined: self.fold_inlined, ..all() }.apply(&mut profile);
        Ok(profile)
    }
}

/// Reads the profile that was last recorded to this path. If that recording was killed, it is read from its journal.
pub fn read(file: &Path) -> Result<Profile> {
    let read = |path: &Path, opened: io::Result<File>| {
        let read = || skink_formats::read(&mut progress::Reader::of(opened?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    };
    let journal = Journal::beside(&file.canonicalize().unwrap_or_else(|_| file.to_owned()));
    let saved = fs::metadata(file).and_then(|status| status.modified()).ok();
    // A damaged journal must not hide a profile that was saved.
    let recovered = journal
        .abandoned()
        .map(|opened| read(journal.path(), Ok(opened)))
        .filter(|it| it.is_ok() || saved.is_none());
    let began = |run: &Run| {
        SystemTime::UNIX_EPOCH
            + Duration::from_millis(run.started_unix_ms.saturating_sub(run.earlier_us / 1000))
    };
    let name = journal.path().file_name().unwrap_or_default().display();
    let mut profile = match recovered.transpose()? {
        Some(profile) if saved.is_none_or(|saved| saved < began(&profile.run)) => {
            say(format_args!(
                "reading {name}, since the last recording was killed before it saved its profile"
            ));
            profile
        }
        recovered => {
            if recovered.is_some() {
                say(format_args!("{name} has a recording that was killed. To read that instead, name it"));
            }
            read(file, File::open(file))?
        }
    };
    secrets::redact_profile(&mut profile);
    Ok(profile)
}

/// Lists the first distinct names.
fn examples(names: impl Iterator<Item = String>) -> String {
    let mut distinct = Vec::new();
    for name in names {
        if distinct.len() == EXAMPLES {
            return distinct.join(", ") + ", ...";
        }
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    distinct.join(", ")
}

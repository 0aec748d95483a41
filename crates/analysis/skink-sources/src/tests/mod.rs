//! Fixed scripts and profiles, through [`crate::apply`].

mod aligned;
mod mapped;
mod unmapped;

use std::fs::{self, File};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use oxc_sourcemap::{SourceMap, Token};
use skink_profile::analysis::function_weights;
use skink_profile::{Category, Frame, Function, FunctionKind, Profile, Sample, Thread};
use tempfile::TempDir;

use crate::text::Text;
use crate::{MapCache, ScriptText, Scripts};

/// In every name and text, `/top` stands for the temporary folder.
struct Project {
    folder: TempDir,
    started: SystemTime,
    scripts: Scripts,
    profile: Profile,
}

/// The line and column, from 0, of the `|` in `marked`. The rest of it must occur once in `text`.
#[track_caller]
fn position(text: &str, marked: &str) -> (u32, u32) {
    let found = Vec::from_iter(text.match_indices(&marked.replace('|', "")).map(|(offset, _)| offset));
    assert_eq!(found.len(), 1, "{marked}");
    Text::new(text).position(found[0] + marked.find('|').unwrap_or(0))
}

/// A map of one source, from pairs of generated and original positions in the generated order.
fn map(
    generated: &str,
    (source, original): (&str, &str),
    has_content: bool,
    pairs: &[(&str, &str)],
) -> SourceMap<'static> {
    let token = |&(from, to): &(&str, &str)| {
        let (from, to) = (position(generated, from), position(original, to));
        Token::new(from.0, from.1, to.0, to.1, Some(0), None)
    };
    let (sources, contents) =
        (vec![Some(source.to_owned().into())], vec![has_content.then(|| original.to_owned().into())]);
    SourceMap::new(None, Vec::new(), None, sources, contents, pairs.iter().map(token).collect(), None)
}

impl Project {
    fn new() -> Self {
        let profile = Profile { threads: vec![Thread::default()], ..Default::default() };
        let started = SystemTime::now() + Duration::from_secs(60);
        Project { folder: tempfile::tempdir().unwrap(), started, scripts: Scripts::new(), profile }
    }

    fn top(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    /// Writes a file before the process starts.
    fn write(&self, name: &str, contents: &str) -> File {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        File::open(path).unwrap()
    }

    /// Writes a file while the process runs.
    fn edit(&self, name: &str, contents: &str) {
        self.write(name, contents).set_modified(self.started + Duration::from_secs(1)).unwrap();
    }

    fn script(&mut self, key: &str, text: &str) -> &mut ScriptText {
        let key = key.replace("/top", self.top());
        let name = key.split('#').next().filter(|name| !name.starts_with('[')).unwrap_or_default();
        let script = ScriptText {
            name: name.to_owned(),
            origin: name.to_owned(),
            text: text.to_owned(),
            line_starts: Default::default(),
            map_url: None,
            line_offset: 0,
            column_offset: 0,
            process_started: self.started,
            folder: Some(self.folder.path().to_owned()),
        };
        Rc::get_mut(self.scripts.entry(key).or_insert(Rc::new(script))).unwrap()
    }

    /// Adds a sample that is 1 ms shorter than the last, so that rows keep the order of the calls to this.
    #[track_caller]
    fn sample(&mut self, key: &str, name: &str, definition: &str, running: &str) {
        let key = key.replace("/top", self.top());
        let script = &self.scripts[&key];
        let reported = |marked| {
            let (line, column) = position(&script.text, marked);
            let column = column as i32 + if line == 0 { script.column_offset } else { 0 };
            [line as i32 + script.line_offset, column].map(|number| Some(number.max(0) as u32 + 1))
        };
        let ([line, column], [running_line, running_column]) = (reported(definition), reported(running));
        let function =
            Function { file: Some(key), line, column, ..Function::named(name, FunctionKind::Guest) };
        let frame = Frame::new(self.profile.functions.add(function), Category::JavaScript);
        let column = running_column.filter(|_| script.needs_columns());
        let stack = self.profile.push_frame(None, Frame { line: running_line, column, ..frame });
        let samples = &mut self.profile.threads[0].samples;
        samples.push(Sample::new(0, 100_000 - 1000 * samples.len() as u64, stack));
    }

    fn applied(&self, applies_maps: bool) -> Profile {
        self.applied_with(applies_maps, &mut MapCache::default())
    }

    fn applied_with(&self, applies_maps: bool, cache: &mut MapCache) -> Profile {
        let mut profile = self.profile.clone();
        let options = crate::Options { applies_maps, keeps_source: true, recording_started: self.started };
        crate::apply(&mut profile, &self.scripts, cache, options);
        profile
    }

    /// Each function as `name file:line`, then each running line with its saved text. Warnings come last.
    fn rows_of(&self, profile: &Profile) -> Vec<String> {
        let rows = function_weights(profile).into_iter().map(|time| {
            let function = &profile.functions[time.function];
            let saved = profile.sources.get(function.file.as_ref().unwrap());
            let lines = time.lines.iter().map(|(line, _)| {
                format!(" @{line} {}", saved.and_then(|saved| saved.get(line)).map_or("?", |it| it.1.trim()))
            });
            format!("{} {}{}", function.name, profile.location(function).unwrap(), String::from_iter(lines))
        });
        rows.chain(profile.run.warnings.iter().cloned()).map(|row| row.replace(self.top(), "/top")).collect()
    }

    fn rows(&self) -> Vec<String> {
        self.rows_of(&self.applied(true))
    }
}

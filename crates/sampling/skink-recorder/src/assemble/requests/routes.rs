//! Names the routes of a recording, and bounds their number.
//!
//! A server without a framework has only paths, which may hold a user's name or a token. A segment of such a path is kept only if it
//! follows a slash in the program's own source, and becomes `:id` otherwise. Source arrives as it is sampled, so the decision is made
//! again whenever a profile is built.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use skink_profile::{Id, Table};

use crate::code::ScriptTexts;

const OTHER: &str = "(other routes)";
const UNKNOWN: &str = "(unknown route)";
const PARAMETER: &str = ":id";

const MAX_PATTERNS: usize = 1000;
const MAX_PATHS: usize = 500;
/// This many of the paths may have words that were not known when they arrived.
const MAX_UNDECIDED: usize = 200;
const MAX_SEGMENTS: usize = 8;
const MAX_WORD_BYTES: usize = 48;
const MAX_PATTERN_CHARACTERS: usize = 200;
/// Looking for new source visits every script, so it is done at most this often.
const READ_INTERVAL_NS: u64 = 1_000_000_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RawRoute {
    Pattern(String),
    /// A method, and segments of which some may not be fit to be saved.
    Path(String, Vec<String>),
}

pub type RouteId = Id<RawRoute>;

#[derive(Default)]
pub struct Routes {
    table: Table<RawRoute>,
    patterns: usize,
    paths: usize,
    undecided: usize,
    /// The hashes of the words in the program's source, and of the names of the files that have been read for them.
    words: FxHashSet<u64>,
    files: FxHashSet<u64>,
    next_read_ns: u64,
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn is_word(text: &str) -> bool {
    text.len() <= MAX_WORD_BYTES
        && text.chars().all(is_in_word)
        && text.chars().any(|it| it.is_ascii_alphabetic())
}

impl Routes {
    /// Stands for a request that is still under way, or whose route was lost.
    pub fn unknown(&mut self) -> RouteId {
        self.table.add(RawRoute::Pattern(UNKNOWN.to_owned()))
    }

    pub fn of_pattern(&mut self, text: &str) -> RouteId {
        let route = RawRoute::Pattern(text.chars().take(MAX_PATTERN_CHARACTERS).collect());
        self.table.find(&route).unwrap_or_else(|| {
            self.patterns += 1;
            self.add_if(self.patterns <= MAX_PATTERNS, route)
        })
    }

    /// `text` is a method, a space and a path.
    pub fn of_path(&mut self, text: &str, texts: &ScriptTexts, time_ns: u64) -> RouteId {
        if time_ns >= self.next_read_ns {
            self.next_read_ns = time_ns.saturating_add(READ_INTERVAL_NS);
            self.read_scripts(texts);
        }
        let (method, path) = text.split_once(' ').unwrap_or_default();
        // A request to a proxy has a whole URL.
        let path = path
            .split_once("://")
            .filter(|_| !path.starts_with('/'))
            .map_or(path, |(_, rest)| rest.trim_start_matches(|it| it != '/'));
        let route = |is_kept: &dyn Fn(&str) -> bool| {
            let segments = path.split('/').filter(|segment| !segment.is_empty()).take(MAX_SEGMENTS);
            let segments =
                segments.map(|segment| if is_kept(segment) { segment } else { PARAMETER }.to_owned());
            RawRoute::Path(method.chars().take(MAX_WORD_BYTES).collect(), segments.collect())
        };
        let (decided, whole) = (route(&|segment| self.knows(segment)), route(&is_word));
        let may_wait = whole != decided && self.undecided < MAX_UNDECIDED;
        let known = self.table.find(&whole).or_else(|| self.table.find(&decided).filter(|_| !may_wait));
        known.unwrap_or_else(|| {
            (self.paths, self.undecided) = (self.paths + 1, self.undecided + usize::from(may_wait));
            self.add_if(self.paths <= MAX_PATHS, if may_wait { whole } else { decided })
        })
    }

    fn add_if(&mut self, has_room: bool, route: RawRoute) -> RouteId {
        self.table.add(if has_room { route } else { RawRoute::Pattern(OTHER.to_owned()) })
    }

    fn knows(&self, word: &str) -> bool {
        self.words.contains(&FxBuildHasher.hash_one(word))
    }

    /// Learns the words that follow a slash. Of a library, it takes only the paths that begin a string.
    pub fn read_source(&mut self, text: &str, is_library: bool) {
        let bytes = text.as_bytes();
        let is_quote = |index: usize| matches!(bytes.get(index), Some(b'"' | b'\'' | b'`'));
        let mut path_end = 0;
        for index in memchr::memchr_iter(b'/', bytes) {
            if !is_library || is_quote(index.wrapping_sub(1)) || index == path_end {
                let word = text[index + 1..].split(|it| !is_in_word(it)).next().unwrap_or_default();
                path_end = index + 1 + word.len();
                if is_word(word) {
                    self.words.insert(FxBuildHasher.hash_one(word));
                }
            }
        }
    }

    pub fn read_scripts(&mut self, texts: &ScriptTexts) {
        for (file, script) in texts.all().into_iter().filter(|(file, _)| !file.starts_with("node:")) {
            if self.files.insert(FxBuildHasher.hash_one(&file)) {
                self.read_source(&script.text, file.contains("/node_modules/"));
            }
        }
    }

    pub fn has_undecided_paths(&self) -> bool {
        self.undecided > 0
    }

    pub fn name(&self, id: RouteId) -> String {
        match &self.table[id] {
            RawRoute::Pattern(pattern) => pattern.clone(),
            RawRoute::Path(method, segments) => {
                let shown =
                    segments.iter().map(|segment| if self.knows(segment) { segment } else { PARAMETER });
                format!("{method} /{}", Vec::from_iter(shown).join("/"))
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        (self.patterns > MAX_PATTERNS || self.paths > MAX_PATHS).then(|| {
            format!("Beyond {MAX_PATTERNS} routes of a framework, or {MAX_PATHS} inferred from paths, requests count as {OTHER}.")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(routes: &mut Routes, text: &str) -> String {
        let id = routes.of_path(text, &ScriptTexts::default(), 0);
        routes.name(id)
    }

    #[test]
    fn only_words_of_the_source_are_kept() {
        let mut routes = Routes::default();
        routes.read_source(
            r"if (url === '/users') {} else if (/^\/v2\/items\//.test(url) && url.endsWith(`/edit`)) admins = ['bob'] // bob",
            false,
        );
        routes.read_source("const path = '/socket.io/poll', role = 'admin', half = a/b", true);
        for (path, expected) in [
            ("GET /", "GET /"),
            ("GET /users/bob/", "GET /users/:id"),
            ("PUT /v2/items/17/edit", "PUT /v2/items/:id/edit"),
            ("GET /socket.io/poll/admin/b", "GET /socket.io/poll/:id/:id"),
            ("GET http://users:secret@users/users", "GET /users"),
            ("GET /users/é%20x", "GET /users/:id"),
        ] {
            assert_eq!(name(&mut routes, path), expected);
        }
    }

    #[test]
    fn source_that_comes_later_still_names_a_path() {
        let mut routes = Routes::default();
        let id = routes.of_path("GET /late/carol", &ScriptTexts::default(), 0);
        routes.read_source("'/late/'", false);
        assert_eq!(routes.name(id), "GET /late/:id");
    }

    #[test]
    fn any_number_of_paths_leaves_room_for_the_real_routes() {
        let mut routes = Routes::default();
        routes.read_source("'/users/', '/health'", false);
        for number in 0..5000 {
            assert_eq!(name(&mut routes, &format!("GET /users/name{number}")), "GET /users/:id");
        }
        assert_eq!((name(&mut routes, "GET /health"), routes.warning()), ("GET /health".to_owned(), None));
        let last = (0..5000).map(|number| routes.of_pattern(&format!("GET /{number}"))).last().unwrap();
        assert!(routes.name(last) == OTHER && routes.table.len() < 1300 && routes.warning().is_some());
    }
}

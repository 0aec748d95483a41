//! Decides which functions are traced, from the patterns of `--include` and `--exclude`.

use glob::Pattern;

const DEPENDENCIES: &str = "node_modules";

pub struct Selection {
    /// Paths inside this folder are matched relative to it.
    folder: String,
    includes: Vec<Pattern>,
    excludes: Vec<Pattern>,
}

/// Which of a file's functions are traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// All functions are traced, except those that are excluded by name.
    Included,
    /// Only the functions that are included by name are traced.
    ByName,
    Excluded,
    /// The file is in `node_modules`, and no pattern asks for it.
    Dependency,
}

impl Selection {
    /// The error names the pattern that is not valid.
    pub fn new(folder: &str, includes: &[String], excludes: &[String]) -> Result<Self, String> {
        let compile = |patterns: &[String]| {
            let one = |text: &String| {
                let pattern = text.strip_prefix("./").unwrap_or(text).trim_end_matches('/');
                Pattern::new(pattern).map_err(|error| format!("{text} is not a valid pattern: {}", error.msg))
            };
            patterns.iter().map(one).collect::<Result<_, _>>()
        };
        let folder = format!("{}/", folder.trim_end_matches('/'));
        Ok(Selection { folder, includes: compile(includes)?, excludes: compile(excludes)? })
    }

    pub fn of_file(&self, path: &str) -> Verdict {
        let relative = path.strip_prefix(&self.folder).unwrap_or(path);
        let parts: Vec<_> = relative.split('/').collect();
        // A pattern such as `src` must not include the `src` folder of every dependency.
        let package = parts.iter().rposition(|&part| part == DEPENDENCIES).map(|index| index + 1);
        let matches = |patterns: &[Pattern], last_start: usize| {
            let starts = (0..parts.len()).filter(|&start| start <= last_start || start + 1 == parts.len());
            let runs = starts.flat_map(|start| (start + 1..=parts.len()).map(move |end| start..end));
            let above = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
            runs.map(|run| parts[run].join("/"))
                .any(|run| patterns.iter().any(|pattern| pattern.matches(&run)))
                || above.into_iter().any(|run| {
                    let is_anchored = |pattern: &&Pattern| pattern.as_str().contains('/');
                    patterns.iter().filter(is_anchored).any(|pattern| pattern.matches(run))
                })
        };
        match package {
            _ if matches(&self.excludes, usize::MAX) => Verdict::Excluded,
            _ if matches(&self.includes, package.unwrap_or(usize::MAX)) => Verdict::Included,
            Some(_) => Verdict::Dependency,
            None if self.includes.is_empty() => Verdict::Included,
            None => Verdict::ByName,
        }
    }

    /// `file` is the verdict on the function's file.
    pub fn wants(&self, file: Verdict, name: &str) -> bool {
        // A pattern also matches literally, so that `operator[]` and `[Symbol.iterator]` can be typed, and it matches a
        // C++ name without its parameters.
        let matches = |pattern: &Pattern| {
            let short = name.split('(').next().filter(|short| !short.is_empty()).unwrap_or(name);
            pattern.as_str() == name || pattern.matches(name) || pattern.matches(short)
        };
        let is_included = match file {
            Verdict::Included => true,
            Verdict::ByName => self.includes.iter().any(matches),
            Verdict::Excluded | Verdict::Dependency => false,
        };
        is_included && !self.excludes.iter().any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wants(includes: &str, excludes: &str, path: &str, name: &str) -> bool {
        let [includes, excludes] =
            [includes, excludes].map(|words| words.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
        let selection = Selection::new("/home/getty/app", &includes, &excludes).unwrap();
        selection.wants(selection.of_file(path), name)
    }

    #[test]
    fn patterns_match_names_files_and_folders() {
        let own = "/home/getty/app/src/util/text.js";
        for (includes, excludes, expected) in [
            ("", "", true),
            ("src", "", true),
            ("./src/", "", true),
            ("src/**", "", true),
            ("*.js", "", true),
            ("util/text.js", "", true),
            ("/home/getty/app/src", "", true),
            ("**/app/**", "", true),
            ("pad*", "", true),
            ("get*", "", false),
            ("lib", "", false),
            ("", "util", false),
            ("src", "padLeft", false),
            ("pad*", "text.js", false),
        ] {
            assert_eq!(wants(includes, excludes, own, "padLeft"), expected, "+{includes} -{excludes}");
        }
        assert!(wants("ns::run", "", "a.cpp", "ns::run(int)"));
        assert!(!wants("", "[Symbol.iterator]", own, "[Symbol.iterator]"));
    }

    #[test]
    fn a_dependency_must_be_asked_for_by_its_path() {
        let path = "/home/getty/app/node_modules/left/src/pad.js";
        for (includes, expected) in [
            ("", false),
            ("src", false),
            ("padLeft", false),
            ("left", true),
            ("pad.js", true),
            ("node_modules", true),
            ("**/left/**", true),
            ("**", true),
        ] {
            assert_eq!(wants(includes, "", path, "padLeft"), expected, "+{includes}");
        }
    }

    #[test]
    fn a_bad_pattern_is_named() {
        assert!(
            Selection::new("/", &["a[".to_owned()], &[]).is_err_and(|error| error.starts_with("a[ is not"))
        );
    }
}

//! The names by which people know the parts of a program: the package of a function, and the script of a process.

use std::path::Path;

use crate::text::split_shell_words;
use crate::{Function, FunctionKind, Profile, Thread};

/// What stands for the package of Node's own JavaScript.
pub const NODE_PACKAGE: &str = "(Node.js)";

/// The folders whose subfolders are named after packages.
const PACKAGE_FOLDERS: [&str; 3] = ["/node_modules/", "/site-packages/", "/dist-packages/"];

/// The programs whose script says more than their own name.
const RUNTIMES: [&str; 9] = ["node", "python", "java", "deno", "bun", "gjs", "sh", "bash", "dash"];
/// Their options whose value may look like a script.
const OPTIONS_WITH_PATHS: [&str; 9] = [
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "--env-file",
    "--cpu-prof-dir",
    "-cp",
    "-classpath",
];
/// Their options that are followed by a program's text. A shell's `-c` may end a cluster of options.
const OPTIONS_WITH_CODE: [&str; 7] = ["-e", "--eval", "-p", "--print", "-c", "-ec", "-lc"];
/// The kernel cuts a thread's name to this length.
const MAX_TITLE_BYTES: usize = 15;
/// What Node.js calls its main thread unless the program sets a title.
const DEFAULT_TITLES: [&str; 2] = ["MainThread", "node-MainThread"];

impl Profile {
    /// Returns the name of the function's package. For code that is in none, it returns a description in parentheses.
    pub fn package_of<'a>(&'a self, function: &'a Function) -> &'a str {
        let Some(file) = function.file.as_deref().filter(|_| function.kind != FunctionKind::Native) else {
            return if function.kind == FunctionKind::Native { "(native code)" } else { "(no file)" };
        };
        let own = || Path::new(file).ancestors().find_map(|folder| self.run.packages.get(folder.to_str()?));
        match installed_package(file) {
            Some((name, _)) => name,
            None if function.is_internal() => NODE_PACKAGE,
            None => own().map_or("(no package)", String::as_str),
        }
    }

    /// Returns a short name for the thread's process: its title if it has set one, or else its script.
    pub fn process_name(&self, thread: &Thread) -> String {
        let main = self.threads.iter().find(|main| main.tid == thread.pid && main.process == thread.process);
        short_name(&thread.process, main.map(|main| main.name.as_str()))
    }
}

impl Function {
    /// Whether its file is in an installed package, and so is a dependency's and not the user's own.
    pub fn is_installed(&self) -> bool {
        self.file.as_deref().and_then(installed_package).is_some()
    }
}

/// Returns the name of the innermost installed package that holds the file, and the path from that name on.
pub(crate) fn installed_package(file: &str) -> Option<(&str, &str)> {
    let start = PACKAGE_FOLDERS.iter().filter_map(|folder| {
        file.rfind(folder)
            .map(|index| index + folder.len())
            .or_else(|| file.starts_with(&folder[1..]).then_some(folder.len() - 1))
    });
    let rest = &file[start.max()?..];
    let end = rest
        .match_indices('/')
        .nth(usize::from(rest.starts_with('@')))
        .map_or(rest.len(), |(index, _)| index);
    Some((&rest[..end], rest))
}

fn short_name(command: &str, main_thread: Option<&str>) -> String {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut words = split_shell_words(command).into_iter();
    let program = file_name(&words.next().unwrap_or_default());
    let is_runtime =
        RUNTIMES.contains(&program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'));
    // Any other option may have a value too, so a word that looks like a file is preferred.
    let mut candidates = Vec::new();
    while let Some(word) = words.next().filter(|_| is_runtime) {
        if OPTIONS_WITH_PATHS.contains(&&*word) {
            words.next();
        } else if OPTIONS_WITH_CODE.contains(&&*word) && candidates.is_empty() {
            candidates.push(format!("{program} {word}"));
            break;
        } else if word == "-m" || word.contains(['.', '/']) && !word.starts_with('-') {
            candidates.splice(..0, if word == "-m" { words.next() } else { Some(word) });
            break;
        } else if !word.starts_with('-') && word != "run" {
            candidates.push(word);
        }
    }
    let script = candidates.first().map(|word| {
        match installed_package(word).filter(|(package, _)| *package != ".bin") {
            Some((package, _)) => format!("{package}/{}", file_name(word)),
            None => file_name(word),
        }
    });
    // The kernel names the main thread after the file that was executed, cut to 15 bytes.
    let is_title = |name: &&str| {
        is_runtime
            && !DEFAULT_TITLES.contains(name)
            && !command.contains(&format!("/{name}"))
            && !command.starts_with(name)
    };
    let title = main_thread
        .filter(is_title)
        .map(|title| if title.len() == MAX_TITLE_BYTES { format!("{title}…") } else { title.to_owned() });
    title.or(script).unwrap_or(if program.is_empty() { "process".to_owned() } else { program })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_the_innermost_installed_one_or_else_the_nearest_project() {
        let mut profile = Profile::default();
        profile.run.packages =
            [("/repo", "repo"), ("/repo/api", "@shop/api")].map(|(a, b)| (a.into(), b.into())).into();
        for (file, package) in [
            ("/repo/node_modules/.pnpm/a@1/node_modules/@scope/a/lib/x.js", "@scope/a"),
            ("node_modules/b/x.js", "b"),
            ("webpack://app/./node_modules/c/x.js", "c"),
            ("/repo/api/src/x.ts", "@shop/api"),
            ("/repo/api2/x.ts", "repo"),
            ("/other/x.js", "(no package)"),
            ("node:internal/deps/node_modules_like", "(Node.js)"),
        ] {
            assert_eq!(profile.package_of(&Function::loading(file)), package);
        }
    }

    #[test]
    fn a_process_is_named_by_its_title_or_script() {
        for (command, main_thread, name) in [
            ("/usr/bin/node --require ./hook.js --no-warnings '/my app/build.js' x", "node", "build.js"),
            (
                "node /a/node_modules/jest-worker/build/processChild.js",
                "MainThread",
                "jest-worker/processChild.js",
            ),
            ("node /a/node_modules/.bin/tsc -b", "node", "tsc"),
            ("node /usr/lib/npm-cli.js run build", "npm run build", "npm run build"),
            ("sh -c 'tsc && node x.js'", "sh", "sh -c"),
            ("python3.13 -X dev -m pytest", "python3.13", "pytest"),
            ("node --disable-warning ExperimentalWarning k.js", "node", "k.js"),
            ("bash -ec 'a; b'", "bash", "bash -ec"),
            ("/a/esbuild --service", "worker", "esbuild"),
        ] {
            assert_eq!(short_name(command, Some(main_thread)), name);
        }
    }
}

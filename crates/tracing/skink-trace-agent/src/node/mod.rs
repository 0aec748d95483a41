//! The adapter for Node.js. It makes Node.js require `js/node.js`, which loads this same library as an addon.
//!
//! The loader goes at the front of `NODE_OPTIONS`, followed by a space and the program's own value if it has one. Node.js
//! ignores the value in an env file once the variable is set, so that value is copied too. The loader's flag tells the
//! two apart: it is `-r` before an env file's value, and `--require` otherwise.

mod addon;
mod api;
mod fast_call;
mod stack_traces;

use std::ffi::{CStr, CString};
use std::fs;

use skink_os::Scope;
use skink_trace_memory::records::Topic;

use crate::session::{self, Session};

const OPTIONS: &CStr = c"NODE_OPTIONS";

/// With these options, requiring the loader would be an error, or the loader would be saved in a snapshot.
const OBSTACLES: [&str; 4] =
    ["--permission", "--experimental-permission", "--build-snapshot", "--experimental-sea-config"];

const ENV_FILE_FLAGS: [&str; 2] = ["--env-file", "--env-file-if-exists"];
const CONFIG_FILE_FLAGS: [&str; 3] =
    ["--config-file", "--experimental-config-file", "--experimental-default-config-file"];

/// Adds the loader to `NODE_OPTIONS`. The loader removes the option again, so the program does not see it.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn ask_for_loader(session: &Session) -> Option<()> {
    Scope::GLOBAL.find(c"node_module_register")?;
    let process = session.process()?;
    let arguments = session.arena.items(process.arguments.get());
    // `node --run` runs no script itself, and would pass the loader on to a shell.
    let mut flags = arguments.iter().skip(1).take_while(|word| word.starts_with('-'));
    if flags.any(|word| name_of(word) == "--run") {
        return None;
    }
    let path = session.arena.text(session.header.node_loader.get());
    let quoted = format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""));
    let own = session::variable(OPTIONS).and_then(|value| without_loader(value, [&quoted, &path]));
    let value = match with_loader(&arguments, own, &quoted) {
        Ok(value) => CString::new(value).ok()?,
        Err(obstacle) => {
            session.note(Topic::Warning, &format!("Node.js cannot be traced with {obstacle}"));
            return None;
        }
    };
    // SAFETY: both are C strings, and the caller rules out other users.
    unsafe { libc::setenv(OPTIONS.as_ptr(), value.as_ptr(), 1) };
    process.awaits_loader.set(1);
    Some(())
}

/// Returns the value that `NODE_OPTIONS` would have without Skink, or `None` if it would not be set.
///
/// The loader is there already if the parent was a Node.js that ran no script. `node --watch` drops needless quotes, so
/// the loader's path has two spellings.
fn without_loader<'a>(value: &'a [u8], paths: [&str; 2]) -> Option<&'a [u8]> {
    for path in paths {
        if let Some(rest) = value.strip_prefix(format!("--require {path}").as_bytes()) {
            return rest.strip_prefix(b" ");
        }
        if value.starts_with(format!("-r {path}").as_bytes()) {
            return None;
        }
    }
    Some(value)
}

/// Returns the new value of `NODE_OPTIONS`, or the end of a warning that says what prevents tracing.
fn with_loader(arguments: &[String], own: Option<&[u8]>, quoted_path: &str) -> Result<Vec<u8>, String> {
    let from_file = if own.is_none() { options_from_files(arguments)? } else { None };
    let flag = if from_file.is_some() { "-r" } else { "--require" };
    let own = own.or(from_file.as_deref().map(str::as_bytes));
    let own_text = String::from_utf8_lossy(own.unwrap_or_default());
    let mut names = arguments.iter().map(String::as_str).chain(own_text.split_whitespace()).map(name_of);
    if let Some(obstacle) = names.find(|name| OBSTACLES.contains(&name.as_str())) {
        return Err(format!("{obstacle}. Run it without that option."));
    }
    let mut value = format!("{flag} {quoted_path}").into_bytes();
    if let Some(own) = own {
        value.push(b' ');
        value.extend_from_slice(own);
    }
    Ok(value)
}

/// Returns an option's name, without its quotes and value. Node.js reads `_` in a name as `-`.
fn name_of(word: &str) -> String {
    word.trim_matches('"').split('=').next().unwrap_or_default().replace('_', "-")
}

/// Returns the value of each of these flags. Like Node.js, it looks past the script's name, as far as `--`.
fn values_of<'a>(arguments: &'a [String], flags: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (index, word) in arguments.iter().enumerate().take_while(|(_, word)| word.as_str() != "--") {
        let next = arguments.get(index + 1).map_or("", String::as_str);
        let (name, value) = word.split_once('=').unwrap_or((word.as_str(), next));
        if flags.contains(&name) {
            values.push(value);
        }
    }
    values
}

/// Returns the `NODE_OPTIONS` of the last env file that has them. Fails if setting the variable could discard options.
fn options_from_files(arguments: &[String]) -> Result<Option<String>, String> {
    let mut configs = values_of(arguments, &CONFIG_FILE_FLAGS);
    if !configs.is_empty() {
        configs.push("node.config.json");
    }
    // A flag may have no value, and the next word is then the script.
    for path in configs {
        let text = read_regular_file(path).unwrap_or_default();
        if text.trim_start().starts_with('{') && text.contains("\"nodeOptions\"") {
            return Err(format!("the nodeOptions in {path}. Put them on the command line."));
        }
    }
    let mut options = None;
    for path in values_of(arguments, &ENV_FILE_FLAGS) {
        let Some(text) = read_regular_file(path) else {
            return Err(format!(
                "the env file {path}, which can only be read once. Set NODE_OPTIONS yourself, even if empty."
            ));
        };
        options = options_in_env_file(&text.replace('\r', "")).or(options);
    }
    Ok(options)
}

/// Returns `None` for a pipe or a terminal, where reading would take the text from Node.js. An unreadable file is empty.
fn read_regular_file(path: &str) -> Option<String> {
    if path != "/dev/null" && fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
        return None;
    }
    Some(String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned())
}

/// Returns the last value of `NODE_OPTIONS`. Every variable is parsed, since a quoted value may span lines.
fn options_in_env_file(mut rest: &str) -> Option<String> {
    let mut options = None;
    while !rest.is_empty() {
        let line = rest.split('\n').next().unwrap_or_default();
        let mut end = line.len();
        if let Some((key, value)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) {
            let value = value.trim_start();
            let start = line.len() - value.len();
            let quote = value.chars().next().filter(|first| matches!(first, '"' | '\'' | '`'));
            let quoted = quote.and_then(|quote| rest[start + 1..].split_once(quote));
            let value = if let Some((inside, after)) = quoted {
                end = rest.len() - after.len() + after.find('\n').unwrap_or(after.len());
                if quote == Some('"') { inside.replace("\\n", "\n") } else { inside.to_owned() }
            } else {
                value.split('#').next().unwrap_or_default().trim_end().to_owned()
            };
            if key.trim().trim_start_matches("export ").trim_start() == "NODE_OPTIONS" {
                options = Some(value);
            }
        }
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    options
}

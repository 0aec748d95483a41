//! Opens an address in the user's browser.

use std::env;
use std::process::{Command, Stdio};

/// Returns whether a browser was started.
pub fn open(url: &str) -> bool {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    // `opener` takes `$BROWSER` for one program's name, but by convention it lists commands with their arguments.
    if let Some(commands) = variable("BROWSER") {
        return commands.split(':').any(|command| start(command, url));
    }
    // Without a display, `xdg-open` would start a text browser in this terminal.
    variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).is_some() && opener::open(url).is_ok()
}

/// The address replaces `%s` in the command, or else follows it.
fn start(command: &str, url: &str) -> bool {
    let mut words = command.split_whitespace().map(|word| word.replace("%s", url));
    let Some(program) = words.next() else { return false };
    let mut browser = Command::new(program);
    browser.args(words).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if !command.contains("%s") {
        browser.arg(url);
    }
    browser.spawn().map(|mut child| std::thread::spawn(move || child.wait())).is_ok()
}

//! Opens an address in the user's browser.

use std::env;
use std::process::{Command, Stdio};

use crate::output::say;

/// Returns whether a browser is being started.
pub fn open(url: &str) -> bool {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    // `opener` takes `$BROWSER` for one program's name, but by convention it lists commands with their arguments.
    if let Some(commands) = variable("BROWSER") {
        return commands.split(':').any(|command| start(command, url));
    }
    // Without a display, `xdg-open` would start a text browser in this terminal.
    let has_display = variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).is_some();
    // `opener` may wait for a program that fetches the address, as on WSL, so the caller must be free to serve it.
    let url = url.to_owned();
    let open = move || {
        if let Err(error) = opener::open(url) {
            say(format_args!("no browser could be started ({error}). Open the address yourself"));
        }
    };
    has_display && std::thread::Builder::new().spawn(open).is_ok()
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

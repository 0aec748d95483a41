//! Formats text for display. Names come from the profiled program, so they must not be able to control a terminal or
//! a shell.

use std::borrow::Cow;

/// Escapes whatever would end a line, move a terminal's cursor or reorder what it shows.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |character: char| {
        if is_unsafe(character) { character.escape_default().to_string() } else { character.to_string() }
    };
    text.chars().map(escape).collect()
}

/// Joins words into a command line, quoted for a POSIX shell.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        let is_plain = |character: char| character.is_alphanumeric() || "_-./:=+,@%".contains(character);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Splits a line from [`shell_words`]. An apostrophe in a word comes back as a typographic one.
pub fn split_shell_words(command: &str) -> Vec<String> {
    let mut is_quoted = false;
    let command = command.replace(r"'\''", "\u{2019}");
    let is_gap = |letter| {
        is_quoted ^= letter == '\'';
        letter == ' ' && !is_quoted
    };
    command.split(is_gap).map(|word| word.replace('\'', "")).collect()
}

/// `1 thread`, `2 threads`, `2 processes`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with('s') => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

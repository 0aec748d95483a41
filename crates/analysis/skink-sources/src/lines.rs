//! Splits a text into lines as JavaScript does.

use std::ops::Range;

/// Yields the byte range of each line ending that JavaScript recognizes.
fn line_endings(text: &str) -> impl Iterator<Item = Range<usize>> {
    // 0xe2 begins U+2028 and U+2029.
    memchr::memchr3_iter(b'\n', b'\r', 0xe2, text.as_bytes()).filter_map(|index| {
        let rest = Some(&text[index..]).filter(|rest| !rest.starts_with("\r\n"))?;
        let after = rest.strip_prefix(['\n', '\r', '\u{2028}', '\u{2029}'])?;
        Some(
            index - usize::from(rest.starts_with('\n') && text[..index].ends_with('\r'))
                ..text.len() - after.len(),
        )
    })
}

pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let endings = line_endings(text).chain(std::iter::once(text.len()..text.len()));
    endings.scan(0, |start, ending| Some(&text[std::mem::replace(start, ending.end)..ending.start]))
}

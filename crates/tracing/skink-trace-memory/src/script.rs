//! The names of scripts, on which probes and samples must agree.

/// The path of an ES module's `file:` URL; any other name as it is.
pub fn file_name(script: &str) -> String {
    let Some(url) = script.strip_prefix("file://").filter(|path| path.starts_with('/')) else {
        return script.to_owned();
    };
    let mut pieces = url.split(['?', '#']).next().unwrap_or_default().split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

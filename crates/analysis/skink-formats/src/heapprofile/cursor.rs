//! Steps through well-formed JSON without recursion, so that its nesting has no limit.

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::damage::damaged;

/// Holds the text that is still to be read.
pub struct Cursor<'a>(pub &'a str);

impl Cursor<'_> {
    /// Consumes the mark if it comes next, after any comma or colon.
    pub fn take(&mut self, mark: char) -> bool {
        self.skip_separators();
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    /// Consumes the mark with which the value of `key` must begin.
    pub fn open(&mut self, mark: char, key: &str) -> Result<()> {
        if self.take(mark) { Ok(()) } else { Err(invalid(key)) }
    }

    /// Returns the next key of the open object, or `None` once that has ended.
    pub fn key(&mut self) -> Result<Option<String>> {
        if self.take('}') { Ok(None) } else { self.value("a key").map(Some) }
    }

    /// Parses the next value. An error names it as that of `key`.
    pub fn value<T: DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        self.skip_separators();
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next().and_then(Result::ok).ok_or_else(|| invalid(key))?;
        self.0 = &self.0[values.byte_offset()..];
        Ok(value)
    }

    fn skip_separators(&mut self) {
        self.0 = self.0.trim_start_matches([',', ':', ' ', '\t', '\n', '\r']);
    }
}

fn invalid(key: &str) -> anyhow::Error {
    damaged(format!("a value of `{key}` has the wrong type"))
}

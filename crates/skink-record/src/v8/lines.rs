//! Puts a log's pieces back together as lines.

/// Far above a real line: the position table of a very large function is a few megabytes.
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct Lines {
    partial: Vec<u8>,
    /// The start of this line was lost.
    skipping: bool,
}

impl Lines {
    /// Calls `visit` with each line that `piece` completes.
    pub fn feed(&mut self, piece: &[u8], starts_line: bool, mut visit: impl FnMut(&str)) {
        if starts_line {
            *self = Lines::default();
        }
        let mut rest = piece;
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let mut line = &rest[..end];
            if !self.partial.is_empty() {
                self.partial.extend_from_slice(line);
                line = &self.partial;
            }
            match str::from_utf8(line) {
                _ if self.skipping => {}
                Ok(line) => visit(line),
                Err(_) => visit(&String::from_utf8_lossy(line)),
            }
            (*self, rest) = (Lines::default(), &rest[end + 1..]);
        }
        if self.skipping || self.partial.len() + rest.len() > MAX_LINE_BYTES {
            self.lose_place();
        } else {
            self.partial.extend_from_slice(rest);
        }
    }

    pub fn lose_place(&mut self) {
        *self = Lines { partial: Vec::new(), skipping: true };
    }
}

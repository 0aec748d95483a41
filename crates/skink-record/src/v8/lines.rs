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
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            self.skipping |= self.partial.len() + part.len() > MAX_LINE_BYTES;
            if !self.skipping {
                self.partial.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                if let (false, Some(line)) = (self.skipping, self.partial.strip_suffix(b"\n")) {
                    visit(&String::from_utf8_lossy(line));
                }
                *self = Lines::default();
            }
        }
    }

    pub fn lose_place(&mut self) {
        *self = Lines { partial: Vec::new(), skipping: true };
    }
}

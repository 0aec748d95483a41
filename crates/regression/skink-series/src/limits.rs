//! The limits on an input's size. Together they keep a reader below 2 GiB of memory.

use anyhow::{Result, ensure};

pub struct Limit {
    pub most: usize,
    description: &'static str,
}

/// The size of a file after decompression, and of the names and revisions that are copied out of it.
pub const TEXT: Limit = Limit { most: 256 << 20, description: "256 MiB of text" };
pub const RESULTS: Limit = Limit { most: 2_000_000, description: "2 million rows or results" };
pub const BENCHMARKS: Limit = Limit { most: 200_000, description: "200,000 benchmarks" };
pub const CELLS: Limit = Limit { most: 12_000_000, description: "12 million cells" };
/// The values of one JSON document that are held as a tree.
pub const JSON_NODES: Limit = Limit { most: 4_000_000, description: "4 million JSON values" };
/// The values of any JSON file. Most are a tool's samples, which take little memory.
pub const JSON_VALUES: Limit = Limit { most: 20_000_000, description: "20 million JSON values" };

impl Limit {
    pub fn check(&self, count: usize) -> Result<()> {
        ensure!(count <= self.most, "it has more than {}, which is the limit", self.description);
        Ok(())
    }
}

//! Turns a file into text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use flate2::bufread::MultiGzDecoder;

/// After decompression. Ten million points are within it.
const MOST_BYTES: u64 = 256 << 20;

/// UTF-8, or what its byte order mark says, gzipped or not.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut file, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
    if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        MultiGzDecoder::new(file).take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "it is larger than {} MiB, which is the limit",
        MOST_BYTES >> 20
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Its name without the usual endings. Others stay, as in `v1.2`.
pub fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let endings = [".gz", ".log", ".txt", ".csv", ".tsv", ".jsonl", ".json"];
    endings.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)).to_owned()
}

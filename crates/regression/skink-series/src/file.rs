//! Reads a results file as text, within a size limit.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use flate2::bufread::MultiGzDecoder;

/// The size limit after decompression. It is enough for ten million points.
const MAX_BYTES: u64 = 256 << 20;

/// Reads a file, gzipped or not, as UTF-8 or as its byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut file, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
    if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        MultiGzDecoder::new(file).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB, which is the limit", MAX_BYTES >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Returns the file's name without the usual extensions. Other suffixes are kept, as in `v1.2`.
pub fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let endings = [".gz", ".log", ".txt", ".csv", ".tsv", ".jsonl", ".json"];
    endings.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)).to_owned()
}

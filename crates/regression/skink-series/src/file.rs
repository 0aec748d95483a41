//! Reads a results file as text, within a size limit.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;

use crate::limits;

/// Reads a file, gzipped or not, as UTF-8 or as its byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut file, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
    if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        MultiGzDecoder::new(file).take(limits::TEXT.most as u64 + 1).read_to_end(&mut bytes)?;
    } else {
        file.take(limits::TEXT.most as u64 + 1).read_to_end(&mut bytes)?;
    }
    limits::TEXT.check(bytes.len())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Returns the file's name without the usual extensions. Other suffixes are kept, as in `v1.2`.
pub fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let endings = [".gz", ".log", ".txt", ".csv", ".tsv", ".jsonl", ".json"];
    endings.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)).to_owned()
}

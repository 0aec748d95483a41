//! A file's content, gzipped or not, within limits.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// After decompression.
pub const MAX_BYTES: u64 = 2 << 30;
/// Up to this size a file may be compressed by any factor, and beyond it by no more than the next.
const ANY_RATIO_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 300;
const START_BYTES: u64 = 4096;
const PIECE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is cut short")]
    Truncated,
    #[error("it holds more than {} GiB, which is the limit", MAX_BYTES >> 30)]
    TooLarge,
    #[error("it unpacks to more than {} MiB and {MAX_RATIO} times its size, which is the limit", ANY_RATIO_BYTES >> 20)]
    Bomb,
    #[error("it is not a Skink profile")]
    Foreign,
    #[error("a newer Skink wrote it: it has format version {found}, and this one reads up to {known}")]
    TooNew { found: u32, known: u32 },
    #[error("it is damaged: {0}")]
    Damaged(String),
}

type Result<T> = std::result::Result<T, ReadError>;

/// It counts what has been read by how much of the limit is left.
type Counted<'a> = io::Take<io::Chain<io::Cursor<Vec<u8>>, &'a mut dyn Read>>;

enum Source<'a> {
    Plain(Counted<'a>),
    Gzip(Box<MultiGzDecoder<Counted<'a>>>),
}

/// Only its start has been read, so that a foreign file can be refused at once.
pub struct Input<'a> {
    bytes: Vec<u8>,
    source: Source<'a>,
}

impl<'a> Input<'a> {
    pub fn open(file: &'a mut dyn Read) -> Result<Self> {
        let mut magic = Vec::new();
        file.take(2).read_to_end(&mut magic).map_err(ReadError::Io)?;
        let is_gzip = magic == [0x1f, 0x8b];
        let counted = io::Cursor::new(magic).chain(file).take(u64::MAX);
        let source = if is_gzip {
            Source::Gzip(Box::new(MultiGzDecoder::new(counted)))
        } else {
            Source::Plain(counted)
        };
        let mut input = Input { bytes: Vec::new(), source };
        match input.read_more(START_BYTES)? < START_BYTES && input.start_text().trim().is_empty() {
            true => Err(ReadError::Empty),
            false => Ok(input),
        }
    }

    pub fn start(&self) -> &[u8] {
        &self.bytes
    }

    pub fn start_text(&self) -> String {
        String::from_utf8_lossy(&as_utf8(self.bytes.clone())).into_owned()
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        while self.read_more(PIECE_BYTES)? > 0 {
            let size = self.bytes.len() as u64;
            match &self.source {
                _ if size > MAX_BYTES => return Err(ReadError::TooLarge),
                Source::Gzip(gzip)
                    if size > ANY_RATIO_BYTES && size / MAX_RATIO > u64::MAX - gzip.get_ref().limit() =>
                {
                    return Err(ReadError::Bomb);
                }
                _ => {}
            }
        }
        Ok(self.bytes)
    }

    /// For JSON, which is damaged if it is not Unicode.
    pub fn text(self) -> Result<String> {
        String::from_utf8(as_utf8(self.bytes()?)).map_err(|error| match error.utf8_error().error_len() {
            None => ReadError::Truncated,
            Some(_) => ReadError::Damaged(format!("byte {} is not UTF-8", error.utf8_error().valid_up_to())),
        })
    }

    /// For what other tools print, with names in any encoding.
    pub fn lossy_text(self) -> Result<String> {
        let text = String::from_utf8(as_utf8(self.bytes()?));
        Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    fn read_more(&mut self, most: u64) -> Result<u64> {
        let source: &mut dyn Read = match &mut self.source {
            Source::Plain(file) => file,
            Source::Gzip(gzip) => gzip,
        };
        let read = source.take(most).read_to_end(&mut self.bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError::Truncated,
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => ReadError::Damaged(error.to_string()),
            _ => ReadError::Io(error),
        });
        Ok(read? as u64)
    }
}

/// Undoes what an editor or a Windows shell may have made of it, by its byte order mark.
fn as_utf8(mut bytes: Vec<u8>) -> Vec<u8> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit))).into_bytes()
    };
    match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => return utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => return utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    bytes
}

impl ReadError {
    pub fn of_json(error: &serde_json::Error, json: &str) -> Self {
        let is_half_a_number = json.ends_with(['.', '-', 'e']) && error.is_syntax();
        if error.is_eof() || is_half_a_number {
            ReadError::Truncated
        } else {
            ReadError::Damaged(error.to_string())
        }
    }
}

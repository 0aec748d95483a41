//! Reads a profile's file, gzipped or not, as bytes or text. Limits on its size keep a gzip bomb or an endless stream from
//! exhausting memory.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

/// The largest size of a file after decompression.
pub const MAX_BYTES: u64 = 2 << 30;
/// Up to this size a file may have any compression ratio. Beyond it, `MAX_RATIO` applies.
const ANY_RATIO_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 300;
const START_BYTES: u64 = 4096;
const CHUNK_BYTES: u64 = 16 << 20;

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

/// The raw file. `Take` only counts here: what is left of its limit tells how many compressed bytes were read.
type Counted<'a> = io::Take<io::Chain<io::Cursor<Vec<u8>>, &'a mut dyn Read>>;

enum Source<'a> {
    Plain(Counted<'a>),
    Gzip(Box<MultiGzDecoder<Counted<'a>>>),
}

/// An open file of which only the start has been read, so that a caller can refuse an unknown format at once.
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
        if input.read_more(START_BYTES)? < START_BYTES && input.start_text().trim().is_empty() {
            return Err(ReadError::Empty);
        }
        Ok(input)
    }

    pub fn start(&self) -> &[u8] {
        &self.bytes
    }

    pub fn start_text(&self) -> String {
        UTF_8.decode(&self.bytes).0.into_owned()
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        while self.read_more(CHUNK_BYTES)? > 0 {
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

    /// Decodes the content as UTF-8, or as its byte order mark says. Invalid Unicode is an error, as JSON requires.
    pub fn text(self) -> Result<String> {
        let bytes = match into_plain_utf8(self.bytes()?) {
            Ok(text) => return Ok(text),
            Err(bytes) => bytes,
        };
        let (text, encoding, is_malformed) = UTF_8.decode(&bytes);
        if !is_malformed {
            Ok(text.into_owned())
        } else if text.ends_with(char::REPLACEMENT_CHARACTER) {
            Err(ReadError::Truncated)
        } else if encoding == UTF_8 {
            Err(ReadError::Damaged(format!("byte {} is not UTF-8", Encoding::utf8_valid_up_to(&bytes))))
        } else {
            Err(ReadError::Damaged(format!("it is not valid {}", encoding.name())))
        }
    }

    /// Like [`Self::text`], but replaces invalid bytes, because other tools print names in any encoding.
    pub fn lossy_text(self) -> Result<String> {
        Ok(into_plain_utf8(self.bytes()?).unwrap_or_else(|bytes| UTF_8.decode(&bytes).0.into_owned()))
    }

    fn read_more(&mut self, max_bytes: u64) -> Result<u64> {
        let source: &mut dyn Read = match &mut self.source {
            Source::Plain(file) => file,
            Source::Gzip(gzip) => gzip,
        };
        let read = source.take(max_bytes).read_to_end(&mut self.bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError::Truncated,
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => ReadError::Damaged(error.to_string()),
            _ => ReadError::Io(error),
        });
        Ok(read? as u64)
    }
}

impl ReadError {
    /// Tells JSON that was cut short from JSON that is damaged.
    pub fn of_json(error: &serde_json::Error, json: &str) -> Self {
        let is_half_a_number = json.ends_with(['.', '-', 'e']) && error.is_syntax();
        if error.is_eof() || is_half_a_number {
            ReadError::Truncated
        } else {
            ReadError::Damaged(error.to_string())
        }
    }
}

/// Reuses the buffer of a file that needs no decoding, since it may hold gigabytes. Any other is given back.
fn into_plain_utf8(bytes: Vec<u8>) -> std::result::Result<String, Vec<u8>> {
    if Encoding::for_bom(&bytes).is_some() {
        return Err(bytes);
    }
    String::from_utf8(bytes).map_err(|error| error.into_bytes())
}

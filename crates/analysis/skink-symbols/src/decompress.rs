//! Decompresses sections straight into their final buffers, and no further than is needed.
//!
//! Damaged data is not an error here: what lies after the damage reads as zeros, in which DWARF has no unit.

use std::io;
use std::rc::Rc;

use flate2::{Decompress, FlushDecompress};
use object::{CompressedData, CompressionFormat};

use crate::section::Section;

/// How much is read from the file at a time.
const CHUNK_BYTES: u64 = 64 << 10;

/// Returns a section's whole content, decompressed if necessary.
pub fn content(section: &Section) -> io::Result<Rc<[u8]>> {
    let mut content = Rc::from_iter(std::iter::repeat_n(0, section.bytes() as usize));
    Decompressor::new().fill(section, Rc::make_mut(&mut content), section.bytes())?;
    Ok(content)
}

/// The decompressed start of a section, which grows as more of it is needed.
pub struct Prefix {
    decompressor: Decompressor,
    /// This is as long as the section, but its pages are not resident until they are written.
    buffer: Vec<u8>,
}

impl Prefix {
    pub fn new(section: &Section) -> Self {
        Prefix { decompressor: Decompressor::new(), buffer: vec![0; section.bytes() as usize] }
    }

    /// Returns fewer bytes if the section ends first.
    pub fn up_to(&mut self, section: &Section, end: u64) -> io::Result<&[u8]> {
        let end = end.min(section.bytes());
        self.decompressor.fill(section, &mut self.buffer, end)?;
        Ok(&self.buffer[..end as usize])
    }
}

struct Decompressor {
    zlib: Option<Decompress>,
    /// How many bytes of the output are final.
    filled: u64,
}

impl Decompressor {
    fn new() -> Self {
        Decompressor { zlib: None, filled: 0 }
    }

    /// Fills at least the first `end` bytes of `output`, which is as long as the section.
    fn fill(&mut self, section: &Section, output: &mut [u8], end: u64) -> io::Result<()> {
        while self.filled < end {
            let rest = &mut output[self.filled as usize..];
            let written = match section.format() {
                CompressionFormat::None => copy(&section.read(self.filled, CHUNK_BYTES)?, rest),
                CompressionFormat::Zlib => self.inflate(section, rest)?,
                format => {
                    let data = &section.read(0, u64::MAX)?;
                    let whole =
                        CompressedData { format, data, uncompressed_size: section.bytes() }.decompress();
                    whole.ok().and_then(|whole| copy(&whole, rest))
                }
            };
            self.filled = written.map_or(u64::MAX, |bytes| self.filled + bytes);
        }
        Ok(())
    }

    /// Returns how many bytes it wrote, or `None` if the stream is damaged or has ended.
    fn inflate(&mut self, section: &Section, output: &mut [u8]) -> io::Result<Option<u64>> {
        let zlib = self.zlib.get_or_insert_with(|| Decompress::new(true));
        let before = (zlib.total_in(), zlib.total_out());
        let status =
            zlib.decompress(&section.read(zlib.total_in(), CHUNK_BYTES)?, output, FlushDecompress::None);
        let has_advanced = status.is_ok() && (zlib.total_in(), zlib.total_out()) != before;
        Ok(has_advanced.then(|| zlib.total_out() - before.1))
    }
}

/// Returns how many bytes it copied, or `None` if there were none.
fn copy(input: &[u8], output: &mut [u8]) -> Option<u64> {
    let bytes = input.len().min(output.len());
    output[..bytes].copy_from_slice(&input[..bytes]);
    (bytes > 0).then_some(bytes as u64)
}

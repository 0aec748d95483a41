//! An encoded HTTP request, as it waits in the queue.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

#[derive(Default)]
pub struct Request {
    /// It is empty, or starts with a question mark.
    pub query: String,
    /// The headers that describe the body.
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
}

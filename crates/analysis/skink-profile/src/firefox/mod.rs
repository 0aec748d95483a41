//! The saved file: the Firefox Profiler's processed format, with a `skink` key for what that cannot hold.

mod columns;
mod decode;
mod encode;
mod pipeline;
mod samples;
mod schema;
mod timeline;

use std::io::{self, BufWriter, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

pub(crate) use self::samples::check_total_weights;
use crate::Profile;
use crate::input::{Input, ReadError};

/// The Firefox Profiler's `preprocessedProfileVersion` that is written.
const PROCESSED_VERSION: u32 = 70;

/// The version of Skink's file format. Every older version must keep loading. Version 1 has no measures, thread
/// states, contexts or typed markers.
const SKINK_VERSION: u32 = 2;

// The public functions only erase their argument's type, so that each caller need not compile the whole format again.

pub fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    write_json(profile, &mut out)
}

pub fn write_gzip(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    gzip(&mut out, Compression::new(2), &|out| write_json(profile, out))
}

pub(crate) fn write_gzip_quickly(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    gzip(out, Compression::new(1), &|out| write_json(profile, out))
}

/// Like [`write_gzip`], but for a user who is waiting. A second thread serializes the profile while this one compresses
/// it, less tightly.
pub fn write_gzip_in_parallel(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    gzip(&mut out, Compression::new(1), &|out| pipeline::pipeline(&|out| write_json(profile, out), out))
}

/// Reads a profile, compressed or not.
pub fn read(mut input: impl Read) -> Result<Profile, ReadError> {
    read_profile(&mut input)
}

fn write_json(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &encode::encode(profile))?;
    out.flush()
}

fn gzip(
    out: &mut dyn Write,
    level: Compression,
    content: &dyn Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut encoder = GzEncoder::new(out, level);
    content(&mut encoder)?;
    encoder.finish()?.flush()
}

fn read_profile(input: &mut dyn Read) -> Result<Profile, ReadError> {
    parse(&Input::open(input)?.text()?)
}

/// For another tool's JSON, the error is [`ReadError::Foreign`].
pub fn parse(json: &str) -> Result<Profile, ReadError> {
    let known = SKINK_VERSION;
    let error = match serde_json::from_str::<schema::File>(json) {
        Ok(file) if file.skink.version <= known => return decode::decode(file),
        file => file.err(),
    };
    let of_json = |error| ReadError::of_json(&error, json);
    match (serde_json::from_str::<schema::Probe>(json).map_err(of_json)?.skink, error) {
        (Some(schema::Version { version: found }), _) if found > known => {
            Err(ReadError::TooNew { found, known })
        }
        (Some(_), Some(error)) => Err(of_json(error)),
        _ => Err(ReadError::Foreign),
    }
}

//! The protocol by which another process controls a running `skink record`.
//!
//! The recorder listens on an abstract socket with the same name as the recording's shared memory, which appears in
//! the memory maps of the recorder and of each target. Anyone can connect to such a socket, so each end checks the
//! other's user.
//!
//! The client may be a library of an earlier release, so the protocol is fixed: a request is one line, and the answer
//! is `ok LENGTH` followed by that many bytes, or `error TEXT`. A request never names a file, so a client cannot make
//! the recorder write where the client itself could not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use skink_files::{Compression, OutputFile};
use skink_profile::text::printable;

use crate::os;

pub const NAME_PREFIX: &str = "skink-";
const MAX_LINE_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Start,
    Stop,
    /// Discards all that has been recorded.
    Clear,
    /// Saves the profile to the recording's output file, and answers with its path.
    Save,
    /// Answers with the profile itself.
    Dump(Compression),
}

const WORDS: [(Request, &str); 6] = [
    (Request::Start, "start"),
    (Request::Stop, "stop"),
    (Request::Clear, "clear"),
    (Request::Save, "save"),
    (Request::Dump(Compression::Gzip), "dump gzip"),
    (Request::Dump(Compression::None), "dump json"),
];

impl Request {
    pub fn read(stream: &UnixStream) -> io::Result<Self> {
        let line = read_line(&mut BufReader::new(stream))?;
        let found = WORDS.into_iter().find(|&(_, word)| word == line);
        found
            .map(|(request, _)| request)
            .ok_or_else(|| io::Error::other("the recorder does not know this request"))
    }
}

pub fn answer(mut stream: &UnixStream, result: io::Result<Vec<u8>>) -> io::Result<()> {
    match result {
        Ok(bytes) => writeln!(stream, "ok {}", bytes.len()).and_then(|()| stream.write_all(&bytes)),
        Err(error) => writeln!(stream, "error {}", printable(&error.to_string())),
    }
}

pub struct Client(UnixStream);

impl Client {
    /// `process` is a folder of `/proc`: that of the recorder, or of any process that it records.
    pub fn connect(process: &str) -> io::Result<Self> {
        let mappings =
            skink_files::mappings(&Path::new("/proc").join(process)).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => io::Error::other("there is no such process"),
                io::ErrorKind::PermissionDenied => io::Error::other("it belongs to another user"),
                _ => error,
            })?;
        let paths = mappings.iter().filter_map(|mapping| mapping.file.as_ref()?.to_str());
        let names = paths.filter_map(|path| path.strip_prefix("/memfd:")?.split(' ').next());
        let names: Vec<_> = names.filter(|name| name.starts_with(NAME_PREFIX)).collect();
        if names.is_empty() {
            return Err(io::Error::other("it is not `skink record`, nor recorded by one"));
        }
        let connect = |name: &&str| {
            let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()?;
            Some((os::peer_of(&stream).ok()?, stream))
        };
        // A recorder that is itself being recorded maps two recordings. Its own is preferred.
        let found = names.iter().filter_map(connect).min_by_key(|((pid, _), _)| pid.to_string() != process);
        match found {
            Some(((_, user), stream)) if user == skink_os::user_id() => Ok(Client(stream)),
            Some(_) => Err(io::Error::other("its recorder belongs to another user")),
            None => Err(io::Error::other("its recorder has ended, or is in another network namespace")),
        }
    }

    pub fn dump(self, output: &OutputFile) -> io::Result<()> {
        let bytes = self.ask(Request::Dump(output.compression))?;
        output.write(|out| out.write_all(&bytes))
    }

    pub fn ask(self, request: Request) -> io::Result<Vec<u8>> {
        let (_, word) =
            WORDS.into_iter().find(|&(known, _)| known == request).expect("every request has a word");
        let ended = |_| io::Error::other("the recorder ended before it answered");
        (&self.0).write_all(format!("{word}\n").as_bytes()).map_err(ended)?;
        let mut reader = BufReader::new(&self.0);
        let line = read_line(&mut reader).map_err(ended)?;
        let Some(length) = line.strip_prefix("ok ").and_then(|length| length.parse().ok()) else {
            return Err(io::Error::other(line.trim_start_matches("error ")));
        };
        let mut bytes = Vec::new();
        match reader.take(length).read_to_end(&mut bytes) {
            Ok(read) if read as u64 == length => Ok(bytes),
            _ => Err(ended(io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.take(MAX_LINE_BYTES).read_line(&mut line)?;
    line.strip_suffix('\n').map(str::to_owned).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

//! An HTTP server on loopback that accepts whatever is pushed to it, and counts the bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::Result;

/// Its threads last until the benchmark exits.
pub struct Sink {
    port: u16,
    bytes: Arc<AtomicUsize>,
}

impl Sink {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let sink = Sink { port: listener.local_addr()?.port(), bytes: Arc::default() };
        let bytes = Arc::clone(&sink.bytes);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let bytes = Arc::clone(&bytes);
                thread::spawn(move || serve(stream, &bytes));
            }
        });
        Ok(sink)
    }

    /// Returns the option of `skink record` that pushes to this path.
    pub fn option(&self, path: &str) -> String {
        format!("--push=http://127.0.0.1:{}{path}", self.port)
    }

    /// The bytes of all requests so far, with their headers.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

fn serve(stream: TcpStream, bytes: &AtomicUsize) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 0 {
        if head.ends_with("\r\n\r\n") {
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
            reader.read_exact(&mut body)?;
            bytes.fetch_add(head.len() + body.len(), Ordering::Relaxed);
            reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
            head.clear();
        }
    }
    Ok(())
}

//! Serves one resource, from memory, on loopback, at a path that cannot be guessed.
//!
//! Any page in the user's browser can send requests here. It does not know the path, and even if it did, `Host` would
//! give away a name that was rebound to loopback, and `Origin` a request from elsewhere.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::peer::is_stranger;

pub const FIREFOX_PROFILER: &str = "https://profiler.firefox.com";

/// Browsers open connections in advance and leave them idle, so several workers are needed.
const WORKERS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REQUEST_BYTES: usize = 64 << 10;

pub struct Resource {
    pub name: &'static str,
    pub media_type: &'static str,
    pub content: Vec<u8>,
    /// The other origin that may read it.
    pub reader: Option<&'static str>,
}

pub struct Server {
    listener: TcpListener,
    port: u16,
    path: String,
    resource: Resource,
}

impl Server {
    /// Listens on 127.0.0.1. Port 0 picks any free port.
    pub fn bind(port: u16, resource: Resource) -> io::Result<Self> {
        let (listener, mut secret) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, [0; 16]);
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let path = format!("/{:032x}/{}", u128::from_ne_bytes(secret), resource.name);
        Ok(Server { port: listener.local_addr()?.port(), listener, path, resource })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.path)
    }

    pub fn url_in_firefox_profiler(&self) -> String {
        format!("{FIREFOX_PROFILER}/from-url/{}", utf8_percent_encode(&self.url(), NON_ALPHANUMERIC))
    }

    /// Answers requests, and never returns.
    pub fn run(&self) {
        thread::scope(|scope| {
            for _ in 0..WORKERS {
                scope
                    .spawn(|| self.listener.incoming().flatten().for_each(|stream| _ = self.answer(&stream)));
            }
        });
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_write_timeout(Some(TIMEOUT))?;
        let head = read_head(stream)?;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let status = match request.parse(&head) {
            _ if is_stranger(stream) => "403 Forbidden",
            Ok(httparse::Status::Complete(_)) => self.status(&request),
            _ => "400 Bad Request",
        };
        let Resource { media_type, content, reader, .. } = &self.resource;
        let content = if status == OK { &content[..] } else { &[] };
        let mut head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {}\r\nConnection: close\r\n\
             Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
             X-Frame-Options: DENY\r\n",
            content.len()
        );
        if let Some(origin) = reader.filter(|_| status.starts_with('2')) {
            head += &format!(
                "Access-Control-Allow-Origin: {origin}\r\nAccess-Control-Allow-Private-Network: true\r\n"
            );
        }
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        stream.write_all(if request.method == Some("HEAD") { &[] } else { content })
    }

    fn status(&self, request: &httparse::Request) -> &'static str {
        let values = |name: &'static str| {
            let matching =
                request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
            matching.map(|header| String::from_utf8_lossy(header.value).to_lowercase())
        };
        let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{}", self.port));
        let is_allowed = |origin: String| {
            self.resource.reader == Some(&origin)
                || hosts.iter().any(|host| origin.strip_prefix("http://") == Some(host))
        };
        if values("host").count() != 1
            || !values("host").all(|host| hosts.contains(&host))
            || !values("origin").all(is_allowed)
        {
            return "403 Forbidden";
        }
        match request.method {
            _ if request.path != Some(&self.path) => "404 Not Found",
            Some("GET" | "HEAD") => OK,
            Some("OPTIONS") => "204 No Content",
            _ => "405 Method Not Allowed",
        }
    }
}

const OK: &str = "200 OK";

fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut head, mut piece, deadline) = (Vec::new(), [0; 4096], Instant::now() + TIMEOUT);
    while head.len() < MOST_REQUEST_BYTES && !head.windows(4).any(|end| end == b"\r\n\r\n") {
        stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        match stream.read(&mut piece)? {
            0 => break,
            count => head.extend(&piece[..count]),
        }
    }
    Ok(head)
}

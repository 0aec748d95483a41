//! Loads the agent through the inspector of Node.js, which `SIGUSR1` opens.
//!
//! Any local user can run code in the process while the inspector's port is open. So the same script that loads the agent closes
//! the port, and a helper process sends it, which finishes even if Skink is killed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use super::{Route, TIMEOUT};
use crate::os::{self, SharedMemory};
use crate::process::Process;

/// A process that is busy in native code opens its port only afterwards. The helper waits this long to close it again.
const HELPER_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// If the program is busy, the port is closed from an interrupt. Its event loop then finds the signal's request and opens the
/// port again, so that closes it too.
const SCRIPT: &str = "((agent, attach) => {
  try {
    process.dlopen({ exports: { attach } }, agent);
  } finally {
    setImmediate(() => setImmediate(() => process._debugEnd()));
    process._debugEnd();
  }
})";
/// A process that has been in its event loop's wait after this time has dealt with the signal.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Inspector {
    pub agent: PathBuf,
}

impl Route for Inspector {
    fn share_memory(&self, _: &Process) -> io::Result<SharedMemory> {
        SharedMemory::new()
    }

    fn start_agent(&self, process: &Process, session: &str) -> io::Result<()> {
        check(process)?;
        let expression = format!("{SCRIPT}({}, {})", json!(self.agent.to_string_lossy()), json!(session));
        os::run_detached(TIMEOUT, || evaluate(&Process::open(process.pid)?, &expression))?.ok_or_else(|| {
            io::Error::other(
                "its inspector has not opened and closed in time. It may be blocked in native code. \
                 If the port opens within an hour, a helper process closes it",
            )
        })
    }
}

/// `SIGUSR1` would end most other programs.
fn check(process: &Process) -> io::Result<()> {
    let identity = |path: PathBuf| fs::metadata(path).map(|status| status.ino()).ok();
    let is_shared = |name: &&str| {
        identity(process.folder().join("ns").join(name))
            == identity(PathBuf::from("/proc/self/ns").join(name))
    };
    let has_thread = |tid| {
        ["SignalInspector\n", "DelayedTaskSche\n"].contains(&&*process.read(&format!("task/{tid}/comm")))
    };
    let program = fs::read_link(process.folder().join("exe")).unwrap_or_default();
    let is_node = program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"node"))
        || skink_recorder::proc::ids_in(process.folder().join("task")).any(has_thread);
    let catches = u64::from_str_radix(&process.status("SigCgt"), 16)
        .is_ok_and(|set| set >> (libc::SIGUSR1 - 1) & 1 == 1);
    let cause = if !is_node {
        "--inspector serves only Node.js"
    } else if process.command().iter().any(|word| {
        ["--inspect", "--inspect-brk", "--inspect-wait"].contains(&word.split('=').next().unwrap_or_default())
    }) {
        "its inspector is open already, and Skink would close it"
    } else if !catches {
        "it does not open its inspector on SIGUSR1"
    } else if !["mnt", "pid", "net"].iter().all(is_shared) {
        "--inspector does not reach into a container. Run Skink in there"
    } else if process.status("Uid").split_whitespace().nth(1) != Some(&os::user_id().to_string()) {
        "--inspector needs Skink to run as the process's own user"
    } else {
        return Ok(());
    };
    Err(io::Error::other(cause))
}

/// Returns once the port is closed again.
fn evaluate(process: &Process, expression: &str) -> io::Result<()> {
    let (mut known, began) = (listeners(process), Instant::now());
    os::send(process.pid, libc::SIGUSR1)?;
    let pause = || {
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
        if process.is_running() && began.elapsed() < HELPER_TIMEOUT {
            Ok(())
        } else {
            Err(io::Error::other("it has ended"))
        }
    };
    let (inode, address, id) = loop {
        let mut new =
            listeners(process).into_iter().filter(|&(inode, address)| known.insert(inode, address).is_none());
        match new.find_map(|(inode, address)| Some((inode, address, target_id(address)?))) {
            Some(found) => break found,
            None if began.elapsed() > IDLE_TIMEOUT && process.read("wchan").contains("poll") => {
                return Err(io::Error::other(
                    "its inspector has not opened. It may be open already, its port may be in use, or the program handles SIGUSR1 itself",
                ));
            }
            None => pause()?,
        }
    };
    send(
        address,
        &id,
        &json!({ "id": 1, "method": "Runtime.evaluate", "params": { "expression": expression } }),
    )?;
    while listeners(process).contains_key(&inode) {
        pause()?;
    }
    Ok(())
}

/// Returns the process's listening TCP sockets that a loopback address reaches, by their inodes.
fn listeners(process: &Process) -> BTreeMap<u64, SocketAddr> {
    const LISTENING: &str = "0A";
    let own = Vec::from_iter(process.descriptors().map(|(_, link)| link));
    let parse = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let (inode, (host, port)) = (fields.get(9)?, fields[1].split_once(':')?);
        let port = u16::from_str_radix(port, 16).ok()?;
        let address = match host {
            "0100007F" | "00000000" => (Ipv4Addr::LOCALHOST, port).into(),
            "00000000000000000000000001000000" | "00000000000000000000000000000000" => {
                (Ipv6Addr::LOCALHOST, port).into()
            }
            _ => return None,
        };
        (fields[3] == LISTENING && own.contains(&format!("socket:[{inode}]")))
            .then_some((inode.parse().ok()?, address))
    };
    (process.read("net/tcp") + &process.read("net/tcp6")).lines().filter_map(parse).collect()
}

/// Sends a GET request, and reads the head of the answer.
fn get(address: SocketAddr, path: &str, headers: &str) -> io::Result<BufReader<TcpStream>> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(HELPER_TIMEOUT))?;
    stream.write_all(format!("GET /{path} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n").as_bytes())?;
    let mut reader = BufReader::new(stream);
    (&mut reader).take(MAX_ANSWER_BYTES).lines().map_while(Result::ok).find(String::is_empty);
    Ok(reader)
}

/// Returns `None` if the socket is not an inspector's.
fn target_id(address: SocketAddr) -> Option<String> {
    let body = get(address, "json/list", "").ok()?.take(MAX_ANSWER_BYTES);
    let list: Value = serde_json::Deserializer::from_reader(body).into_iter().next()?.ok()?;
    Some(list[0]["id"].as_str()?.to_owned())
}

/// Sends one WebSocket message, and waits until it is answered or the connection ends.
fn send(address: SocketAddr, id: &str, request: &Value) -> io::Result<()> {
    const FINAL_TEXT_FRAME: u8 = 0x81;
    const MASKED: u8 = 0x80;
    const HAS_LONG_LENGTH: u8 = 126;
    let upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n";
    let (mut reader, text) = (get(address, id, upgrade)?, request.to_string());
    let length = u16::try_from(text.len()).map_err(io::Error::other)?.to_be_bytes();
    // A mask of zeros leaves the text as it is.
    reader.get_mut().write_all(
        &[&[FINAL_TEXT_FRAME, MASKED | HAS_LONG_LENGTH][..], &length, &[0; 4], text.as_bytes()].concat(),
    )?;
    _ = reader.fill_buf();
    Ok(())
}

//! Checks which user is at the other end of a loopback connection.
//!
//! The secret path alone is not enough: a browser gets the address as an argument, which every local user can read.

use std::net::TcpStream;
use std::{env, fs};

/// Returns whether the client belongs to a user other than root, this user, or the user who ran `sudo`.
/// Returns `false` if `/proc/net` does not list the connection.
pub fn is_stranger(stream: &TcpStream) -> bool {
    let (Ok(client), Ok(server)) = (stream.peer_addr(), stream.local_addr()) else { return true };
    let tables =
        ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let owner = |from: u16, to: u16| {
        let ports = [from, to].map(|port| format!(":{port:04X}"));
        let rows =
            tables.iter().flat_map(|table| table.lines()).map(|row| Vec::from_iter(row.split_whitespace()));
        let sockets = rows
            .filter(move |row| row.len() > 7 && row[1].ends_with(&ports[0]) && row[2].ends_with(&ports[1]));
        sockets.map(|row| row[7])
    };
    let sudo_user = env::var("SUDO_UID").unwrap_or_default();
    let known = Vec::from_iter(owner(server.port(), client.port()).chain(["0", &sudo_user]));
    owner(client.port(), server.port()).any(|user| !known.contains(&user))
}

//! Accepts control requests from `skink ctl` and from the library in a target.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, thread};

use skink_os::user_id;
use skink_recorder::control::{Request, answer};
use skink_recorder::os::peer_of;

/// A client that stalls for this long is disconnected.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(name: &str) -> io::Result<Self> {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?).map(Listener)
    }

    /// Accepts requests on a separate thread, so that no client can stall the recording.
    pub fn serve(self) -> Receiver<(Request, UnixStream)> {
        let (requests, received) = mpsc::channel();
        // Without the thread, the socket is closed, and `skink ctl` says that it cannot connect.
        _ = thread::Builder::new().spawn(move || {
            // Accepting fails while there is no descriptor to spare.
            let wait = |_: &io::Error| thread::sleep(Duration::from_millis(100));
            for stream in self.0.incoming().filter_map(|stream| stream.inspect_err(wait).ok()) {
                match read_request(&stream) {
                    Ok(request) => _ = requests.send((request, stream)),
                    Err(error) => _ = answer(&stream, Err(error)),
                }
            }
        });
        received
    }
}

fn read_request(stream: &UnixStream) -> io::Result<Request> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    if peer_of(stream)?.1 != user_id() {
        return Err(io::Error::other("its recorder belongs to another user"));
    }
    Request::read(stream)
}

//! Records a process that was started without Skink, and loads the agent itself. The npm package does that.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;

use skink_recorder::control::{Request, answer};
use skink_recorder::{Options, Outcome, Recorder};

use crate::control::Listener;
use crate::os::{self, SharedMemory};
use crate::{Agent, Error};

/// Serves control requests until the process `pid` has ended. `on_ready` gets the path of the agent, and the address of the
/// memory that it must join. A profile is only ever sent to whoever asks for one.
pub fn host(
    pid: u32,
    options: Options,
    agent: &Agent,
    on_ready: impl FnOnce(&Path, &str) -> io::Result<()>,
) -> Result<(), Error> {
    let failed = |action| move |cause| Error::System { action, cause };
    // An open file stays tied to its process, even if another gets the same id.
    let status = File::open(format!("/proc/{pid}/stat")).map_err(failed("find the process"))?;
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).map_err(failed("find the process"))?;
    let command =
        String::from_utf8_lossy(&command).trim_end_matches('\0').split('\0').map(str::to_owned).collect();
    let outcome = Outcome { command, ..Outcome::default() };
    let memory = SharedMemory::new().map_err(failed("set up shared memory"))?;
    let requests = Listener::bind(&memory.name).map_err(failed("listen for requests"))?.serve();
    let mut recorder = Recorder::open(memory.channel(), options);
    on_ready(&agent.install()?, memory.address()).map_err(failed("answer the process"))?;
    os::keep_heap_small();
    while is_running(&status) {
        let (request, client) = match requests.recv_timeout(recorder.poll()) {
            Ok(received) => received,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let mut bytes = Vec::new();
        let result = match request {
            Request::Start | Request::Stop => {
                recorder.set_paused(request == Request::Stop);
                Ok(())
            }
            Request::Clear => {
                recorder.clear();
                Ok(())
            }
            Request::Save => Err(io::Error::other("this recording has no file of its own. Name one with -o")),
            Request::Dump(compression) => compression.write(&recorder.profile(outcome.clone()), &mut bytes),
        };
        _ = answer(&client, result.map(|()| bytes));
        os::release_free_pages();
    }
    recorder.close();
    Ok(())
}

/// The state follows the process's name, which is in parentheses.
fn is_running(status: &File) -> bool {
    let mut text = [0; 128];
    let length = status.read_at(&mut text, 0).unwrap_or(0);
    let name_end = text[..length].iter().rposition(|&byte| byte == b')');
    name_end.and_then(|index| text.get(index + 2)).is_some_and(|state| !b"ZX".contains(state))
}

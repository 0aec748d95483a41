//! Records a process that was started without Skink, and loads the agent itself. The npm package does that.

use std::io;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;

use skink_recorder::control::{Request, answer};
use skink_recorder::{Options, Outcome, Recorder};

use crate::control::Listener;
use crate::os::{self, SharedMemory};
use crate::process::Process;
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
    let process = Process::open(pid).map_err(failed("find the process"))?;
    let outcome = Outcome { command: process.command(), ..Outcome::default() };
    let memory = SharedMemory::new().map_err(failed("set up shared memory"))?;
    let requests = Listener::bind(&memory.name).map_err(failed("listen for requests"))?.serve();
    let mut recorder = Recorder::open(memory.channel(), options);
    on_ready(&agent.install()?, memory.address()).map_err(failed("answer the process"))?;
    os::keep_heap_small();
    while process.is_running() {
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

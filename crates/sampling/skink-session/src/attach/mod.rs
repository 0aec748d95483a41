//! Records a process that is running already, with its descendants.
//!
//! A route loads the agent into each process and has it join the recording. The agent detaches by itself, as soon as the
//! recording is closed or Skink is gone.

mod inspector;
#[cfg(target_arch = "x86_64")]
mod ptrace;
mod refusal;

use std::time::{Duration, Instant};
use std::{io, thread};

use skink_recorder::control::NAME_PREFIX;
use skink_recorder::os::now_ns;
use skink_recorder::{Options, Outcome, Recorder};

use crate::os::{self, Exit, SharedMemory};
use crate::process::Process;
use crate::{Agent, Error, Finished, Launch, Observer, running};

/// How long a process may take to do what it was asked to. It may have little CPU time.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The agent of a recorder that was killed lets go within this time.
const RELEASE_TIMEOUT: Duration = Duration::from_millis(500);
/// How often Skink looks whether the process still runs its agent. It may have executed another program.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The libraries of the engines that the agent has to know from their start.
const EARLY_ENGINES: [(&str, &str); 2] = [("/libjvm.so", "the JVM"), ("/libmozjs", "SpiderMonkey")];

/// A way into a running process.
trait Route {
    /// Creates the recording's memory where the process and its descendants can open it.
    fn share_memory(&self, process: &Process) -> io::Result<SharedMemory>;

    /// Loads the agent, and calls it with the memory's address.
    fn start_agent(&self, process: &Process, session: &str) -> io::Result<()>;
}

pub fn record(
    launch: &Launch,
    pid: u32,
    duration: Option<Duration>,
    uses_inspector: bool,
    agent: &Agent,
    observer: &dyn Observer,
) -> Result<Finished, Error> {
    let failed = |cause| Error::Attach { pid, cause };
    let (root, agent_file) = (Process::open(pid).map_err(failed)?, agent.install()?);
    let route = if uses_inspector {
        Box::new(inspector::Inspector { agent: agent_file.clone() })
    } else {
        ptrace_route(agent).map_err(failed)?
    };
    os::block_all();
    check(&root).map_err(failed)?;
    let (command, descendants) = (root.command(), root.descendants());
    let memory = route.share_memory(&root).map_err(failed)?;
    skink_files::use_root_of(&root.folder()).map_err(failed)?;
    // A filter that Skink cannot read may answer a perf event by killing the process.
    let has_no_filter =
        [&root].into_iter().chain(&descendants).all(|process| process.status("Seccomp") != "2");
    let options = Options { use_perf: launch.options.use_perf && has_no_filter, ..launch.options };
    let mut recorder = Recorder::open(memory.channel(), options);
    recorder.expect_attached(agent_file);
    let join = |process: &Process| {
        route.start_agent(process, memory.address())?;
        wait_until(process, "its agent could not open the recording", || {
            process.maps_memory_file(&memory.name).then_some(())
        })?;
        let maps = process.read("maps");
        for (_, engine) in EARLY_ENGINES.iter().filter(|(library, _)| maps.contains(library)) {
            observer.on_warning(&format!(
                "{engine} cannot be read once it runs, so process {} shows only native frames. Start it with `skink record -- CMD` to see the others.",
                process.pid
            ));
        }
        io::Result::Ok(())
    };
    join(&root).map_err(failed)?;
    let began = Instant::now();
    for child in &descendants {
        recorder.poll();
        if let Err(cause) = check(child).and_then(|()| join(child))
            && child.is_running()
        {
            observer.on_warning(&format!(
                "process {} ({}) is not profiled: {cause}.",
                child.pid,
                child.status("Name")
            ));
        }
    }
    os::keep_heap_small();
    let listener = running::listen(&memory.name, observer);
    observer.on_started(pid, recorder.origin_ns());

    let checked = std::sync::Mutex::new(began);
    let has_left = || {
        let mut checked = checked.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        checked.elapsed() > CHECK_INTERVAL && {
            *checked = Instant::now();
            !root.maps_memory_file(&memory.name)
        }
    };
    let wait = |pause: Duration| {
        let left = duration.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
        let is_over = left.is_zero()
            || os::wait_for_request_to_end(pause.min(left))
            || !root.is_running()
            || has_left();
        is_over.then(|| Exit { status: 0, signal: None, cpu_us: 0, time_ns: now_ns() })
    };
    running::run(launch, &command, observer, &mut recorder, listener, &wait);
    if !recorder.has_seen_a_process() {
        return Err(failed(io::Error::other("its agent could not start sampling")));
    }
    let profile = recorder.profile(Outcome { command, ..Outcome::default() });
    // Once Skink has ended, another can attach at once. A stopped process lets go when it is continued.
    for process in [&root].into_iter().chain(&descendants) {
        _ = wait_until(process, "", || {
            (process.is_stopped() || !process.maps_memory_file(&memory.name)).then_some(())
        });
    }
    Ok(Finished { profile, signal: None })
}

#[cfg(target_arch = "x86_64")]
fn ptrace_route(agent: &Agent) -> io::Result<Box<dyn Route + '_>> {
    Ok(Box::new(ptrace::Ptrace { agent }))
}

#[cfg(not(target_arch = "x86_64"))]
fn ptrace_route(_: &Agent) -> io::Result<Box<dyn Route + '_>> {
    Err(io::Error::other("Skink attaches with ptrace only on x86_64. For Node.js, use --inspector"))
}

/// Refuses a process that no route can serve.
fn check(process: &Process) -> io::Result<()> {
    let refuse = |cause: String| Err(io::Error::other(cause));
    let leader = process.status("Tgid");
    if !process.is_running() {
        return refuse("it has ended".to_owned());
    } else if leader != process.pid.to_string() {
        return refuse(format!("that is the id of a thread. Its process is {leader}"));
    } else if process.is_stopped() {
        return refuse("it is stopped. Continue it first".to_owned());
    }
    process.mappings().map_err(|error| refusal::explain(process, error))?;
    let began = Instant::now();
    while process.maps_memory_file(NAME_PREFIX) {
        if began.elapsed() > RELEASE_TIMEOUT {
            return refuse(format!(
                "it is being recorded, or was started under Skink. Try `skink ctl {leader} dump`"
            ));
        }
        thread::sleep(RELEASE_TIMEOUT / 50);
    }
    Ok(())
}

/// Polls until `find` has a result. `failure` is the error's text if it never has.
fn wait_until<T>(process: &Process, failure: &str, mut find: impl FnMut() -> Option<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match find() {
            Some(found) => return Ok(found),
            None if !process.is_running() => return Err(io::Error::other("it has ended")),
            None if began.elapsed() > TIMEOUT => return Err(io::Error::other(failure)),
            None => thread::sleep(
                (began.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            ),
        }
    }
}

//! Records a process that is running already, with its descendants.
//!
//! A route loads the agent into each process and has it join the recording. The agent detaches by itself, as soon as the
//! recording is closed or Skink is gone.

mod descendants;
mod inspector;
#[cfg(target_arch = "x86_64")]
mod ptrace;
mod refusal;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use skink_recorder::control::NAME_PREFIX;
use skink_recorder::os::now_ns;
use skink_recorder::{Options, Outcome, Recorder, proc};

use self::descendants::Descendants;
use crate::os::{self, Exit, SharedMemory};
use crate::process::Process;
use crate::{Agent, Attach, Error, Finished, Launch, Observer, running};

/// How long a process may take to do what it was asked to. It may have little CPU time.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The agent of a recorder that was killed lets go within this time.
const RELEASE_TIMEOUT: Duration = Duration::from_millis(500);
/// How often Skink looks for new descendants, and whether a process has executed another program.
const SEARCH_INTERVAL: Duration = Duration::from_millis(500);
/// A younger process may still be on its way from `fork` to `exec`, and is left for the next search.
const LEAST_AGE: Duration = Duration::from_millis(200);

/// The libraries of the engines that the agent has to know from their start.
const EARLY_ENGINES: [(&str, &str); 2] = [("/libjvm.so", "the JVM"), ("/libmozjs", "SpiderMonkey")];

/// Set once the recording is ending, so that nothing waits any longer for a process to join it.
static IS_OVER: AtomicBool = AtomicBool::new(false);

/// A way into a running process.
trait Route: Sync {
    /// Creates the recording's memory where the process and its descendants can open it.
    fn share_memory(&self, process: &Process) -> io::Result<SharedMemory>;

    /// Loads the agent, and calls it with the memory's address.
    fn start_agent(&self, process: &Process, session: &str) -> io::Result<()>;
}

pub fn record(
    launch: &Launch,
    attach: Attach,
    agent: &Agent,
    observer: &dyn Observer,
) -> Result<Finished, Error> {
    let failed = |cause| Error::Attach { pid: attach.pid, cause };
    let (root, agent_file) = (Process::open(attach.pid).map_err(failed)?, agent.install()?);
    let route = if attach.uses_inspector {
        Box::new(inspector::Inspector { agent: agent_file.clone() })
    } else {
        ptrace_route(attach, agent, observer).map_err(failed)?
    };
    os::block_all();
    check(&root).map_err(failed)?;
    let (command, memory) = (root.command(), route.share_memory(&root).map_err(failed)?);
    skink_files::use_root_of(&root.folder()).map_err(failed)?;
    // If Skink has a filter too, its trial of a perf event says nothing about a process with another.
    let options =
        Options { use_perf: launch.options.use_perf && root.status("Seccomp") != "2", ..launch.options };
    let mut recorder = Recorder::open(memory.channel(), options);
    memory.close_at_death().map_err(failed)?;
    recorder.expect_attached(agent_file);
    let joiner =
        Joiner { route: &*route, root: &root, name: &memory.name, address: memory.address(), observer };
    joiner.join(&root).map_err(failed)?;
    let (began, mut descendants, mut refused) = (Instant::now(), Descendants::of(root.pid), BTreeSet::new());
    for child in descendants.find() {
        recorder.poll();
        joiner.join_descendant(&child, &mut refused);
    }
    os::keep_heap_small();
    let listener = running::listen(&memory.name, observer);
    observer.on_started(root.pid, recorder.origin_ns());

    let has_left = AtomicBool::new(false);
    thread::scope(|scope| {
        // The other thread ends when the sender is dropped.
        let (_recording, is_recording) = mpsc::channel::<()>();
        let (joiner, descendants, has_left) = (&joiner, &mut descendants, &has_left);
        _ = thread::Builder::new().spawn_scoped(scope, move || {
            while is_recording.recv_timeout(SEARCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if !joiner.root.maps_memory_file(joiner.name) {
                    return has_left.store(true, Ordering::Relaxed);
                }
                // The inspector's helper process cannot be started beside other threads.
                let new = descendants
                    .find()
                    .into_iter()
                    .filter(|child| !attach.uses_inspector && proc::age(child.pid) >= Some(LEAST_AGE));
                new.for_each(|child| joiner.join_descendant(&child, &mut refused));
            }
        });
        let wait = |pause: Duration| {
            let left = attach.duration.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            let is_over = left.is_zero()
                || os::wait_for_request_to_end(pause.min(left))
                || !root.is_running()
                || has_left.load(Ordering::Relaxed);
            IS_OVER.store(is_over, Ordering::Relaxed);
            is_over.then(|| Exit { status: 0, signal: None, cpu_us: 0, time_ns: now_ns() })
        };
        running::run(launch, &command, observer, &mut recorder, listener, &wait);
    });
    if !recorder.has_seen_a_process() {
        return Err(failed(io::Error::other("its agent could not start sampling")));
    }
    let mut profile = recorder.profile(Outcome { command, ..Outcome::default() });
    if has_left.into_inner() && root.is_running() {
        let cause = "executed another program, or took both of the sampler's signals for itself";
        profile.run.warnings.push(format!("The recording ended early, since process {} {cause}.", root.pid));
    }
    // Once Skink has ended, another can attach at once. A stopped process lets go when it is continued.
    IS_OVER.store(false, Ordering::Relaxed);
    for process in descendants.find().iter().chain([&root]) {
        _ = wait_until(process, "", || {
            (process.is_stopped() || !process.maps_memory_file(&memory.name)).then_some(())
        });
    }
    Ok(Finished { profile, signal: None })
}

/// Has processes join one recording.
struct Joiner<'a> {
    route: &'a dyn Route,
    root: &'a Process,
    /// The name and the address of the recording's memory.
    name: &'a str,
    address: &'a str,
    observer: &'a dyn Observer,
}

impl Joiner<'_> {
    fn join(&self, process: &Process) -> io::Result<()> {
        self.route.start_agent(process, self.address)?;
        wait_until(process, "the agent has not started in it", || {
            process.maps_memory_file(self.name).then_some(())
        })?;
        let maps = process.read("maps");
        for (_, engine) in EARLY_ENGINES.iter().filter(|(library, _)| maps.contains(library)) {
            self.observer.on_warning(&format!(
                "{engine} cannot be read once it runs, so process {} shows only native frames. Start it with `skink record -- CMD` to see the others.",
                process.pid
            ));
        }
        Ok(())
    }

    /// Warns once of each descendant that cannot join, and adds it to `refused`.
    fn join_descendant(&self, child: &Process, refused: &mut BTreeSet<u32>) {
        if refused.contains(&child.pid) || child.maps_memory_file(self.name) {
            return;
        }
        // The child opens the memory through its ancestor's folder in `/proc`.
        let reach = |process: &Process| {
            (
                process.status("Uid"),
                process.status("Gid"),
                fs::read_link(process.folder().join("ns/pid")).ok(),
            )
        };
        let result = if reach(child) == reach(self.root) {
            check(child).and_then(|()| self.join(child))
        } else {
            Err(io::Error::other(format!(
                "it has another user or PID namespace. Record it separately, with --pid {}",
                child.pid
            )))
        };
        if let Err(cause) = result
            && child.is_running()
            && !IS_OVER.load(Ordering::Relaxed)
        {
            refused.insert(child.pid);
            self.observer.on_warning(&format!(
                "process {} ({}) is not profiled: {cause}.",
                child.pid,
                child.status("Name")
            ));
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn ptrace_route<'a>(
    attach: Attach,
    agent: &'a Agent,
    observer: &'a dyn Observer,
) -> io::Result<Box<dyn Route + 'a>> {
    Ok(Box::new(ptrace::Ptrace { agent, observer, ignores_seccomp: attach.ignores_seccomp }))
}

#[cfg(not(target_arch = "x86_64"))]
fn ptrace_route<'a>(_: Attach, _: &'a Agent, _: &'a dyn Observer) -> io::Result<Box<dyn Route + 'a>> {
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
            None if IS_OVER.load(Ordering::Relaxed) || os::has_request_to_end() => {
                return Err(io::Error::other("Skink was interrupted"));
            }
            None if began.elapsed() > TIMEOUT => return Err(io::Error::other(failure)),
            None => thread::sleep(
                (began.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            ),
        }
    }
}

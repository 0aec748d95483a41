//! The recording, from start to end.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use skink_exec::{Obstacle, PRELOAD_VARIABLE, PathBuffer, SESSION_VARIABLE};
use skink_profile::{Counts, Profile, Run};
use skink_wire::record::Message;
use skink_wire::ring::{MAX_PAYLOAD_WORDS, Next, Reader};
use skink_wire::{PerfUse, Settings};

use crate::assemble::Assembler;
use crate::os::{self, SharedMemory, Target};
use crate::watcher::Watcher;
use crate::{Agent, Error, Options};

/// Each drain starts with cold caches and may push a target off its CPU, so they are rare unless the
/// ring is filling fast.
const DRAIN_INTERVAL: Duration = Duration::from_millis(40);
const BUSY_DRAIN_INTERVAL: Duration = Duration::from_millis(5);
const BUSY_BACKLOG_WORDS: u64 = 32 << 10;

/// Runs the command to its end. `warn` hears at once of whatever may make the run a waste of time.
///
/// The signals that are forwarded to the command stay blocked when this returns.
pub fn record(options: &Options, agent: &Agent, warn: impl FnOnce(&str)) -> Result<Profile, Error> {
    let program = options.program.to_string_lossy().into_owned();
    let obstacle = obstacle_to(&options.program);
    match obstacle {
        Some(obstacle) if obstacle.forbids_preload() => return Err(Error::Refused { program, obstacle }),
        Some(obstacle) => {
            warn(&format!("{program} cannot be profiled: {obstacle}. Only programs that it starts can be."))
        }
        None => {}
    }
    let agent = agent.install()?;
    let memory =
        SharedMemory::new().map_err(|cause| Error::System { action: "set up shared memory", cause })?;
    let channel = memory.channel();
    let perf = if options.use_perf { os::safe_perf_use() } else { PerfUse::Never };
    let reader = channel.open(Settings {
        period_ns: period_ns(options.rate_hz),
        perf,
        inline_caches: options.inline_caches,
    });

    let (started, start_ns) = (SystemTime::now(), os::now_ns());
    let target = Target::start(command(options, &agent, memory.address()))
        .map_err(|cause| Error::Start { program: program.clone(), cause })?;
    memory.populate();
    let mut drain = Drain {
        reader,
        buffer: vec![0; MAX_PAYLOAD_WORDS],
        assembler: Assembler::new(start_ns, options),
        watcher: options.wall.then(|| Watcher::new(period_ns(options.rate_hz))),
        damaged: 0,
    };
    let exit = loop {
        let is_busy = drain.reader.backlog() > BUSY_BACKLOG_WORDS;
        drain.once(os::now_ns());
        drain.assembler.read_jit_files(os::now_ns(), channel.step_rules);
        let mut pause = if is_busy { BUSY_DRAIN_INTERVAL } else { DRAIN_INTERVAL };
        if let Some(watcher) = &mut drain.watcher {
            pause = pause.min(watcher.poll(|waited| drain.assembler.on_waited(waited)));
        }
        if let Some(exit) = target.wait(pause) {
            break exit;
        }
    };
    let end_ns = os::now_ns();
    channel.close();
    drain.finish();

    if !drain.assembler.has_seen_a_process() {
        let reason =
            obstacle.map_or("the agent did not start in it".to_owned(), |obstacle| obstacle.to_string());
        return Err(Error::NotEntered { program, exit_status: exit.status, reason });
    }
    let words = [&options.program].into_iter().chain(&options.arguments);
    let run = Run {
        command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        exit_status: exit.status,
        started_unix_ms: started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
            as u64,
        duration_us: (end_ns - start_ns) / 1000,
        cpu_us: exit.cpu_us,
        architecture: env::consts::ARCH.to_owned(),
        rate_hz: options.rate_hz,
        wall: options.wall,
        counts: Counts {
            dropped_samples: channel.dropped_samples(),
            dropped_events: channel.dropped_events().saturating_add(drain.damaged),
            ..Default::default()
        },
        warnings: drain.watcher.and_then(|watcher| watcher.warning()).into_iter().collect(),
        ..Default::default()
    };
    Ok(drain.assembler.finish(run))
}

/// A little short, so that samples cannot fall into step with the kernel's tick or a program's timer.
fn period_ns(rate_hz: u32) -> u64 {
    997_000_000 / u64::from(rate_hz.max(1))
}

fn obstacle_to(program: &OsStr) -> Option<Obstacle> {
    let (name, path) = (CString::new(program.as_bytes()).ok()?, env::var_os("PATH"));
    let mut buffer = PathBuffer::default();
    skink_exec::inspect(skink_exec::search_path(&name, path.as_deref().map(OsStr::as_bytes), &mut buffer)?)
}

fn command(options: &Options, agent: &Path, session: &str) -> Command {
    let [preload_name, session_name] =
        [PRELOAD_VARIABLE, SESSION_VARIABLE].map(|name| OsStr::from_bytes(name.to_bytes()));
    let inherited = env::var_os(preload_name).unwrap_or_default();
    let others = skink_exec::preloaded(inherited.as_bytes()).filter(|entry| !skink_exec::is_agent(entry));
    let preload = others.chain([agent.as_os_str().as_bytes()]).collect::<Vec<_>>().join(&b':');
    let mut command = Command::new(&options.program);
    command
        .args(&options.arguments)
        .env(preload_name, OsString::from_vec(preload))
        .env(session_name, session);
    command
}

struct Drain<'a> {
    reader: Reader<'a>,
    buffer: Vec<u64>,
    assembler: Assembler,
    watcher: Option<Watcher>,
    damaged: u64,
}

impl Drain<'_> {
    /// Reads what is in the ring now, and no more: a busy target must not keep signals waiting.
    fn once(&mut self, now_ns: u64) {
        let (start, backlog) = (self.reader.position(), self.reader.backlog());
        while self.reader.position().wrapping_sub(start) <= backlog {
            let message = match self.reader.next(now_ns, &mut self.buffer) {
                Next::Nothing => break,
                Next::Skipped => None,
                Next::Message(payload) => Message::decode(payload),
            };
            let Some(message) = message else {
                self.damaged += 1;
                continue;
            };
            if let Some(watcher) = &mut self.watcher {
                watcher.on_message(&message);
            }
            self.assembler.on_message(&message);
        }
        self.assembler.settle(now_ns);
    }

    /// Reads past every unfinished message: their writers are dead, or are no longer recorded.
    fn finish(&mut self) {
        const MOST_UNFINISHED: u64 = 1024;
        let now_ns = os::now_ns();
        self.once(now_ns);
        for round in 1..=MOST_UNFINISHED {
            if self.reader.backlog() == 0 {
                break;
            }
            self.once(now_ns + round * Reader::PATIENCE_NS);
        }
    }
}

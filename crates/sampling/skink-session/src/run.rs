//! Starts a command with the agent preloaded, and records it to its end.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use skink_preload::{Obstacle, PRELOAD_VARIABLE, PathBuffer, SESSION_VARIABLE};
use skink_recorder::{Outcome, Recorder};

use crate::os::{self, SharedMemory, Target};
use crate::{Agent, Error, Finished, Launch, Observer, running};

/// `words` are the program and its arguments.
pub fn record(
    launch: &Launch,
    words: &[OsString],
    agent: &Agent,
    observer: &dyn Observer,
) -> Result<Finished, Error> {
    let texts = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let (program, obstacle) = (texts[0].clone(), obstacle_to(&words[0]));
    match obstacle {
        Some(obstacle) if obstacle.forbids_preload() => return Err(Error::Refused { program, obstacle }),
        Some(obstacle) => observer.on_warning(&format!(
            "{program} cannot be profiled: {obstacle}. Only programs that it starts can be."
        )),
        None => {}
    }
    let memory =
        SharedMemory::new().map_err(|cause| Error::System { action: "set up shared memory", cause })?;
    let agent = agent.install()?;
    let listener = running::listen(&memory.name, observer);
    let signals = os::block_all();
    let mut recorder = Recorder::open(memory.channel(), launch.options);
    let target = Target::start(
        command(launch, words, &agent, memory.address(), obstacle == Some(Obstacle::Static)),
        signals,
    )
    .map_err(|cause| Error::Start { program: program.clone(), cause })?;
    os::keep_heap_small();
    observer.on_started(target.pid(), recorder.origin_ns());

    let exit = running::run(launch, &texts, observer, &mut recorder, listener, &|pause| target.wait(pause));
    if !recorder.has_seen_a_process() {
        let reason =
            obstacle.map_or("the agent did not start in it".to_owned(), |obstacle| obstacle.to_string());
        return Err(Error::NothingRecorded { program, exit_status: exit.status, reason });
    }
    let mut profile =
        recorder.profile(Outcome { exit_status: exit.status, cpu_us: Some(exit.cpu_us), command: texts });
    if launch.tracer.is_some() {
        // A trace covers the whole run, even if sampling was paused.
        profile.run.cpu_us = exit.cpu_us;
    }
    // Freeing the recorder's tables and debug information takes longer than saving the profile, and the process is
    // about to end.
    std::mem::forget(recorder);
    std::mem::forget(memory);
    Ok(Finished { profile, signal: exit.signal })
}

fn obstacle_to(program: &OsStr) -> Option<Obstacle> {
    let (name, path) = (CString::new(program.as_bytes()).ok()?, env::var_os("PATH"));
    let mut buffer = PathBuffer::default();
    skink_preload::inspect(skink_preload::search_path(
        &name,
        path.as_deref().map(OsStr::as_bytes),
        &mut buffer,
    )?)
}

fn command(launch: &Launch, words: &[OsString], agent: &Path, session: &str, is_static: bool) -> Command {
    let prefix = if is_static { skink_preload::GLIBC_ONLY_PREFIX } else { "" };
    let [preload_name, session_name] =
        [PRELOAD_VARIABLE, SESSION_VARIABLE].map(|name| OsStr::from_bytes(name.to_bytes()));
    let inherited = env::var_os(preload_name).unwrap_or_default();
    let others =
        skink_preload::preloaded(inherited.as_bytes()).filter(|entry| !skink_preload::is_agent(entry));
    let ours = [agent]
        .into_iter()
        .chain(launch.tracer.as_deref())
        .map(|path| [prefix.as_bytes(), path.as_os_str().as_bytes()].concat());
    let preload = others.map(<[u8]>::to_vec).chain(ours).collect::<Vec<_>>().join(&b':');
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(preload_name, OsString::from_vec(preload)).env(session_name, session);
    command
}

//! Ends a run that takes too long, with its descendants.
//!
//! A run stays in Skink's process group, so that Ctrl-C and job control reach it. So its descendants are found in `/proc`.

use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

/// Waits until the child has ended, and kills it if that takes longer than `timeout`. Returns whether it did.
///
/// The caller reaps the child, so its id cannot pass to another process while it may still be signalled.
pub fn wait_or_kill(child: &Child, timeout: Duration) -> io::Result<bool> {
    let (root, (running, ended)) = (Pid::from_child(child), mpsc::channel::<()>());
    let watchdog = thread::Builder::new().spawn(move || {
        let is_late = ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
        if is_late {
            kill_tree(root);
        }
        is_late
    });
    if watchdog.is_err() {
        kill_tree(root);
    }
    let waited = retry_on_intr(|| waitid(WaitId::Pid(root), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
    drop(running);
    let is_late = watchdog?.join().map_err(|_| io::Error::other("the timeout's thread panicked"))?;
    waited?;
    Ok(is_late)
}

/// Stops each generation before it lists the next, because a running process could start or orphan children meanwhile.
fn kill_tree(root: Pid) {
    let (mut tree, mut generation) = (Vec::new(), vec![root]);
    while !generation.is_empty() {
        for &process in &generation {
            _ = kill_process(process, Signal::STOP);
        }
        tree.append(&mut generation);
        generation = children_of(&tree);
        generation.retain(|child| !tree.contains(child));
    }
    for process in tree.into_iter().rev() {
        _ = kill_process(process, Signal::KILL);
    }
}

fn children_of(parents: &[Pid]) -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        parents.contains(&Pid::from_raw(parent)?).then_some(process)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

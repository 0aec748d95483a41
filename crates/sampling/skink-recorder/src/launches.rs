//! Finds the programs that a target started but in which the agent did not load, so that the user can be warned.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skink_preload::Obstacle;
use skink_wire::record::Exec;

/// How long a program may take to load.
const TIMEOUT_NS: u64 = 60_000_000_000;

type Launch = (String, Option<Obstacle>);

#[derive(Default)]
pub struct Launches {
    /// Whether a launch is waiting for the agent's deleted file to be put back.
    pub awaits_agent: bool,
    /// By process id: each launch whose agent has not reported yet, and when it was announced.
    awaited: FxHashMap<u32, (Launch, u64)>,
    /// The processes whose agent reported before their launch was announced, as can happen with `posix_spawn`.
    early: FxHashMap<u32, u64>,
    /// The launches that were not profiled, and how often each happened.
    missed: BTreeMap<Launch, usize>,
}

impl Launches {
    pub fn on_exec(&mut self, exec: Exec, path: String, time_ns: u64) {
        let launch = (path, Obstacle::from_wire(exec.obstacle));
        let missed = if exec.spawned != 0 && self.early.remove(&exec.pid).is_some() {
            launch.1.is_some().then_some(launch)
        } else {
            self.awaited.insert(exec.pid, (launch, time_ns)).map(|(earlier, _)| earlier)
        };
        self.miss(missed);
    }

    pub fn on_exec_failed(&mut self, pid: u32) {
        self.awaited.remove(&pid);
    }

    pub fn on_agent_started(&mut self, pid: u32, time_ns: u64) {
        match self.awaited.remove(&pid) {
            // If the awaited program had an obstacle, the agent has started in a later program that it executed.
            Some((launch, _)) => self.miss(launch.1.is_some().then_some(launch)),
            None => _ = self.early.insert(pid, time_ns),
        }
    }

    pub fn give_up_waiting(&mut self, now_ns: u64) {
        let is_old = |time_ns: u64| now_ns.saturating_sub(time_ns) > TIMEOUT_NS;
        self.early.retain(|_, time_ns| !is_old(*time_ns));
        for (_, (launch, _)) in self.awaited.extract_if(|_, (_, time_ns)| is_old(*time_ns)) {
            *self.missed.entry(launch).or_default() += 1;
        }
    }

    fn miss(&mut self, launch: Option<Launch>) {
        if let Some(launch) = launch {
            *self.missed.entry(launch).or_default() += 1;
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let mut missed = self.missed.clone();
        self.awaited.values().for_each(|(launch, _)| *missed.entry(launch.clone()).or_default() += 1);
        missed.into_iter().map(|((path, obstacle), count)| {
            let times = if count > 1 { format!(" ({count} times)") } else { String::new() };
            let reason =
                obstacle.map_or("the agent did not start in it".to_owned(), |obstacle| obstacle.to_string());
            format!("{path} ran{times} but was not profiled: {reason}.")
        })
    }
}

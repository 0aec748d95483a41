//! Which process instances are running. This is the one place that follows their lifetimes.
//!
//! An instance is one program in one process: `fork` and `exec` each start a new one. It ends when it says that it exits,
//! when another instance takes its process id, or when its process is found to be gone.

use rustc_hash::FxHashMap;
use skink_profile::secrets::command_line;
use skink_wire::record::{Envelope, InstanceId, ProcessStart, SamplingOverride};

use crate::instance::ProcessInstance;

/// An instance stays known for this long after its end, because its other threads run on for a moment.
const LINGER_NS: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Processes {
    instances: FxHashMap<InstanceId, (ProcessInstance, Life)>,
    /// The latest instance of each process, by its PID namespace and id.
    latest: FxHashMap<(u64, u32), InstanceId>,
    /// Whether any program has paused its own sampling.
    pub has_had_own_pause: bool,
}

#[derive(Clone, Copy, Default)]
struct Life {
    ended_ns: Option<u64>,
    /// Whether another instance has taken its process id.
    is_replaced: bool,
}

impl Processes {
    /// Each argument in `arguments` ends with a NUL.
    pub fn on_start(&mut self, from: Envelope, start: ProcessStart, arguments: &[u8]) {
        let replaced = self.latest.insert((start.pid_namespace, start.pid), from.instance);
        if let Some((_, life)) = replaced.and_then(|id| self.instances.get_mut(&id)) {
            *life = Life { ended_ns: life.ended_ns.or(Some(from.time_ns)), is_replaced: true };
        }
        let words = arguments.strip_suffix(b"\0").unwrap_or(arguments).split(|&byte| byte == 0);
        let instance =
            ProcessInstance::new(start, from.time_ns, command_line(words.map(String::from_utf8_lossy)));
        self.instances.insert(from.instance, (instance, Life::default()));
    }

    pub fn on_end(&mut self, from: Envelope) {
        self.instances.entry(from.instance).or_default().1.ended_ns.get_or_insert(from.time_ns);
    }

    pub fn on_override(&mut self, id: InstanceId, sampling_override: Option<SamplingOverride>) {
        self.has_had_own_pause |= sampling_override == Some(SamplingOverride::Paused);
        self.get_or_add(id).sampling_override = sampling_override;
    }

    pub fn get(&self, id: InstanceId) -> Option<&ProcessInstance> {
        self.instances.get(&id).map(|(instance, _)| instance)
    }

    /// Creates the instance if its start record was lost.
    pub fn get_or_add(&mut self, id: InstanceId) -> &mut ProcessInstance {
        &mut self.instances.entry(id).or_default().0
    }

    /// Whether the instance is running, or has only just ended.
    pub fn contains(&self, id: InstanceId) -> bool {
        self.instances.contains_key(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (InstanceId, &ProcessInstance)> {
        self.instances.iter().map(|(&id, (instance, _))| (id, instance))
    }

    pub fn has_ended(&self, id: InstanceId) -> bool {
        self.instances.get(&id).is_none_or(|(_, life)| life.ended_ns.is_some())
    }

    /// Whether `/proc` and the files named after the instance's process id may now describe another instance.
    pub fn may_be_replaced(&self, id: InstanceId) -> bool {
        self.instances.get(&id).is_none_or(|(_, life)| life.is_replaced)
    }

    pub fn is_sampled(&self, id: InstanceId, is_recording_paused: bool) -> bool {
        let sampling_override = self.get(id).and_then(|instance| instance.sampling_override);
        sampling_override.unwrap_or(SamplingOverride::None).samples(is_recording_paused)
    }

    /// Counts the instances that have reported no end and that the kernel shows as running.
    pub fn count_running(&self) -> usize {
        self.iter().filter(|&(id, instance)| !self.has_ended(id) && instance.is_running()).count()
    }

    /// Checks each instance in `/proc`, since a process that is killed sends no end record.
    pub fn find_vanished(&mut self, now_ns: u64) {
        for (instance, life) in self.instances.values_mut() {
            if life.ended_ns.is_none() && instance.has_vanished() {
                life.ended_ns = Some(now_ns);
            }
        }
    }

    pub fn remove_ended(&mut self, now_ns: u64) {
        let count = self.instances.len();
        self.instances.retain(|_, (_, life)| {
            life.ended_ns.is_none_or(|ended_ns| now_ns.saturating_sub(ended_ns) < LINGER_NS)
        });
        if self.instances.len() < count {
            self.latest.retain(|_, id| self.instances.contains_key(id));
        }
    }
}

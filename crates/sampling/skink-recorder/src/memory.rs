//! How much memory the recorder may use.

use std::fs;

use crate::proc::status_field;
use crate::{cgroup, os};

const MOST_BYTES: u64 = 2 << 30;
/// The recorder takes at most this part of the machine's memory or its cgroup's, which it shares with the target.
const SHARED_PART: u64 = 4;
/// It takes this part of what its own resource limits leave. The rest is for symbols, source maps and the allocator.
const OWN_PART: u64 = 2;

/// Returns the most that samples and stacks may take, at the moment when a profile is built from them and saved.
pub fn budget() -> usize {
    let [status, machine] =
        ["/proc/self/status", "/proc/meminfo"].map(|path| fs::read_to_string(path).unwrap_or_default());
    let bytes = |text: &str, name: &str| {
        Some(status_field(text, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    };
    let shared = [bytes(&machine, "MemTotal"), cgroup::memory_limit()]
        .into_iter()
        .flatten()
        .map(|limit| limit / SHARED_PART);
    let own = os::memory_limits().into_iter().zip(["VmData", "VmSize"]);
    let own = own.map(|(limit, used)| limit.saturating_sub(bytes(&status, used).unwrap_or(0)) / OWN_PART);
    shared.chain(own).fold(MOST_BYTES, u64::min) as usize
}

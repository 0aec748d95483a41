//! The limits that this process's control groups put on memory and CPU time. A target inherits the same groups.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = "/sys/fs/cgroup";

/// Returns the lowest limit on memory, in bytes.
pub fn memory_limit() -> Option<u64> {
    let files = folders("memory")
        .into_iter()
        .flat_map(|folder| ["memory.max", "memory.limit_in_bytes"].map(|name| folder.join(name)));
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// The statistics of each group that limits CPU time.
pub struct CpuLimits(Vec<PathBuf>);

impl CpuLimits {
    pub fn find() -> Self {
        let has_quota = |folder: &PathBuf| {
            let quota = |name| fs::read_to_string(folder.join(name)).ok();
            quota("cpu.max")
                .or_else(|| quota("cpu.cfs_quota_us"))
                .is_some_and(|text| text.starts_with(|it: char| it.is_ascii_digit()))
        };
        CpuLimits(
            folders("cpu").into_iter().filter(has_quota).map(|folder| folder.join("cpu.stat")).collect(),
        )
    }

    /// Returns how long the most limited group has been throttled since it was created, summed over its CPUs.
    pub fn throttled_ns(&self) -> u64 {
        self.0.iter().filter_map(|file| throttled_ns(&fs::read_to_string(file).ok()?)).max().unwrap_or(0)
    }
}

fn throttled_ns(statistics: &str) -> Option<u64> {
    statistics.lines().find_map(|line| match line.split_once(' ')? {
        ("throttled_usec", value) => value.parse::<u64>().ok()?.checked_mul(1000),
        ("throttled_time", value) => value.parse().ok(),
        _ => None,
    })
}

fn folders(controller: &str) -> Vec<PathBuf> {
    folders_in(&fs::read_to_string("/proc/self/cgroup").unwrap_or_default(), controller)
}

/// Returns the folders of the group and its ancestors, in version 1 and 2 of the hierarchy. A container may see its own
/// group as the root, so not all of them exist.
fn folders_in(memberships: &str, controller: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for line in memberships.lines() {
        let Some((controllers, group)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(":/"))
        else {
            continue;
        };
        if controllers.is_empty() || controllers.split(',').any(|name| name == controller) {
            folders.extend(
                Path::new(group).ancestors().map(|group| Path::new(ROOT).join(controllers).join(group)),
            );
        }
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_are_read() {
        let found = folders_in("4:memory:/other\n3:cpu,cpuacct:/job\n0::/a/b\n", "cpu");
        let expected =
            ["cpu,cpuacct/job", "cpu,cpuacct", "a/b", "a", ""].map(|name| Path::new(ROOT).join(name));
        assert_eq!(found, expected);
        assert_eq!(throttled_ns("nr_throttled 2\nthrottled_usec 7\n"), Some(7000));
        assert_eq!(throttled_ns("nr_throttled 2\nthrottled_time 7\n"), Some(7));
    }
}

//! Says why the kernel has refused access to a process, and what would help.

use std::{fs, io};

use crate::process::Process;

const CAP_SYS_PTRACE: u32 = 19;

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The process that traces it already.
    tracer: Option<u32>,
    /// Its user, if that or its group is not Skink's.
    other_user: Option<u32>,
    /// Whether Skink has `CAP_SYS_PTRACE`.
    is_capable: bool,
    /// The value of `kernel.yama.ptrace_scope`.
    yama: u32,
    /// Whether Skink runs under a seccomp filter.
    has_filter: bool,
}

/// Returns any error but a refusal as it is.
pub fn explain(process: &Process, error: io::Error) -> io::Error {
    let own = Process::open(std::process::id()).ok();
    let Some(own) =
        own.filter(|_| matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported))
    else {
        return error;
    };
    let tracers = skink_recorder::proc::ids_in(process.folder().join("task"))
        .filter_map(|tid| Process::open(tid).ok()?.status("TracerPid").parse().ok());
    let is_other = ["Uid", "Gid"].iter().any(|name| process.status(name) != own.status(name));
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    io::Error::other(cause(Facts {
        tracer: tracers.max().filter(|&tracer| tracer != 0),
        other_user: process
            .status("Uid")
            .split_whitespace()
            .nth(1)
            .and_then(|user| user.parse().ok())
            .filter(|_| is_other),
        is_capable: u64::from_str_radix(&own.status("CapEff"), 16)
            .is_ok_and(|set| set >> CAP_SYS_PTRACE & 1 == 1),
        yama: scope.trim().parse().unwrap_or(0),
        has_filter: own.status("Seccomp") == "2",
    }))
}

fn cause(facts: Facts) -> String {
    const INSPECTOR: &str = "For Node.js, --inspector needs no ptrace";
    match facts {
        Facts { tracer: Some(tracer), .. } => format!("process {tracer} is debugging it. End that first"),
        Facts { other_user: Some(user), is_capable: false, .. } => {
            format!("it runs as another user or group (user {user}). Run Skink as that user, or with sudo")
        }
        Facts { yama: 3, .. } => format!("Yama forbids all ptrace on this machine (kernel.yama.ptrace_scope is 3). {INSPECTOR}"),
        Facts { yama: scope @ 1..=2, is_capable: false, .. } => format!(
            "Yama restricts ptrace (kernel.yama.ptrace_scope is {scope}). Run Skink with sudo, or give its container CAP_SYS_PTRACE. {INSPECTOR}"
        ),
        Facts { has_filter: true, .. } => format!(
            "ptrace was refused, and Skink runs under a seccomp filter. Give its container CAP_SYS_PTRACE, or attach from the host. {INSPECTOR}"
        ),
        _ => "it has made itself non-dumpable, has more capabilities than Skink, or is protected by SELinux or AppArmor. Run Skink with sudo".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_blamed_only_where_it_applies() {
        let under =
            |yama, is_capable| cause(Facts { yama, is_capable, has_filter: true, ..Facts::default() });
        assert!(
            under(1, false)
                .starts_with("Yama restricts ptrace (kernel.yama.ptrace_scope is 1). Run Skink with sudo")
        );
        assert!(under(2, true).contains("seccomp"));
        assert!(under(3, true).starts_with("Yama forbids"));
        assert!(cause(Facts { yama: 1, other_user: Some(33), ..Facts::default() }).contains("(user 33)"));
    }
}

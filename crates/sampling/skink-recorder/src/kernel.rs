//! Warns about old kernels. They send a CPU timer's signal straight from the tick, which can catch a thread that is
//! about to sleep and make its system call fail.

use std::{env, fs};

/// For each architecture, the first version that defers the signal until the thread returns to user mode.
const DEFERS_TIMERS: [(&str, [u32; 2]); 4] =
    [("x86_64", [5, 10]), ("aarch64", [5, 16]), ("riscv64", [6, 1]), ("loongarch64", [6, 13])];

pub fn warning() -> Option<String> {
    warning_for(env::consts::ARCH, &fs::read_to_string("/proc/sys/kernel/osrelease").ok()?)
}

fn warning_for(architecture: &str, release: &str) -> Option<String> {
    let (_, [major, minor]) = DEFERS_TIMERS.into_iter().find(|&(name, _)| name == architecture)?;
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    ([numbers.next()??, numbers.next()??] < [major, minor]).then(|| {
        format!("Before Linux {major}.{minor}, a sample can now and then make a system call fail with EINTR.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_kernel_gets_a_warning() {
        assert!(warning_for("aarch64", "5.15.0-91-generic\n").unwrap().contains("5.16"));
        assert!(warning_for("loongarch64", "6.6+").is_some());
        assert_eq!(
            ["5.16", "6.2.0", "unknown"].map(|release| warning_for("aarch64", release)),
            [None, None, None]
        );
    }
}

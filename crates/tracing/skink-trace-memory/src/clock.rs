//! The probes' clock: the processor's counter where that is steady, and otherwise `CLOCK_MONOTONIC`.

#[derive(Clone, Copy)]
pub struct Clock {
    pub uses_counter: bool,
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! read_counter {
    ($instruction:literal) => {
        #[inline(always)]
        fn counter() -> u64 {
            let ticks: u64;
            // SAFETY: Linux lets every program read this counter, as its own vDSO does.
            unsafe { core::arch::asm!($instruction, out(reg) ticks, options(nomem, nostack, preserves_flags)) };
            // The value is scaled up because a tick can be longer than a probe, whose cost is kept in whole units.
            ticks << 6
        }
    };
}

cfg_select! {
    target_arch = "x86_64" => {
        #[inline(always)]
        fn counter() -> u64 {
            // SAFETY: every x86_64 has the instruction.
            unsafe { core::arch::x86_64::_rdtsc() }
        }

        const CLOCK_SOURCE: &str = "tsc";
    }
    target_arch = "aarch64" => {
        read_counter!("mrs {}, cntvct_el0");
        const CLOCK_SOURCE: &str = "arch_sys_counter";
    }
    target_arch = "riscv64" => {
        read_counter!("rdtime {}");
        const CLOCK_SOURCE: &str = "riscv_clocksource";
    }
    target_arch = "loongarch64" => {
        read_counter!("rdtime.d {}, $zero");
        const CLOCK_SOURCE: &str = "Constant";
    }
}

/// The kernel lists the counter as a clock source only if it runs at a constant rate, and agrees between cores.
fn has_steady_counter() -> bool {
    let sources =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == CLOCK_SOURCE))
}

impl Clock {
    pub fn best() -> Self {
        Clock { uses_counter: has_steady_counter() }
    }

    /// Returns the time in ticks, whose length the recorder measures.
    #[inline(always)]
    pub fn now(self) -> u64 {
        if self.uses_counter { counter() } else { monotonic_ns() }
    }
}

pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

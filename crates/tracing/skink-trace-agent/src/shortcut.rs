//! A fast thread-local pointer. A shared library's `thread_local!` calls `__tls_get_addr`, which would be a tenth of a
//! probe's cost, and stable Rust cannot ask for another TLS model.

use std::arch::{asm, global_asm};

global_asm!(
    ".pushsection .tbss.skink_shortcut,\"awT\",@nobits",
    ".globl skink_shortcut",
    ".hidden skink_shortcut",
    ".balign 8",
    "skink_shortcut: .zero 8",
    ".popsection",
);

/// Returns the address of this thread's copy of the variable above, by the initial-exec TLS model.
#[inline(always)]
fn location() -> *mut *const () {
    let location;
    // SAFETY: the instructions read only the thread pointer, and an offset that the loader has set.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => {
                asm!("mov {0}, fs:[0]", "add {0}, [rip + skink_shortcut@gottpoff]",
                    out(reg) location, options(nostack, readonly))
            }
            target_arch = "aarch64" => {
                asm!("adrp {0}, :gottprel:skink_shortcut", "ldr {0}, [{0}, :gottprel_lo12:skink_shortcut]",
                    "mrs {1}, tpidr_el0", "add {0}, {0}, {1}",
                    out(reg) location, out(reg) _, options(nostack, readonly))
            }
            target_arch = "riscv64" => {
                asm!("la.tls.ie {0}, skink_shortcut", "add {0}, {0}, tp", out(reg) location, options(nostack, readonly))
            }
            target_arch = "loongarch64" => {
                asm!("la.tls.ie {0}, skink_shortcut", "add.d {0}, {0}, $tp", out(reg) location, options(nostack, readonly))
            }
        }
    }
    location
}

#[inline(always)]
pub fn get() -> *const () {
    // SAFETY: the variable is this thread's, and lives as long.
    unsafe { location().read_volatile() }
}

pub fn set(pointer: *const ()) {
    // SAFETY: as in `get`.
    unsafe { location().write_volatile(pointer) }
}

//! One pointer for each thread. A library's `thread_local!` goes through `__tls_get_addr`, which would be a tenth of a
//! probe's cost, and stable Rust cannot ask for another model.

cfg_select! {
    target_arch = "x86_64" => {
        use std::arch::{asm, global_asm};

        global_asm!(
            ".pushsection .tbss.skink_shortcut,\"awT\",@nobits",
            ".globl skink_shortcut",
            ".hidden skink_shortcut",
            ".balign 8",
            "skink_shortcut: .zero 8",
            ".popsection",
        );

        #[inline(always)]
        pub fn get() -> *const () {
            let pointer;
            // SAFETY: it reads this thread's copy of the variable above.
            unsafe {
                asm!("mov {0}, [rip + skink_shortcut@gottpoff]", "mov {0}, fs:[{0}]", out(reg) pointer,
                    options(nostack, readonly, preserves_flags));
            }
            pointer
        }

        pub fn set(pointer: *const ()) {
            // SAFETY: it writes this thread's copy of the variable above.
            unsafe {
                asm!("mov {0}, [rip + skink_shortcut@gottpoff]", "mov fs:[{0}], {1}", out(reg) _, in(reg) pointer,
                    options(nostack, preserves_flags));
            }
        }
    }
    _ => {
        thread_local!(static POINTER: std::cell::Cell<*const ()> = const { std::cell::Cell::new(std::ptr::null()) });

        #[inline(always)]
        pub fn get() -> *const () {
            POINTER.get()
        }

        pub fn set(pointer: *const ()) {
            POINTER.set(pointer);
        }
    }
}

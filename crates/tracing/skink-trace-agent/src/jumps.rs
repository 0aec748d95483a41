//! Follows `longjmp` and `vfork`, after which functions are left without their exit hooks.
//!
//! `setjmp` and `vfork` return twice, so no function can wrap them. Each interposer is a stub that takes a note, and
//! then jumps to the original with the caller's stack and return address.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use skink_os::Scope;
use skink_trace_memory::Writer;
use skink_trace_memory::records::Topic;

use crate::{session, thread};

/// How many calls of `setjmp` a thread remembers. Beyond that, the outermost but one is dropped.
const MAX_LANDINGS: usize = 64;

/// Where a `longjmp` with this buffer continues.
#[derive(Clone, Copy)]
struct Landing {
    buffer: usize,
    /// How many traced calls were under way, and the key of the innermost.
    depth: usize,
    key: Option<u64>,
}

impl Landing {
    fn at(buffer: usize, depth: usize, writer: &Writer) -> Self {
        Landing { buffer, depth, key: depth.checked_sub(1).and_then(|index| writer.key_at(index)) }
    }

    /// Whether the call that it was set in can still be under way.
    fn is_live(&self, writer: &Writer) -> bool {
        self.depth <= writer.depth() && Landing::at(self.buffer, self.depth, writer).key == self.key
    }
}

/// A thread's landings, the outermost first.
pub struct Landings {
    all: [Cell<Landing>; MAX_LANDINGS],
    count: Cell<usize>,
}

impl Landings {
    pub const fn new() -> Self {
        Landings {
            all: [const { Cell::new(Landing { buffer: 0, depth: 0, key: None }) }; MAX_LANDINGS],
            count: Cell::new(0),
        }
    }

    fn add(&self, new: Landing, is_live: impl Fn(&Landing) -> bool) {
        let mut count = self.count.get();
        let is_over = |old: Landing| !is_live(&old) || (old.buffer, old.depth) == (new.buffer, new.depth);
        while count > 0 && is_over(self.all[count - 1].get()) {
            count -= 1;
        }
        if count == MAX_LANDINGS {
            self.all[1..].windows(2).for_each(|pair| pair[0].set(pair[1].get()));
            count -= 1;
        }
        self.all[count].set(new);
        self.count.set(count + 1);
    }

    fn depth_for(&self, buffer: usize, writer: &Writer) -> Option<usize> {
        let mut landings = self.all[..self.count.get()].iter().rev().map(Cell::get);
        landings
            .find(|landing| landing.buffer == buffer && landing.is_live(writer))
            .map(|landing| landing.depth)
    }
}

fn on_setjmp(buffer: usize) {
    let local = thread::local();
    if local.has_writer() {
        local.with_writer(false, |writer| {
            local.landings.add(Landing::at(buffer, writer.depth(), writer), |landing| landing.is_live(writer))
        });
    } else {
        local.landings.add(Landing { buffer, depth: 0, key: None }, |_| true);
    }
}

fn on_longjmp(buffer: usize) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let find = |writer: &Writer| {
        let depth = thread::local().landings.depth_for(buffer, writer);
        if depth.is_none() && writer.depth() > 0 && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            let text = "Some callers are wrong, because Skink could not tell which `setjmp` a `longjmp` returned to.";
            session::get()?.note(Topic::Warning, text);
        }
        depth
    };
    if thread::local().has_writer() {
        thread::local().leave(find, false, 0);
    }
}

fn on_vfork(_: usize) {
    thread::local().lend_to_child();
}

fn original(known: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    if known.load(Ordering::Relaxed).is_null() {
        known.store(Scope::NEXT.find(name).map_or(std::ptr::null_mut(), NonNull::as_ptr), Ordering::Relaxed);
    }
    known.load(Ordering::Relaxed)
}

/// Defines each stub, which passes its first argument to `$note`. None of the functions has more than two.
macro_rules! interpose {
    ($($name:ident = $text:literal => $note:ident;)*) => {
        $(mod $name {
            use super::*;

            pub static ORIGINAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

            extern "C" fn before(argument: usize) -> *mut c_void {
                skink_os::keeping_errno(|| {
                    if session::is_libc_up() {
                        $note(argument);
                    }
                    original(&ORIGINAL, $text)
                })
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                cfg_select! {
                    target_arch = "x86_64" => {
                        core::arch::naked_asm!(
                            "push rdi", "push rsi", "push rax",
                            "call {before}",
                            "pop rsi", "pop rsi", "pop rdi",
                            "jmp rax",
                            before = sym before,
                        )
                    }
                    target_arch = "aarch64" => {
                        core::arch::naked_asm!(
                            "stp x0, x1, [sp, -32]!", "str x30, [sp, 16]",
                            "bl {before}",
                            "mov x16, x0",
                            "ldr x30, [sp, 16]", "ldp x0, x1, [sp], 32",
                            "br x16",
                            before = sym before,
                        )
                    }
                    target_arch = "riscv64" => {
                        core::arch::naked_asm!(
                            "addi sp, sp, -32", "sd a0, 0(sp)", "sd a1, 8(sp)", "sd ra, 16(sp)",
                            "call {before}",
                            "mv t1, a0",
                            "ld a0, 0(sp)", "ld a1, 8(sp)", "ld ra, 16(sp)", "addi sp, sp, 32",
                            "jr t1",
                            before = sym before,
                        )
                    }
                    target_arch = "loongarch64" => {
                        core::arch::naked_asm!(
                            "addi.d $sp, $sp, -32", "st.d $a0, $sp, 0", "st.d $a1, $sp, 8", "st.d $ra, $sp, 16",
                            "bl {before}",
                            "move $t0, $a0",
                            "ld.d $a0, $sp, 0", "ld.d $a1, $sp, 8", "ld.d $ra, $sp, 16", "addi.d $sp, $sp, 32",
                            "jr $t0",
                            before = sym before,
                        )
                    }
                }
            }
        })*

        /// Looks the originals up now, since the first `longjmp` may be in a signal handler.
        pub fn find_originals() {
            $(original(&$name::ORIGINAL, $text);)*
        }
    };
}

interpose! {
    setjmp = c"setjmp" => on_setjmp;
    _setjmp = c"_setjmp" => on_setjmp;
    __sigsetjmp = c"__sigsetjmp" => on_setjmp;
    longjmp = c"longjmp" => on_longjmp;
    _longjmp = c"_longjmp" => on_longjmp;
    siglongjmp = c"siglongjmp" => on_longjmp;
    __longjmp_chk = c"__longjmp_chk" => on_longjmp;
    vfork = c"vfork" => on_vfork;
}

//! The `execl` family. Rust cannot define variadic functions, so each is a stub that pushes the five
//! register arguments in front of those on the stack, which makes them one array.

macro_rules! with_argument_array {
    ($name:ident => $target:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {target}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                target = sym $target,
            )
        }
    };
}

with_argument_array!(execl => super::execv);
with_argument_array!(execlp => super::execvp);
with_argument_array!(execle => super::execle_array);

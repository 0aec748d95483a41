//! The `execl` family. Rust cannot define variadic functions, so each is a stub that stores the arguments
//! that came in registers in front of those on the stack, which makes them one array.

macro_rules! with_argument_array {
    ($name:ident => $target:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            cfg_select! {
                target_arch = "x86_64" => {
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
                target_arch = "aarch64" => {
                    core::arch::naked_asm!(
                        "stp x30, x1, [sp, -64]!",
                        "stp x2, x3, [sp, 16]", "stp x4, x5, [sp, 32]", "stp x6, x7, [sp, 48]",
                        "add x1, sp, 8",
                        "bl {target}",
                        "ldr x30, [sp], 64",
                        "ret",
                        target = sym $target,
                    )
                }
                target_arch = "riscv64" => {
                    core::arch::naked_asm!(
                        "addi sp, sp, -64",
                        "sd ra, 0(sp)",
                        ".irp n, 1,2,3,4,5,6,7", "sd a\\n, 8 * \\n(sp)", ".endr",
                        "addi a1, sp, 8",
                        "call {target}",
                        "ld ra, 0(sp)",
                        "addi sp, sp, 64",
                        "ret",
                        target = sym $target,
                    )
                }
                target_arch = "loongarch64" => {
                    core::arch::naked_asm!(
                        "addi.d $sp, $sp, -64",
                        "st.d $ra, $sp, 0",
                        ".irp n, 1,2,3,4,5,6,7", "st.d $a\\n, $sp, 8 * \\n", ".endr",
                        "addi.d $a1, $sp, 8",
                        "bl {target}",
                        "ld.d $ra, $sp, 0",
                        "addi.d $sp, $sp, 64",
                        "ret",
                        target = sym $target,
                    )
                }
            }
        }
    };
}

with_argument_array!(execl => super::execv);
with_argument_array!(execlp => super::execvp);
with_argument_array!(execle => super::execle_array);

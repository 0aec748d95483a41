use core::arch::naked_asm;

/// Generated code does not keep the stack aligned. V8 keeps no value in r10, its scratch register.
///
/// # Safety
/// Only a deopt exit may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stub<const INDEX: usize>() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
        "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r11", r"push \register", ".endr",
        "and rsp, -16", "sub rsp, 256",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"movaps [rsp + 16 * \index], xmm\index", ".endr",
        "mov rdi, [rbp + 8]", "mov esi, {index}", "call {on_deopt}", "mov r10, rax",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"movaps xmm\index, [rsp + 16 * \index]", ".endr",
        "lea rsp, [rbp - 64]",
        ".irp register, r11, r9, r8, rdi, rsi, rdx, rcx, rax", r"pop \register", ".endr",
        "pop rbp", ".cfi_def_cfa rsp, 8", ".cfi_restore rbp",
        "jmp r10",
        ".cfi_endproc",
        index = const INDEX,
        on_deopt = sym super::on_deopt,
    )
}

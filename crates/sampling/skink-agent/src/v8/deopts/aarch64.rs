use core::arch::naked_asm;

/// The stub uses x16 and x17, which are V8's scratch registers and hold no value.
///
/// # Safety
/// Only a deopt exit may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stub<const INDEX: usize>() {
    naked_asm!(
        ".cfi_startproc",
        // This is `bti jc`, for a process with guarded branch targets.
        "hint #38",
        "stp x29, x30, [sp, #-16]!", ".cfi_def_cfa_offset 16", ".cfi_offset x29, -16", ".cfi_offset x30, -8",
        "mov x29, sp", ".cfi_def_cfa_register x29",
        "sub sp, sp, #672",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"str q\index, [sp, #16 * \index]", ".endr",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18", r"str x\index, [sp, #512 + 8 * \index]", ".endr",
        "mov x0, x30", "mov x1, #{index}", "bl {on_deopt}", "mov x17, x0",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"ldr q\index, [sp, #16 * \index]", ".endr",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18", r"ldr x\index, [sp, #512 + 8 * \index]", ".endr",
        "mov sp, x29", ".cfi_def_cfa_register sp",
        "ldp x29, x30, [sp], #16", ".cfi_def_cfa_offset 0", ".cfi_restore x29", ".cfi_restore x30",
        "br x17",
        ".cfi_endproc",
        index = const INDEX,
        on_deopt = sym super::on_deopt,
    )
}

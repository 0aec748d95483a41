use core::arch::naked_asm;

/// Generated code does not keep the stack aligned. The exit has called through t6, so that holds no value.
///
/// # Safety
/// Only a deopt exit may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stub<const INDEX: usize>() {
    naked_asm!(
        ".option push", ".option arch, +d",
        ".cfi_startproc",
        "addi sp, sp, -16", ".cfi_def_cfa_offset 16",
        "sd ra, 8(sp)", "sd s0, 0(sp)", ".cfi_offset ra, -8", ".cfi_offset s0, -16",
        "addi s0, sp, 16", ".cfi_def_cfa s0, 0",
        "andi sp, sp, -16", "addi sp, sp, -512",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"fsd f\index, 8 * \index(sp)", ".endr",
        ".irp index, 5,6,7,10,11,12,13,14,15,16,17,28,29,30", r"sd x\index, 256 + 8 * \index(sp)", ".endr",
        "mv a0, ra", "li a1, {index}", "call {on_deopt}", "mv t6, a0",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"fld f\index, 8 * \index(sp)", ".endr",
        ".irp index, 5,6,7,10,11,12,13,14,15,16,17,28,29,30", r"ld x\index, 256 + 8 * \index(sp)", ".endr",
        "addi sp, s0, -16", ".cfi_def_cfa sp, 16",
        "ld ra, 8(sp)", "ld s0, 0(sp)", ".cfi_restore ra", ".cfi_restore s0",
        "addi sp, sp, 16", ".cfi_def_cfa_offset 0",
        "jr t6",
        ".cfi_endproc",
        ".option pop",
        index = const INDEX,
        on_deopt = sym super::on_deopt,
    )
}

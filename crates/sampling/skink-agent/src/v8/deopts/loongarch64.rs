use core::arch::naked_asm;

/// Generated code does not keep the stack aligned. V8 keeps no value in t7, one of its scratch registers.
///
/// # Safety
/// Only a deopt exit may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stub<const INDEX: usize>() {
    naked_asm!(
        ".cfi_startproc",
        "addi.d $sp, $sp, -16", ".cfi_def_cfa_offset 16",
        "st.d $ra, $sp, 8", "st.d $fp, $sp, 0", ".cfi_offset 1, -8", ".cfi_offset 22, -16",
        "addi.d $fp, $sp, 16", ".cfi_def_cfa 22, 0",
        "bstrins.d $sp, $zero, 3, 0", "addi.d $sp, $sp, -432",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"fst.d $f\index, $sp, 8 * \index", ".endr",
        ".irp index, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,20", r"st.d $r\index, $sp, 256 + 8 * \index", ".endr",
        "move $a0, $ra", "ori $a1, $zero, {index}", "bl {on_deopt}", "move $t7, $a0",
        ".irp index, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        r"fld.d $f\index, $sp, 8 * \index", ".endr",
        ".irp index, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,20", r"ld.d $r\index, $sp, 256 + 8 * \index", ".endr",
        "addi.d $sp, $fp, -16", ".cfi_def_cfa 3, 16",
        "ld.d $ra, $sp, 8", "ld.d $fp, $sp, 0", ".cfi_restore 1", ".cfi_restore 22",
        "addi.d $sp, $sp, 16", ".cfi_def_cfa_offset 0",
        "jr $t7",
        ".cfi_endproc",
        index = const INDEX,
        on_deopt = sym super::on_deopt,
    )
}

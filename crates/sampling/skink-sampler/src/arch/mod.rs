//! The architecture-specific parts of the signal handler, with a folder for each architecture.

use libc::ucontext_t;
pub use skink_unwind::arch::Host;
use skink_unwind::arch::{Arch, Register};
use skink_unwind::{CodeAddress, Registers};

cfg_select! {
    target_arch = "x86_64" => {
        mod x86_64;
        pub use x86_64::*;
    }
    _ => {
        #[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
        #[cfg_attr(target_arch = "riscv64", path = "riscv64/mod.rs")]
        #[cfg_attr(target_arch = "loongarch64", path = "loongarch64/mod.rs")]
        mod machine;
        mod risc;
        pub use self::{machine::*, risc::*};
    }
}

pub fn stack_pointer(context: &ucontext_t) -> u64 {
    register(context, Host::STACK_POINTER.0)
}

pub fn registers(context: &ucontext_t) -> Registers {
    let mut registers = Registers::new(CodeAddress::InstructionPointer(instruction_pointer(context)));
    (0..REGISTERS).for_each(|number| registers.set(Register(number), register(context, number)));
    registers
}

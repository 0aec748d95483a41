//! What a look-up asks for, and what it finds.

use skink_profile::{Function, FunctionKind, Id, Library};

/// A virtual address as the library's ELF file has it, without the load bias.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NativeAddress {
    pub library: Id<Library>,
    pub address: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NativeFrame {
    pub name: String,
    /// Where the function is declared.
    pub file: Option<String>,
    pub declared_line: Option<u32>,
    /// The line that is running, if it is in that file.
    pub line: Option<u32>,
}

impl NativeFrame {
    pub fn function(&self, library: Id<Library>) -> Function {
        Function {
            file: self.file.clone(),
            line: self.declared_line,
            library: Some(library),
            ..Function::named(&self.name, FunctionKind::Native)
        }
    }
}

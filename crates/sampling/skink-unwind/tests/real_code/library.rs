//! A shared library, as if it were loaded at address 0.

use std::path::PathBuf;
use std::process::Command;

use object::{Object, ObjectSection};
use skink_unwind::{Module, Modules, Section};

pub struct Library {
    pub path: PathBuf,
    /// `.eh_frame_hdr`, `.eh_frame` and `.text`
    sections: [(u64, Vec<u8>); 3],
}

impl Library {
    pub fn find(name: &str) -> Self {
        let found = xtask::output(Command::new("g++").arg(format!("-print-file-name={name}"))).unwrap();
        let path = PathBuf::from(found.trim());
        let bytes = std::fs::read(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
        let file = object::File::parse(&*bytes).unwrap();
        let sections =
            [".eh_frame_hdr", ".eh_frame", ".text"].map(|name| file.section_by_name(name).unwrap());
        Library {
            path,
            sections: sections.map(|section| (section.address(), section.data().unwrap().to_vec())),
        }
    }

    pub fn module(&self) -> Only<'_> {
        let [eh_frame_hdr, eh_frame, _] =
            self.sections.each_ref().map(|(address, bytes)| Section { address: *address, bytes });
        Only(Module { id: 1, eh_frame_hdr, eh_frame })
    }

    pub fn code(&self, address: u64) -> &[u8] {
        let [.., (start, text)] = &self.sections;
        address.checked_sub(*start).and_then(|offset| text.get(offset as usize..)).unwrap_or_default()
    }
}

pub struct Only<'a>(Module<'a>);

impl Modules for Only<'_> {
    fn find(&mut self, _: u64) -> Option<&Module<'_>> {
        Some(&self.0)
    }
}

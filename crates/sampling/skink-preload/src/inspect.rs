//! Reads just enough of a program to tell whether its loader will preload the agent.

use core::ffi::CStr;
use core::fmt;

use crate::file::{self, File};
use crate::path::file_name;

/// The kernel's own limits on `#!`.
const MAX_INTERPRETERS: u32 = 4;
const FIRST_LINE_BYTES: usize = 256;

const MAX_PROGRAM_HEADERS: u16 = 64;
const PT_INTERP: u32 = 3;

const OUR_MACHINE: u16 = cfg_select! {
    target_arch = "x86_64" => { 62 }
    target_arch = "aarch64" => { 183 }
    target_arch = "riscv64" => { 243 }
    target_arch = "loongarch64" => { 258 }
};

/// Why the agent cannot be preloaded into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Static = 1,
    Privileged,
    OtherLibc,
    OtherArchitecture,
    /// The process that starts the program cannot open the agent or the recording.
    OutOfReach,
    /// The agent's file is gone, and the recorder could not install it again.
    AgentDeleted,
}

impl Obstacle {
    pub fn from_wire(value: u32) -> Option<Self> {
        use Obstacle::*;
        let all = [Static, Privileged, OtherLibc, OtherArchitecture, OutOfReach, AgentDeleted];
        all.into_iter().find(|&obstacle| obstacle as u32 == value)
    }

    /// Whether `LD_PRELOAD` must not name the agent. A static program ignores the variable, and passes it on to
    /// children that may preload the agent. Any other loader would complain or fail.
    pub fn forbids_preload(self) -> bool {
        self != Obstacle::Static
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Obstacle::Static => "it is statically linked",
            Obstacle::Privileged => "it is setuid, setgid or has file capabilities",
            Obstacle::OtherLibc => "it uses a C library other than glibc, such as musl",
            Obstacle::OtherArchitecture => "it is built for another architecture",
            Obstacle::OutOfReach => "it runs as another user or in a sandbox",
            Obstacle::AgentDeleted => "Skink's agent was deleted from its cache, and could not be put back",
        })
    }
}

/// Returns why the agent cannot be preloaded into the program at `path`, or into its interpreter if it is a script.
/// Returns `None` if no obstacle is found.
pub fn inspect(path: &CStr) -> Option<Obstacle> {
    inspect_nested(path, MAX_INTERPRETERS)
}

fn inspect_nested(path: &CStr, interpreters_left: u32) -> Option<Obstacle> {
    let status = file::executable(path)?;
    let file = File::open(path);
    let mut buffer = [0; FIRST_LINE_BYTES];
    let start = file.as_ref().map_or(&[][..], |file| file.read_at(0, &mut buffer));
    if let Some(line) = start.strip_prefix(b"#!") {
        let name = line.split(|byte| b" \t\n".contains(byte)).find(|word| !word.is_empty())?;
        let mut interpreter = [0; FIRST_LINE_BYTES];
        interpreter[..name.len()].copy_from_slice(name);
        return inspect_nested(
            CStr::from_bytes_until_nul(&interpreter).ok()?,
            interpreters_left.checked_sub(1)?,
        );
    }
    if file::gains_privileges(path, &status) {
        return Some(Obstacle::Privileged);
    }
    // glibc's loader has no interpreter of its own, yet it preloads when it is run as a program.
    if file_name(path.to_bytes()).starts_with(b"ld-linux") {
        return None;
    }
    inspect_elf(&file?, start)
}

fn inspect_elf(file: &File, header: &[u8]) -> Option<Obstacle> {
    let class = header.strip_prefix(b"\x7fELF")?.first()?;
    if *class != 2 || u16::from_ne_bytes(field(header, 18)?) != OUR_MACHINE {
        return Some(Obstacle::OtherArchitecture);
    }
    let table = u64::from_ne_bytes(field(header, 32)?);
    let entry_size = u16::from_ne_bytes(field(header, 54)?);
    for index in 0..u16::from_ne_bytes(field(header, 56)?).min(MAX_PROGRAM_HEADERS) {
        let mut buffer = [0; 16];
        let entry = file.read_at(table.checked_add(u64::from(index) * u64::from(entry_size))?, &mut buffer);
        if u32::from_ne_bytes(field(entry, 0)?) == PT_INTERP {
            let mut buffer = [0; 512];
            let loader = file.read_at(u64::from_ne_bytes(field(entry, 8)?), &mut buffer);
            return is_foreign_loader(CStr::from_bytes_until_nul(loader).ok()?)
                .then_some(Obstacle::OtherLibc);
        }
    }
    Some(Obstacle::Static)
}

fn is_foreign_loader(path: &CStr) -> bool {
    let name = file_name(path.to_bytes());
    [&b"ld-musl"[..], b"libc.musl", b"ld-uClibc", b"ld64-uClibc", b"linker"]
        .iter()
        .any(|known| name.starts_with(known))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

//! Copies of a real program's stacks, and two unwinders that read them. The benchmark uses this too.

use std::ops::ControlFlow;
use std::process::Command;

use framehop::{ExplicitModuleSectionInfo, Unwinder};
use gimli::CallFrameInstruction::{NegateRaState, Nop};
use gimli::{BaseAddresses, EhFrame, LittleEndian, UnwindSection, Vendor};
use skink_unwind::arch::{Arch, Register};
use skink_unwind::{CachedRule, CodeAddress, End, Memory, Module, Modules, Registers, Section, walk};

pub struct Snapshots<'a> {
    /// Each one's code and tables, by address.
    files: Vec<(Section<'a>, Module<'a>)>,
    pub stacks: Vec<Stack<'a>>,
}

pub struct Stack<'a> {
    pub instruction_pointer: u64,
    pub registers: [u64; 32],
    bytes: Section<'a>,
}

/// Builds and runs the program.
pub fn take(flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (program, source) = (folder.path().join("snapshots"), "tests/real_code/snapshots.cpp");
    let mut compile = Command::new("g++");
    compile.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-O2", "-Wl,-z,now", source, "-o"]);
    xtask::run(compile.arg(&program).args(flags)).unwrap();
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    output.stdout
}

fn next_word(bytes: &mut &[u8]) -> u64 {
    u64::from_le_bytes(bytes.split_off(..8).unwrap().try_into().unwrap())
}

fn next_section<'a>(bytes: &mut &'a [u8]) -> Section<'a> {
    let (address, length) = (next_word(bytes), next_word(bytes));
    Section { address, bytes: bytes.split_off(..length as usize).unwrap() }
}

#[inline]
fn from<'a>(section: &Section<'a>, address: u64) -> Option<&'a [u8]> {
    section.bytes.get(address.wrapping_sub(section.address) as usize..)
}

impl Stack<'_> {
    #[inline]
    fn word(&self, address: u64) -> Option<u64> {
        from(&self.bytes, address)?.first_chunk().map(|bytes| u64::from_le_bytes(*bytes))
    }
}

impl<'a> Snapshots<'a> {
    pub fn parse(mut output: &'a [u8]) -> Self {
        let bytes = &mut output;
        let mut files = Vec::from_iter((1..=next_word(bytes) as u32).map(|id| {
            let (code, eh_frame_hdr) = (next_section(bytes), next_section(bytes));
            let address = Module::eh_frame_address(eh_frame_hdr).unwrap();
            let eh_frame = Section { address, bytes: from(&eh_frame_hdr, address).unwrap_or_default() };
            (code, Module { id, eh_frame_hdr, eh_frame })
        }));
        files.sort_by_key(|(code, _)| code.address);
        let mut stacks = Vec::new();
        while !bytes.is_empty() {
            let (instruction_pointer, registers) = (next_word(bytes), [(); 32].map(|()| next_word(bytes)));
            stacks.push(Stack { instruction_pointer, registers, bytes: next_section(bytes) });
        }
        Snapshots { files, stacks }
    }

    fn file_at(&self, address: u64) -> Option<&(Section<'a>, Module<'a>)> {
        let after = self.files.partition_point(|(code, _)| code.address <= address);
        self.files.get(after.checked_sub(1)?).filter(|(code, _)| from(code, address).is_some())
    }

    #[inline]
    pub fn walk<A: Arch>(&self, stack: &Stack, cache: &mut [CachedRule], found: &mut Vec<u64>) -> End {
        let mut registers = Registers::new(CodeAddress::InstructionPointer(stack.instruction_pointer));
        (0..).zip(stack.registers).for_each(|(number, value)| registers.set(Register(number), value));
        let visit = |frame: skink_unwind::Frame, _: &mut _| {
            found.push(frame.address.resume());
            ControlFlow::Continue(())
        };
        walk::<A, _>(&mut registers, cache, &mut &*self, &mut Stopped(self, stack), visit)
    }

    pub fn framehop<U: Unwinder<Module = framehop::Module<Vec<u8>>> + Default>(&self) -> U {
        let mut unwinder = U::default();
        let range = |section: &Section| section.address..section.address + section.bytes.len() as u64;
        for (code, module) in &self.files {
            let sections = ExplicitModuleSectionInfo {
                base_svma: code.address,
                text_svma: Some(range(code)),
                eh_frame_svma: Some(range(&module.eh_frame)),
                eh_frame: Some(without_signing(module.eh_frame)),
                eh_frame_hdr_svma: Some(range(&module.eh_frame_hdr)),
                eh_frame_hdr: Some(module.eh_frame_hdr.bytes.to_vec()),
                ..Default::default()
            };
            unwinder.add_module(framehop::Module::new(String::new(), range(code), code.address, sections));
        }
        unwinder
    }
}

/// framehop cannot read past `DW_CFA_AARCH64_negate_ra_state`, which Debian's libraries have in most functions. So each
/// byte with that value becomes `DW_CFA_nop`, unless that changes any other instruction.
fn without_signing(eh_frame: Section) -> Vec<u8> {
    let (bases, mut bytes) =
        (BaseAddresses::default().set_eh_frame(eh_frame.address), eh_frame.bytes.to_vec());
    let others = |bytes: &[u8], offset: usize| {
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_vendor(Vendor::AArch64);
        let fde = section.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        let mut instructions = fde.instructions(&section, &bases);
        let all = std::iter::from_fn(|| instructions.next().ok()?);
        Some((
            fde.initial_address(),
            fde.len(),
            Vec::from_iter(all.filter(|it| !matches!(it, Nop | NegateRaState))),
        ))
    };
    let length_at = |start: usize| {
        let (length, rest) = eh_frame.bytes[start..].split_first_chunk()?;
        Some(u32::from_le_bytes(*length) as usize).filter(|&length| length <= rest.len())
    };
    let mut start = 0;
    while let Some(length @ 1..) = length_at(start) {
        let before = others(&bytes, start);
        for index in
            (start..start + 4 + length).filter(|&index| before.is_some() && eh_frame.bytes[index] == 0x2d)
        {
            bytes[index] = 0;
            bytes[index] = if others(&bytes, start) == before { 0 } else { 0x2d };
        }
        start += 4 + length;
    }
    bytes
}

#[inline]
pub fn hop<U: Unwinder>(
    unwinder: &U,
    cache: &mut U::Cache,
    stack: &Stack,
    registers: U::UnwindRegs,
    found: &mut Vec<u64>,
) {
    let mut read = |address| stack.word(address).ok_or(());
    let mut frames = unwinder.iter_frames(stack.instruction_pointer, registers, cache, &mut read);
    while let Ok(Some(frame)) = frames.next() {
        found.push(frame.address());
    }
}

pub fn x86_64_registers(stack: &Stack) -> framehop::x86_64::UnwindRegsX86_64 {
    framehop::x86_64::UnwindRegsX86_64::new(stack.instruction_pointer, stack.registers[7], stack.registers[6])
}

impl Modules for &Snapshots<'_> {
    #[inline]
    fn find(&mut self, address: u64) -> Option<&Module<'_>> {
        self.file_at(address).map(|(_, module)| module)
    }
}

struct Stopped<'a>(&'a Snapshots<'a>, &'a Stack<'a>);

impl Memory for Stopped<'_> {
    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        self.1.word(address)
    }

    fn code(&mut self, address: u64) -> &[u8] {
        self.0.file_at(address).and_then(|(code, _)| from(code, address)).unwrap_or_default()
    }

    fn strip(&self, return_address: u64) -> u64 {
        return_address & u64::MAX >> 16
    }
}

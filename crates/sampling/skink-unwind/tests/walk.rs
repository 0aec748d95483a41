//! Every architecture's walker, on stacks and tables that are assembled here.

#![cfg(target_arch = "x86_64")]

use gimli::write::{
    Address, CallFrameInstruction as Cfi, CommonInformationEntry, EhFrame, EndianVec, Expression,
    FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, LittleEndian, X86_64 as R};
use skink_unwind::arch::{Aarch64, Arch, FrameRecord, LoongArch64, Register, RiscV64, Source, X86_64};
use skink_unwind::{CachedRule, CodeAddress, End, Memory, Method, Module, Modules, Registers, Section, walk};

/// Function N starts at `TEXT + N * FUNCTION_BYTES`. Code without CFI is at `JIT`.
const TEXT: u64 = 0x10_0000;
const FUNCTION_BYTES: u64 = 0x100;
const JIT: u64 = 0x20_0000;
const HEADER: u64 = 0x30_0000;
const FRAMES: u64 = 0x40_0000;
const STACK: u64 = 0x7000_0000;
const SIGNATURE: u64 = 0x5a << 48;

fn inside(function: usize) -> u64 {
    TEXT + function as u64 * FUNCTION_BYTES + 8
}

#[derive(Clone, Default)]
struct Target {
    stack: Vec<u64>,
    jit: Vec<u8>,
}

/// For the architectures that ask whether a return address follows a call.
fn calls<A: Arch>() -> Vec<u8> {
    let call: u32 = match A::MACHINE {
        RiscV64::MACHINE => 0x0000_00ef,
        LoongArch64::MACHINE => 0x5400_0000,
        _ => return Vec::new(),
    };
    call.to_le_bytes().repeat(0x1000)
}

impl Memory for Target {
    fn word(&mut self, address: u64) -> Option<u64> {
        self.stack.get(address.checked_sub(STACK).filter(|offset| offset % 8 == 0)? as usize / 8).copied()
    }

    /// The file has the same as the JIT. It comes in pieces of eight bytes, so that instructions cross their ends.
    fn code(&mut self, address: u64) -> &[u8] {
        let offset = address.checked_sub(JIT).or(address.checked_sub(TEXT));
        let rest = offset.and_then(|offset| self.jit.get(offset as usize..)).unwrap_or_default();
        &rest[..rest.len().min(8 - address as usize % 8)]
    }

    fn strip(&self, return_address: u64) -> u64 {
        return_address & !SIGNATURE
    }
}

#[derive(Default)]
struct Tables {
    header: Vec<u8>,
    frames: Vec<u8>,
}

struct Function {
    rules: Vec<Cfi>,
    is_signal_frame: bool,
}

fn function(rules: impl Into<Vec<Cfi>>) -> Function {
    Function { rules: rules.into(), is_signal_frame: false }
}

fn root<A: Arch>() -> Function {
    function([Cfi::Cfa(A::STACK_POINTER, 0), Cfi::Undefined(A::RETURN_ADDRESS)])
}

fn assemble<A: Arch>(functions: Vec<Function>) -> Tables {
    let mut tables = Tables::default();
    let mut index = Vec::new();
    for (number, function) in functions.into_iter().enumerate() {
        let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
        let mut cie = CommonInformationEntry::new(encoding, 1, -8, A::RETURN_ADDRESS);
        cie.signal_trampoline = function.is_signal_frame;
        let start = inside(number) - 8;
        let mut fde = FrameDescriptionEntry::new(Address::Constant(start), FUNCTION_BYTES as u32);
        function.rules.into_iter().for_each(|rule| fde.add_instruction(0, rule));
        let mut table = FrameTable::default();
        let cie = table.add_cie(cie);
        table.add_fde(cie, fde);
        let mut section = EhFrame(EndianVec::new(LittleEndian));
        table.write_eh_frame(&mut section).unwrap();

        let bytes = section.0.into_vec();
        let cie_bytes = 4 + u64::from(u32::from_le_bytes(bytes[..4].try_into().unwrap()));
        index.extend([start, FRAMES + tables.frames.len() as u64 + cie_bytes]);
        tables.frames.extend(bytes);
    }
    let absolute = gimli::DW_EH_PE_udata8.0;
    tables.header = vec![1, absolute, absolute, absolute];
    tables
        .header
        .extend([FRAMES, index.len() as u64 / 2].into_iter().chain(index).flat_map(u64::to_le_bytes));
    tables
}

struct Loaded<'a>(Module<'a>);

impl Modules for Loaded<'_> {
    fn find(&mut self, address: u64) -> Option<&Module<'_>> {
        (TEXT..JIT).contains(&address).then_some(&self.0)
    }

    fn first_stack_pointer(&self) -> Option<u64> {
        Some(STACK + 0x10_0000)
    }
}

fn registers(address: u64, values: &[(Register, u64)]) -> Registers {
    let mut registers = Registers::new(CodeAddress::InstructionPointer(address));
    values.iter().for_each(|&(register, value)| registers.set(register, value));
    registers
}

/// Walks with a cold cache and again with a warm one. The cache is small, so that rules collide.
fn frames<A: Arch>(tables: &Tables, target: &Target, registers: Registers) -> (Vec<(u64, Method)>, End) {
    let mut cache = [CachedRule::default(); 8];
    let [eh_frame_hdr, eh_frame] = [(HEADER, &tables.header), (FRAMES, &tables.frames)]
        .map(|(address, bytes)| Section { address, bytes });
    let [cold, warm] = [(); 2].map(|()| {
        let mut frames = Vec::new();
        let end = walk::<A, _>(
            &mut { registers },
            &mut cache,
            &mut Loaded(Module { id: 1, eh_frame_hdr, eh_frame }),
            &mut target.clone(),
            |frame, _| {
                frames.push((frame.address.resume(), frame.method));
                assert!(frames.len() < 100_000, "the walk does not end");
                std::ops::ControlFlow::Continue(())
            },
        );
        (frames, end)
    });
    assert_eq!(cold, warm);
    cold
}

fn addresses((frames, end): (Vec<(u64, Method)>, End)) -> (Vec<u64>, End) {
    (frames.into_iter().map(|(address, _)| address).collect(), end)
}

/// Builds a call chain from its root down, as the calls would: some functions have their CFA on the
/// stack pointer, some on a register that their callees save and clobber, and some have no CFI.
fn random_chains_are_recovered<A: Arch>() {
    const WORDS: u64 = 4096;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut target = Target { stack: (0..WORDS).map(|_| random.u64(..)).collect(), jit: calls::<A>() };
        let mut store = |address: u64, value: u64| target.stack[(address - STACK) as usize / 8] = value;
        let mut functions = vec![root::<A>()];
        let mut expected = vec![inside(0)];
        let (mut stack_pointer, mut values) = (STACK + 8 * (WORDS - 1), vec![0; A::PRESERVED.len()]);
        // Code without CFI does not say where it saves any register but the frame pointer.
        let has_jit_frames = random.bool();
        for _ in 0..random.usize(1..20) {
            let (cfa, return_address) = (stack_pointer, *expected.last().unwrap());
            stack_pointer -= 8 * random.u64(4..200);
            if has_jit_frames && random.bool() {
                let frame_pointer = cfa.wrapping_add_signed(-FrameRecord::AT_FRAME_POINTER.stack_pointer);
                store(
                    frame_pointer.wrapping_add_signed(FrameRecord::AT_FRAME_POINTER.return_address),
                    return_address,
                );
                store(
                    frame_pointer.wrapping_add_signed(FrameRecord::AT_FRAME_POINTER.frame_pointer),
                    values[0],
                );
                values[0] = frame_pointer;
                expected.push(JIT + 4 * random.u64(1..999));
                continue;
            }
            let index = if has_jit_frames { 0 } else { random.usize(..values.len()) };
            // Anywhere in the frame, so that some offsets do not fit the cached form.
            let slot = 8 * random.u64(2..(cfa - stack_pointer) / 8);
            store(cfa - 8, return_address);
            store(cfa - slot, values[index]);
            let cfa_rule = if random.bool() {
                values[index] = cfa - 16;
                Cfi::Cfa(A::PRESERVED[index], 16)
            } else {
                values[index] = random.u64(..);
                Cfi::Cfa(A::STACK_POINTER, (cfa - stack_pointer) as i32)
            };
            expected.push(inside(functions.len()));
            functions.push(function([
                cfa_rule,
                Cfi::Offset(A::RETURN_ADDRESS, -8),
                Cfi::Offset(A::PRESERVED[index], -(slot as i32)),
            ]));
        }
        expected.reverse();
        let known: Vec<_> =
            A::PRESERVED.iter().copied().zip(values).chain([(A::STACK_POINTER, stack_pointer)]).collect();
        let found = frames::<A>(&assemble::<A>(functions), &target, registers(expected[0], &known));
        assert_eq!(addresses(found), (expected, End::Root), "seed {seed}");
    }
}

fn garbage_never_panics_or_loops<A: Arch>() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut looping = Expression::new();
        looping.op_breg(A::STACK_POINTER, 0);
        looping.op_deref();
        let rules = [Cfi::CfaExpression(looping), Cfi::Offset(A::RETURN_ADDRESS, 8)];
        let mut tables = assemble::<A>(vec![
            Function { is_signal_frame: true, ..function(rules) },
            function([
                Cfi::Cfa(A::FRAME_POINTER, 16),
                Cfi::Offset(A::RETURN_ADDRESS, -8),
                Cfi::RememberState,
            ]),
            function([Cfi::Cfa(A::STACK_POINTER, 0), Cfi::Register(A::RETURN_ADDRESS, A::FRAME_POINTER)]),
        ]);
        for bytes in [&mut tables.header, &mut tables.frames] {
            for _ in 0..random.usize(..4) {
                let index = random.usize(..bytes.len());
                bytes[index] = random.u8(..);
            }
            if random.u8(..8) == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
        }
        let jit = (0..200).map(|_| random.u8(..)).collect();
        let mut plausible = || match random.u8(..8) {
            0 => random.u64(..),
            1 => u64::MAX - random.u64(..16),
            2 => JIT + random.u64(..200),
            3 | 4 => inside(random.usize(..4)),
            _ => STACK + 8 * random.u64(..64),
        };
        let target = Target { stack: (0..64).map(|_| plausible()).collect(), jit };
        let known: Vec<_> = (0..32).map(|number| (Register(number), plausible())).collect();
        let (found, _) = frames::<A>(&tables, &target, registers(plausible(), &known));
        assert!(!found.is_empty(), "seed {seed}: the interrupted frame is always known");
    }
}

/// Nearly every instruction is made to name the registers that a frame is about, wherever its fields may be.
fn any_instructions_can_be_read<A: Arch>() {
    let (mut random, mut answers) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let instruction = |_| {
            [0, 5, 7, 10, 15].iter().fold(random.u32(..), |bits, shift| {
                let register =
                    random.choice([A::STACK_POINTER, A::FRAME_POINTER, A::RETURN_ADDRESS]).unwrap();
                if random.bool() { bits & !(31 << shift) | u32::from(register.0) << shift } else { bits }
            })
        };
        let jit = (0..16).map(instruction).flat_map(u32::to_le_bytes).collect();
        let mut value = || [0, u64::MAX - 7, JIT + 8, STACK + 8 * random.u64(..16)][random.usize(..8).min(3)];
        let mut target = Target { stack: (0..16).map(|_| value()).collect(), jit };
        let start = registers(JIT, &Vec::from_iter((0..32).map(|number| (Register(number), value()))));
        for source in [Source::File, Source::Generated] {
            A::inspect(&start, source, &mut target);
            A::read_frame_record(&start, source, &mut target);
        }
        A::inspect_trampoline(&start, &mut target);
        A::read_to_return(&start, &mut target);
        A::linkage_slot(JIT, &mut target);
        A::main_address(JIT, &mut target);
        answers += u32::from(A::look_for_call(&start, &mut target).is_some());
    }
    assert!(answers > 20, "only {answers} pieces of code came to a call or a return");
}

fn a_leaf_may_return_through_the_link_register<A: Arch>() {
    let caller = function([Cfi::Cfa(A::STACK_POINTER, 16), Cfi::Offset(A::RETURN_ADDRESS, -8)]);
    let tables = assemble::<A>(vec![root::<A>(), caller, function([Cfi::Cfa(A::STACK_POINTER, 0)])]);
    let target = Target { stack: vec![0, inside(0), 0], jit: Vec::new() };
    let start = registers(inside(2), &[(A::STACK_POINTER, STACK), (A::RETURN_ADDRESS, inside(1))]);
    assert_eq!(
        addresses(frames::<A>(&tables, &target, start)),
        (vec![inside(2), inside(1), inside(0)], End::Root)
    );
}

#[test]
fn a_trampoline_without_a_frame_keeps_its_caller_at_every_instruction() {
    // sub rsp, 8; call rcx; add rsp, 8; ret
    let jit = vec![0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3];
    let tables = assemble::<X86_64>(vec![root::<X86_64>()]);
    let target = Target { stack: vec![0, inside(0), 0], jit };
    for (offset, stack_pointer) in [(0, STACK + 8), (4, STACK), (6, STACK), (10, STACK + 8)] {
        let start = registers(JIT + offset, &[(R::RSP, stack_pointer), (R::RBP, 7)]);
        let found = addresses(frames::<X86_64>(&tables, &target, start));
        assert_eq!(found, (vec![JIT + offset, inside(0)], End::Root));
    }
}

macro_rules! on_each {
    ($test:ident: $($arch:ident),*) => {
        mod $test {
            $(#[test] #[allow(non_snake_case)] fn $arch() { super::$test::<super::$arch>() })*
        }
    };
}

on_each!(random_chains_are_recovered: X86_64, Aarch64, RiscV64, LoongArch64);
on_each!(garbage_never_panics_or_loops: X86_64, Aarch64, RiscV64, LoongArch64);
on_each!(any_instructions_can_be_read: X86_64, Aarch64, RiscV64, LoongArch64);
on_each!(a_leaf_may_return_through_the_link_register: Aarch64, RiscV64, LoongArch64);

#[test]
fn code_without_cfi_at_the_first_stack_pointer_is_the_root() {
    let tables = assemble::<RiscV64>(vec![function([Cfi::Cfa(RiscV64::STACK_POINTER, 0)])]);
    let target = Target { stack: vec![0; 0x2_0001], jit: Vec::new() };
    for (stack_pointer, end) in [(STACK + 0x10_0000, End::Root), (STACK + 0x100, End::Lost)] {
        let start = registers(
            inside(0),
            &[(RiscV64::STACK_POINTER, stack_pointer), (RiscV64::RETURN_ADDRESS, inside(1))],
        );
        assert_eq!(addresses(frames::<RiscV64>(&tables, &target, start)), (vec![inside(0), inside(1)], end));
    }
}

#[test]
fn a_return_address_above_the_cfa_still_belongs_to_the_callee() {
    let [caller, resolver] = [
        [Cfi::Cfa(Aarch64::STACK_POINTER, 16), Cfi::Offset(Aarch64::RETURN_ADDRESS, -8)],
        [Cfi::Cfa(Aarch64::STACK_POINTER, 0), Cfi::Offset(Aarch64::RETURN_ADDRESS, 8)],
    ]
    .map(function);
    let tables = assemble::<Aarch64>(vec![root::<Aarch64>(), caller, resolver]);
    let target = Target { stack: vec![0, inside(1), 0, inside(0), 0], jit: Vec::new() };
    let found = frames::<Aarch64>(&tables, &target, registers(inside(2), &[(Aarch64::STACK_POINTER, STACK)]));
    assert_eq!(addresses(found), (vec![inside(2), inside(1), inside(0)], End::Root));
}

#[test]
fn a_signed_return_address_is_stripped() {
    let tables =
        assemble::<Aarch64>(vec![root::<Aarch64>(), function([Cfi::Cfa(Aarch64::STACK_POINTER, 0)])]);
    let start = registers(
        inside(1),
        &[(Aarch64::STACK_POINTER, STACK), (Aarch64::RETURN_ADDRESS, SIGNATURE | inside(0))],
    );
    let found = frames::<Aarch64>(&tables, &Target { stack: vec![0], jit: Vec::new() }, start);
    assert_eq!(addresses(found), (vec![inside(1), inside(0)], End::Root));
}

#[test]
fn a_signal_frame_may_lead_to_a_lower_stack_and_to_a_functions_first_instruction() {
    let saved_at = |offset| {
        let mut expression = Expression::new();
        expression.op_breg(R::RSP, offset);
        expression
    };
    let mut cfa = saved_at(0);
    cfa.op_deref();
    let signal = Function {
        is_signal_frame: true,
        ..function([Cfi::CfaExpression(cfa), Cfi::Expression(R::RA, saved_at(8))])
    };
    let tables = assemble::<X86_64>(vec![
        root::<X86_64>(),
        function([Cfi::Cfa(R::RSP, 8), Cfi::Offset(R::RA, -8)]),
        signal,
    ]);
    let first_instruction = inside(1) - 8;
    let target = Target { stack: vec![inside(0), 0, STACK, first_instruction], jit: Vec::new() };
    let found = frames::<X86_64>(&tables, &target, registers(inside(2), &[(R::RSP, STACK + 16)]));
    assert_eq!(addresses(found), (vec![inside(2), first_instruction, inside(0)], End::Root));
}

/// How the frame of x86_64 code without CFI is judged, and which address is taken for its caller.
#[test]
fn the_instructions_ahead_tell_whether_there_is_a_frame() {
    const FRAME: u64 = STACK + 32;
    let (built, absent) = (Method::FramePointer(FRAME), Method::Frameless);
    let [slot0, slot1, slot2, in_record, in_r10] = [1, 2, 3, 4, 5].map(|number| JIT + 0x1000 * number);
    let cases: [(&str, &[u8], Method, u64); 13] = [
        ("push rbp; mov rbp,rsp", &[0x55, 0x48, 0x89, 0xe5], absent, slot0),
        ("mov rbp,rsp", &[0x48, 0x89, 0xe5], absent, slot1),
        ("ret 16", &[0xc2, 16, 0], absent, slot0),
        ("add rsp,8; pop rbx; ret", &[0x48, 0x83, 0xc4, 8, 0x5b, 0xc3], absent, slot2),
        ("a loop, then ret", &[0x74, 4, 0xff, 0xc0, 0xeb, 0xfa, 0xc3], absent, slot0),
        ("mov rsp,rbp", &[0x48, 0x89, 0xec], built, in_record),
        ("call", &[0xe8, 0, 0, 0, 0, 0xc3], built, in_record),
        ("an endless loop", &[0xeb, 0xfe], built, in_record),
        ("int3", &[0xcc, 0xc3], built, in_record),
        ("mov rbp,[rbp]; jmp r8", &[0x48, 0x8b, 0x6d, 0, 0x41, 0xff, 0xe0], built, in_record),
        (
            "jae; lea r10,[rip]; jmp r10; leave",
            &[0x73, 10, 0x4c, 0x8d, 0x15, 8, 0, 0, 0, 0x41, 0xff, 0xe2, 0xc9],
            built,
            in_record,
        ),
        ("jmp rcx", &[0xff, 0xe1], built, slot0),
        ("lea rsp,[rsp+rcx*8]; push r10; ret", &[0x48, 0x8d, 0x24, 0xcc, 0x41, 0x52, 0xc3], built, in_r10),
    ];
    for (name, code, method, caller) in cases {
        let target = Target { stack: vec![slot0, slot1, slot2, 0, 0, in_record, 0], jit: code.to_vec() };
        let start = registers(JIT, &[(R::RSP, STACK), (R::RBP, FRAME), (R::R10, in_r10)]);
        let (found, _) = frames::<X86_64>(&Tables::default(), &target, start);
        assert_eq!((found[0].1, found[1].0), (method, caller), "{name}");
        let is_guess = method == built && caller != in_record;
        assert_eq!(found[1].1 == Method::Guess(FRAME), is_guess, "{name}");
    }
}

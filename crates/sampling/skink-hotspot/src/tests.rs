use skink_unwind::arch::Caller;
use skink_unwind::{CodeAddress, Memory, Registers};

use crate::layout::{BlobFields, CacheFields, CompiledFields, Entry, Location, MethodFields};
use crate::stream::Stream;
use crate::x86_64::{self as arch, FrameState};
use crate::{Frame, Heap, Layout, Method, Walker};

const CODE: u64 = 0x1000;
const SEGMENT_MAP: u64 = 0x800;
const DATA: u64 = 0x3000;
const STACK: u64 = 0x5000;
const END: u64 = 0x6000;
/// Each block has four segments of 128 bytes. Its blob follows a header, and has its code at this offset.
const BLOCK_BYTES: u64 = 512;
const CODE_OFFSET: u64 = 128;
const NATIVE_CALLER: u64 = 0x7000_0000;

/// The memory of a small JVM, from address 0.
#[derive(Clone)]
struct Jvm {
    bytes: Vec<u8>,
    blocks: u64,
    free: u64,
}

impl Heap for Jvm {
    fn bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.bytes.get(address as usize..)?.get(..length)
    }
}

impl Memory for &Jvm {
    fn word(&mut self, address: u64) -> Option<u64> {
        self.u64(address)
    }

    fn code(&mut self, _: u64) -> &[u8] {
        &[]
    }
}

#[rustfmt::skip]
const LAYOUT: Layout = Layout {
    cache: CacheFields {
        low_bound: 0x100, high_bound: 0x108, heaps: 0x110, array_length: 0, array_data: 8,
        heap_start: 0, heap_end: 8, segment_map: 16, segment_shift: 24, block_is_used: 0, block_bytes: 8,
    },
    blob: BlobFields { name: 0, size: 8, frame_words: 12, frame_complete: 16, code: Location::Offset(20) },
    compiled: CompiledFields {
        method: 24, compile_id: 32, level: 36, osr_entry: 40, verified_entry: Entry::ShortOffset(48), stubs: 52,
        original_pc: 56, descriptors: Location::Pointer(64), descriptors_end: Location::Pointer(72),
        scopes: Location::Pointer(80), metadata: Location::Pointer(88), descriptor_bytes: 8,
    },
    method: MethodFields {
        const_method: 0, constant_pool: 0, flags: 8, code_size: 10, name_index: 12, descriptor_index: 12, bytecode: 16,
        holder: 0, file_index: 8, pool_entries: 8, class_name: 0, symbol_length: 0, symbol_text: 2,
    },
    call_stub_return: 0x118,
    excluded_bytes: 1,
};

fn compressed(mut value: u32, excluded: u8) -> Vec<u8> {
    let (low_values, mut bytes) = (192 - u32::from(excluded), Vec::new());
    while value >= low_values && bytes.len() < 4 {
        bytes.push((192 + (value - low_values) % 64) as u8);
        value = (value - low_values) / 64;
    }
    bytes.push(value as u8 + excluded);
    bytes
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

impl Jvm {
    fn new() -> Self {
        let mut jvm = Jvm { bytes: vec![0; END as usize], blocks: 0, free: DATA };
        let heap = jvm.add(&words(&[CODE, DATA, SEGMENT_MAP, 7]));
        let heaps = jvm.add(&words(&[heap]));
        let list = jvm.add(&words(&[1, heaps]));
        jvm.put(0x100, &words(&[CODE, DATA, list]));
        jvm.put(SEGMENT_MAP, &[0xff; 64]);
        let call_stub = jvm.blob("StubRoutines", 0, &[]);
        jvm.put(LAYOUT.call_stub_return, &words(&[call_stub]));
        jvm
    }

    fn put(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn add(&mut self, bytes: &[u8]) -> u64 {
        let address = self.free;
        self.put(address, bytes);
        self.free += bytes.len().next_multiple_of(8) as u64;
        address
    }

    /// Returns the address of the blob's code.
    fn blob(&mut self, name: &str, frame_words: u32, code: &[u8]) -> u64 {
        let (block, name) = (CODE + self.blocks * BLOCK_BYTES, self.add(format!("{name}\0").as_bytes()));
        self.put(SEGMENT_MAP + 4 * self.blocks, &[0, 1, 2, 3]);
        self.blocks += 1;
        let sizes = (BLOCK_BYTES - 8) | u64::from(frame_words) << 32;
        self.put(block, &words(&[1, name, sizes, CODE_OFFSET << 32]));
        self.put(block + 8 + CODE_OFFSET, code);
        block + 8 + CODE_OFFSET
    }

    /// The method has 100 bytes of bytecode, which the second result points to.
    fn method(&mut self, name: &str, line_table: &[u8]) -> (u64, u64) {
        let symbol = self.add(&[&(name.len() as u16).to_le_bytes(), name.as_bytes()].concat());
        let class = self.add(&words(&[symbol]));
        let pool = self.add(&words(&[class, 0, symbol]));
        let header = words(&[pool, 1 | 100 << 16 | 1 << 32]);
        let constant = self.add(&[&header[..], &[0; 100], line_table, &[0]].concat());
        (self.add(&words(&[constant])), constant + 16)
    }

    /// Compiles `outer` with a frame of 48 bytes. Its instructions up to offset 21 are those of `inlined`.
    fn compiled(&mut self, outer: &str, inlined: &str) -> u64 {
        let code = self.blob("nmethod", 6, &BODY.map(|(bytes, _)| bytes).concat());
        let methods = [outer, inlined].map(|name| self.method(name, &[]).0);
        let metadata = self.add(&words(&methods));
        let scopes = self.add(&[0, 0, 1, 1, 1, 2, 1].map(|value| compressed(value, 1)).concat());
        let descriptors = self.add(&words(&[21 | 4 << 32, 26 | 1 << 32]));
        let blob = code - CODE_OFFSET;
        self.put(blob + 16, &[12, 0]);
        self.put(blob + 24, &words(&methods[..1]));
        self.put(blob + 52, &400_u32.to_le_bytes());
        self.put(blob + 64, &words(&[descriptors, descriptors + 16, scopes, metadata]));
        code
    }

    fn walk(&self, address: u64, stack_pointer: u64, frame_pointer: u64) -> (Vec<String>, Option<Caller>) {
        let mut registers = Registers::new(CodeAddress::InstructionPointer(address));
        registers.set(arch::RSP, stack_pointer);
        registers.set(arch::RBP, frame_pointer);
        let (mut names, mut memory) = (Vec::new(), self);
        let name = |method: &Method<Jvm>| {
            method.names().map_or("?".into(), |names| String::from_utf8_lossy(names.name).into_owned())
        };
        let visit = |frame| match frame {
            Frame::Interpreted { method, .. } => names.push(name(&method)),
            Frame::Stub { name } => names.push(String::from_utf8_lossy(name).into_owned()),
            Frame::Compiled { code, offset } => {
                let number = offset.and_then(|offset| code.scope_number(offset)).unwrap_or(0);
                let first = if number == 0 { code.outermost_scope() } else { code.scope(number) };
                let scopes = core::iter::successors(first, |scope| {
                    code.scope(scope.caller).filter(|_| scope.caller > 0)
                });
                names.extend(scopes.map(|scope| name(&scope.method)));
            }
        };
        let caller =
            Walker::new(&LAYOUT, self, &mut memory).and_then(|mut walker| walker.walk(&registers, visit));
        (names, caller)
    }
}

/// Each instruction of a compiled method, and how many bytes are on the stack below its return address before it runs.
const BODY: [(&[u8], u64); 11] = [
    (&[0x89, 0x84, 0x24, 0, 0xc0, 0xfe, 0xff], 0), // mov [rsp - 0x14000], eax
    (&[0x55], 0),                                  // push rbp
    (&[0x48, 0x83, 0xec, 32], 8),                  // sub rsp, 32
    (&[0x48, 0x0f, 0xaf, 0xc0], 40),               // imul rax, rax
    (&[0xe8, 0, 0, 0, 0], 40),                     // call
    (&[0xe8, 0, 0, 0, 0], 40),                     // call
    (&[0x48, 0x83, 0xc4, 32], 40),                 // add rsp, 32
    (&[0x5d], 8),                                  // pop rbp
    (&[0x49, 0x3b, 0x67, 0x28], 0),                // cmp rsp, [r15 + 40]
    (&[0x0f, 0x87, 1, 0, 0, 0], 0),                // ja
    (&[0xc3], 0),                                  // ret
];

/// Returns a JVM in which native code has called an interpreted method, and that a compiled one. That has called the
/// code at the second result, whose return address is at `STACK + 0x800`. The third is the caller's frame pointer.
fn stacked() -> (Jvm, u64, u64) {
    let mut jvm = Jvm::new();
    let (interpreter, (method, bytecode)) = (jvm.blob("Interpreter", 0, &[]), jvm.method("interpreted", &[]));
    let (caller, callee) = (jvm.compiled("caller", "inside caller"), jvm.compiled("callee", "inside callee"));
    let (frame, entry_frame, call_stub) =
        (STACK + 0x900, STACK + 0x980, jvm.u64(LAYOUT.call_stub_return).unwrap());
    // Everything that is not set below holds a stale return address, which a wrong step would believe.
    jvm.put(STACK, &words(&[caller + 26; 0x106]));
    jvm.put(STACK + 0x800, &words(&[caller + 21]));
    jvm.put(STACK + 0x828, &words(&[frame, interpreter]));
    jvm.put(
        frame - 64,
        &words(&[bytecode + 5, 0, 0, 0, 0, method, STACK + 0x838, frame + 32, entry_frame, call_stub]),
    );
    jvm.put(entry_frame, &words(&[0, NATIVE_CALLER]));
    (jvm, callee, frame)
}

#[test]
fn a_compiled_method_is_unwound_at_every_instruction() {
    let ((jvm, code, frame), mut offset) = (stacked(), 0);
    for (instruction, pushed) in BODY {
        let (names, caller) = jvm.walk(code + offset, STACK + 0x800 - pushed, frame);
        let inlined = if (12..=21).contains(&offset) { &["inside callee"][..] } else { &[] };
        assert_eq!(
            names,
            [inlined, &["callee", "inside caller", "caller", "interpreted"]].concat(),
            "at {offset}"
        );
        assert_eq!(caller.map(|caller| caller.return_address), Some(NATIVE_CALLER));
        offset += instruction.len() as u64;
    }
}

#[test]
fn a_frame_that_is_allocated_before_the_frame_pointer_is_saved_is_told_apart() {
    let (subtract, save) = ([0x48, 0x81, 0xec, 24, 0, 0, 0], [0x48, 0x89, 0x6c, 0x24, 16]);
    assert_eq!(arch::state_in_prologue(&subtract, 32), FrameState::Allocated);
    assert_eq!(arch::state_in_prologue(&[&subtract[..], &save].concat(), 32), FrameState::Complete);
}

#[test]
fn a_walk_through_damaged_memory_ends() {
    let ((whole, code, frame), mut random) = (stacked(), fastrand::Rng::with_seed(1));
    let mut reached_native_code = 0;
    for _ in 0..20_000 {
        let mut jvm = whole.clone();
        for _ in 0..random.usize(..40) {
            let area =
                [0x100..0x120, CODE..CODE + 4 * BLOCK_BYTES, DATA..whole.free, STACK + 0x780..STACK + 0x990];
            let area = random.choice([1, 1, 1, 2, 2, 3, 3, 3, 0].map(|index| area[index].clone())).unwrap();
            let values = [random.u64(..), random.u64(..END), u64::MAX - random.u64(..16), 0];
            jvm.put(random.u64(area) & !7, &words(&[random.choice(values).unwrap()]));
        }
        let address = if random.bool() { code + 16 } else { random.u64(CODE..DATA) };
        let (names, caller) = jvm.walk(address, STACK + 0x800 - 40, frame);
        assert!(names.len() < 1000);
        reached_native_code += usize::from(caller.is_some());
    }
    assert!(reached_native_code > 500, "the damage leaves some walks whole: {reached_native_code}");
}

#[test]
fn compressed_integers_are_read_in_both_encodings() {
    let mut random = fastrand::Rng::with_seed(2);
    for excluded_bytes in [0, 1] {
        for value in (0..2000).map(|_| random.u32(..) >> random.u32(..32)).chain([0, 190, 191, 192, u32::MAX])
        {
            let heap = Jvm { bytes: compressed(value, excluded_bytes), blocks: 0, free: 0 };
            let mut stream = Stream { heap: &heap, address: 0, excluded_bytes };
            assert_eq!((stream.unsigned(), stream.address), (Some(value), heap.bytes.len() as u64));
        }
    }
}

#[test]
fn a_line_table_may_go_backwards_in_both_code_and_lines() {
    let signed = |value: i32| compressed((value << 1 ^ value >> 31) as u32, 1);
    // Lines 300 from 0, 302 from 10, 290 from 60, and 301 from 20.
    let long = |index, line| [vec![0xff], signed(index), signed(line)].concat();
    let table = [long(0, 300), vec![10 << 3 | 2], long(50, -12), long(-40, 11)].concat();
    let mut jvm = Jvm::new();
    let (address, _) = jvm.method("f", &table);
    let method = Method::at(address, &LAYOUT, &jvm).unwrap();
    let lines = [None, Some(9), Some(10), Some(59), Some(99)].map(|index| method.lines(index));
    assert_eq!(lines, [(300, 0), (300, 300), (300, 302), (300, 301), (300, 290)]);
}

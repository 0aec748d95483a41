//! Functions as JITs make them, each with what a JIT would say of it.

use std::ptr;

use skink::Step;

pub const SLOT_BYTES: usize = 256;

pub struct Shape {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    pub steps: Vec<(u32, Step)>,
    pub frame_sizes: Vec<(u32, u32)>,
}

/// Each takes a pointer into a list of functions, calls the first with the rest, and keeps busy before and after.
pub type Link = unsafe extern "C" fn(*const usize);

#[rustfmt::skip]
const BODY: [u8; 28] = [
    0xb9, 3, 0, 0, 0,       // mov ecx, 3
    0xff, 0xc9, 0x75, 0xfc, // dec ecx; jnz
    0x48, 0x8b, 0x07,       // mov rax, [rdi]
    0x48, 0x83, 0xc7, 8,    // add rdi, 8
    0xff, 0xd0,             // call rax
    0xb9, 3, 0, 0, 0,       // mov ecx, 3
    0xff, 0xc9, 0x75, 0xfc, // dec ecx; jnz
    0x90,                   // nop
];
pub const CALL_END: u32 = 18;

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5d;
const RET: u8 = 0xc3;

pub fn shape(name: &'static str, prologue: &[u8], epilogue: &[u8]) -> Shape {
    Shape {
        name,
        bytes: [prologue, &BODY, epilogue, &[RET]].concat(),
        steps: Vec::new(),
        frame_sizes: Vec::new(),
    }
}

pub fn usual() -> Shape {
    shape("usual", &[PUSH_RBP, 0x48, 0x89, 0xe5], &[POP_RBP])
}

/// From outermost to innermost. The trampoline spoils the frame pointer for what it calls.
pub fn shapes() -> [Shape; 4] {
    let (sized, end) = (Step::from_stack_pointer, BODY.len() as u32);
    // push rbp; xor ebp, ebp
    let trampoline = Shape {
        steps: vec![(0, sized(8)), (1, sized(16).frame_pointer_at(-16)), (4 + end, sized(8))],
        ..shape("trampoline", &[PUSH_RBP, 0x31, 0xed], &[POP_RBP])
    };
    // sub rsp, 40 ... add rsp, 40
    let by_sizes = Shape {
        frame_sizes: vec![(4 + CALL_END, 48)],
        ..shape("by sizes", &[0x48, 0x83, 0xec, 40], &[0x48, 0x83, 0xc4, 40])
    };
    // push rax; push rax; push rbp; mov rbp, rsp ... pop rbp; pop rax; pop rax
    let record = Step::from_frame_pointer(32).frame_pointer_at(-32);
    let own_record = Shape {
        steps: [(0, sized(8)), (1, sized(16)), (2, sized(24)), (3, sized(32)), (6, record)]
            .into_iter()
            .chain([(7 + end, sized(24)), (8 + end, sized(16)), (9 + end, sized(8))])
            .collect(),
        ..shape("own record", &[0x50, 0x50, PUSH_RBP, 0x48, 0x89, 0xe5], &[POP_RBP, 0x58, 0x58])
    };
    [trampoline, by_sizes, own_record, usual()]
}

/// It is never unmapped.
#[derive(Clone, Copy)]
pub struct Arena(usize);

impl Arena {
    pub fn new(slots: usize) -> Self {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new.
        let memory = unsafe { libc::mmap(ptr::null_mut(), slots * SLOT_BYTES, access, flags, -1, 0) };
        assert_ne!(memory, libc::MAP_FAILED);
        Arena(memory.expose_provenance())
    }

    pub fn place(self, slot: usize, shape: &Shape) -> *const u8 {
        let start = ptr::with_exposed_provenance_mut::<u8>(self.0 + slot * SLOT_BYTES);
        // SAFETY: the tests keep to their slots.
        unsafe { start.copy_from(shape.bytes.as_ptr(), shape.bytes.len()) };
        start
    }
}

/// Has each function call the next, and the last call `last`.
#[inline(never)]
pub fn run_chain(chain: &[*const u8], last: Link, times: usize) {
    let list = Vec::from_iter(chain.iter().map(|code| code.addr()).chain([last as usize]));
    // SAFETY: each is one of the shapes.
    (0..times).for_each(|_| unsafe { std::mem::transmute::<*const u8, Link>(chain[0])(list[1..].as_ptr()) });
}

#[inline(never)]
pub extern "C" fn helper(_: *const usize) {
    std::hint::black_box(());
}

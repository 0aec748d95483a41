use crate::lines::line_at;
use crate::*;

const BASE: u64 = 0x1_0000;

/// The memory of a Python 3.12, which the tests assemble.
#[derive(Clone)]
struct Heap(Vec<u8>);

impl Memory for Heap {
    fn word(&mut self, address: u64) -> Option<u64> {
        self.object_bytes(address, 8).map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap()))
    }

    fn object_bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.0.get(address.checked_sub(BASE)? as usize..)?.get(..length)
    }
}

impl Heap {
    fn new() -> (Self, Layout) {
        let mut heap = Heap(Vec::new());
        let [code_type, bytes_type, string_type] = [(); 3].map(|()| heap.add(&[(8, 1)], &[]));
        let layout = Layout::of(12, Symbols { runtime: 0, code_type, bytes_type, string_type }, &mut heap);
        (heap, layout.unwrap())
    }

    /// `tail` follows the last field.
    fn add(&mut self, fields: &[(usize, u64)], tail: &[u8]) -> u64 {
        let start = self.0.len();
        for (offset, value) in fields {
            self.0.resize(start + offset, 0);
            self.0.extend(value.to_le_bytes());
        }
        self.0.extend(tail);
        self.0.resize(self.0.len().next_multiple_of(8) + 80, 0);
        BASE + start as u64
    }

    fn frame(&mut self, layout: &Layout, name: &str, caller: u64) -> u64 {
        let header = [(8, layout.symbols.string_type), (16, name.len() as u64), (32, 0b110_0100)];
        let name = self.add(&header, name.as_bytes());
        let table = self.add(&[(8, layout.symbols.bytes_type), (16, 2), (24, 0)], &[0x80, 0x80 | 11 << 3]);
        let code =
            self.add(&[(8, layout.symbols.code_type), (68, 7), (112, name), (128, name), (136, table)], &[]);
        self.add(&[(0, code), (8, caller), (56, code + 192 + 2)], &[])
    }

    fn walk(&self, layout: &Layout, thread: u64) -> Vec<(String, u64, Option<u32>)> {
        let (mut frames, mut found) = (Frames::new(layout, self.clone(), thread), Vec::new());
        while let Some(frame) = frames.next_frame() {
            let line = frame.offset.and_then(|offset| line_at(frame.line_table, frame.first_line, offset));
            found.push((String::from_utf8_lossy(frame.name.bytes).into(), frame.stack_address, line));
        }
        found
    }
}

/// Returns a thread in which `main` has called native code, which has called `outer`, and the records of its two runs.
fn two_runs(heap: &mut Heap, layout: &Layout) -> (u64, [u64; 2]) {
    let main = heap.frame(layout, "main", 0);
    let outer = heap.frame(layout, "outer", main);
    let inner = heap.frame(layout, "inner", outer);
    let first = heap.add(&[(0, main)], &[]);
    let second = heap.add(&[(0, inner), (8, first)], &[]);
    (heap.add(&[(56, second)], &[]), [first, second])
}

#[test]
fn frames_lie_at_their_runs_and_a_run_that_is_being_set_up_is_left_out() {
    let (mut heap, layout) = Heap::new();
    let (thread, [first, second]) = two_runs(&mut heap, &layout);
    let expected = [("inner", second), ("outer", second), ("main", first)];
    let expected = expected.map(|(name, run)| (name.to_owned(), run, Some(8)));
    assert_eq!(heap.walk(&layout, thread), expected);

    let stale = heap.frame(&layout, "stale", 0);
    let third = heap.add(&[(0, stale), (8, second)], &[]);
    let thread = heap.add(&[(56, third)], &[]);
    assert_eq!(heap.walk(&layout, thread), expected);
}

#[test]
fn a_walk_of_damaged_memory_ends() {
    let mut whole = 0;
    for seed in 0..100 {
        let (mut heap, layout) = Heap::new();
        let (thread, _) = two_runs(&mut heap, &layout);
        let (mut random, words) = (fastrand::Rng::with_seed(seed), heap.0.len() / 8);
        for _ in 0..8 {
            let pointer = BASE + 8 * random.u64(..words as u64);
            let value = if random.bool() { pointer } else { random.u64(..) };
            heap.0[8 * random.usize(..words)..][..8].copy_from_slice(&value.to_le_bytes());
        }
        whole += u32::from(heap.walk(&layout, thread).len() == 3);
    }
    assert!((1..100).contains(&whole), "{whole} walks were whole");
}

#[test]
fn random_line_tables_give_their_lines() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut table, mut lines, mut line) = (Vec::new(), Vec::new(), 1_000_000);
        for _ in 0..random.usize(..40) {
            let (form, length) = (random.u8(..16), random.u8(..8));
            table.push(0x80 | form << 3 | length);
            if let 13 | 14 = form {
                let change = random.i32(-9000..9000);
                let mut number = change.unsigned_abs() << 1 | u32::from(change < 0);
                while number >= 64 {
                    table.push(64 | number as u8 & 63);
                    number >>= 6;
                }
                table.push(number as u8);
                line += change;
            } else if let 10..=12 = form {
                line += i32::from(form) - 10;
            }
            table.extend((0..random.usize(..3)).map(|_| random.u8(..128)));
            lines.extend(vec![(form != 15).then_some(line as u32); usize::from(length) + 1]);
        }
        lines.push(None);
        let found = (0..lines.len() as u32).map(|index| line_at(&table, 1_000_000, 2 * index));
        assert_eq!(Vec::from_iter(found), lines, "seed {seed}");
    }
}

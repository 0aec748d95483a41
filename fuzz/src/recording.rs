//! Fuzz targets for what a profiled process sends to the recorder, and the files that it writes for it.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU64;

use skink_profile::FunctionKind;
use skink_recorder::os::now_ns;
use skink_recorder::{Keep, Options, Outcome, Recorder};
use skink_v8::records as v8;
use skink_wire::record::{Envelope, InstanceId, JIT_FOLDER_PREFIX, JitFolder, ProcessStart, Record, Sample};
use skink_wire::ring::Priority;
use skink_wire::{Channel, CodeId, CodeOffset, Frame, FrameKind, MachineFrame};

const MAX_SAMPLES: usize = 64;

thread_local! {
    static MEMORY: Vec<AtomicU64> = Vec::from_iter((0..Channel::WORDS).map(|_| AtomicU64::new(0)));
}

/// Records what `target` sends. Returns whether any guest function got a name.
fn record(target: impl FnOnce(Channel)) -> bool {
    let options = Options {
        rate_hz: 1000,
        wall: false,
        use_perf: false,
        inline_caches: true,
        requests: true,
        source: false,
        allocations: true,
        source_maps: false,
        keep: Keep::default(),
        starts_paused: false,
        is_in_target: true,
    };
    MEMORY.with(|memory| {
        let channel = Channel::new(memory).expect("the memory has a channel's size");
        let mut recorder = Recorder::open(channel, options);
        target(channel);
        recorder.poll();
        recorder.close();
        let profile = recorder.snapshot().0.take_period(Outcome::default());
        crate::exercise(&profile);
        profile.functions.values().any(|function| function.kind == FunctionKind::Guest)
    })
}

fn send(channel: Channel, record: &impl Record, trailer: &[u8]) {
    _ = channel.send(Envelope { time_ns: now_ns(), instance: InstanceId(1), tid: 1 }, record, trailer);
}

fn start(channel: Channel, pid: u32, pid_namespace: u64) {
    send(channel, &ProcessStart { pid, forked_from: InstanceId::NONE, pid_namespace }, b"fuzzed\0");
}

/// Sends a sample near each address. Its caller is at the previous address, and has one of the first few code ids.
fn sample(channel: Channel, addresses: impl Iterator<Item = u64>) {
    let mut caller = 0;
    for (index, start) in addresses.take(MAX_SAMPLES).enumerate() {
        let offset = index as u64 % 4 * 8;
        let frames = [
            (start.wrapping_add(offset), None),
            (caller, Some(CodeOffset { id: CodeId(index as u64 % 5), offset: start as u32 })),
        ];
        let words = frames.into_iter().flat_map(|(address, code)| {
            let (words, count) =
                Frame::Machine(MachineFrame { kind: FrameKind::NoCfi, address, code }).encode();
            words.into_iter().take(count)
        });
        let sample =
            Sample { cpu_ns: 1_000_000 * index as u64, limit_ns: 1_000_000, ..bytemuck::Zeroable::zeroed() };
        send(channel, &sample, bytemuck::cast_slice(&Vec::from_iter(words)));
        caller = start;
    }
}

fn hexadecimals(text: &[u8]) -> impl Iterator<Item = u64> {
    let words = text.split(|byte| !byte.is_ascii_hexdigit()).filter(|word| word.len() >= 3);
    words.filter_map(|word| u64::from_str_radix(str::from_utf8(word).ok()?, 16).ok())
}

/// Each record is a header of six bytes followed by its words. If its kind has the top bit set, its time is taken
/// from the first word.
pub fn records(mut input: &[u8]) -> bool {
    record(|channel| {
        while let Some((&[kind, instance, tid, trailer_bytes, words, _], rest)) = input.split_first_chunk() {
            let (body, rest) = rest.split_at(rest.len().min(8 * usize::from(words)));
            let time_ns = body
                .first_chunk()
                .filter(|_| kind >= 0x80)
                .map_or(now_ns(), |word| u64::from_le_bytes(*word));
            let fields = [instance % 4, tid % 4, kind % 0x80, trailer_bytes].map(u32::from);
            _ = channel
                .ring()
                .write(Priority::High, &[&time_ns.to_le_bytes(), bytemuck::bytes_of(&fields), body]);
            input = rest;
        }
    })
}

/// Uses the input as each of V8's tables, as a script's text, as a WebAssembly function's name, and as log lines
/// about inline caches.
pub fn v8_tables(input: &[u8]) -> bool {
    let sections = |parts: &[&[u8]]| {
        Vec::from_iter(parts.iter().flat_map(|part| [&(part.len() as u32).to_le_bytes()[..], part].concat()))
    };
    let ([script, function, sparkplug, optimized], length) = ([1, 2, 3, 4].map(CodeId), input.len() as u32);
    let version = ["11.3.", "12.9.", "13.6.", "14.6."][input.len() % 4];
    record(|channel| {
        start(channel, u32::MAX, 0);
        send(channel, &v8::Found { address: 0 }, version.as_bytes());
        send(channel, &v8::IsolateStart { builtins: 0, called_builtins: 1 << 20 }, &sections(&[input]));
        let record =
            v8::Script { id: script, line_offset: -1, column_offset: -1, length, map_url_length: length };
        send(channel, &record, &sections(&[b"a\0", b"", input]));
        send(channel, &v8::ScriptText { script, offset: 0, unit_bytes: 1 }, &sections(&[input]));
        let record = v8::Function { id: function, script, start: 0, kind: 0, bytecode_bytes: 1 };
        send(channel, &record, &sections(&[b"f\0", input]));
        send(channel, &v8::SparkplugCode { id: sparkplug, function, bytes: 1 }, &sections(&[input, input]));
        send(
            channel,
            &v8::OptimizedCode { id: optimized, function, bytes: 1, is_maglev: 1 },
            &sections(&[input, input]),
        );
        send(
            channel,
            &v8::Exits { code: optimized, first_offset: 0, eager_count: 1 },
            &sections(&[input; 3]),
        );
        send(channel, &v8::Deopt { code: optimized, return_offset: length, is_lazy: 0 }, &[]);
        send(channel, &v8::WasmCode { start: 0x100, bytes: 0x100, module: 1 }, input);
        for line in input.split(|&byte| byte == b'\n') {
            send(channel, &v8::Feedback { code: function, offset: line.len() as u32, log: 0 }, line);
        }
        sample(channel, hexadecimals(input));
    })
}

pub fn perf_map(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let own_folder = folder.path().join(JIT_FOLDER_PREFIX);
    std::fs::create_dir(&own_folder).expect("it is writable");
    std::fs::write(own_folder.join(format!("perf-{}.map", u32::MAX)), input).expect("it has room");
    record(|channel| {
        start(channel, u32::MAX, 0);
        send(channel, &JitFolder {}, own_folder.as_os_str().as_encoded_bytes());
        sample(channel, hexadecimals(input));
    })
}

/// The recorder finds the file among this process's descriptors.
pub fn jitdump(input: &[u8]) -> bool {
    let (pid, namespace) =
        (std::process::id(), std::fs::metadata("/proc/self/ns/pid").expect("this is Linux").ino());
    let file = tempfile::Builder::new().prefix(&format!("jit-{pid}-")).suffix(".dump").tempfile();
    let mut file = file.expect("there is a temporary folder");
    file.write_all(input).expect("it has room");
    record(|channel| {
        start(channel, pid, namespace);
        let words = input.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        sample(channel, words.filter(|&word| word >= 0x1000));
    })
}

//! Replays fixed records at fixed times through the ring and the assembler, and checks the profiles exactly.

mod journal;
mod requests;
mod retention;
mod samples;
mod timeline;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use bytemuck::Zeroable;
use skink_abi::message::{self, Message};
use skink_profile::Profile;
use skink_wire::record::{self, Activity, Envelope, InstanceId, Record};
use skink_wire::{
    Channel, CodeId, CodeOffset, Frame, FrameKind, MachineFrame, NamedFrame, PerfUse, Settings,
};

use super::Assembler;
use crate::{Intake, Keep, Options, Outcome};

const MS: u64 = 1_000_000;
const MEMORY_BUDGET: usize = 8 << 20;
const PID: u32 = 7;

const OPTIONS: Options = Options {
    rate_hz: 1000,
    wall: false,
    use_perf: false,
    inline_caches: false,
    requests: false,
    source: false,
    allocations: false,
    source_maps: false,
    keep: Keep { time: None, bytes: None },
    starts_paused: false,
    is_in_target: false,
};

/// A recording of one made-up process, which is in a PID namespace that does not exist. It begins at time 0.
struct Replay {
    intake: Intake<'static>,
    assembler: Assembler,
    /// The sender and the time of the next record.
    from: Envelope,
    /// The sending thread's CPU clock.
    cpu_ns: u64,
}

/// A frame that its engine has named. The id is the function's letter.
fn named(letter: char, line: u32) -> Frame {
    Frame::Named(NamedFrame { id: CodeId(letter.into()), line, is_inlined: false })
}

fn compiled(id: u64, offset: u32) -> Frame {
    let code = Some(CodeOffset { id: CodeId(id), offset });
    Frame::Machine(MachineFrame { kind: FrameKind::NoCfi, address: 0x1000, code })
}

fn function(name: &str) -> message::Function<'_> {
    message::Function { name, file: "/a.toy", line: 1, column: 1 }
}

impl Replay {
    /// The process has one thread, and the interpreted functions `a` to `e`.
    fn new(options: Options) -> Self {
        let memory = Vec::from_iter((0..Channel::WORDS).map(|_| AtomicU64::new(0))).leak();
        let settings = Settings {
            period_ns: MS,
            perf: PerfUse::Never,
            inline_caches: false,
            requests: false,
            allocation_interval: 0,
        };
        let mut replay = Replay {
            intake: Intake::open(Channel::new(memory).unwrap(), settings),
            assembler: Assembler::new(0, SystemTime::UNIX_EPOCH, options, || MEMORY_BUDGET),
            from: Envelope { time_ns: 0, instance: InstanceId::NONE, tid: PID },
            cpu_ns: 0,
        };
        replay.start_program("first");
        replay
    }

    /// Starts a new process instance, as `exec` does.
    fn start_program(&mut self, command: &str) {
        self.from.instance = self.intake.channel.new_instance();
        let start = record::ProcessStart { pid: PID, forked_from: InstanceId::NONE, pid_namespace: 1 };
        self.send(&start, command.as_bytes());
        self.send(&record::ThreadStart { cpu_ns: self.cpu_ns, clock: record::Clock::Perf as u64 }, &[]);
        for letter in 'a'..='e' {
            self.tell(&Message::Function { id: letter.into(), function: function(&letter.to_string()) });
        }
    }

    fn send(&self, record: &impl Record, trailer: &[u8]) {
        self.intake.channel.send(self.from, record, trailer).unwrap();
    }

    fn tell(&self, message: &Message) {
        self.send(&record::Embedded {}, &message.to_vec());
    }

    /// Describes optimized code for `outer`. From offset 10 on, it runs line 21 of `inner`, which line 5 calls.
    fn compile(&self, id: u64) {
        let site = |inside, line| message::Site { inside, line, column: 1 };
        self.tell(&Message::Code(message::Code {
            id,
            function: function("outer"),
            tier: "Fast",
            is_optimized: true,
            compiled_ns: self.from.time_ns,
            bytes: 20,
            inlined: vec![(function("inner"), site(None, 5))],
            positions: vec![(0, Some(site(None, 2))), (10, Some(site(Some(0), 21)))],
            optimizations: vec![],
        }));
    }

    /// `frames` begin at the root.
    fn send_stack(&self, sample: record::Sample, frames: &[Frame]) {
        let words =
            frames.iter().rev().map(Frame::encode).flat_map(|(words, count)| words.into_iter().take(count));
        self.send(&sample, bytemuck::cast_slice(&Vec::from_iter(words)));
    }

    /// Runs for a millisecond, which one sample stands for. The ring is not drained.
    fn sample(&mut self, frames: &[Frame]) {
        (self.from.time_ns, self.cpu_ns) = (self.from.time_ns + MS, self.cpu_ns + MS);
        let (cpu_ns, activity) = (self.cpu_ns, Activity::User as u32);
        self.send_stack(
            record::Sample { cpu_ns, limit_ns: MS, activity, reached_root: 1, ..Zeroable::zeroed() },
            frames,
        );
    }

    /// Runs in a stack of named functions, such as `"ab"` for `a` calling `b`. The recorder polls after each sample.
    fn run(&mut self, stack: &str, ms: u64) {
        for _ in 0..ms {
            self.sample(&Vec::from_iter(stack.chars().map(|letter| named(letter, 0))));
            self.poll();
        }
    }

    /// Lets time pass in which the thread does not run.
    fn idle(&mut self, ms: u64) {
        self.from.time_ns += ms * MS;
        self.poll();
    }

    fn poll(&mut self) {
        let now_ns = self.from.time_ns;
        self.intake.drain(now_ns, |message| self.assembler.on_message(message));
        self.assembler.on_drained(self.intake.losses(), now_ns);
        self.assembler.poll(now_ns, self.intake.channel.unwind_rules);
    }

    /// Pauses or resumes the recording. The thread reacts at once.
    fn set_paused(&mut self, is_paused: bool) {
        self.poll();
        self.assembler.window.set_paused(is_paused, self.from.time_ns);
        if is_paused {
            self.send(&record::ThreadPause { cpu_ns: self.cpu_ns }, &[]);
        } else {
            self.send(&record::ThreadResume { cpu_ns: self.cpu_ns }, &[]);
        }
    }

    fn profile(&mut self) -> Profile {
        self.poll();
        self.assembler.profile(self.from.time_ns, Outcome::default(), Vec::new())
    }

    fn take_period(&mut self) -> Profile {
        self.poll();
        self.assembler.take_period(self.from.time_ns, Outcome::default(), Vec::new())
    }
}

/// Each distinct stack and its milliseconds, as in `a > b:7 = 3`. An inlined frame is in brackets.
fn stacks(profile: &Profile) -> Vec<String> {
    let mut weights = BTreeMap::<_, u64>::new();
    for sample in profile.samples() {
        let mut names = Vec::from_iter(profile.frames_of(sample.stack).map(|frame| {
            let line = frame.line.map(|line| format!(":{line}")).unwrap_or_default();
            let text = format!("{}{line}", profile.functions[frame.function].name);
            if frame.inlining.is_some() { format!("({text})") } else { text }
        }));
        names.reverse();
        *weights.entry(names.join(" > ")).or_default() += sample.weight;
    }
    weights.into_iter().map(|(stack, us)| format!("{stack} = {}", us as f64 / 1000.0)).collect()
}

fn markers(profile: &Profile) -> Vec<String> {
    let all = profile.threads.iter().flat_map(|thread| &thread.markers);
    all.map(|marker| {
        format!("{} at {}: {}", marker.name, marker.start_us / 1000, marker.detail(&profile.functions))
    })
    .collect()
}

//! Which tests run on another architecture. They are x86_64's own, without those of analyses and of particular versions of
//! engines. Each is given by part of its name.

use xtask::platform::Architecture;

/// These need only a C compiler, and are quick enough for CI.
const ALWAYS: &[&str] = &[
    "beside_framehop::",
    "rows::",
    "every_instruction::",
    "unwinding::a_bad_pointer",
    "unwinding::a_small_stack",
    "unwinding::lazy_binding",
    "unwinding::three_megabytes",
    "children::every_way_to_start",
    "embedding::a_jit_in_c",
    "other_jits::a_jitdumps_lines",
    "symbols::a_stripped_program",
    "trace::native::callers_are_right",
    "trace::probes::c_has_the_same",
    "trace::probes::usdt_notes",
    "transparency::c11_threads",
];

const WITH_ENGINES: &[&str] = &[
    "unwinding::",
    "symbols::",
    "lifecycle::a_segmentation_fault",
    "embedding::",
    "trace::probes::",
    "clocks::",
    "other_jits::a_jitdump",
    "other_jits::memory_that",
    "trace::native::a_programs_own",
    "trace::native::c_and_cpp",
    "transparency::inherited_signal",
    "transparency::the_samplers_signal",
    "v8::inlined_callee_on_node_24",
    "v8::every_version",
    "v8::workers_are",
    "v8::wasm::modules_keep",
    "decisions::deopts_equal",
    "spidermonkey::",
    "spidermonkey_layout::",
    "trace::javascript::every_kind",
];

/// The tests that are themselves built for the architecture. They come with the engines.
const OWN: &[&str] = &[
    "code::",
    "control::",
    "each_session",
    "jitdump::",
    "labels_lie",
    "tests::",
    "listener",
    "it_runs_a_script",
    "compiled_code_has",
];

const QEMU: &str = "qemu";

/// Each test, where it cannot run, and why.
const LEFT_OUT: &[(&str, &[&str], &str)] = &[
    ("beside_framehop::", &["riscv64", "loongarch64"], "framehop has no port"),
    ("clocks::a_filter", &[QEMU], "qemu has no seccomp"),
    ("clocks::the_rate", &[QEMU], "qemu has no perf events"),
    ("clocks::wall_", &[QEMU], "qemu hides a thread's system call"),
    ("clocks::where_perf", &[QEMU], "qemu has no seccomp"),
    ("control::waiting", &[QEMU], "qemu hides a thread's system call"),
    ("embedding::perf_names", &[QEMU], "perf sees only the emulator"),
    ("embedding::the_example", &[QEMU], "it takes minutes"),
    ("spidermonkey::a_regular", &["riscv64"], WITHOUT_JIT),
    ("spidermonkey::an_inlined", &["riscv64"], WITHOUT_JIT),
    ("spidermonkey::each_tier", &["riscv64"], WITHOUT_JIT),
    ("spidermonkey::every_kind", &["riscv64"], WITHOUT_JIT),
    ("spidermonkey::every_kind", &["loongarch64"], "gjs dies of a trap in WebAssembly, also without Skink"),
    ("spidermonkey::generated", &["riscv64"], WITHOUT_JIT),
    ("spidermonkey::octanes", &[QEMU], "it takes minutes"),
    ("trace::probes::gdb_sees", &[QEMU], "qemu has no ptrace"),
    ("trace::probes::the_example_jit", &[QEMU], "it takes minutes"),
    ("trace::probes::the_example_jit", &["loongarch64"], "Cranelift has no back end"),
];

const WITHOUT_JIT: &str = "Debian builds SpiderMonkey without its JIT";

pub struct Suite<'a> {
    pub architecture: &'static Architecture,
    pub with_engines: bool,
    /// Where there are any, they choose in place of the lists.
    pub filters: &'a [String],
}

impl Suite<'_> {
    fn has_example_jit(&self) -> bool {
        self.with_engines && self.architecture.name != "loongarch64"
    }

    pub fn packages(&self) -> impl Iterator<Item = &str> {
        let always = [
            "-pskink-cli",
            "-pskink-c",
            "-pskink",
            "-pskink-sampler",
            "-pskink-probe",
            "-pskink-recorder",
            "-pskink-os",
            "-pskink-files",
            "-pskink-sources",
        ];
        // This leaves out TLS, which takes long to compile, and which none of these tests use.
        let features = self.architecture.is_foreign().then_some("--no-default-features");
        always.into_iter().chain(self.has_example_jit().then_some("-pexample-jit")).chain(features)
    }

    pub fn example_jit_tests(&self) -> &[&str] {
        if self.has_example_jit() { &["--test=command"] } else { &[] }
    }

    fn left_out(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_here = |place: &&str| {
            *place == self.architecture.name || (*place == QEMU && self.architecture.is_foreign())
        };
        LEFT_OUT
            .iter()
            .filter(move |(_, places, _)| places.iter().any(is_here))
            .map(|&(test, _, reason)| (test, reason))
    }

    /// The arguments for the tests that are built for this machine, and run the other's programs.
    pub fn choice_from_outside(&self) -> Vec<&str> {
        self.choice(&[ALWAYS, if self.with_engines { WITH_ENGINES } else { &[] }].concat())
    }

    pub fn choice_of_own(&self) -> Vec<&str> {
        self.choice(OWN)
    }

    fn choice(&self, listed: &[&'static str]) -> Vec<&str> {
        match self.filters {
            [] => {
                listed.iter().copied().chain(self.left_out().flat_map(|(test, _)| ["--skip", test])).collect()
            }
            filters => filters.iter().map(String::as_str).collect(),
        }
    }

    pub fn print_what_is_left_out(&self) {
        if self.filters.is_empty() {
            self.left_out().for_each(|(test, reason)| eprintln!("Left out: {test}, since {reason}"));
        }
    }
}

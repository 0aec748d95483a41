//! The decoder for the HotSpot JVM. It turns the adapter's methods and stubs into code, and categorizes the JVM's native
//! symbols.

mod names;

use std::collections::BTreeMap;

use skink_hotspot::{Body, MethodNames, SUPPORTED, Support};
use skink_profile::{Category, Function, FunctionKind, Profile};
use skink_wire::record::Message;

use crate::code::{Code, Role, SourceFunction, Tier};
use crate::decoder::{Context, Decoder, category_by_prefix};
use crate::jit::switches::{JVM_KEEPS_CODE, is_given};

/// The beginnings of the names of the collector's threads and of the operations that it runs at a safepoint.
const COLLECTOR: [&str; 12] = [
    "GangWorker::",
    "WorkerThread::run",
    "ConcurrentGCThread::run",
    "VM_G1",
    "VM_GenCollect",
    "VM_ParallelGC",
    "VM_ParallelCollect",
    "VM_Serial",
    "VM_Shenandoah",
    "VM_X",
    "VM_Z",
    "VM_CollectForMetadataAllocation",
];
const COMPILER: [&str; 2] =
    ["CompileBroker::compiler_thread_loop", "CompileBroker::invoke_compiler_on_method"];

/// With these, a JVM whose frames cannot be read writes a perf map that is right for the whole run.
const MAP_FLAGS: [&str; 4] =
    ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer", JVM_KEEPS_CODE];

#[derive(Default)]
pub struct HotSpot {
    /// Each version that was seen, by its name.
    found: BTreeMap<String, Support>,
}

impl Decoder for HotSpot {
    fn on_message(&mut self, message: &Message, context: &mut Context) {
        let (process, time_ns) = (&mut *context.process, context.from.time_ns);
        match Body::decode(message.raw) {
            Some((Body::Found(found), release)) => {
                let release = String::from_utf8_lossy(release);
                // Java 8 gives its JVM's own version, such as `25.412-b08`.
                let is_java_8 =
                    release.starts_with("25.") && release.contains("-b") && !release.contains('+');
                let version =
                    if is_java_8 { "8" } else { release.split(['+', '-']).next().unwrap_or_default() };
                let name = format!("HotSpot {version}");
                let known = self.found.entry(name).or_insert(Support::Full);
                *known = Support::from_code(found.support).max(*known);
            }
            Some((Body::Function(method), texts)) => {
                process.on_name(method.id, time_ns, |_| method_code(method, texts))
            }
            Some((Body::Stub(stub), name)) => process.on_name(stub.id, time_ns, |_| stub_code(name)),
            None => {}
        }
    }

    fn category_of(&self, native_function: &str) -> Option<Category> {
        category_by_prefix(native_function, &COLLECTOR, &COMPILER).filter(|_| !self.found.is_empty())
    }

    fn engines(&self) -> Vec<String> {
        self.found.keys().cloned().collect()
    }

    fn warnings(&self, profile: &Profile) -> Vec<String> {
        let (oldest, newest) = SUPPORTED.into_inner();
        let missing = Vec::from_iter(MAP_FLAGS.into_iter().filter(|flag| !is_given(flag, profile))).join(" ");
        Vec::from_iter(self.found.iter().filter_map(|(name, support)| {
            let reason = match support {
                Support::Full => return None,
                Support::UnknownVersion => format!("It reads ordinary builds of Java {oldest} to {newest}"),
                Support::UnknownProcessor => "It reads them only on x86_64".to_owned(),
                Support::SharedProcess => {
                    "The process had started Python first, and only that is followed".to_owned()
                }
            };
            let warning = format!("Skink cannot read the Java frames of this {name}. {reason}.");
            // An old JVM refuses the flags.
            let major = name.split([' ', '.']).nth(1).and_then(|major| major.parse::<u32>().ok());
            if major.is_none_or(|major| major < oldest) {
                return Some(warning);
            }
            (!missing.is_empty())
                .then(|| format!("{warning} To name its compiled methods, run Java with {missing}."))
        }))
    }
}

fn method_code(record: skink_hotspot::Function, mut texts: &[u8]) -> Code {
    let mut take = |length: u16| texts.split_off(..texts.len().min(length.into())).unwrap_or_default();
    let [class, name, file] = [record.class_bytes, record.name_bytes, record.file_bytes].map(&mut take);
    let method = MethodNames { class, name, file, descriptor: texts };
    let function = Function {
        file: names::file(&method),
        line: (record.first_line > 0).then_some(record.first_line.into()),
        ..Function::named(names::qualified(&method), FunctionKind::Guest)
    };
    let tier = match record.level {
        _ if record.is_native != 0 => Tier::unranked("Native method"),
        0 => Tier::interpreter("Interpreter"),
        1..=3 => Tier::baseline("C1"),
        _ => Tier::optimized("C2"),
    };
    Code { category: Category::Jit, ..Code::new(SourceFunction::with_lines(function), Role::Compiled, tier) }
}

fn stub_code(name: &[u8]) -> Code {
    let function =
        Function::named(format!("JVM stub: {}", String::from_utf8_lossy(name)), FunctionKind::Native);
    Code {
        category: Category::Jit,
        ..Code::new(SourceFunction::with_lines(function), Role::Stub, Tier::unranked(""))
    }
}

//! The adapter for gjs and other embedders of SpiderMonkey. It interposes the functions that compile source.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use skink_instrument::javascript::Goal;
use skink_os::{Library, functions};
use skink_trace_memory::records::Topic;
use skink_trace_memory::{LOADER_SCRIPT, PROBES_SCRIPT};

use crate::engine::{self, Engine, OpenCalls, rewrite};
use crate::session::{self, Session};

const SUPPORTED: [&str; 3] = ["102", "128", "140"];
const GET_VERSION: &CStr = c"_Z27JS_GetImplementationVersionv";
const INSTALL_SOURCE: &str = include_str!("../js/gjs.js");
/// The prefixes of the names of gjs's own modules.
const OWN_MODULES: [&str; 2] = ["resource:///org/gnome/gjs/", "gi://"];

type Context = *mut c_void;
type Object = *mut c_void;
/// `JS::Value`: a tag in the top 17 bits, and a pointer or a number below.
type Value = u64;
type Native = unsafe extern "C" fn(Context, u32, *mut Value) -> bool;

const UNDEFINED: Value = 0xfff9_8000_0000_0000;
const OBJECT_TAG: Value = 0xfffe_0000_0000_0000;
const PAYLOAD: Value = (1 << 47) - 1;

/// Room for a `JS::CompileOptions`.
#[repr(C)]
struct Options {
    file: *const c_char,
    rest: [u64; 63],
}

/// `JS::SourceText`
#[repr(C)]
struct Source<Unit> {
    units: *const Unit,
    length: u32,
    is_owned: bool,
}

functions! {
    Api {
        version: fn() -> *const c_char = GET_VERSION;
        global: fn(Context) -> Object = c"_ZN2JS19CurrentGlobalOrNullEP9JSContext";
        has_own: fn(Context, *const Object, *const c_char, *mut bool) -> bool =
            c"_Z24JS_AlreadyHasOwnPropertyP9JSContextN2JS6HandleIP8JSObjectEEPKcPb";
        define_function: fn(Context, *const Object, *const c_char, Native, u32, u32) -> Object =
            c"_Z17JS_DefineFunctionP9JSContextN2JS6HandleIP8JSObjectEEPKcPFbS0_jPNS1_5ValueEEjj";
        new_options: fn(*mut Options, Context) = c"_ZN2JS14CompileOptionsC1EP9JSContext";
        evaluate: fn(Context, *const Options, *mut Source<u8>, *mut Value) -> bool =
            c"_ZN2JS8EvaluateEP9JSContextRKNS_22ReadOnlyCompileOptionsERNS_10SourceTextIN7mozilla8Utf8UnitEEENS_13MutableHandleINS_5ValueEEE";
        clear_exception: fn(Context) = c"_Z24JS_ClearPendingExceptionP9JSContext";
        new_buffer: fn(Context, usize) -> Object = c"_ZN2JS14NewArrayBufferEP9JSContextm";
        lend_buffer: fn(Context, usize, *mut u8) -> Object = c"_ZN2JS35NewArrayBufferWithUserOwnedContentsEP9JSContextmPv";
        read_buffer: fn(Object, *mut usize, *mut bool, *mut *mut u8) = c"_ZN2JS27GetArrayBufferLengthAndDataEP8JSObjectPmPbPPh";
    }
}

static API: OnceLock<Option<Api>> = OnceLock::new();

fn api(session: &Session) -> Option<&'static Api> {
    let find = || {
        let is_supported = |api: &Api| {
            // SAFETY: the version is a constant.
            let version = unsafe { CStr::from_ptr((api.version)()) }.to_string_lossy();
            SUPPORTED.iter().any(|major| version.starts_with(&format!("JavaScript-C{major}.")))
        };
        let library = Library::defining(GET_VERSION, skink_preload::is_agent);
        let api = library.and_then(|library| Api::find(library.scope)).filter(is_supported);
        if api.is_none() {
            let warning = format!(
                "SpiderMonkey ran untraced: its version is not supported. Use version {}.",
                SUPPORTED.join(" or ")
            );
            session.note(Topic::Warning, &warning);
        }
        api
    };
    API.get_or_init(find).as_ref()
}

/// Declares an interposer, in whose body `$real` is the original function.
macro_rules! interpose {
    ($symbol:literal fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty, |$real:ident| $body:expr) => {
        #[unsafe(export_name = $symbol)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
            type Real = unsafe extern "C" fn($($kind),*) -> $result;
            static REAL: OnceLock<Option<Real>> = OnceLock::new();
            let find = || {
                let name = CStr::from_bytes_until_nul(concat!($symbol, "\0").as_bytes()).ok()?;
                let address = skink_os::next_definition(name, skink_preload::is_agent)?;
                // SAFETY: the original has the same signature as its interposer.
                Some(unsafe { std::mem::transmute::<*mut c_void, Real>(address.as_ptr()) })
            };
            let Some($real) = *REAL.get_or_init(find) else { return Default::default() };
            // SAFETY: the arguments are the caller's, or a source of the same form that outlives the call.
            unsafe { $body }
        }
    };
}

interpose!("_ZN2JS7CompileEP9JSContextRKNS_22ReadOnlyCompileOptionsERNS_10SourceTextIN7mozilla8Utf8UnitEEE"
    fn compile_utf8(cx: Context, options: *const Options, source: *mut Source<u8>) -> Object,
    |real| compile(real, cx, options, source, Goal::Script));
interpose!("_ZN2JS7CompileEP9JSContextRKNS_22ReadOnlyCompileOptionsERNS_10SourceTextIDsEE"
    fn compile_utf16(cx: Context, options: *const Options, source: *mut Source<u16>) -> Object,
    |real| compile(real, cx, options, source, Goal::Script));
interpose!("_ZN2JS13CompileModuleEP9JSContextRKNS_22ReadOnlyCompileOptionsERNS_10SourceTextIN7mozilla8Utf8UnitEEE"
    fn compile_module_utf8(cx: Context, options: *const Options, source: *mut Source<u8>) -> Object,
    |real| compile(real, cx, options, source, Goal::Module));
interpose!("_ZN2JS13CompileModuleEP9JSContextRKNS_22ReadOnlyCompileOptionsERNS_10SourceTextIDsEE"
    fn compile_module_utf16(cx: Context, options: *const Options, source: *mut Source<u16>) -> Object,
    |real| compile(real, cx, options, source, Goal::Module));
interpose!("_ZN2JS14ModuleEvaluateEP9JSContextNS_6HandleIP8JSObjectEENS_13MutableHandleINS_5ValueEEE"
fn evaluate_module(cx: Context, module: *const Object, result: *mut Value) -> bool,
|real| {
    let open_calls = OpenCalls::now();
    let has_succeeded = real(cx, module, result);
    open_calls.restore();
    has_succeeded
});

trait Unit: Sized {
    fn decode(units: &[Self]) -> Option<String>;
    fn encode(text: String) -> Vec<Self>;
}

impl Unit for u8 {
    fn decode(units: &[u8]) -> Option<String> {
        String::from_utf8(units.to_vec()).ok()
    }
    fn encode(text: String) -> Vec<u8> {
        text.into_bytes()
    }
}

impl Unit for u16 {
    fn decode(units: &[u16]) -> Option<String> {
        String::from_utf16(units).ok()
    }
    fn encode(text: String) -> Vec<u16> {
        text.encode_utf16().collect()
    }
}

impl<Unit> Source<Unit> {
    /// The engine copies source text that it does not own.
    fn borrowing(units: &[Unit]) -> Option<Self> {
        Some(Source { units: units.as_ptr(), length: units.len().try_into().ok()?, is_owned: false })
    }
}

/// # Safety
/// The arguments must be valid for `real`.
unsafe fn compile<U: Unit>(
    real: unsafe extern "C" fn(Context, *const Options, *mut Source<U>) -> Object,
    cx: Context,
    options: *const Options,
    source: *mut Source<U>,
    goal: Goal,
) -> Object {
    // SAFETY: the layouts are those of a known version, and the options are only read as far as their file.
    unsafe {
        let rewritten = (|| {
            let api = api(session::get()?)?;
            let file = Some(options.cast::<*const c_char>().read()).filter(|file| !file.is_null())?;
            let file = Some(CStr::from_ptr(file).to_string_lossy())
                .filter(|file| !OWN_MODULES.iter().any(|own| file.starts_with(own)))?;
            let units = if (*source).length == 0 {
                &[]
            } else {
                std::slice::from_raw_parts((*source).units, (*source).length as usize)
            };
            let text = rewrite::javascript(&U::decode(units)?, &path_of(&file), &[goal])?;
            install(api, cx).then(|| U::encode(text))
        })();
        match rewritten.as_deref().and_then(Source::borrowing) {
            Some(mut rewritten) => real(cx, options, &mut rewritten),
            None => real(cx, options, source),
        }
    }
}

/// Returns the script's path in the form that the recorder uses for the files of sampled functions.
fn path_of(script: &str) -> String {
    let path = skink_os::script_path(script);
    let found = std::path::absolute(&path).ok().filter(|path| path.is_file());
    found.map_or(path, |path| path.to_string_lossy().into_owned())
}

/// Gives the current global its probes, unless it has them.
///
/// # Safety
/// `cx` must be this thread's, and free to run JavaScript.
unsafe fn install(api: &Api, cx: Context) -> bool {
    // SAFETY: the current global is rooted by its realm, and is fetched again after whatever may move it. Each script's
    // value is dropped before a collection can run.
    unsafe {
        let mut is_installed = false;
        if (api.global)(cx).is_null()
            || !(api.has_own)(cx, &(api.global)(cx), c"__skink".as_ptr(), &mut is_installed)
        {
            return false;
        }
        let define = |(name, native): (&CStr, Native)| {
            !(api.define_function)(cx, &(api.global)(cx), name.as_ptr(), native, 0, 0).is_null()
        };
        let evaluate = |(file, text): (&str, String)| {
            let (file, mut options) = (format!("{file}\0"), Options { file: null_mut(), rest: [0; 63] });
            (api.new_options)(&mut options, cx);
            options.file = file.as_ptr().cast();
            let source = Source::borrowing(text.as_bytes());
            source.is_some_and(|mut source| (api.evaluate)(cx, &options, &mut source, &mut { UNDEFINED }))
        };
        let natives: [(&CStr, Native); 4] = [
            (c"__skinkAsk", ask),
            (c"__skinkMailbox", mailbox),
            (c"__skinkSlots", slots),
            (c"__skinkWasm", rewrite_wasm),
        ];
        let scripts = || {
            let [probes, wasm, install] = [engine::PROBES_SOURCE, engine::WASM_SOURCE, INSTALL_SOURCE]
                .map(|source| source.trim_end().trim_end_matches(';'));
            [
                (PROBES_SCRIPT, format!("{}globalThis.__skinkMake = {probes}", engine::SOURCE_TEXT_SOURCE)),
                (LOADER_SCRIPT, format!("{install}({wasm})")),
            ]
        };
        is_installed =
            is_installed || (natives.into_iter().all(define) && scripts().into_iter().all(evaluate));
        if !is_installed {
            (api.clear_exception)(cx);
            if let Some(session) = session::get() {
                session.note(Topic::Warning, "SpiderMonkey ran untraced: the probes did not load.");
            }
        }
        is_installed
    }
}

/// Sets a native function's result.
///
/// # Safety
/// `values` must be a native function's array: its result, `this`, and then its arguments.
unsafe fn give(values: *mut Value, object: Option<Object>) -> bool {
    // SAFETY: as the caller promises.
    unsafe { values.write(object.map_or(UNDEFINED, |object| OBJECT_TAG | object.addr() as Value)) };
    // Null stands for an exception.
    object.is_none_or(|object| !object.is_null())
}

unsafe extern "C" fn ask(_: Context, _: u32, values: *mut Value) -> bool {
    engine::answer(Engine::Gjs);
    // SAFETY: the engine's argument.
    unsafe { give(values, None) }
}

/// # Safety
/// As for [`give`]. `memory` must outlive the context.
unsafe fn lend(cx: Context, values: *mut Value, memory: Option<*mut [u8]>) -> bool {
    let lent = API.get().and_then(Option::as_ref).zip(memory);
    // SAFETY: as the caller promises.
    unsafe { give(values, lent.map(|(api, memory)| (api.lend_buffer)(cx, memory.len(), memory.cast()))) }
}

unsafe extern "C" fn mailbox(cx: Context, _: u32, values: *mut Value) -> bool {
    // SAFETY: the engine's arguments, and memory that lasts as long as the thread.
    unsafe { lend(cx, values, Some(engine::mailbox_memory())) }
}

unsafe extern "C" fn slots(cx: Context, _: u32, values: *mut Value) -> bool {
    // SAFETY: the engine's arguments, and memory that lasts as long as the process.
    unsafe { lend(cx, values, session::get().and_then(engine::edge_slots)) }
}

/// Takes two `ArrayBuffer`s: the module, and its loader's name in UTF-16.
unsafe extern "C" fn rewrite_wasm(cx: Context, count: u32, values: *mut Value) -> bool {
    let Some(api) = API.get().and_then(Option::as_ref).filter(|_| count == 2) else { return false };
    // SAFETY: only `js/gjs.js` holds this function. A buffer's bytes stay in place until the engine next allocates.
    unsafe {
        let memory_of = |buffer: Object| {
            let (mut length, mut is_shared, mut start) = (0, false, null_mut());
            (api.read_buffer)(buffer, &mut length, &mut is_shared, &mut start);
            if length == 0 { &mut [] } else { std::slice::from_raw_parts_mut(start, length) }
        };
        let [bytes, loader] = [2, 3].map(|index| memory_of((values.add(index).read() & PAYLOAD) as Object));
        let loader: Vec<_> = loader.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect();
        let buffer = rewrite::wasm(bytes, &path_of(&String::from_utf16_lossy(&loader))).map(|rewritten| {
            let buffer = (api.new_buffer)(cx, rewritten.len());
            if !buffer.is_null() {
                memory_of(buffer).copy_from_slice(&rewritten);
            }
            buffer
        });
        give(values, buffer)
    }
}

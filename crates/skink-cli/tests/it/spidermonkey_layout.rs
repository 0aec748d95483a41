//! The adapter's table against SpiderMonkey's own headers, as the C++ compiler reads them.

use std::mem::offset_of;

use skink_spidermonkey::layout::*;
use xtask::mozjs::Mozjs;

use crate::support::*;

/// C++ expressions, and what each must come to.
fn claims(version: &Version) -> Vec<(String, usize)> {
    macro_rules! offsets {
        ($ours:ty, $theirs:literal: $($field:ident $member:ident),*) => {
            [$((format!("offsetof({}, {})", $theirs, stringify!($member)), offset_of!($ours, $field))),*]
        };
    }
    macro_rules! flags {
        ($($name:ident)*) => {
            [$((format!("js::ProfilingStackFrame::Flags::{}", stringify!($name)), PushedFrame::$name as usize)),*]
        };
    }
    let pair = |name: &str, value: u32| (format!("JS::ProfilingCategoryPair::{name}"), value as usize);
    let kinds = version
        .frame_kinds
        .iter()
        .enumerate()
        .map(|(index, kind)| (format!("Iterator::Frame_{kind:?}"), index));
    let others = [
        ("sizeof(Iterator::Frame)", size_of::<JitFrame>()),
        (&format!("sizeof(Iterator) <= {}", size_of::<FrameIterator>()), 1),
        ("sizeof(Iterator::RegisterState)", 8 * version.register_words),
        ("offsetof(Iterator::RegisterState, pc) + 8", 8),
        ("offsetof(Iterator::RegisterState, sp)", 8),
        ("offsetof(Iterator::RegisterState, fp)", 16),
        ("offsetof(MaybeRegisters, mIsSome)", 8 * version.register_words),
        (&format!("sizeof(MaybeRegisters) <= {}", size_of::<RegisterState>()), 1),
        ("sizeof(mozilla::Maybe<uint64_t>)", size_of::<MaybeWord>()),
        ("sizeof(ProfilingStack)", size_of::<ProfilingStack>()),
        ("sizeof(js::ProfilingStackFrame)", size_of::<PushedFrame>()),
        ("JS::GC_SLICE_BEGIN", GC_SLICE_BEGIN as usize),
        ("JS::GC_SLICE_END", GC_SLICE_END as usize),
        ("JS::GCNurseryProgress::GC_NURSERY_COLLECTION_START", GC_NURSERY_COLLECTION_START as usize),
    ]
    .map(|(expression, value)| (expression.to_owned(), value));
    (kinds.chain(others))
        .chain(offsets!(FrameIterator, "Iterator": activation activation_))
        .chain(offsets!(JitFrame, "Iterator::Frame":
            kind kind, stack_address stackAddress, pc returnAddress_, pc interpreterPC_, label label, script interpreterScript))
        .chain(offsets!(ProfilingStack, "ProfilingStack": capacity capacity, frames frames, depth stackPointer))
        .chain(offsets!(PushedFrame, "js::ProfilingStackFrame":
            label label_, dynamic_string dynamicString_, stack_address_or_script spOrScript, pc_offset pcOffsetIfJS_,
            flags flagsAndCategoryPair_))
        .chain(offsets!(CategoryInfo, "JS::ProfilingCategoryPairInfo": label mLabel))
        .chain(offsets!(GcDescription, "JS::GCDescription": reason reason_))
        .chain(flags!(IS_LABEL_FRAME IS_JS_FRAME JS_OSR STRING_TEMPLATE_METHOD STRING_TEMPLATE_GETTER
            STRING_TEMPLATE_SETTER LABEL_DETERMINED_BY_CATEGORY_PAIR FLAGS_BITCOUNT))
        .chain([
            pair("JS_Parsing", *version.compiler_categories.start()),
            pair("JS_IonCompilation", *version.compiler_categories.end()),
            pair("GCCC", *version.collector_categories.start()),
            pair("NETWORK", version.collector_categories.end() + 1),
        ])
        .collect()
}

#[test]
fn the_table_agrees_with_the_installed_headers() {
    let (mozjs, sandbox) = (Mozjs::chosen(), Sandbox::new());
    let compile = |claims: Vec<(String, usize)>| {
        let asserts: String = claims
            .iter()
            .map(|(found, value)| format!("static_assert(size_t({found}) == {value});\n"))
            .collect();
        let source = "#include <js/GCAPI.h>\n#include <js/ProfilingFrameIterator.h>\n#include <js/ProfilingStack.h>\n\
                      using Iterator = JS::ProfilingFrameIterator;\n\
                      using MaybeRegisters = mozilla::Maybe<Iterator::RegisterState>;\n";
        let mut command = sandbox.command("g++");
        command.args(["-std=c++17", "-fsyntax-only", "-fno-access-control", "-w", "-isystem"]);
        command.arg(mozjs.headers().unwrap()).arg(sandbox.write("claims.cpp", format!("{source}{asserts}")));
        command
    };
    let (own, others): (Vec<_>, Vec<_>) = VERSIONS.iter().partition(|version| version.major == mozjs.major);
    succeed(&mut compile(claims(own[0])));
    let unlike = others.into_iter().find(|other| other.register_words != own[0].register_words).unwrap();
    assert_contains(&text(&compile(claims(unlike)).output().unwrap().stderr), "static assertion failed");
}

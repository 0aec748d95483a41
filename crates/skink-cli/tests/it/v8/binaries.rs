//! Builds of Node.js other than the released ones.

use std::fs;
use std::os::unix::fs::FileExt;

use object::{Object, ObjectSection, ObjectSymbol};
use xtask::tools::node;

use crate::support::*;

#[test]
fn a_stripped_node_has_names_lines_builtins_and_deopt_reasons() {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("objcopy").arg("--strip-all").arg(node(24)).arg("node"));
    let run = sandbox.record("", words!["./node", program("tiers.js"), "100"]);
    assert!(
        run.stacks.ms_through(&["run", "sorts", "Builtins_ArrayPrototypeSort"]) > 20.0,
        "{}",
        run.summary
    );
    assert!(run.report.function("sorts")["line"].is_number() && !run.summary.contains("warning"));
    sandbox.record("", words!["./node", "--allow-natives-syntax", program("deopts.js")]);
    assert!(sandbox.profile().decisions.deopts.iter().any(|deopt| deopt.reason == "wrong map"));
}

/// Each constant is one that only debuggers read, so the changed Node.js runs as before and misdescribes its heap.
#[test]
fn a_heap_that_fails_the_self_check_gets_native_frames_and_a_warning() {
    let sandbox = Sandbox::new();
    fs::copy(node(24), sandbox.path("node")).unwrap();
    let bytes = fs::read(node(24)).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let write = |offset: u64, value: &[u8]| {
        fs::File::options()
            .write(true)
            .open(sandbox.path("node"))
            .unwrap()
            .write_all_at(value, offset)
            .unwrap();
    };
    for (name, error) in [
        ("v8dbg_class_SharedFunctionInfo__flags__int", 8),
        ("v8dbg_class_Code__instruction_stream__Tagged_InstructionStream_", 8),
        ("v8dbg_type_Script__SCRIPT_TYPE", 1),
        ("v8dbg_TaggedSize", -4),
    ] {
        let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(name)).unwrap();
        let section = elf.section_by_index(symbol.section_index().unwrap()).unwrap();
        let offset = section.file_range().unwrap().0 + symbol.address() - section.address();
        let original = *bytes[offset as usize..].first_chunk().unwrap();
        write(offset, &(i32::from_le_bytes(original) + error).to_le_bytes());
        let run = sandbox.record("", words!["./node", program("busy.js"), "exit"]);
        write(offset, &original);

        assert_contains(&run.summary, "has a heap that Skink cannot read");
        assert!(run.stacks.ms_through(&["node::Start", "[unknown]"]) > 20.0, "{name}");
        assert!(run.report.rows("functions").iter().all(|row| row["kind"] != "guest"), "{name}");
    }
}

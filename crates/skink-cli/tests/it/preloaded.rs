//! What the binary assumes about the two libraries that it embeds. Both assumptions would otherwise fail silently.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSymbol, SymbolKind};
use skink_recorder::AGENT_WORK_PREFIXES;

use crate::support::{succeed, text};

const LIBRARIES: [(&str, &[u8]); 2] = [
    ("skink-agent", include_bytes!(env!("SKINK_AGENT_PATH"))),
    ("skink-trace-agent", include_bytes!(env!("SKINK_TRACER_PATH"))),
];

/// Returns the folders of `package` and of all the local packages that it depends on.
fn local_packages(package: &str) -> Vec<PathBuf> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["tree", "--locked", "--offline", "--edges=normal,build", "--prefix=none", "--no-dedupe"]);
    let tree =
        text(&succeed(command.args(["--package", package]).current_dir(env!("CARGO_MANIFEST_DIR"))).stdout);
    let folder = |line: &str| Some(Path::new("/").join(line.split_once(" (/")?.1.strip_suffix(')')?));
    tree.lines().filter_map(folder).collect()
}

#[test]
fn a_change_to_any_of_their_packages_rebuilds_the_libraries() {
    let inputs = BTreeSet::from_iter(include_str!(env!("SKINK_PRELOADED_INPUTS")).lines().map(PathBuf::from));
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let packages = BTreeSet::from_iter(LIBRARIES.iter().flat_map(|(package, _)| local_packages(package)));

    let manifests = inputs.iter().filter(|input| input.ends_with("Cargo.toml"));
    let folders = manifests.filter_map(|manifest| manifest.parent()).filter(|&folder| folder != workspace);
    assert_eq!(BTreeSet::from_iter(folders.map(Path::to_owned)), packages);
    let others = ["Cargo.toml", "Cargo.lock", "crates/tracing/skink-trace-agent/js/probes.js"];
    let roots = packages.iter().map(|package| package.join("src/lib.rs"));
    for file in roots.chain(others.map(|file| workspace.join(file))) {
        assert!(inputs.contains(&file), "{} is not watched", file.display());
    }
    // Cargo reruns the script in every build if a watched file is missing.
    assert_eq!(inputs.iter().find(|input| !input.is_file()), None);
}

#[test]
fn each_prefix_of_the_agents_own_work_names_a_function() {
    let mut functions = Vec::new();
    for (_, library) in LIBRARIES {
        let file = object::File::parse(library).unwrap();
        let defined =
            file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        functions
            .extend(defined.map(|symbol| format!("{:#}", rustc_demangle::demangle(symbol.name().unwrap()))));
    }
    for prefix in AGENT_WORK_PREFIXES {
        assert!(
            functions.iter().any(|name| name.trim_start_matches('<').starts_with(prefix)),
            "{prefix} was renamed, or is inlined"
        );
    }
}

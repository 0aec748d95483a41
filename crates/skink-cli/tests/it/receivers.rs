//! What V8's adapter reads of an operation's operands: an access's receivers, and an interpreted expression's pattern.

use std::collections::BTreeSet;

use skink_profile::Profile;
use skink_profile::decisions::site;
use xtask::tools::node;

use crate::support::*;

/// Returns the shapes that a function's accesses to `.size` have met, each as its constructor and its steps.
fn shapes(profile: &Profile, function: &str, site: &str) -> BTreeSet<String> {
    let records = profile.decisions.optimizations.iter();
    let own = records.filter(|record| profile.functions[record.locations[0].function].name == function);
    let types = own.flat_map(|record| &record.types);
    let of_size = types.filter(|types| types.site == site && types.property.as_deref() == Some("size"));
    let outline = |&index: &usize| {
        let shape = &profile.decisions.shapes[index];
        let steps = shape.steps.iter().map(|step| &*step.change);
        Vec::from_iter(shape.constructor.as_deref().into_iter().chain(steps)).join(" ")
    };
    of_size.flat_map(|types| &types.shapes).map(outline).collect()
}

fn set(outlines: &[&str]) -> BTreeSet<String> {
    outlines.iter().map(|&outline| outline.to_owned()).collect()
}

const CLASSES: [&str; 5] = ["A size", "B size", "C size", "D size", "E size"];

#[test]
fn samples_show_exactly_the_shapes_at_an_access_and_the_pattern_of_a_first_match() {
    for major in [20, 22, 24, 26] {
        let sandbox = Sandbox::new();
        let run = sandbox.record("--rate 10000", words![node(major), program("v8/receivers.js")]);
        let profile = sandbox.profile();
        let sampled = |function| shapes(&profile, function, site::SAMPLED_RECEIVER);
        assert_eq!(sampled("readClasses"), set(&CLASSES), "Node.js {major}");
        assert_eq!(
            sampled("readLiterals"),
            set(&["Object a size", "Object b size", "Object c size", "Object d size", "Object [key] size"]),
            "Node.js {major}"
        );
        assert_eq!(sampled("readDictionaries"), set(&["Object [dictionary]"]), "Node.js {major}");
        assert!(run.stacks.ms_through(&["firstMatch", "RegExp /^(a+)+$/"]) > 0.0, "Node.js {major}");
    }
}

#[test]
fn the_log_does_not_mix_accesses_that_share_a_position() {
    let sandbox = Sandbox::new();
    succeed(&mut sandbox.recorder("--ics", words![node(24), program("v8/receivers.js")]));
    assert_eq!(shapes(&sandbox.profile(), "readClasses", site::RECEIVER), set(&CLASSES));
}

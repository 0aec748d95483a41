//! Markers and counters.

use skink_abi::message::Field;
use skink_profile::MarkerKind;

use super::*;

#[test]
fn a_compilers_markers_name_their_function_by_its_id() {
    let mut replay = Replay::new(OPTIONS);
    replay.idle(2);
    replay.compile(1);
    replay.sample(&[compiled(1, 0)]);
    replay.tell(&Message::Deopt {
        code: 1,
        site: message::Site::default(),
        is_invalidated: false,
        reason: "not a number",
    });
    let profile = replay.profile();
    assert_eq!(markers(&profile), ["Optimized at 2: outer in Fast", "Bailout at 3: outer: not a number"]);
    let function = profile.leaf(profile.threads[0].samples[0].stack).function;
    assert_eq!(
        profile.threads[0].markers[0].kind,
        MarkerKind::Optimized { function, tier: "Fast".to_owned() }
    );
}

#[test]
fn a_programs_fields_are_shown_in_its_own_order() {
    let mut replay = Replay::new(OPTIONS);
    let (marker, mut buffer) =
        (Message::Marker { name: "Load", category: "IO", duration_ns: None }, [0; 100]);
    let fields = [Field::Text("path", "a"), Field::Integer("bytes", 3)];
    replay.send(&record::Embedded {}, marker.encode(fields.into_iter(), &mut buffer).unwrap());
    assert_eq!(markers(&replay.profile()), ["Load at 0: path: a, bytes: 3"]);
}

#[test]
fn an_engines_markers_are_dropped_during_a_pause() {
    let mut replay = Replay::new(Options { starts_paused: true, ..OPTIONS });
    let collect = |replay: &Replay, text: &[u8]| {
        replay.send(
            &record::Marker { start_ns: replay.from.time_ns, topic: record::Topic::Collector as u64 },
            text,
        )
    };
    collect(&replay, b"GC\0while paused");
    replay.idle(4);
    replay.set_paused(false);
    collect(&replay, b"GC\0afterwards");
    assert_eq!(markers(&replay.profile()), ["GC at 4: afterwards"]);
}

#[test]
fn a_counters_last_value_carries_over_into_the_next_period() {
    let mut replay = Replay::new(OPTIONS);
    for value in [5, 9] {
        replay.idle(1);
        replay.tell(&Message::Counter { id: 1, name: "heap", value });
    }
    replay.idle(1);
    assert_eq!(replay.take_period().counters[0].points, [(1000, 5), (2000, 9)]);
    assert_eq!(replay.take_period().counters[0].points, [(0, 9)]);
}

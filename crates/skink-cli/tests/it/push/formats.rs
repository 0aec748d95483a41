//! What the server gets: the protocols' forms, the profile's weights, and nothing that must stay on the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::json;
use skink_profile::Measure;
use skink_profile::analysis::Filter;

use super::*;

const SECRETS: [&str; 4] = ["argument-secret", "title-secret", "source-secret", "pattern-secret"];
const MEASURES: [(Measure, &str, u64); 4] = [
    (Measure::CpuTime, "cpu/nanoseconds", 1000),
    (Measure::ElapsedTime, "wall/nanoseconds", 1000),
    (Measure::AllocatedBytes, "alloc_space/bytes", 1),
    (Measure::LiveBytes, "inuse_space/bytes", 1),
];

/// The weight of each route and stack. A frame is a name, a file, a line, and whether it was inlined.
type Weights = BTreeMap<String, u64>;

fn weights(profile: &Profile, measure: &Measure, factor: u64) -> Weights {
    let (mut profile, mut weights) = (profile.clone(), Weights::new());
    Filter { measure: Some(measure.clone()), ..Filter::default() }.apply(&mut profile);
    for sample in profile.samples().filter(|sample| sample.weight > 0) {
        let frames = Value::from_iter(profile.frames_of(sample.stack).map(|frame| {
            let function = &profile.functions[frame.function];
            let name = if function.name.starts_with("RegExp /") { "RegExp" } else { &function.name };
            json!([
                name,
                function.file.as_deref().unwrap_or(""),
                frame.line.unwrap_or(0),
                frame.inlining.is_some()
            ])
        }));
        *weights.entry(json!([profile.tag(sample, "route"), frames]).to_string()).or_default() +=
            sample.weight * factor;
    }
    weights
}

fn decoded_weights(otlp: &Value, sample_type: &str) -> Weights {
    let mut weights = Weights::new();
    for profile in items(&otlp["profiles"]).filter(|profile| profile["type"] == sample_type) {
        for sample in items(&profile["samples"]) {
            let key = json!([sample["attributes"]["route"], sample["frames"]]).to_string();
            *weights.entry(key).or_default() += sample["value"].as_u64().unwrap();
        }
    }
    weights
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// Records the service with every measure until a period has been pushed, and returns all periods as they were saved.
fn push_service(server: &mut Server, path: &str) -> Vec<Profile> {
    let (sandbox, options) =
        (Sandbox::new(), "--wall --alloc --requests --rate 1000 --push-period 1s -o saved.json");
    let target = words![tools::node(24), program("push/service.js"), SECRETS[0]];
    let mut recorder = Running::start(&mut pusher(&sandbox, &server.url(path), options, target));
    server.await_request();
    assert_eq!(recorder.child.wait().unwrap().code(), Some(3));

    let mut periods = saved_periods(&sandbox);
    // The last period may be too short for a sample.
    periods.retain(|period| MEASURES.iter().any(|(measure, ..)| !weights(period, measure, 1).is_empty()));
    let saved = format!("{periods:?}");
    SECRETS.iter().for_each(|secret| assert!(saved.contains(secret), "{secret} is not in the saved files"));
    assert!(saved.contains("GET /") && saved.contains("atShutdown"));
    periods
}

#[track_caller]
fn assert_no_secrets(sent: &str) {
    assert_eq!(SECRETS.iter().find(|secret| sent.contains(**secret)), None);
}

#[test]
fn otlp_has_every_period_with_the_weights_of_its_file_and_no_source_or_command_line() {
    let mut server = Server::start(json!({}));
    let periods = push_service(&mut server, OTLP);
    let (requests, mut sample_types) = (server.requests(), BTreeSet::new());
    assert_eq!(requests.len(), periods.len());
    for period in &periods {
        let start_ns = period.run.started_unix_ms * 1_000_000;
        let request =
            requests.iter().find(|request| request["otlp"]["profiles"][0]["start_ns"] == start_ns).unwrap();
        assert!(request["path"] == OTLP && request["headers"]["content-encoding"] == "gzip");
        assert_no_secrets(&request.to_string());
        let otlp = &request["otlp"];
        assert_eq!(otlp["profiles"][0]["duration_ns"], period.run.duration_us * 1000);
        for (measure, sample_type, factor) in &MEASURES {
            assert_eq!(
                decoded_weights(otlp, sample_type),
                weights(period, measure, *factor),
                "{sample_type}"
            );
        }
        for profile in items(&otlp["profiles"]) {
            assert!(profile["type"] != "cpu/nanoseconds" || profile["period"] == "1000000 cpu/nanoseconds");
            sample_types.insert(profile["type"].as_str().unwrap());
            let labels = BTreeSet::from_iter(
                items(&profile["samples"]).flat_map(|sample| keys(&sample["attributes"])),
            );
            assert!(labels.is_subset(&["route", "thread_state"].into()), "{labels:?}");
        }
    }
    assert_eq!(sample_types, MEASURES.map(|(_, sample_type, _)| sample_type).into());
}

#[test]
fn pyroscope_gets_each_group_of_measures_with_the_weights_of_the_file_and_no_source_or_command_line() {
    let mut server = Server::start(json!({}));
    let periods = push_service(&mut server, "");
    let (mut pushed, mut groups) = (BTreeMap::new(), BTreeSet::new());
    for request in server.requests() {
        let pprof = server.pprof(&request);
        assert_no_secrets(&format!("{request}{}", text(&pprof)));
        let profile = skink_formats::read(&mut &*pprof).unwrap();
        let from = (profile.run.started_unix_ms / 1000).to_string();
        assert!(request["path"] == PYROSCOPE && request["query"]["from"] == from, "{request}");
        groups.insert(profile.measure.clone());
        for measure in profile.threads[0].other_samples.keys().chain([&profile.measure]) {
            let earlier =
                pushed.insert((profile.run.started_unix_ms, measure.clone()), weights(&profile, measure, 1));
            assert!(earlier.is_none(), "{measure:?} was sent twice");
        }
    }
    assert_eq!(groups, [Measure::CpuTime, Measure::ElapsedTime, Measure::AllocatedBytes].into());
    for (period, (measure, ..)) in
        periods.iter().flat_map(|period| MEASURES.iter().map(move |row| (period, row)))
    {
        let found = pushed.remove(&(period.run.started_unix_ms, measure.clone())).unwrap_or_default();
        assert_eq!(found, weights(period, measure, 1), "{measure:?}");
    }
}

#[test]
fn a_pyroscope_request_has_the_form_of_its_own_clients() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    let mut client = sandbox.command(tools::node(24));
    client.env_clear().env("NODE_PATH", tools::pyroscope_client());
    succeed(client.arg(program("push/pyroscope_client.js")).arg(server.url("")));
    let options = "--tag service.name=shop --tag region=eu --tag version=1.2";
    let mut recorder = pusher(&sandbox, &server.url(""), options, &["sh", "-c", &[WORK; 3].join("; ")]);
    succeed(recorder.env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20abc123,X-Scope-OrgID=team"));

    let requests = server.requests();
    let form = |request: &Value| {
        let (query, headers) = (&request["query"], &request["headers"]);
        let (service, labels) =
            query["name"].as_str().unwrap().strip_suffix('}').unwrap().split_once('{').unwrap();
        // The client adds labels about itself, which have dots in their keys.
        let labels = labels
            .split(',')
            .map(|label| label.split_once('=').unwrap())
            .filter(|(key, _)| !key.contains('.'));
        json!({
            "line": [request["method"], request["path"]],
            "parameters": keys(query),
            "values": [query["format"], service, Vec::from_iter(labels)],
            "digits": (["from", "until"].map(|key| query[key].as_str().unwrap().parse::<u64>().unwrap().ilog10())),
            "headers": [headers["authorization"], headers["x-scope-orgid"], headers["content-encoding"]],
            "type": headers["content-type"],
            "body": skink_formats::read(&mut &*server.pprof(request)).unwrap().run.imported_from,
        })
    };
    assert_eq!(requests.len(), 2);
    assert_eq!(form(&requests[1]), form(&requests[0]));
    assert_eq!(requests[1]["query"]["name"], "shop{region=eu,version=1.2}");
    assert_eq!(requests[1]["query"]["sampleRate"], "100");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0, "a file was saved");
}

#[test]
fn an_export_has_the_profiles_weights_threads_and_libraries() {
    let sandbox = Sandbox::new();
    succeed(&mut sandbox.recorder("-q", words![tools::node(24), program("busy.js"), "exit"]));
    let mut export = without_otel(sandbox.skink(&["export", "--to", "otlp", "-o", "profile.pb"]));
    succeed(export.env("OTEL_SERVICE_NAME", "shop"));
    let otlp: Value =
        serde_json::from_slice(&succeed(python(&sandbox, "otlp.py").arg("profile.pb")).stdout).unwrap();

    let profile = sandbox.profile();
    assert_eq!(decoded_weights(&otlp, "cpu/nanoseconds"), weights(&profile, &Measure::CpuTime, 1000));
    assert_eq!(otlp["resource"], json!({"service.name": "shop"}));
    let main = &profile.threads[profile.busiest_thread().unwrap()];
    let is_main = |sample: &&Value| {
        let of = |key: &str| &sample["attributes"][key];
        *of("process.pid") == main.pid && *of("thread.id") == main.tid && *of("thread.name") == main.name
    };
    let values = items(&otlp["profiles"][0]["samples"])
        .filter(is_main)
        .map(|sample| sample["value"].as_u64().unwrap());
    assert_eq!(values.sum::<u64>(), main.running_weight() * 1000);
    let libc = profile.libraries.values().find(|library| library.name() == "libc.so.6").unwrap();
    assert_eq!(otlp["libraries"][&libc.path], json!({"process.executable.build_id.gnu": libc.build_id}));
}

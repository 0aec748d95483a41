//! Servers that are down, slow, overloaded or unwilling, and the end of a recording.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::*;

/// Returns a target that works now and then, until the file `stop` exists or its sandbox is gone.
fn until_stopped() -> [String; 3] {
    [
        "sh".into(),
        "-c".into(),
        format!("until [ -e stop ] || [ ! -e ../tmp ]; do {WORK}; sleep 0.2; done; {WORK}; exit 3"),
    ]
}

#[test]
fn a_throttled_request_is_sent_again_unchanged_after_the_time_that_the_server_asks_for() {
    let server = Server::start(json!({"answers": [{"status": 429, "headers": {"Retry-After": "1"}}, {}]}));
    let said = messages(&mut push_once(&Sandbox::new(), &server.url(PYROSCOPE), ""));
    assert_contains(&said, "cannot push: the server answered 429 Too Many Requests. Skink will try again.");
    assert_contains(&said, "skink: pushed 1 period\n");
    let [first, second] = &server.requests()[..] else { panic!("not two requests") };
    assert_eq!(first["hash"], second["hash"]);
    assert!(number(&second["time"]) - number(&first["time"]) >= 1.0);
}

#[test]
fn at_shutdown_a_failing_server_gets_three_attempts() {
    let server = Server::start(json!({"answers": [{"status": 502}, {"close": true}, {"status": 503}, {}]}));
    assert_eq!(
        messages(&mut push_once(&Sandbox::new(), &server.url(PYROSCOPE), "-q")),
        "skink: warning: cannot push: the server answered 502 Bad Gateway. Skink will try again.\n\
         skink: warning: pushed 0 periods, and dropped 1. The last failure: the server answered 503 Service Unavailable.\n"
    );
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_request_that_times_out_is_sent_again() {
    let (mut server, sandbox) = (Server::start(json!({"answers": [{"hang": true}, {}]})), Sandbox::new());
    let mut command = push_once(&sandbox, &server.url(PYROSCOPE), "-q");
    let said = messages(command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "300"));
    assert_contains(&said, "cannot push: the server did not answer in time. Skink will try again.");
    server.await_request();
    server.await_request();
    let requests = server.requests();
    assert_eq!(requests[0]["hash"], requests[1]["hash"]);
}

#[test]
fn what_must_not_be_retried_is_dropped_with_the_servers_reason() {
    let cases = [
        (json!({"status": 400, "message": "bad label"}), "answered 400 Bad Request: bad label."),
        (json!({"status": 500, "text": "disk full\n"}), "answered 500 Internal Server Error: disk full."),
        (json!({"status": 302, "headers": {"Location": "/elsewhere"}}), "answered 302 Found."),
        (json!({"status": 429, "headers": {"Retry-After": "60"}}), "answered 429 Too Many Requests."),
        (
            json!({"partial": {"rejected_profiles": 1, "error_message": "old"}}),
            "rejected 1 of a period's profiles: old.",
        ),
    ];
    let mut answers = Vec::from_iter(cases.iter().map(|(answer, _)| answer.clone()));
    answers.push(json!({"partial": {"error_message": "upgrade soon"}}));
    let (server, sandbox) = (Server::start(json!({"answers": answers})), Sandbox::new());
    for ((_, reason), count) in cases.iter().zip(1..) {
        let said = messages(&mut push_once(&sandbox, &server.url(OTLP), "-q"));
        assert_contains(
            &said,
            &format!("pushed 0 periods, and dropped 1. The last failure: the server {reason}"),
        );
        assert_eq!(server.requests().len(), count);
    }
    let said = messages(&mut push_once(&sandbox, &server.url(OTLP), "-q"));
    assert_eq!(said, "skink: warning: the server warns: upgrade soon.\n");
}

#[test]
fn periods_wait_for_a_server_that_is_down() {
    let (mut server, sandbox) = (Server::start(json!({"down": true})), Sandbox::new());
    let options = "-q --rate 1000 --rotate 1s -o saved.json";
    let mut command = pusher(&sandbox, &server.url(OTLP), options, &until_stopped());
    let mut recorder = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(recorder.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_contains(&said.next().unwrap(), "cannot push: Connection refused");

    server.process.send("listen\n");
    server.process.line();
    server.await_request();
    sandbox.write("stop", "");
    assert_eq!((recorder.wait().unwrap().code(), said.next()), (Some(3), None));
    let start_ms = |request: &Value| request["otlp"]["profiles"][0]["start_ns"].as_u64().unwrap() / 1_000_000;
    let mut received = Vec::from_iter(server.requests().iter().map(start_ms));
    received.sort();
    let periods = saved_periods(&sandbox).into_iter().filter(|period| period.total_weight() > 0);
    assert_eq!(received, Vec::from_iter(periods.map(|period| period.run.started_unix_ms)));
}

#[test]
fn a_server_that_never_answers_stalls_neither_the_recording_nor_its_end() {
    let (mut server, sandbox) = (Server::start(json!({"answers": [{"hang": true}]})), Sandbox::new());
    let options = "-q --rate 1000 --rotate 1s -o saved.json";
    let mut command = pusher(&sandbox, &server.url(PYROSCOPE), options, &until_stopped());
    let recorder = command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "0").stderr(Stdio::piped()).spawn().unwrap();
    server.await_request();
    while saved_periods(&sandbox).len() < 2 {
        std::thread::sleep(Duration::from_millis(100));
    }
    sandbox.write("stop", "");
    let output = recorder.wait_with_output().unwrap();
    let dropped = saved_periods(&sandbox).iter().filter(|period| period.total_weight() > 0).count();
    let expected = format!(
        "skink: warning: pushed 0 periods, and dropped {dropped}. The last failure: the server took more than 5s at shutdown.\n"
    );
    // The last period is tried beside the request that hangs.
    assert_eq!((output.status.code(), text(&output.stderr), server.requests().len()), (Some(3), expected, 2));
}

#[test]
fn the_last_period_is_sent_after_sigterm() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    let target = ["sh", "-c", &format!("{WORK}; echo ready; read line")];
    let options = "--rate 1000 --push-period 1h";
    let mut recorder = Running::start(&mut pusher(&sandbox, &server.url(OTLP), options, &target));
    assert_eq!((recorder.line().as_str(), server.requests().len()), ("ready", 0));
    signal(recorder.child.id(), libc::SIGTERM);
    assert_eq!((recorder.status().signal(), server.requests().len()), (Some(libc::SIGTERM), 1));
}

#[test]
fn an_attached_process_is_pushed_until_ctrl_c() {
    let (mut server, sandbox) = (Server::start(json!({})), Sandbox::new());
    let mut target =
        Running::start(sandbox.command("sh").args(["-c", "echo ready; while [ -e ../tmp ]; do :; done"]));
    target.line();
    let options =
        format!("--pid {} --push {} --rotate 1s -o saved.json", target.child.id(), server.url(OTLP));
    let mut recorder = Running::start(without_otel(sandbox.skink(&["record"])).args(options.split(' ')));
    server.await_request();
    signal(recorder.child.id(), libc::SIGINT);
    assert_eq!(recorder.exit_code(), Some(0));
    let sampled = saved_periods(&sandbox).iter().filter(|period| period.total_weight() > 0).count();
    assert_eq!((server.requests().len(), target.child.try_wait().unwrap()), (sampled, None));
}

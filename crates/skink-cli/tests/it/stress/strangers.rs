//! Another user cannot read a recording, or plant a file that Skink then uses. `control.rs` has the socket's test.

use super::*;

/// Its working folder is open to all, as `/tmp` is.
fn shared_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("chmod").args(["1777", "."]));
    sandbox
}

fn stranger(sandbox: &Sandbox, script: &str) -> Command {
    with_deadline(sandbox, &[as_nobody(), words!["sh", "-ec", script].to_vec()].concat())
}

#[test]
fn the_recordings_memory_is_closed() {
    let sandbox = shared_sandbox();
    let mut running =
        Running::start(&mut sandbox.recorder("", &["sh", "-c", "echo $SKINK_SESSION; read line"]));
    let path = running.line().split_once(':').unwrap().1.to_owned();
    assert!(std::fs::File::open(&path).is_ok());
    assert_contains(
        &text(&stranger(&sandbox, &format!("head -c 1 {path}")).output().unwrap().stderr),
        "Permission denied",
    );
}

#[test]
fn a_planted_link_or_pipe_does_not_get_the_profile() {
    let sandbox = shared_sandbox();
    let precious = sandbox.write("precious", "mine");
    succeed(&mut stranger(&sandbox, "ln -s precious link.json; mkfifo -m 666 pipe.json"));
    for name in ["link.json", "pipe.json"] {
        let output =
            with_deadline(&sandbox, words![skink(), "record", "-o", name, "--", "true"]).output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert_contains(&text(&output.stderr), "another user has put a file of that name");
    }
    assert_eq!(std::fs::read_to_string(precious).unwrap(), "mine");
}

#[test]
fn a_planted_source_map_is_not_read() {
    let sandbox = shared_sandbox();
    sandbox.write("app.js", "for (let i = 0; i < 3e8; i++);\n//# sourceMappingURL=app.map");
    sandbox.write("model", r#"{"version":3,"sources":["planted.ts"],"names":[],"mappings":"AAAA"}"#);
    succeed(&mut stranger(&sandbox, "cp model app.map"));
    let run = sandbox.record("", words![xtask::tools::node(24), "app.js"]);
    assert_contains(&run.summary, "it belongs to another user");
    assert!(!run.report.0.to_string().contains("planted.ts"));
}

#[test]
fn a_planted_file_with_a_scripts_name_makes_none_of_its_owners_files_trusted() {
    let sandbox = shared_sandbox();
    let source = "function hot() {\n  for (let i = 0; i < 3e8; i++);\n}\nhot();\n";
    sandbox.write("model", r#"{"version":3,"sources":["planted.ts"],"names":[],"mappings":"AAAA;AACA"}"#);
    sandbox.write("module", format!("// planted\n{source}"));
    succeed(&mut stranger(&sandbox, "cp model job.map; echo > job.js; cp module index.js"));
    for ending in ["sourceURL=job.js\n//# sourceMappingURL=job.map", "sourceURL=webpack://app/./index.js"] {
        sandbox.write("app.js", format!("eval({:?})", format!("{source}//# {ending}")));
        let run = sandbox.record("", words![xtask::tools::node(24), "app.js"]);
        assert_eq!(run.report.function("hot")["line"], 1);
        assert!(!format!("{:?}", sandbox.profile()).contains("planted"), "{ending}");
    }
}

#[test]
fn a_planted_perf_map_is_not_read() {
    let sandbox = shared_sandbox();
    let program = sandbox.build("gcc", "stress/nameless.c", "nameless", "");
    let names_with = |writer: &dyn Fn(&str) -> Command| {
        let mut running = Running::start(&mut sandbox.recorder("", &[&program]));
        let (path, entry) = (format!("/tmp/perf-{}.map", running.ready()), running.line());
        succeed(&mut writer(&format!("echo {entry} mapped > {path}")));
        running.send("\n");
        let code = running.exit_code();
        succeed(&mut writer(&format!("rm {path}")));
        assert_eq!(code, Some(0));
        sandbox.report("").names().contains(&"mapped")
    };
    assert!(names_with(&|script| with_deadline(&sandbox, words!["sh", "-c", script])));
    assert!(!names_with(&|script| stranger(&sandbox, script)));
}

#[test]
fn a_cache_below_a_folder_that_a_group_can_change_is_not_used() {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("chmod").args(["775", "../cache"]));
    let mut command = sandbox.recorder("", &["sh", "-c", "printf %s \"$LD_PRELOAD\""]);
    let agent = text(&succeed(command.env("HOME", sandbox.root())).stdout);
    assert!(std::path::Path::new(&agent).starts_with(sandbox.root().join(".cache")), "{agent}");
}

#[test]
fn the_viewer_serves_no_other_user_who_has_seen_its_address() {
    let sandbox = shared_sandbox();
    sandbox.write("stacks", "main;work 1000\n");
    let mut server = Running::start(&mut sandbox.skink(&["view", "--no-open", "stacks"]));
    let url = server.line();
    let (port, path) = url.strip_prefix("http://127.0.0.1:").unwrap().split_once('/').unwrap();
    let script = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'HEAD /{path} HTTP/1.1\r\nHost: localhost:{port}\r\n\r\n' >&3; cat <&3"
    );
    for (user, status) in [(Vec::new(), "200 OK"), (as_nobody(), "403 Forbidden")] {
        let request = [user, words!["bash", "-ec", script].to_vec()].concat();
        assert_contains(&text(&succeed(&mut with_deadline(&sandbox, &request)).stdout), status);
    }
}

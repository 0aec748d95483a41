//! `doctor`, and what helps at the terminal.

use std::process::Stdio;

use serde_json::Value;
use xtask::tools;

use crate::support::{READER, Sandbox, assert_contains, succeed, text};

fn printed(sandbox: &Sandbox, arguments: &[&str]) -> String {
    text(&succeed(&mut sandbox.skink(arguments)).stdout)
}

fn in_terminal(sandbox: &Sandbox, line: &str) -> String {
    let mut script = sandbox.command("script");
    script
        .args(["--quiet", "--command", line, "/dev/null"])
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .env_remove("CLICOLOR");
    text(&script.env("SKINK", READER).output().unwrap().stdout)
}

#[test]
fn doctor_tells_an_engine_that_is_followed_from_one_that_is_not() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("/bin/sh", sandbox.path("sh")).unwrap();
    for (major, is_followed) in [(24, true), (18, false)] {
        let path =
            format!("{}:{}", tools::node(major).with_file_name("").display(), sandbox.path("").display());
        let found: Value =
            serde_json::from_slice(&succeed(sandbox.skink(&["doctor", "--json"]).env("PATH", path)).stdout)
                .unwrap();
        let check = |name: &str| {
            found["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
        };
        assert!(check("recording")["ok"] == true && check("gjs")["found"] == "not on the PATH", "{found}");
        assert!(
            check("node")["ok"] == is_followed && check("node")["advice"].is_null() == is_followed,
            "{found}"
        );
        assert_contains(check("clock")["found"].as_str().unwrap(), "Hz of 1000 asked");
    }
}

#[test]
fn every_command_has_examples_completions_and_a_part_of_the_man_page() {
    let sandbox = Sandbox::new();
    sandbox.write("skink.1", printed(&sandbox, &["man"]));
    let page = succeed(sandbox.command("groff").args(["-k", "-man", "-Tascii", "-P-cbou", "skink.1"]));
    let help = printed(&sandbox, &["--help"]);
    let lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(
        lines.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help"),
    );
    assert!(commands.len() >= 14, "{help}");
    for command in commands {
        assert_contains(&printed(&sandbox, &[command, "--help"]), &format!("Examples:\n  skink {command}"));
        assert_contains(&text(&page.stdout), &format!("SKINK {}", command.to_uppercase()));
    }
    sandbox.write("completions", printed(&sandbox, &["completions", "bash"]));
    let script = ". ./completions; COMP_WORDS=(skink export --to c); COMP_CWORD=3; _skink skink c --to; echo ${COMPREPLY[*]}";
    assert_eq!(
        text(&succeed(sandbox.command("bash").args(["-c", script])).stdout),
        "collapsed cpuprofile chrome-trace\n"
    );
}

#[test]
fn a_terminal_gets_progress_and_no_colour_if_it_asks_for_none() {
    let sandbox = Sandbox::new();
    assert!(in_terminal(&sandbox, "$SKINK --help").contains("\u{1b}["));
    assert!(
        !in_terminal(&sandbox, "NO_COLOR=1 $SKINK --help; NO_COLOR=1 $SKINK nonsense").contains('\u{1b}')
    );
    sandbox.write("large", format!("{} 1\n", "f".repeat(1000)).repeat(5000));
    assert_contains(&in_terminal(&sandbox, "$SKINK report large"), "] Reading");
    assert_eq!(text(&succeed(&mut sandbox.skink(&["report", "large"])).stderr), "");
    assert_contains(&in_terminal(&sandbox, "$SKINK export large --to pprof"), "this format is not text");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.write("stacks", "a;b 1\n");
    let exports = ["collapsed", "pprof", "otlp", "cpuprofile", "chrome-trace", "firefox", "svg"]
        .map(|format| format!("export stacks --to {format}"));
    for line in
        exports.iter().map(String::as_str).chain(["man", "completions zsh", "--help", "diff stacks stacks"])
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            succeed(sandbox.skink(&Vec::from_iter(line.split(' '))).stdout(writer).stderr(Stdio::piped()));
        assert_eq!(text(&output.stderr), "", "{line}");
    }
}

use std::fs;

use serde_json::json;

use super::{assert_refused, json, printed, with_status};
use crate::support::{Sandbox, assert_contains, program, succeed, text};

const PRINTED: [&str; 4] = ["--no-cause", "--pattern=.+", "--warmup=0", "--max-runs=12"];

fn git(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = sandbox.command("git");
    command.args([
        "-c",
        "user.name=Tester",
        "-c",
        "user.email=tester@example.com",
        "-c",
        "commit.gpgSign=false",
    ]);
    text(&succeed(command.args(arguments.split(' '))).stdout).trim().to_owned()
}

fn commit(sandbox: &Sandbox, tag: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, content)| drop(sandbox.write(name, content)));
    for arguments in ["add .", &format!("commit -q --allow-empty -m {tag}"), &format!("tag {tag}")] {
        git(sandbox, arguments);
    }
}

/// Commits `c0`, `c1`..., in each of which `file` has what `content` gives.
fn repository(count: usize, file: &str, content: impl Fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    git(&sandbox, "init -q -b main");
    (0..count).for_each(|number| commit(&sandbox, &format!("c{number}"), &[(file, &content(number))]));
    sandbox
}

fn stepping_at(culprit: usize) -> impl Fn(usize) -> String {
    move |number| if number < culprit { "100" } else { "150" }.to_owned()
}

fn state(sandbox: &Sandbox) -> [String; 5] {
    ["status --porcelain --branch", "diff HEAD", "for-each-ref", "reflog", "worktree list"]
        .map(|question| git(sandbox, question))
}

#[test]
fn in_a_bimodal_benchmark_the_commit_that_adds_garbage_collection_is_found() {
    let source = fs::read_to_string(program("orders.js")).unwrap();
    let sandbox = repository(31, "orders.js", |number| {
        let kept = if number < 19 { "KEPT = 16" } else { "KEPT = 20000" };
        "// A note.\n".repeat(number) + &source.replace("KEPT = 16", kept)
    });
    let node = xtask::tools::node(24);
    // Otherwise V8 makes such orders in old pages, whose faults are the function's time and not the collector's.
    let young = ["--no-allocation-site-pretenuring", "--max-semi-space-size=1", "orders.js"];
    let search = ["bisect", "c0", "c30", "--pattern=took (.*) ms", "--", node.to_str().unwrap()];
    let said = printed(&sandbox, 0, &[&search[..], &young].concat());
    assert_contains(&said, &format!("The first bad commit:\n  {}  c19", git(&sandbox, "rev-parse c19")));
    assert_contains(&said, "Cause: garbage collection");
    assert_contains(&said, "takeOrders (orders.js:33) has more that outlives collections");
    assert!(!said.contains("bisect-"), "{said}");
}

#[test]
fn commits_that_do_not_build_are_skipped_and_the_users_worktree_is_left_alone() {
    let sandbox = repository(20, "source", |number| {
        if (7..12).contains(&number) { "broken".to_owned() } else { stepping_at(14)(number) }
    });
    sandbox.write("source", "staged");
    git(&sandbox, "add source");
    sandbox.write("source", "edited");
    let before = state(&sandbox);
    let search = [
        &["bisect", "c0", "main", "--json", "--build", "! grep broken source && cp source built"],
        &PRINTED[..],
        &["--", "cat", "built"],
    ];
    // As in a hook.
    let hook = [("GIT_DIR", sandbox.path(".git")), ("GIT_INDEX_FILE", sandbox.path(".git/index"))];
    let found: serde_json::Value =
        serde_json::from_slice(&succeed(sandbox.skink(&search.concat()).envs(hook)).stdout).unwrap();
    assert_eq!(
        json!([found["culprit"]["subject"], found["confirmed"], found["untested"]]),
        json!(["c14", true, []])
    );
    assert_eq!(found["steps"][0]["result"], "skipped");
    assert_eq!((state(&sandbox), git(&sandbox, "show :source")), (before, "staged".to_owned()));
    assert_eq!(fs::read_dir(sandbox.root().join("cache/skink")).unwrap().count(), 0);
}

#[test]
fn a_culprit_among_broken_commits_is_given_as_a_range() {
    let sandbox = repository(9, "value", |number| {
        if (4..6).contains(&number) { "NaN".to_owned() } else { stepping_at(5)(number) }
    });
    let found = json(&sandbox, 0, &[&["bisect", "c0", "c8"], &PRINTED[..], &["--", "cat", "value"]].concat());
    let mut untested = Vec::from_iter(
        found["untested"].as_array().unwrap().iter().map(|commit| commit["subject"].as_str().unwrap()),
    );
    untested.sort();
    assert_eq!((&found["culprit"]["subject"], untested), (&json!("c6"), vec!["c4", "c5"]));
    assert_eq!(found["base"]["name"], git(&sandbox, "rev-parse c3"));
}

#[test]
fn a_commit_on_a_merged_branch_is_found() {
    let sandbox = repository(4, "value", stepping_at(9));
    git(&sandbox, "checkout -q -b side c1");
    for (tag, value) in [("s1", "100"), ("s2", "150"), ("s3", "150")] {
        commit(&sandbox, tag, &[("value", value)]);
    }
    git(&sandbox, "checkout -q main");
    git(&sandbox, "merge -q --no-edit side");
    let found =
        json(&sandbox, 0, &[&["bisect", "c0", "HEAD"], &PRINTED[..], &["--", "cat", "value"]].concat());
    assert_eq!(found["culprit"]["subject"], "s2");
}

#[test]
fn a_killed_search_resumes_and_a_misjudged_commit_is_tested_again() {
    let sandbox = repository(17, "value", stepping_at(11));
    let log = sandbox.root().join("builds");
    // The third build is the first commit to be tested, and it goes wrong once. The fifth kills the search.
    let build = format!(
        "git describe --tags >> {0}; cp value built; case $(wc -l < {0}) in 3) echo 150 > built;; 5) kill -9 $PPID;; esac",
        log.display()
    );
    let search =
        [&["bisect", "c0", "c16", "--build", &build], &PRINTED[..], &["--", "cat", "built"]].concat();
    assert_eq!(sandbox.skink(&search).output().unwrap().status.code(), None);
    let resumed = with_status(0, sandbox.skink(&search).output().unwrap());
    assert_contains(&text(&resumed.stderr), "resuming a search that has tested 2 commits");
    assert_contains(&text(&resumed.stderr), "is no worse than its parent, so both are tested again");
    assert_contains(&text(&resumed.stdout), "  c11 (Tester)");
    assert_eq!(fs::read_to_string(log).unwrap().lines().filter(|&tag| tag == "c4").count(), 1);
    assert_eq!(git(&sandbox, "worktree list").lines().count(), 1);
}

#[test]
fn a_search_without_sense_is_refused() {
    let sandbox = repository(4, "value", stepping_at(3));
    sandbox.write("untracked", "1");
    for (good, bad, file, complaint) in [
        ("c0", "c2", "value", "the bad commit is no worse than the good one"),
        ("c3", "c0", "value", "must be an ancestor"),
        ("c0", "c9", "value", "c9 is not a commit"),
        ("c3", "main", "value", "are the same commit"),
        ("c0", "c3", "untracked", "which has only what is committed"),
    ] {
        assert_refused(
            &sandbox,
            &[&["bisect", good, bad], &PRINTED[..], &["--", "cat", file]].concat(),
            complaint,
        );
    }
    assert_eq!(git(&sandbox, "worktree list").lines().count(), 1);
    assert_refused(&Sandbox::new(), &["bisect", "a", "b", "--", "true"], "not a git repository");
}

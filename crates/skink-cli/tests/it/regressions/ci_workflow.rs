//! Runs the steps of the GitHub Actions workflow in the CI guide, as a runner does.

use std::fs;
use std::path::Path;

use crate::support::{Sandbox, assert_contains, skink, succeed, text};

const GUIDE: &str = include_str!("../../../../../docs/guides/ci-gate.md");

/// Prints results in tinybench's form. Their noise comes from a counter, so they are the same on every machine.
const BENCHMARK: &str = "const fs = require('fs');
    fs.appendFileSync(process.env.RUN_COUNTER, 'x');
    const noise = 1 + (fs.statSync(process.env.RUN_COUNTER).size % 7) / 1000;
    const task = (name, mean) => ({ name, period: mean, totalTime: 1, latency: { mean } });
    console.log(JSON.stringify([task('parse', fs.readFileSync('cost', 'utf8') * noise), task('render', noise)]));";

/// Returns the script of each `run` step of a job.
fn scripts(job: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = GUIDE.lines().skip_while(|line| *line != format!("  {job}:")).skip(1);
    let mut lines = lines.take_while(|line| indent(line) > 2).peekable();
    let mut scripts = Vec::new();
    while let Some(line) = lines.next() {
        if line.contains("run:") {
            assert_eq!(line.trim(), "run: |");
            let body = std::iter::from_fn(|| lines.next_if(|next| indent(next) > indent(line)));
            scripts.push(Vec::from_iter(body).join("\n"));
        }
    }
    assert!(scripts.len() >= 2, "{job}: {scripts:?}");
    scripts
}

struct Project(Sandbox);

impl Project {
    /// Makes a repository whose development dependency is the `skink` under test, and its remote.
    fn new() -> Self {
        let project = Project(Sandbox::new());
        project.shell("git init -q --bare -b main ../origin; git init -q -b main; mkdir tool");
        for (name, content) in [
            ("package.json", r#"{"devDependencies": {"skink-profiler": "file:tool"}}"#),
            (
                "tool/package.json",
                r#"{"name": "skink-profiler", "version": "1.0.0", "bin": {"skink": "skink"}}"#,
            ),
            ("tool/skink", &format!("#!/bin/sh\nexec '{}' \"$@\"\n", skink().display())),
            ("bench.js", BENCHMARK),
        ] {
            project.0.write(name, content);
        }
        project
            .shell("chmod +x tool/skink; npm install --package-lock-only; git remote add origin ../origin");
        let setup = GUIDE.lines().find(|line| line.contains("git commit-tree")).unwrap();
        project.shell(&format!("git config user.name Me; git config user.email me@example.com; {setup}"));
        project
    }

    fn bash(&self, script: &str) -> std::process::Command {
        let mut bash = self.0.command("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .env("HOME", self.0.root())
            .env("RUN_COUNTER", self.0.root().join("counter"))
            .envs([
                ("npm_config_offline", "true"),
                ("npm_config_audit", "false"),
                ("npm_config_update_notifier", "false"),
            ]);
        bash
    }

    fn shell(&self, script: &str) -> String {
        text(&succeed(&mut self.bash(script)).stdout).trim().to_owned()
    }

    /// Pushes a commit in which `parse` has this cost, and returns its hash.
    fn push(&self, cost: u32) -> String {
        self.0.write("cost", cost.to_string());
        self.shell(
            "git add -A; git commit -q --allow-empty -m Change; git push -q origin main; git rev-parse HEAD",
        )
    }

    /// Runs a job in a fresh clone of the newest commit, and returns its exit status and its summary.
    fn run(&self, job: &str) -> (i32, String) {
        let runner = tempfile::tempdir_in(self.0.root()).unwrap();
        let [clone, paths, summary] = ["clone", "paths", "summary"].map(|name| runner.path().join(name));
        let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
        let head = self.shell(&format!("git clone -q ../origin '{}'; git rev-parse HEAD", clone.display()));
        for script in scripts(job) {
            let path = read(&paths).replace('\n', ":") + &std::env::var("PATH").unwrap();
            let mut step = self.bash(&script);
            step.current_dir(&clone)
                .env("PATH", path)
                .env("GITHUB_SHA", &head)
                .env("RUNNER_TEMP", runner.path());
            let output =
                step.env("GITHUB_PATH", &paths).env("GITHUB_STEP_SUMMARY", &summary).output().unwrap();
            if !output.status.success() {
                return (output.status.code().unwrap(), read(&summary) + &text(&output.stderr));
            }
        }
        (0, read(&summary))
    }
}

#[test]
fn the_workflow_fails_only_a_slower_pull_request() {
    let project = Project::new();
    project.push(100);
    for (cost, status, tally) in [(100, 0, "2 unchanged"), (130, 1, "1 regression, 1 unchanged")] {
        project.push(cost);
        let (found, summary) = project.run("pull-request");
        assert_eq!(found, status, "{summary}");
        assert_contains(&summary, tally);
    }
}

#[test]
fn the_workflow_reports_a_regression_on_main_once_and_names_its_commit() {
    let project = Project::new();
    let jobs = [100, 100, 100, 100, 100, 130, 130, 130, 130, 130]
        .map(|cost| (project.push(cost), project.run("history")));
    let failed = Vec::from_iter(jobs.iter().map(|(_, job)| job).filter(|(status, _)| *status != 0));
    let [(1, summary)] = failed[..] else { panic!("{jobs:#?}") };
    assert_contains(summary, &format!("### {:.12}..{:.12}", jobs[4].0, jobs[5].0));
    assert_contains(summary, "| parse | +");
}

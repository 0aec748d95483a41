//! Each framework's own patterns name the routes, and its program runs as it did.

use xtask::tools::{self, node};

use super::{counts, routes, runs};
use crate::support::*;

/// Each is a path, and its route.
const COMMON: [(&str, &str); 4] = [
    ("/item/7?key=hunter2", "GET /item/:id"),
    ("/order", "POST /order"),
    ("/users/caroline/posts/3", "GET /users/:user/posts/:post"),
    ("/nowhere/caroline", "GET (no route)"),
];

const OF_EXPRESS: [(&str, &str); 5] = [
    ("/users/caroline/fails", "GET /users/:user/fails"),
    ("/deadbeef/file", "GET /*/file"),
    ("/v1", "GET /v1"),
    ("/V2/", "GET /v2"),
    ("/admin/caroline/page", "GET /admin/:team/page"),
];

fn check(framework: &str, majors: &[u32], more: &[(&str, &str)]) {
    let cases = [&COMMON, more].concat();
    for &major in majors {
        let (sandbox, script) =
            (Sandbox::new(), words![node(major), program("requests/frameworks.js"), framework]);
        let run = |mut command: std::process::Command| {
            text(
                &succeed(
                    command.args(cases.iter().map(|(path, _)| path)).env("NODE_PATH", tools::services()),
                )
                .stdout,
            )
        };
        let mut plain = sandbox.command(&script[0]);
        plain.args(&script[1..]);
        let answers = run(sandbox.recorder("--requests", &script[..]));
        assert!(
            answers == run(plain) && answers.contains(" true") && !answers.contains(" false"),
            "{answers}"
        );

        let mut expected = Vec::from_iter(cases.iter().map(|&(_, route)| (route, 4)));
        expected.sort_unstable();
        assert_eq!(counts(&routes(&sandbox)), expected, "{framework} on Node.js {major}");
        let profile = sandbox.profile();
        assert!(
            profile.run.counts.stacks_with_unknown_frames < profile.run.counts.cpu_samples / 50,
            "Node.js {major}"
        );
        let handling = profile.samples().filter(|sample| runs(&profile, sample, "handleRoute"));
        let named =
            std::collections::BTreeSet::from_iter(handling.map(|sample| profile.tag(sample, "route")));
        let handled = cases
            .iter()
            .map(|&(_, route)| Some(route))
            .filter(|it| !matches!(it, Some("GET (no route)" | "GET /users/:user/fails")));
        assert_eq!(named, handled.collect(), "{framework} on Node.js {major}");
    }
}

#[test]
fn express_4() {
    check("express-4", &[21], &[&OF_EXPRESS[..], &[("/order-7.json/lines", "GET /:id/lines")]].concat());
}

#[test]
fn express_5() {
    check("express", &[24], &OF_EXPRESS);
}

#[test]
fn fastify() {
    check("fastify", &[20, 26], &[]);
}

#[test]
fn nestjs() {
    check("nest", &[24], &[]);
}

//! What sampling at 100 Hz adds to an HTTP service's CPU time per request.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::{tools, workspace};

use super::Bench;
use super::load::{Cost, round};
use super::rounds::{CONTROL, PLAIN};
use super::statistics::Estimate;

const DATADOG: &str = "@datadog/pprof";
const SKINK: &str = "skink";
const NAMES: [&str; 4] = [PLAIN, CONTROL, DATADOG, SKINK];

pub fn run(bench: &Bench) -> Result<()> {
    let packages = xtask::fastify::install()?;
    let mut random = fastrand::Rng::with_seed(1);
    let rounds = (0..bench.rounds)
        .map(|_| round(NAMES.map(|name| command(bench, &packages, name)), request, &mut random))
        .collect::<Result<Vec<_>>>()?;
    let estimate = |value: &dyn Fn(&[Cost; 4]) -> f64| Estimate::of(rounds.iter().map(value));
    println!(
        "\nNode.js 24, a Fastify service, at 100 Hz: {:.1} µs of CPU time per request plain",
        estimate(&|[plain, ..]| plain.service_us)
    );
    for (index, name) in NAMES.into_iter().enumerate().skip(1) {
        println!(
            "  {name:<20} CPU x {:.3}",
            estimate(&|costs| costs[index].service_us / costs[0].service_us)
        );
    }
    let whole = Cost::whole_us;
    println!(
        "  that and recorder    CPU x {:.3}",
        estimate(&|[plain, .., skink]| whole(skink) / plain.service_us)
    );
    println!(
        "  skink and its recorder are {:.1} points above {DATADOG}",
        estimate(&|[plain, _, datadog, skink]| 100.0 * (whole(skink) - whole(datadog)) / plain.service_us)
    );
    Ok(())
}

fn command(bench: &Bench, packages: &Path, name: &str) -> Command {
    let node = tools::node(24);
    let mut command =
        if name == SKINK { bench.record(&["--rate=100", "--keep=60s"], &node) } else { bench.command(&node) };
    command.arg(workspace().join("xtask/programs/fastify.js"));
    command.env("NODE_PATH", packages);
    if name == DATADOG {
        command.arg("--pprof");
    }
    command
}

pub fn request(number: usize) -> String {
    let head = "HTTP/1.1\r\nHost: localhost\r\n";
    match number % 3 {
        0 => format!("GET /item/{number} {head}\r\n"),
        1 => format!("GET /search?text={}&limit=20 {head}\r\n", number % 100),
        _ => {
            let body = format!(r#"{{"lines":[{{"id":{number},"count":2}},{{"id":7,"count":1}}]}}"#);
            let length = body.len();
            format!(
                "POST /order {head}Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
            )
        }
    }
}

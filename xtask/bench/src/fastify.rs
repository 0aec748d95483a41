//! What sampling at 100 Hz adds to an HTTP service's CPU time per request.
//!
//! Each round starts every contender afresh, since no two processes compile alike. They then take turns to answer
//! short bursts of requests, so that a change in the machine's speed slows them all alike.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::{tools, workspace};

use super::Bench;
use super::rounds::{CONTROL, PLAIN};
use super::service::{Service, cpu_ns};
use super::statistics::Estimate;

const DATADOG: &str = "@datadog/pprof";
const SKINK: &str = "skink";
const NAMES: [&str; 4] = [PLAIN, CONTROL, DATADOG, SKINK];

const CONNECTIONS: usize = 8;
const BURST_REQUESTS: usize = 1000;
/// V8 has optimized the routes by the end of these bursts.
const WARM_UP_BURSTS: usize = 10;
const MEASURED_BURSTS: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// CPU time per request, in microseconds.
#[derive(Clone, Copy, Default)]
struct Cost {
    service_us: f64,
    /// The recorder's own CPU time, which includes its polling while the other contenders take their turns.
    recorder_us: f64,
}

pub fn run(bench: &Bench) -> Result<()> {
    let packages = xtask::fastify::install()?;
    let mut random = fastrand::Rng::with_seed(1);
    let rounds =
        (0..bench.rounds).map(|_| round(bench, &packages, &mut random)).collect::<Result<Vec<_>>>()?;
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
    let whole = |cost: &Cost| cost.service_us + cost.recorder_us;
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

/// In the order of [`NAMES`].
fn round(bench: &Bench, packages: &Path, random: &mut fastrand::Rng) -> Result<[Cost; 4]> {
    let start = |name| Loaded::new(Service::start(&mut command(bench, packages, name))?);
    let mut contenders = NAMES.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    let mut take_turns = |contenders: &mut [Loaded], bursts| {
        let (mut order, mut spent_ns) = ([0, 1, 2, 3], [0; 4]);
        for _ in 0..bursts {
            random.shuffle(&mut order);
            for index in order {
                spent_ns[index] += contenders[index].burst()?;
            }
        }
        anyhow::Ok(spent_ns)
    };
    let recorders_ns = |contenders: &[Loaded]| {
        contenders
            .iter()
            .map(|loaded| loaded.service.recorder().map_or(Ok(0), cpu_ns))
            .collect::<Result<Vec<_>>>()
    };
    take_turns(&mut contenders, WARM_UP_BURSTS)?;
    let before_ns = recorders_ns(&contenders)?;
    let spent_ns = take_turns(&mut contenders, MEASURED_BURSTS)?;
    let after_ns = recorders_ns(&contenders)?;
    let per_request_us = |ns: u64| ns as f64 / 1e3 / (MEASURED_BURSTS * BURST_REQUESTS) as f64;
    Ok(std::array::from_fn(|index| Cost {
        service_us: per_request_us(spent_ns[index]),
        recorder_us: per_request_us(after_ns[index] - before_ns[index]),
    }))
}

/// A service, and the connections that load it.
struct Loaded {
    connections: Vec<BufReader<TcpStream>>,
    service: Service,
}

impl Loaded {
    fn new(service: Service) -> Result<Self> {
        let connect = |_| {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, service.port))?;
            stream.set_read_timeout(Some(TIMEOUT))?;
            stream.set_nodelay(true)?;
            Ok(BufReader::new(stream))
        };
        Ok(Loaded { connections: (0..CONNECTIONS).map(connect).collect::<Result<_>>()?, service })
    }

    /// Keeps a request in flight on each connection. Returns the CPU time that the service took.
    fn burst(&mut self) -> Result<u64> {
        let before_ns = cpu_ns(self.service.pid)?;
        for number in 0..BURST_REQUESTS + CONNECTIONS {
            let connection = &mut self.connections[number % CONNECTIONS];
            if number >= CONNECTIONS {
                read_response(connection)?;
            }
            if number < BURST_REQUESTS {
                connection.get_mut().write_all(request(number).as_bytes())?;
            }
        }
        Ok(cpu_ns(self.service.pid)? - before_ns)
    }
}

fn request(number: usize) -> String {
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

fn read_response(connection: &mut BufReader<TcpStream>) -> Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(connection.read_line(&mut head)? > 0, "the service closed a connection");
    }
    ensure!(head.starts_with("HTTP/1.1 200"), "the service answered {head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    Ok(connection.read_exact(&mut vec![0; length.context("a response has no length")?.parse()?])?)
}

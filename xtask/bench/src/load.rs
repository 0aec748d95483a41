//! Loads HTTP services, and measures their CPU time per request.
//!
//! Each round starts every contender afresh, since no two processes compile alike. They then take turns to answer
//! short bursts of requests, so that a change in the machine's speed slows them all alike.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::service::{Service, cpu_ns};

const CONNECTIONS: usize = 8;
pub const BURST_REQUESTS: usize = 1000;
/// V8 has finished optimizing by the end of these bursts.
const WARM_UP_BURSTS: usize = 40;
const MEASURED_BURSTS: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the text of the request with this number.
pub type Request = fn(usize) -> String;

/// CPU time per request, in microseconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub service_us: f64,
    /// The recorder's own CPU time, which includes its polling while the other contenders take their turns.
    pub recorder_us: f64,
}

impl Cost {
    pub fn whole_us(&self) -> f64 {
        self.service_us + self.recorder_us
    }
}

/// Returns the cost of each command's service, in their order.
pub fn round<const N: usize>(
    commands: [Command; N],
    request: Request,
    random: &mut fastrand::Rng,
) -> Result<[Cost; N]> {
    let start = |mut command| Loaded::new(Service::start(&mut command)?, request);
    let mut contenders = commands.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    let mut take_turns = |contenders: &mut [Loaded], bursts| {
        let (mut order, mut spent_ns) = (Vec::from_iter(0..N), [0; N]);
        for _ in 0..bursts {
            random.shuffle(&mut order);
            for &index in &order {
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
pub struct Loaded {
    connections: Vec<BufReader<TcpStream>>,
    pub service: Service,
    request: Request,
}

impl Loaded {
    pub fn new(service: Service, request: Request) -> Result<Self> {
        let connect = |_| {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, service.port))?;
            stream.set_read_timeout(Some(TIMEOUT))?;
            stream.set_nodelay(true)?;
            Ok(BufReader::new(stream))
        };
        Ok(Loaded { connections: (0..CONNECTIONS).map(connect).collect::<Result<_>>()?, service, request })
    }

    /// Keeps a request in flight on each connection. Returns the CPU time that the service took.
    pub fn burst(&mut self) -> Result<u64> {
        let before_ns = cpu_ns(self.service.pid)?;
        for number in 0..BURST_REQUESTS + CONNECTIONS {
            let connection = &mut self.connections[number % CONNECTIONS];
            if number >= CONNECTIONS {
                read_response(connection)?;
            }
            if number < BURST_REQUESTS {
                connection.get_mut().write_all((self.request)(number).as_bytes())?;
            }
        }
        Ok(cpu_ns(self.service.pid)? - before_ns)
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

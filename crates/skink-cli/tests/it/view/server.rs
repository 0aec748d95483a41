use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Running, Sandbox, assert_contains, succeed, text};

const FIREFOX: &str = "https://profiler.firefox.com";

struct Served {
    _running: Running,
    printed: String,
    host: String,
    path: String,
}

impl Served {
    fn start(sandbox: &Sandbox, options: &[&str], browser: &str) -> Self {
        sandbox.write("stacks", "main;work 7\n");
        let mut command = sandbox.skink(&["view", "stacks"]);
        command.args(options).env("BROWSER", browser).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        let mut running = Running::start(&mut command);
        let printed = running.line();
        let url = printed.replace("%3A", ":").replace("%2F", "/").replace("%2E", ".");
        let (host, path) = url.split_once("http://").unwrap().1.split_once('/').unwrap();
        Served { _running: running, printed, host: host.to_owned(), path: format!("/{path}") }
    }

    /// The response's head and body.
    fn ask(&self, request: &str, headers: &str) -> (String, Vec<u8>) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        write!(stream, "{request} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        stream.read_to_end(&mut response).unwrap();
        let body = response.split_off(response.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        (text(&response), body)
    }
}

#[test]
fn only_the_profile_is_served_on_loopback_to_the_right_host_and_origin() {
    let sandbox = Sandbox::new();
    let [page, firefox] = [&[][..], &["--firefox"]].map(|options| Served::start(&sandbox, options, ""));
    assert!(
        firefox.printed.starts_with(&format!("{FIREFOX}/from-url/http%3A%2F%2F127")),
        "{}",
        firefox.printed
    );
    assert!(page.path.len() > 32 && !firefox.path.starts_with(&page.path));
    for served in [&page, &firefox] {
        let port: u16 = served.host.strip_prefix("127.0.0.1:").unwrap().parse().unwrap();
        assert_contains(
            &fs::read_to_string("/proc/net/tcp").unwrap(),
            &format!("0100007F:{port:04X} 00000000:0000 0A"),
        );
        let _silent = TcpStream::connect(&served.host).unwrap();
        let (get, host) = (format!("GET {}", served.path), format!("Host: {}", served.host));
        for (request, headers, status) in [
            (&*get, format!("Host: localhost:{port}"), "200"),
            (&get, format!("Host: rebound.test:{port}"), "403"),
            (&get, "Accept: */*".to_owned(), "403"),
            (&get, format!("{host}\r\nOrigin: {FIREFOX}.other.test"), "403"),
            (&get, format!("{host}\r\nOrigin: null"), "403"),
            ("GET /", host.clone(), "404"),
            (&format!("{get}/../stacks"), host.clone(), "404"),
            (&format!("POST {}", served.path), host.clone(), "405"),
            ("not a request", host.clone(), "400"),
        ] {
            let (head, body) = served.ask(request, &headers);
            assert!(
                head.starts_with(&format!("HTTP/1.1 {status}")) && body.is_empty() == (status != "200"),
                "{request} {headers}: {head}"
            );
        }
    }

    let from_firefox = |served: &Served, method: &str| {
        served
            .ask(&format!("{method} {}", served.path), &format!("Host: {}\r\nOrigin: {FIREFOX}", served.host))
    };
    assert_contains(&from_firefox(&page, "GET").0, "403");
    assert_contains(&from_firefox(&firefox, "OPTIONS").0, "Access-Control-Allow-Private-Network: true");
    let (head, body) = from_firefox(&firefox, "GET");
    assert_contains(&head, &format!("Access-Control-Allow-Origin: {FIREFOX}\r\n"));
    sandbox.write("profile.json.gz", body);
    assert_eq!(sandbox.profile().total_weight(), 7);
    let functions =
        crate::firefox::ProfilerCli::open(&sandbox, "profile.json.gz").query("thread functions --thread t-0");
    assert_contains(&functions.to_string(), "work");
}

#[test]
fn the_users_browser_gets_the_address() {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("mkfifo").arg("opened"));
    sandbox.write("browser", "echo \"$1\" > opened");
    let served = Served::start(&sandbox, &[], "missing-browser:sh browser");
    assert_eq!(fs::read_to_string(sandbox.path("opened")).unwrap().trim(), served.printed);
}

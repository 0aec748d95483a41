//! Labels, credentials, TLS, and settings that are refused.

use serde_json::json;

use super::*;

const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const CERTIFICATE: &str = "OTEL_EXPORTER_OTLP_CERTIFICATE";

#[test]
fn tags_override_the_variables_and_pyroscope_gets_only_labels_that_it_can_parse() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    for path in [OTLP, PYROSCOPE] {
        let mut command = push_once(&sandbox, &server.url(path), "--tag zone=b --tag 1st-try=x=y");
        command.env("OTEL_RESOURCE_ATTRIBUTES", "service.name=old, zone=a,k8s.pod.name=%7Bp%2Cq%7D,empty=");
        let said = messages(
            command.env("OTEL_SERVICE_NAME", "my shop").env("OTEL_EXPORTER_OTLP_COMPRESSION", "none"),
        );
        assert_contains(&said, &format!("skink: pushing my shop to {} (", server.url(path)));
        assert_contains(&said, ") every 10s\n");
    }
    let requests = server.requests();
    let resource = json!({"service.name": "my shop", "zone": "b", "k8s.pod.name": "{p,q}", "1st-try": "x=y"});
    assert_eq!(
        (&requests[0]["otlp"]["resource"], &requests[0]["headers"]["content-encoding"]),
        (&resource, &Value::Null)
    );
    assert_eq!(requests[1]["query"]["name"], "my_shop{_1st_try=x_y,k8s.pod.name=_p_q_,zone=b}");
}

#[test]
fn credentials_reach_the_server_and_no_output() {
    let answers = json!([{"status": 400, "text": "bad file-secret, variable-secret"}, {"status": 401, "text": "decoded-secret"}]);
    let (server, sandbox) = (Server::start(json!({"answers": answers})), Sandbox::new());
    sandbox.write("headers", "# For the profiles.\r\nAuthorization: Bearer old-secret\r\n");
    let target = ["sh", "-c", &format!("{WORK}; mv new headers")];
    for reason in ["400 Bad Request: bad REDACTED, REDACTED.", "401 Unauthorized."] {
        sandbox.write("new", "Authorization: Bearer file-secret\n");
        let mut command =
            pusher(&sandbox, &server.url(OTLP), "--rate 1000 --push-headers headers -o saved.json", &target);
        let said = messages(command.env(HEADERS, "authorization=overridden-secret,api-key=variable-secret"));
        assert_contains(&said, reason);
        assert!(!format!("{said}{:?}", saved_periods(&sandbox)).contains("-secret"), "{said}");
    }
    let headers = &server.requests()[0]["headers"];
    assert_eq!([&headers["authorization"], &headers["api-key"]], ["Bearer file-secret", "variable-secret"]);
}

#[test]
fn the_credentials_of_another_host_are_not_sent() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    let push_with = |variable: &str, endpoint: &str, own_headers: &str| {
        let mut command = push_once(&sandbox, &server.url(OTLP), "-q");
        command.env(HEADERS, "api-key=all").env("OTEL_EXPORTER_OTLP_PROFILES_HEADERS", own_headers);
        let said = messages(command.env(variable, endpoint));
        (server.requests().pop().unwrap()["headers"]["api-key"].take(), said.contains("to another host"))
    };
    let push = |endpoint: &str, own_headers| push_with("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint, own_headers);
    let other = format!("http://localhost:{}", server.port);
    assert_eq!(push_with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &other, ""), (Value::Null, true));
    assert_eq!(push(&other, ""), (Value::Null, true));
    assert_eq!(push(&other, "api-key=own"), (json!("own"), false));
    assert_eq!(push(&server.url(""), ""), (json!("all"), false));
}

#[test]
fn nothing_is_sent_without_the_option() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    let variables = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT"];
    succeed(sandbox.recorder("-q", &["sh", "-c", WORK]).envs(variables.map(|name| (name, server.url(OTLP)))));
    assert_eq!(server.requests().len(), 0);
}

/// Starts a server whose certificate is for `name`. Its sandbox has the authority's certificate, `ca.pem`.
fn tls_server(name: &str, is_self_signed: bool) -> Server {
    let sandbox = Sandbox::new();
    let certify = |file: &str, options: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={file} -keyout {file}.key -out {file}.pem {options}"
        );
        succeed(sandbox.command("openssl").args(line.split_whitespace()));
    };
    certify("ca", "");
    let issuer = if is_self_signed { "" } else { "-CA ca.pem -CAkey ca.key" };
    certify("server", &format!("-addext subjectAltName={name} -addext basicConstraints=CA:FALSE {issuer}"));
    Server::start_in(sandbox, json!({"certificate": "server"}))
}

#[test]
fn tls_accepts_only_a_certificate_for_the_host_from_a_trusted_authority() {
    let sandbox = Sandbox::new();
    let push = |server: &Server, variable: Option<&str>| {
        let mut command = push_once(&sandbox, &server.url(OTLP).replace("http:", "https:"), "-q");
        (
            messages(command.envs(variable.map(|name| (name, server.sandbox.path("ca.pem"))))),
            server.requests().len(),
        )
    };
    let assert_refused = |(said, requests): (String, usize), cause: &str| {
        assert_contains(
            &said,
            &format!("dropped 1. The last failure: TLS failed: invalid peer certificate: {cause}"),
        );
        assert_eq!(requests, 0);
    };
    assert_refused(push(&tls_server("IP:127.0.0.1", true), None), "UnknownIssuer");
    assert_refused(
        push(&tls_server("IP:127.0.0.2", false), Some(CERTIFICATE)),
        "certificate not valid for name",
    );
    let server = tls_server("IP:127.0.0.1", false);
    assert_refused(push(&server, None), "UnknownIssuer");
    assert_eq!(push(&server, Some(CERTIFICATE)), (String::new(), 1));
    assert_eq!(push(&server, Some("SSL_CERT_FILE")), (String::new(), 2));
}

#[test]
fn bad_settings_are_refused_before_the_command_runs_and_are_not_quoted() {
    let (server, sandbox) = (Server::start(json!({})), Sandbox::new());
    sandbox.write("token", "\nthe-secret\n");
    sandbox.write("empty", "");
    let (url, host) = (server.url(""), format!("127.0.0.1:{}", server.port));
    let secure = format!("https://{host}");
    let refusal = |url: &str, options: &str, variable: Option<(&str, &str)>| {
        let output = pusher(&sandbox, url, options, &["touch", "ran"]).envs(variable).output().unwrap();
        let said = text(&output.stderr);
        assert!(
            output.status.code() == Some(125) && !sandbox.path("ran").exists() && !said.contains("secret"),
            "{said}"
        );
        said
    };
    for (url, options, cause) in [
        (&format!("http://me:the-secret@{host}"), "", "no user name, password or query"),
        (&format!("{url}?key=the-secret"), "", "no user name, password or query"),
        (&host, "", "expected a URL such as"),
        (&format!("grpc://{host}"), "", "expected a URL such as"),
        (&format!("{url}00000"), "", "port must be a number"),
        (&url, "--tag region", "expected a key, an equals sign and a value"),
        (&url, "--tag region=", "needs both a key and a value"),
        (&url, "--keep 10s", "cannot be used with"),
        (&url, "--push-period 10ms", "the least is 1s"),
        (&url, "--push-headers missing", "cannot read missing"),
        (&url, "--push-headers empty", "empty has no headers"),
        (&url, "--push-headers token", "line 2 of token: expected a header"),
    ] {
        assert_contains(&refusal(url, options, None), cause);
    }
    for (variable, cause) in [
        ((HEADERS, "a=b,the-secret"), "entry 2 of OTEL_EXPORTER_OTLP_HEADERS is not KEY=VALUE"),
        ((HEADERS, "Bearer the-secret=="), "the header's name is not valid"),
        ((HEADERS, "key=the-secret%0D%0Aother: 1"), "must be printable ASCII"),
        ((HEADERS, "Content-Length=1"), "Skink sets content-length itself"),
        (("OTEL_RESOURCE_ATTRIBUTES", "region"), "entry 1 of OTEL_RESOURCE_ATTRIBUTES"),
        (("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"), "must be a number of milliseconds"),
        (("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"), "must be gzip or none"),
        ((CERTIFICATE, "token"), "is not a PEM file of certificates"),
    ] {
        assert_contains(&refusal(&format!("{secure}{OTLP}"), "", Some(variable)), cause);
    }
    assert_contains(
        &text(&sandbox.recorder("--tag a=b", &["true"]).output().unwrap().stderr),
        "--push <URL>",
    );
}

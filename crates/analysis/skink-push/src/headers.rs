//! The user's HTTP headers, which hold the credentials, and their removal from messages.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::endpoint::Endpoint;
use crate::environment::Variable;

const FOR_ALL_SIGNALS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const OTHER_ENDPOINTS: [&str; 4] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT",
];
/// Pyroscope's header for the tenant, which is a name and not a credential.
const TENANT: &str = "x-scope-orgid";
/// These describe the body, so only Skink can set them.
const RESERVED: [&str; 4] = ["content-encoding", "content-length", "content-type", "transfer-encoding"];
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Headers {
    from_environment: HeaderMap,
    /// It is `None` for a pipe, which can be read only once.
    file: Option<PathBuf>,
    from_file: HeaderMap,
}

impl Headers {
    pub fn read(file: Option<&Path>, endpoint: &Endpoint, warn: fn(&str)) -> Result<Self> {
        let mut from_environment = HeaderMap::new();
        if let Some(variable) = Variable::of_exporter("HEADERS")? {
            if variable.name == FOR_ALL_SIGNALS && exports_to_another_host(endpoint)? {
                warn(&format!(
                    "{FOR_ALL_SIGNALS} is not sent, because the service exports its other signals to another host. Set \
                     OTEL_EXPORTER_OTLP_PROFILES_HEADERS for this one."
                ));
            } else {
                for ((name, value), number) in variable.pairs()?.iter().zip(1..) {
                    insert(&mut from_environment, name, value)
                        .with_context(|| format!("entry {number} of {}", variable.name))?;
                }
            }
        }
        let from_file = file.map(read_file).transpose()?.unwrap_or_default();
        if endpoint.is_exposed() && from_environment.keys().chain(from_file.keys()).any(|name| name != TENANT)
        {
            warn("the headers for --push are sent unencrypted. Use https if they hold credentials.");
        }
        Ok(Headers {
            from_environment,
            file: file.filter(|file| file.is_file()).map(Path::to_owned),
            from_file,
        })
    }

    /// Reads the file again, so that a new token takes effect. While the file is unreadable, its last content counts.
    pub fn current(&mut self) -> HeaderMap {
        if let Some(Ok(headers)) = self.file.as_deref().map(read_file) {
            self.from_file = headers;
        }
        let mut headers = self.from_environment.clone();
        headers.extend(self.from_file.clone());
        headers
    }
}

/// Whether the service sends its other signals elsewhere, so that their credentials are not meant for this server.
fn exports_to_another_host(endpoint: &Endpoint) -> Result<bool> {
    let is_same = |uri: Uri| uri.host().is_some_and(|host| host.eq_ignore_ascii_case(&endpoint.host));
    for name in OTHER_ENDPOINTS {
        if Variable::read(name)?.is_some_and(|other| !other.value.parse().is_ok_and(is_same)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_file(path: &Path) -> Result<HeaderMap> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES + 1)))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "{} is too large for a file of headers", path.display());
    let mut headers = HeaderMap::new();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
        (line.split_once(':').context("expected a header such as `Authorization: Bearer TOKEN`"))
            .and_then(|(name, value)| insert(&mut headers, name, value))
            .with_context(|| format!("line {number} of {}", path.display()))?;
    }
    ensure!(!headers.is_empty(), "{} has no headers", path.display());
    Ok(headers)
}

fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let name = name.trim().parse::<HeaderName>().ok().context("the header's name is not valid")?;
    ensure!(!RESERVED.contains(&name.as_str()), "Skink sets {name} itself");
    let value = value.trim().parse::<HeaderValue>().ok().filter(|value| value.to_str().is_ok());
    headers.insert(name, value.context("the header's value must be printable ASCII")?);
    Ok(())
}

/// Removes the headers' values from a server's message, which may quote them with or without a scheme such as `Bearer`.
pub fn redact(message: &str, headers: &HeaderMap) -> String {
    let values =
        headers.iter().filter(|(name, _)| *name != TENANT).filter_map(|(_, value)| value.to_str().ok());
    let mut secrets = Vec::from_iter(values.flat_map(str::split_whitespace));
    // The longest goes first, since it may contain another.
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "REDACTED"))
}

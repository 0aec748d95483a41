//! Parses the server's URL, and tells its protocol from that.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use ureq::http::Uri;

const OTLP_PORT: u16 = 4318;
const OTLP_PATH: &str = "/v1development/profiles";
const INGEST_PATH: &str = "/ingest";
const EXPECTED: &str =
    "expected a URL such as http://localhost:4040 or https://otel.example.com/v1development/profiles";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Pyroscope,
    Otlp,
}

pub struct Endpoint {
    /// It has the whole path, and neither credentials nor a query, so it may be shown.
    pub url: String,
    pub host: String,
    pub is_https: bool,
    pub protocol: Protocol,
}

impl Endpoint {
    /// An error does not quote the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            !text.contains(['@', '?', '#']),
            "the URL must have no user name, password or query. Put credentials in OTEL_EXPORTER_OTLP_HEADERS, or in \
             a file for --push-headers"
        );
        let uri = text.parse::<Uri>().ok().context(EXPECTED)?;
        let scheme =
            uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme)).context(EXPECTED)?;
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).context(EXPECTED)?;
        ensure!(
            authority.as_str() == authority.host() || authority.port_u16().is_some_and(|port| port > 0),
            "the URL's port must be a number from 1 to 65535"
        );
        let path = uri.path().trim_end_matches('/');
        let (protocol, rest) = if path.ends_with(INGEST_PATH) {
            (Protocol::Pyroscope, "")
        } else if path.ends_with(OTLP_PATH) || path.ends_with("/v1/profiles") {
            (Protocol::Otlp, "")
        } else if authority.port_u16() == Some(OTLP_PORT) {
            (Protocol::Otlp, OTLP_PATH)
        } else {
            (Protocol::Pyroscope, INGEST_PATH)
        };
        Ok(Endpoint {
            url: format!("{scheme}://{authority}{path}{rest}"),
            host: authority.host().to_lowercase(),
            is_https: scheme == "https",
            protocol,
        })
    }

    /// Whether others on the network can read the requests.
    pub fn is_exposed(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        !self.is_https && self.host != "localhost" && !address.is_ok_and(|address| address.is_loopback())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let protocol = match self.protocol {
            Protocol::Pyroscope => "Pyroscope",
            Protocol::Otlp => "OTLP",
        };
        write!(formatter, "{} ({protocol})", self.url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_or_else_the_port_gives_the_protocol() {
        for (text, shown, is_exposed) in [
            ("http://localhost:4040", "http://localhost:4040/ingest (Pyroscope)", false),
            ("https://a.test/under/", "https://a.test/under/ingest (Pyroscope)", false),
            ("http://a.test:4318/ingest", "http://a.test:4318/ingest (Pyroscope)", true),
            ("http://[::1]:4318/", "http://[::1]:4318/v1development/profiles (OTLP)", false),
            (
                "http://127.0.0.1/v1development/profiles/",
                "http://127.0.0.1/v1development/profiles (OTLP)",
                false,
            ),
            ("http://a.test/otlp/v1/profiles", "http://a.test/otlp/v1/profiles (OTLP)", true),
        ] {
            let endpoint = Endpoint::parse(text).unwrap();
            assert_eq!((endpoint.to_string().as_str(), endpoint.is_exposed()), (shown, is_exposed));
        }
    }
}

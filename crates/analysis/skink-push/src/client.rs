//! Makes one attempt to send a request, and says what became of it.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use ureq::http::{HeaderMap, Response, StatusCode};
use ureq::{Agent, Body};

use crate::endpoint::Endpoint;
use crate::headers::{Headers, redact};
use crate::request::Request;
use crate::{environment, otlp, retry};

const USER_AGENT: &str = concat!("skink/", env!("CARGO_PKG_VERSION"));
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
const MAX_MESSAGE_CHARACTERS: usize = 300;

/// Its texts are free of credentials.
pub enum Outcome {
    Accepted {
        warning: Option<String>,
    },
    /// The request must not be sent again.
    Refused {
        cause: String,
    },
    /// The request may be sent again, but not before the time that the server asked for.
    Failed {
        cause: String,
        retry_after: Option<Duration>,
    },
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    headers: Headers,
}

impl Client {
    pub fn new(endpoint: &Endpoint, headers: Headers) -> Result<Self> {
        // A redirect or the service's own proxy would take profiles and credentials to a host that the user did not name.
        let config = Agent::config_builder()
            .max_redirects(0)
            .proxy(None)
            .http_status_as_error(false)
            .user_agent(USER_AGENT)
            .timeout_global(environment::timeout()?);
        #[cfg(feature = "tls")]
        let config = if endpoint.is_https { config.tls_config(crate::tls::config()?) } else { config };
        anyhow::ensure!(cfg!(feature = "tls") || !endpoint.is_https, "this Skink was built without https");
        Ok(Client { agent: config.build().new_agent(), url: endpoint.url.clone(), headers })
    }

    pub fn send(&mut self, request: &Request) -> Outcome {
        let headers = self.headers.current();
        let mut post = self.agent.post(format!("{}{}", self.url, request.query));
        for (name, value) in &headers {
            post = post.header(name, value);
        }
        for (name, value) in &request.headers {
            post = post.header(*name, value);
        }
        match post.send(&request.body) {
            Ok(response) => judge(response, &headers),
            #[cfg(feature = "tls")]
            Err(error) if crate::tls::is_refusal(&error) => {
                Outcome::Refused { cause: format!("TLS failed: {}", describe(&error, &headers)) }
            }
            Err(error) => Outcome::Failed { cause: describe(&error, &headers), retry_after: None },
        }
    }
}

fn describe(error: &ureq::Error, sent: &HeaderMap) -> String {
    match error {
        ureq::Error::Timeout(_) => "the server did not answer in time".to_owned(),
        ureq::Error::Io(cause) => cause.to_string(),
        other => redact(&other.to_string(), sent),
    }
}

fn judge(mut response: Response<Body>, sent: &HeaderMap) -> Outcome {
    // The status decides, even if the body is too long or is cut short.
    let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec().unwrap_or_default();
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let content_type = header("content-type").unwrap_or_default();
    let is_protobuf = content_type.starts_with(otlp::CONTENT_TYPE);
    let quoting = |what: &str, message: &str| {
        let message = String::from_iter(
            redact(message, sent).trim().trim_end_matches('.').chars().take(MAX_MESSAGE_CHARACTERS),
        );
        if message.is_empty() {
            format!("the server {what}")
        } else {
            format!("the server {what}: {message}")
        }
    };

    let status = response.status();
    if status.is_success() {
        return match otlp::partial_success(&body).filter(|_| is_protobuf) {
            Some(partial) if partial.rejected_profiles > 0 => {
                let what = format!("rejected {} of a period's profiles", partial.rejected_profiles);
                Outcome::Refused { cause: quoting(&what, &partial.message) }
            }
            Some(partial) if !partial.message.is_empty() => {
                Outcome::Accepted { warning: Some(quoting("warns", &partial.message)) }
            }
            _ => Outcome::Accepted { warning: None },
        };
    }
    // A complaint about credentials may quote them in a form that `redact` does not know, such as decoded.
    let is_about_credentials = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status);
    let message = if is_about_credentials || content_type.starts_with("text/html") {
        String::new()
    } else if is_protobuf {
        otlp::failure_message(&body).unwrap_or_default()
    } else {
        String::from_utf8_lossy(&body).into_owned()
    };
    let cause = quoting(&format!("answered {status}"), &message);
    if retry::is_retryable(status) {
        let retry_after =
            header("retry-after").and_then(|text| retry::parse_retry_after(text, SystemTime::now()));
        Outcome::Failed { cause, retry_after }
    } else {
        Outcome::Refused { cause }
    }
}

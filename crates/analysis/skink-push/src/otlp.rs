//! Builds the requests of OTLP over HTTP, and reads its responses.

use std::collections::BTreeMap;

use prost::Message;
use skink_formats::otlp;
use skink_profile::{Measure, Profile};

use crate::content::excerpt;
use crate::request::{Request, gzip};

pub const CONTENT_TYPE: &str = "application/x-protobuf";
const MEASURES: [Measure; 4] =
    [Measure::LiveBytes, Measure::AllocatedBytes, Measure::ElapsedTime, Measure::CpuTime];

/// The body of a successful response.
#[derive(Message)]
struct Response {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

/// If no profile was rejected, the message is a warning.
#[derive(Message)]
pub struct PartialSuccess {
    #[prost(int64, tag = "1")]
    pub rejected_profiles: i64,
    #[prost(string, tag = "2")]
    pub message: String,
}

/// The body of a failure, a `google.rpc.Status`.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

/// Returns `None` if the profile has no samples.
pub fn request(profile: &Profile, resource: &BTreeMap<String, String>, uses_gzip: bool) -> Option<Request> {
    let mut body = otlp::encode_excerpt(profile, &excerpt(&MEASURES), resource)?;
    let mut headers = vec![("content-type", CONTENT_TYPE.to_owned())];
    if uses_gzip {
        body = gzip(&body);
        headers.push(("content-encoding", "gzip".to_owned()));
    }
    Some(Request { query: String::new(), headers, body })
}

pub fn partial_success(body: &[u8]) -> Option<PartialSuccess> {
    Response::decode(body).ok()?.partial_success
}

pub fn failure_message(body: &[u8]) -> Option<String> {
    Some(Status::decode(body).ok()?.message)
}

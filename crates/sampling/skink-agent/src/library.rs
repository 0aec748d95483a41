//! Lets a program that links Skink's library join the recording.

use skink_abi::{Attach, Attached, Host, Library};

use crate::start;

const _: Attach = skink_attach_library;

#[unsafe(no_mangle)]
extern "C" fn skink_attach_library(
    version: u32,
    library: &'static Library,
    host: &mut Option<&'static Host>,
) -> Attached {
    start::ensure_started();
    if !skink_sampler::process::has_joined() {
        return Attached::NoRecording;
    }
    if version != skink_abi::VERSION {
        return Attached::UnknownVersion;
    }
    *host = skink_sampler::host::attach(library);
    if host.is_some() { Attached::Yes } else { Attached::Taken }
}

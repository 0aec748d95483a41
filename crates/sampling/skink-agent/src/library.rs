//! Lets a program that links Skink's library join the recording.

use skink_abi::{Allocations, Attach, Attached, GetAllocations, GetVersion, Host, Library};

use crate::start;

const _: Attach = skink_attach_library;
const _: GetAllocations = skink_library_allocations_v1;
const _: GetVersion = skink_library_interface_version;

#[unsafe(no_mangle)]
extern "C" fn skink_library_allocations_v1() -> &'static Allocations {
    &skink_sampler::host::ALLOCATIONS
}

#[unsafe(no_mangle)]
extern "C" fn skink_library_interface_version() -> u32 {
    skink_abi::VERSION
}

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
    match skink_sampler::host::attach(version, library) {
        Ok(attached) => {
            *host = Some(attached);
            Attached::Yes
        }
        Err(cause) => cause,
    }
}

//! The packages of the benchmark's HTTP service, and of the profiler that Skink is compared with there.

use std::path::PathBuf;

use anyhow::Result;

use crate::tools;

const PACKAGES: [&str; 2] = ["@datadog/pprof@5.20.1", "fastify@5.12.10"];

/// Returns their `node_modules` folder.
pub fn install() -> Result<PathBuf> {
    tools::once("fastify", &PACKAGES, |folder| tools::install_npm(folder, &PACKAGES))?;
    Ok(tools::installed("fastify/node_modules"))
}

//! `cargo xtask TASK`

mod cross;
mod dist;
mod fuzz;

use anyhow::{Result, bail};
use xtask::build::Build;
use xtask::{
    STRESS_SCALE_VARIABLE, TESTED_PACKAGES, c_library, cargo, checks, mozjs, probe_example, run, tools,
};

const USAGE: &str = "usage: cargo xtask TASK

  test [ARGUMENTS FOR CARGO TEST]  Install what the tests need, and run them
  cross [ARCH...] [--engines] [--no-run] [-- TEST...]
                                   Build for aarch64, riscv64 and loongarch64, and test under qemu
  test-mozjs                       Run the tests of SpiderMonkey on newer Debian releases' gjs
  stress [SCALE]                   Run the stress tests, each 20 or SCALE times as long
  fuzz [SECONDS [TARGET...]]       Fuzz each parser, for 60 seconds or SECONDS
  check-js                         Check the types of the JavaScript that ships, and lint the page
  check-portable                   Check the portable crates for macOS and Windows
  install-c PREFIX                 Build the C library, and install it under PREFIX
  dist [ARCH...]                   Build and try the packages for x86_64 and aarch64, in target/dist
  bench [ROUNDS [PART...]]         Measure what recording and tracing cost";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("test", rest)) => {
            // Installing mostly waits for the network, and building needs none of it.
            let installing = std::thread::spawn(tools::install);
            let built =
                c_library::install_for_tests().and_then(|()| probe_example::build(&Build::host(), true));
            installing.join().expect("installing does not panic").and(built)?;
            run(cargo().args(["test", "--locked"]).args(TESTED_PACKAGES).args(rest))
        }
        Some(("cross", rest)) => cross::run_with(rest),
        Some(("stress", scale @ ([] | [_]))) => {
            tools::install()?;
            let mut test = cargo();
            test.args(["test", "--locked"]).args(TESTED_PACKAGES).args(["--test", "it", "--", "stress::"]);
            run(test.env(STRESS_SCALE_VARIABLE, scale.first().map_or("20", String::as_str)))
        }
        Some(("fuzz", rest)) => fuzz::run_with(rest),
        Some(("dist", rest)) => dist::run_with(rest),
        Some(("check-js", [])) => tools::install().and_then(|()| checks::javascript()),
        Some(("check-portable", [])) => checks::portable(),
        Some(("install-c", [prefix])) => c_library::install(prefix.as_ref()),
        Some(("test-mozjs", [])) => {
            tools::install()?;
            mozjs::RELEASES.into_iter().try_for_each(|(major, release)| {
                mozjs::unpack(major, release)?;
                let mut test = cargo();
                test.args(["test", "--locked"]).args(TESTED_PACKAGES);
                test.args(["--test", "it", "--", "spidermonkey", "trace::javascript"]);
                run(test.env(mozjs::VERSION_VARIABLE, major.to_string()))
            })
        }
        Some(("bench", rest)) => {
            run(cargo().args(["run", "--quiet", "--locked", "--package", "xtask-bench", "--"]).args(rest))
        }
        _ => bail!(USAGE),
    }
}

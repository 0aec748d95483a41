//! `cargo xtask cross`: builds Skink for another architecture, and runs the tests on that under qemu.

pub mod emulator;
pub mod standard_library;
mod suite;
pub mod toolchain;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use xtask::build::Build;
use xtask::platform::{self, ARCHITECTURES, Architecture};
use xtask::{TESTED_PACKAGES, c_library, output, probe_example, run, tools};

use self::suite::Suite;
use self::toolchain::{Toolchain, quote};

pub fn run_with(arguments: &[String]) -> Result<()> {
    let mut parts = arguments.splitn(2, |argument| argument == "--");
    let (options, filters) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let (mut architectures, mut with_engines, mut only_builds) = (Vec::new(), false, false);
    for option in options {
        match Architecture::named(option) {
            Some(architecture) => architectures.push(architecture),
            None if option == "--engines" => with_engines = true,
            None if option == "--no-run" => only_builds = true,
            None => bail!(
                "{option} is not --engines, --no-run or one of {:?}",
                ARCHITECTURES.each_ref().map(|it| it.name)
            ),
        }
    }
    if architectures.is_empty() {
        architectures.extend(ARCHITECTURES.iter().filter(|architecture| architecture.is_foreign()));
    }
    let foreign =
        Vec::from_iter(architectures.iter().copied().filter(|architecture| architecture.is_foreign()));
    if !foreign.is_empty() {
        toolchain::install()?;
        standard_library::install(&foreign)?;
    }
    match env::consts::ARCH {
        // It may run beside `cargo xtask test`, and only one of them can have the system's apt.
        _ if only_builds => {}
        "x86_64" if with_engines => tools::install()?,
        "x86_64" => tools::install_missing(&[("unshare", "util-linux"), ("pkg-config", "pkgconf")])?,
        _ => tools::install_for_any_architecture()?,
    }
    let test = |&architecture: &&'static Architecture| {
        test(&Suite { architecture, with_engines, filters }, only_builds)
            .with_context(|| format!("on {}", architecture.name))
    };
    let failures = architectures.iter().map(test).filter_map(Result::err);
    let failures = Vec::from_iter(failures.map(|error| format!("{error:#}")));
    if failures.is_empty() { Ok(()) } else { bail!(failures.join("\n")) }
}

fn test(suite: &Suite, only_builds: bool) -> Result<()> {
    let (architecture, mut harness) = (suite.architecture, Build::host().cargo("test"));
    let build = if architecture.is_foreign() {
        let engines = suite.with_engines.then(|| toolchain::install_engines(architecture)).transpose()?;
        let (build, runner) = foreign_build(&Toolchain::of(architecture), engines.as_deref())?;
        harness.env(target_setting(Architecture::tested(), "RUNNER"), runner);
        build
    } else {
        harness.env(platform::VARIABLE, architecture.name);
        Build::host()
    };
    run(build.cargo("build").args(suite.packages()).args(["--lib", "--bins"]))?;
    c_library::copy_for_tests(architecture)?;
    probe_example::build(&build, suite.with_engines)?;
    if only_builds {
        return Ok(());
    }

    harness.args(TESTED_PACKAGES).args(["--no-fail-fast", "--test=it", "--test=real_code", "--"]);
    let from_outside = run(harness.args(suite.choice_from_outside()));
    let own = suite.with_engines.then(|| {
        let mut test = build.cargo("test");
        test.args(suite.packages()).args([
            "--no-fail-fast",
            "--lib",
            "--test=library",
            "--test=listeners",
            "--test=listed",
            "--test=registered",
        ]);
        run(test.args(suite.example_jit_tests()).arg("--").args(suite.choice_of_own()))
    });
    suite.print_what_is_left_out();
    from_outside.and(own.unwrap_or(Ok(())))
}

/// Also returns the script that runs what it builds.
fn foreign_build(toolchain: &Toolchain, engines: Option<&Path>) -> Result<(Build, PathBuf)> {
    let architecture = toolchain.architecture;
    let (sysroot, gcc) = (standard_library::folder(architecture), toolchain.programs().join("gcc"));
    let rustc =
        Path::new(output(Command::new("rustc").args(["--print", "sysroot"]))?.trim()).join("bin/rustc");
    let [rustc, quoted_sysroot, quoted_gcc] = [&rustc, &sysroot, &gcc].map(|path| quote(path));
    let rustc = format!(
        "{rustc} --target {} --sysroot {quoted_sysroot} -Clinker={quoted_gcc}",
        architecture.rust_target
    );
    let runner = emulator::write(toolchain, engines, &rustc)?;

    // Only the agent runs often enough to repay optimizing, and it has its own profile.
    let flags = format!("--sysroot={}", sysroot.display());
    let variables = vec![
        (target_setting(architecture, "LINKER"), gcc.clone().into()),
        (target_setting(architecture, "RUNNER"), runner.clone().into()),
        ("CARGO_ENCODED_RUSTFLAGS".to_owned(), flags.into()),
        ("CARGO_PROFILE_TRACE_AGENT_OPT_LEVEL".to_owned(), "0".into()),
        ("TARGET_CC".to_owned(), gcc.into()),
        ("TARGET_AR".to_owned(), toolchain.programs().join("ar").into()),
    ];
    Ok((Build { architecture, variables }, runner))
}

fn target_setting(architecture: &Architecture, name: &str) -> String {
    format!("CARGO_TARGET_{}_{name}", architecture.rust_target.to_uppercase().replace('-', "_"))
}

//! Installs the built packages as a user would, and profiles a script with each: inside the oldest supported system,
//! and also directly on this machine if the package fits it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::{npm, output, run, workspace};

use super::system::{GLIBC, System};

/// It runs for a fixed CPU time, so that it is sampled on any machine and does not take long under qemu.
const SCRIPT: &str = "function tried() {
  for (const end = process.cpuUsage().user + 5e5; process.cpuUsage().user < end; ) for (let i = 0; i < 1e6; i++);
}
tried();";

const API_USERS: [(&str, &str); 2] = [
    ("api.cjs", "const { profile } = require('skink-profiler')"),
    ("api.mjs", "import { profile } from 'skink-profiler'"),
];

/// A folder in which a package is installed.
struct Trial<'a> {
    folder: PathBuf,
    /// Where programs run. `None` is this machine's own system.
    system: Option<&'a System>,
}

impl<'a> Trial<'a> {
    fn new(stage: &Path, name: &str, system: Option<&'a System>) -> Result<Self> {
        let place =
            system.map_or("this machine".into(), |it| format!("{} with glibc {GLIBC}", it.architecture.name));
        eprintln!("Trying {name} on {place}");
        let folder = stage.join("trials").join(format!("{name} on {place}").replace(' ', "-"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("app.js"), SCRIPT)?;
        Ok(Trial { folder, system })
    }

    fn on_this_machine(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", self.folder.join("cache"));
        command
    }

    /// The line's words are separated by spaces.
    fn run(&self, line: &str) -> Result<String> {
        let words = Vec::from_iter(line.split(' '));
        match self.system {
            Some(system) => system.run(&self.folder, &words),
            None => output(self.on_this_machine("env").arg("LD_LIBRARY_PATH=lib").args(words)),
        }
    }

    /// Runs a line that saves a profile, and checks that the report has the function.
    fn profile(&self, line: &str, skink: &str, function: &str) -> Result<()> {
        self.run(line)?;
        let report = self.run(&format!("{skink} report --json"))?;
        ensure!(
            report.contains(&format!("\"{function}\"")),
            "`{line}` did not see {function} in {:?}",
            self.folder
        );
        Ok(fs::remove_file(self.folder.join("profile.json.gz"))?)
    }

    fn record_and_trace(&self, skink: &str) -> Result<()> {
        let profile = |command| self.profile(&format!("{skink} {command} -- node app.js"), skink, "tried");
        ["record", "trace"].into_iter().try_for_each(profile)
    }

    /// Installs the main package, as on the given platform. This checks which other package npm brings with it.
    fn npm_install(&self, stage: &Path, [os, cpu, libc]: [&str; 3], expected: Option<String>) -> Result<()> {
        fs::write(self.folder.join("package.json"), "{}")?;
        let mut install = self.on_this_machine("node");
        install.arg(workspace().join("xtask/programs/npm_install.cjs")).arg(stage);
        output(install.args(["--os", os, "--cpu", cpu, "--libc", libc, "--ignore-scripts", npm::NAME]))?;
        let is_installed = |name: &String| self.folder.join("node_modules").join(name).exists();
        let installed = Vec::from_iter(npm::architectures().map(npm::platform_name).filter(is_installed));
        ensure!(installed == expected.as_slice(), "on {os}, {cpu} and {libc}, npm installed {installed:?}");
        Ok(())
    }
}

/// Returns where a package for the system is tried.
fn places(system: &System) -> impl Iterator<Item = Option<&System>> {
    [Some(system), None].into_iter().filter(|place| place.is_some() || !system.architecture.is_foreign())
}

pub fn of_tarball(tarball: &Path, system: &System, compiler: &Path) -> Result<()> {
    for place in places(system) {
        let trial = Trial::new(&tarball.with_file_name(""), "the tarball", place)?;
        run(trial.on_this_machine("tar").args(["--extract", "--strip-components=1", "--file"]).arg(tarball))?;
        trial.record_and_trace("bin/skink")?;

        let compile = |source: &str, flags: &str| {
            let mut build = Command::new(if place.is_some() { compiler } else { Path::new("gcc") });
            build.args(["-O2", "-o", "program"]).arg(workspace().join(source));
            run(build.args(flags.split_whitespace()).current_dir(&trial.folder))
        };
        // The static library's symbols have no versions, so only a link shows whether glibc has them all.
        for (linking, library) in [("--shared", "-lskink"), ("--static", "-l:libskink.a")] {
            let query = [linking, "--cflags", "--libs", "lib/pkgconfig/skink.pc"];
            let flags = output(trial.on_this_machine("pkg-config").args(query))?;
            compile("examples/embed.c", &flags.replace("-lskink", library))?;
            trial.profile("./program", "bin/skink", "collatz")?;
        }
        compile("xtask/programs/old_glibc.c", "-ldl")?;
        trial.run("bin/skink record -- ./program")?;
    }
    Ok(())
}

/// `stage` has the packages.
pub fn of_npm_packages(stage: &Path, system: &System) -> Result<()> {
    for place in places(system) {
        let (trial, architecture) = (Trial::new(stage, "the npm packages", place)?, system.architecture);
        trial.npm_install(
            stage,
            ["linux", architecture.node_name, "glibc"],
            Some(npm::platform_name(architecture)),
        )?;
        // The oldest system has neither npm nor a shell.
        let skink = if place.is_some() { "node node_modules/.bin/skink" } else { "npx --offline skink" };
        trial.record_and_trace(skink)?;
        for (file, import) in API_USERS {
            fs::write(trial.folder.join(file), format!("{import}; profile(() => {{ {SCRIPT} }});"))?;
            trial.profile(&format!("node {file}"), skink, "tried")?;
        }
    }
    Ok(())
}

/// Where Skink does not run, the main package must still install, and bring no binary.
pub fn of_npm_packages_elsewhere(stage: &Path) -> Result<()> {
    for platform @ [os, _, libc] in
        [["darwin", "arm64", "glibc"], ["win32", "x64", "glibc"], ["linux", "x64", "musl"]]
    {
        let name = format!("an installation for {}", if os == "linux" { libc } else { os });
        Trial::new(stage, &name, None)?.npm_install(stage, platform, None)?;
    }
    Ok(())
}

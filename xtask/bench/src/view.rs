//! How long a large profile takes to report and to view.

use std::fs::File;

use anyhow::Result;
use skink_profile::{Category, Frame, Function, FunctionKind, Profile, Sample, Stack, firefox};
use xtask::{tools, workspace};

use super::rounds::timed;
use super::statistics::Estimate;
use super::{Bench, printed_json};

/// A longer run has more distinct stacks too, so the real run's stacks are copied once for each this many samples.
const SAMPLES_PER_COPY: usize = 250_000;
const LARGE: &str = "large.json.gz";
/// The least that a viewer in JavaScript has to do with the file.
const PARSE: &str = "JSON.parse(zlib.gunzipSync(fs.readFileSync(process.argv[1])))";

pub fn run(bench: &Bench) -> Result<()> {
    let node = tools::node(24);
    xtask::run(bench.record(&[], &node).args(tools::tsc_arguments()))?;
    let real = firefox::read(File::open(bench.folder.path().join("profile.json.gz"))?)?;
    for samples in [1_000_000, 10_000_000] {
        let large = enlarged(&real, samples);
        println!(
            "\nTypeScript's compiler, as {} samples with {} stacks, in seconds",
            large.samples().count(),
            large.stacks.len()
        );
        firefox::write_gzip(&large, File::create(bench.folder.path().join(LARGE))?)?;
        drop(large);
        let round = |_| {
            let skink = |arguments: &[&str]| timed(bench.command(&bench.skink).args(arguments).arg(LARGE));
            let (report, html) = (skink(&["report"])?, skink(&["view", "--html", "page.html"])?);
            let parse = timed(bench.command(&node).args(["-e", PARSE, LARGE]))?;
            let mut browser = std::process::Command::new(&node);
            browser
                .arg(workspace().join("xtask/programs/time_page.mjs"))
                .arg(bench.folder.path().join("page.html"));
            let page = printed_json(browser.env("PLAYWRIGHT", tools::web("playwright-core/index.mjs")))?;
            let [paint, zoom]: [f64; 2] = serde_json::from_value(page)?;
            Ok([report, report / parse, html, paint, zoom])
        };
        let rounds = (0..bench.rounds).map(round).collect::<Result<Vec<_>>>()?;
        let names = ["report", "  x Node.js only parsing it", "view --html", "first paint", "slowest zoom"];
        for (index, name) in names.iter().enumerate() {
            println!("  {name:<30}{:.3}", Estimate::of(rounds.iter().map(|round| round[index])));
        }
    }
    Ok(())
}

/// Repeats the run, with each copy of its stacks under a root of its own.
fn enlarged(real: &Profile, samples: usize) -> Profile {
    let mut large = real.clone();
    large.stacks = Default::default();
    large.threads.iter_mut().for_each(|thread| thread.samples.clear());
    let copy = |index: usize| {
        let root = large.functions.add(Function::named(format!("job {index}"), FunctionKind::Guest));
        let (root, mut stacks) = (large.push_frame(None, Frame::new(root, Category::JavaScript)), Vec::new());
        for &Stack { parent, frame } in real.stacks.values() {
            stacks.push(
                large
                    .stacks
                    .add(Stack { parent: Some(parent.map_or(root, |parent| stacks[parent.index()])), frame }),
            );
        }
        stacks
    };
    let copies = Vec::from_iter((0..samples / SAMPLES_PER_COPY).map(copy));
    let repeats = samples.div_ceil(real.samples().count()) as u64;
    for (repeat, stacks) in (0..repeats).zip(copies.iter().cycle()) {
        for (thread, own) in large.threads.iter_mut().zip(&real.threads) {
            thread.samples.extend(own.samples.iter().map(|sample| Sample {
                time_us: sample.time_us + repeat * real.run.duration_us,
                stack: stacks[sample.stack.index()],
                ..*sample
            }));
        }
    }
    large.run.duration_us *= repeats;
    large
}

//! Runs each contender once a round, and compares it with the others of its round.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use skink_profile::Run;
use xtask::run;

use super::Bench;
use super::statistics::Estimate;

/// The first contender, which all are compared with.
pub const PLAIN: &str = "plain";
/// The same again: how far apart two equal things come out.
pub const CONTROL: &str = "plain again";

/// Where a command may write its peak memory, in KiB.
const PROBE_VARIABLE: &str = "PROBE_FILE";

#[derive(Clone, Default)]
pub struct Measurement {
    /// Of the whole command, saving included.
    pub seconds: f64,
    peak_mib: Option<f64>,
    /// Skink's alone.
    pub run: Run,
    pub saved_after_ms: f64,
}

pub struct Rounds {
    names: Vec<&'static str>,
    rounds: Vec<Vec<Measurement>>,
}

impl Bench {
    pub fn compete(&self, title: &str, mut contenders: Vec<(&'static str, Command)>) -> Result<Rounds> {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut order, mut rounds) = (Vec::from_iter(0..contenders.len()), Vec::new());
        for _ in 0..=self.rounds {
            let mut round = vec![Measurement::default(); contenders.len()];
            random.shuffle(&mut order);
            for &index in &order {
                round[index] = self.measure(&mut contenders[index].1)?;
            }
            rounds.push(round);
        }
        // The first round warms the caches.
        let rounds =
            Rounds { names: contenders.iter().map(|&(name, _)| name).collect(), rounds: rounds.split_off(1) };
        rounds.print(title);
        Ok(rounds)
    }

    fn measure(&self, command: &mut Command) -> Result<Measurement> {
        let probe = self.folder.path().join("probe");
        fs::write(&probe, "")?;
        let start = Instant::now();
        run(command.env(PROBE_VARIABLE, &probe))?;
        let seconds = start.elapsed().as_secs_f64();
        let peak_mib = fs::read_to_string(probe)?.parse::<f64>().ok().map(|kib| kib / 1024.0);
        let (run, saved_after_ms) =
            if command.get_program() == self.skink { self.last_run()? } else { Default::default() };
        Ok(Measurement { seconds, peak_mib, run, saved_after_ms })
    }
}

impl Rounds {
    /// `value` gets the measurements of the named contenders, from one round.
    pub fn estimate<const N: usize>(
        &self,
        names: [&str; N],
        value: impl Fn([&Measurement; N]) -> f64,
    ) -> Estimate {
        let indexes =
            names.map(|name| self.names.iter().position(|&known| known == name).expect("it has competed"));
        Estimate::of(self.rounds.iter().map(|round| value(indexes.map(|index| &round[index]))))
    }

    pub fn time(&self, name: &str) -> Estimate {
        self.estimate([name, PLAIN], |[own, plain]| own.seconds / plain.seconds)
    }

    /// How many hundredths of a plain run `name` takes beyond `other`.
    pub fn points_above(&self, name: &str, other: &str) -> Estimate {
        self.estimate([name, other, PLAIN], |[own, other, plain]| {
            100.0 * (own.seconds - other.seconds) / plain.seconds
        })
    }

    fn print(&self, title: &str) {
        println!("\n{title}: {:.3} s plain", self.estimate([PLAIN], |[plain]| plain.seconds));
        for (index, &name) in self.names.iter().enumerate().skip(1) {
            print!("  {name:<20} time x {:.3}", self.time(name));
            if self.rounds[0][index].peak_mib.is_some() {
                let extra = |[own, plain]: [&Measurement; 2]| {
                    own.peak_mib.unwrap_or(0.0) - plain.peak_mib.unwrap_or(0.0)
                };
                print!("   peak memory + {:.1} MiB", self.estimate([name, PLAIN], extra));
            }
            println!();
        }
    }

    pub fn print_recording(&self, name: &str) {
        let until_exit =
            self.estimate([name, PLAIN], |[own, plain]| own.run.duration_us as f64 / 1e6 / plain.seconds);
        println!("  {name}, until the target exits: time x {until_exit:.3}");
        println!("  profile on disk {:.0} ms after that", self.estimate([name], |[own]| own.saved_after_ms));
        let handler = self.estimate([name], |[own]| own.run.counts.median_handler_ns as f64 / 1e3);
        let depth = self.estimate([name], |[own]| own.run.counts.median_depth as f64);
        println!("  handler {handler:.1} µs, for {:.0} frames", depth.median);
    }
}
